"""A study's results as a page with figures."""

from qbandit_gym.reports.page import MAX_PROBLEMS, report

__all__ = ["MAX_PROBLEMS", "report"]
