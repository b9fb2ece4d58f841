"""The families of states behind the paper's lower bounds."""
