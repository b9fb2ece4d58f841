"""Single, vector and Stable-Baselines3 environments on one core."""
