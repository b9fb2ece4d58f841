"""How hidden states move: a random walk, jumps, or a user's trajectory."""
