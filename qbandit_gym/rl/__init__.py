"""Generic RL learners, trained models and plain policies as contestants."""
