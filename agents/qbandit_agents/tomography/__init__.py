"""The estimate of a state from counts, with an error bar that rests on no prior."""
