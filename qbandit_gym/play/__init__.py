"""The loops that play a contestant on a task, and what they record."""
