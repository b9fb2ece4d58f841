"""Simulate and compare contestants, search for worst cases, and check the paper."""
