"""Regret against a state that the user vouches for. Without one, a lab has no regret to report."""

import dataclasses
from typing import Any

import numpy as np

from qbandit_gym._compiled import kernel
from qbandit_gym.problems.problem import Problem
from qbandit_gym.quantum.states import as_state
from qbandit_gym.tasks.engines.bandits import Bandits
from qbandit_gym.tasks.engines.engine import Engine
from qbandit_gym.tasks.task import Task


@kernel
def _gap(engine: Engine, action: Any) -> float:
    return engine.aim(0, action)[0]


class Reference:
    """The gaps of a state under the problem's declared noise.

    The state may be mixed where the problem says pure: that is the learner's belief, not a fact.
    """

    def __init__(self, problem: Problem, state: Any) -> None:
        state = as_state(state, "reference_state", problem.dim)
        rank = 1 if state.ndim == 1 else problem.dim
        vouched = dataclasses.replace(problem, rank=rank, drift=0.0, jumps=0.0)
        self._bandits = Bandits(Task.declared_by(vouched), 1)
        self._bandits.load(np.zeros(1, np.int64), np.zeros(1, np.uint64), state[None])

    def gap(self, action: Any) -> float:
        """Return the mean reward lost by one shot of a checked action."""
        return _gap(self._bandits.engine, action)

    def solution(self) -> dict[str, Any]:
        """Return the best mean and an action that has it, under the usual keys of info."""
        return {
            "optimal_value": self._bandits.optimal_values[0],
            "optimal_action": self._bandits.optimal_actions[0].copy(),
        }
