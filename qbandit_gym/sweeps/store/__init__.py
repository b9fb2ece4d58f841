"""A study's folder, and how results are filed in it."""
