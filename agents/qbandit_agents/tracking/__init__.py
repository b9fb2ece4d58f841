"""Following a state that drifts or jumps, at a rate that is learned from the data."""
