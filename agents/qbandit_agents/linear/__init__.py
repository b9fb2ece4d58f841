"""Agents that fit one linear model of all arms."""
