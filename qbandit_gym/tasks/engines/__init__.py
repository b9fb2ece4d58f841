"""Hidden states in play: what a measurement gives and what it costs."""
