"""Agents that look for the best arm in few shots, whatever the shots earn."""
