"""The kinds of arms, a file for each."""

from qbandit_gym.problems.arms.base import Arms
from qbandit_gym.problems.arms.finite import FiniteArms, read_only

__all__ = ["Arms", "FiniteArms", "read_only"]
