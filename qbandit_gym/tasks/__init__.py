"""What is hidden from a learner: the states, and what measuring them gives and costs."""
