"""Agents that keep separate statistics for each arm."""
