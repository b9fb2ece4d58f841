"""Studies that live in a folder: run them and read them back."""

from qbandit_gym.sweeps.loading import load
from qbandit_gym.sweeps.run.running import sweep

__all__ = ["load", "sweep"]
