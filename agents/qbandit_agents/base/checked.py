"""What a user's compiled algorithm chooses is checked here, since kernels trust their indices."""

from typing import Any, NamedTuple

import numpy as np

from qbandit_gym._compiled import by_ndim, compiled, is_ours
from qbandit_gym.checks import InputError

_MOST_SHOTS = 2**62  # more than any horizon

# Compiled code raises constant messages only.
_RETURNED = "The agent's choose returned"
_GAVE = "The agent's choose or recommend returned"
_NO_ARM = f"{_GAVE} an arm that does not exist. Return a whole number from 0 to n_arms - 1."
_NO_KET = f"{_GAVE} no ket. Return 2 * dim numbers: real parts, then imaginary parts."
_NOT_FINITE = f"{_GAVE} a ket with NaN or infinity, or of an extreme length. Normalise it."
_NO_SHOTS = f"{_RETURNED} a number of shots that cannot be taken. Return a whole number from 1 up."
_NO_BATCHES = f"{_RETURNED} more than one shot. Set plans_batches = True in the agent's class."


def _checked_arm(action: Any, n_arms: int) -> Any:
    if not (0 <= action < n_arms and action == int(action)):
        raise InputError(_NO_ARM)
    return np.int64(action)


def _checked_ket(action: Any, ket: np.ndarray) -> np.ndarray:
    if len(action) != len(ket):
        raise InputError(_NO_KET)
    size = 0.0
    for i in range(len(ket)):
        ket[i] = action[i]  # in single precision, as an environment would get it
        size += abs(action[i])
    if not (1e-30 < size < 1e30 or size == 0.0):
        raise InputError(_NOT_FINITE)
    return ket


_checked_action = by_ndim(position=1, scalar=_checked_arm, vector=_checked_ket)


@compiled(allocates=True)
class Checked(NamedTuple):
    """An algorithm whose choices are refused unless they can be played."""

    state: Any
    room: Any  # the number of arms, or an array for a ket
    plans_batches: bool

    def start(self, run: int, key: Any) -> None:
        self.state.start(run, key)

    def choose(self, run: int, rounds_played: int) -> tuple[Any, int]:
        action, shots = self.state.choose(run, rounds_played)
        if not (shots >= _MOST_SHOTS or (shots >= 1 and shots == int(shots))):
            raise InputError(_NO_SHOTS)
        if shots > 1 and not self.plans_batches:
            raise InputError(_NO_BATCHES)
        return _checked_action(action, self.room), int(min(shots, _MOST_SHOTS))

    def learn(self, run: int, action: Any, outcome: int, count: int) -> None:
        self.state.learn(run, action, outcome, count)

    def recommend(self, run: int) -> Any:
        return _checked_action(self.state.recommend(run), self.room)


def checked(agent: Any, state: Any) -> Any:
    """Return an agent's state as kernels may play it. Built-in agents pay for no checks."""
    if is_ours(type(agent)):
        return state
    arms = agent.problem.arms
    room = arms.n_arms or arms.empty_actions(1)[0]
    return Checked(state, room, bool(agent.plans_batches))
