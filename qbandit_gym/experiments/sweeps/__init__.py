"""Studies that live in a folder: run them, read them back, and report on them."""

from qbandit_gym.experiments.sweeps.loading import load
from qbandit_gym.experiments.sweeps.reporting import report
from qbandit_gym.experiments.sweeps.running import sweep

__all__ = ["load", "report", "sweep"]
