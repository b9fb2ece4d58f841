"""Gymnasium environments for multi-armed quantum bandits. Importing registers their ids."""

from importlib import import_module
from typing import TYPE_CHECKING, Any

from qbandit_gym.checks import CannotPlay, InputError
from qbandit_gym.tasks.ids import register_ids

if TYPE_CHECKING:
    from qbandit_gym import jax as jax
    from qbandit_gym import lab, theory
    from qbandit_gym.envs.sb3 import make_sb3_vec
    from qbandit_gym.experiments.comparison import compare
    from qbandit_gym.experiments.identification import identify
    from qbandit_gym.experiments.simulation import simulate
    from qbandit_gym.experiments.worst_case import worst_case
    from qbandit_gym.play.batch_agent import BatchAgent
    from qbandit_gym.quantum.states import bloch_state
    from qbandit_gym.reports import report
    from qbandit_gym.rl.policy import Policy
    from qbandit_gym.sweeps import load, sweep
    from qbandit_gym.tasks.options import make_problem

__version__ = "0.1.0"
__all__ = [
    "BatchAgent",
    "CannotPlay",
    "InputError",
    "Policy",
    "bloch_state",
    "compare",
    "identify",
    "lab",
    "load",
    "make_problem",
    "make_sb3_vec",
    "report",
    "simulate",
    "sweep",
    "theory",
    "worst_case",
]

# Numba, pandas and PyTorch take seconds to import, so these names load on first use.
_HOMES = {
    "BatchAgent": "play.batch_agent",
    "Policy": "rl.policy",
    "bloch_state": "quantum.states",
    "compare": "experiments.comparison",
    "identify": "experiments.identification",
    "load": "sweeps",
    "make_problem": "tasks.options",
    "make_sb3_vec": "envs.sb3",
    "report": "reports",
    "simulate": "experiments.simulation",
    "sweep": "sweeps",
    "worst_case": "experiments.worst_case",
}


def __getattr__(name: str) -> Any:
    if name in _HOMES:
        return getattr(import_module(f"{__name__}.{_HOMES[name]}"), name)
    if name in (*__all__, "jax"):  # `import *` must not need JAX, or hide it
        return import_module(f"{__name__}.{name}")
    raise AttributeError(f"module {__name__!r} has no attribute {name!r}")


def __dir__() -> list[str]:
    return [*__all__, "__version__"]


register_ids()
