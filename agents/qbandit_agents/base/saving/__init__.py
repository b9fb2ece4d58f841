"""Agents on disk, and going on from files of any version."""
