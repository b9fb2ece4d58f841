"""Drive an algorithm's state from Python, one call at a time, for a batch of runs."""

import functools
from collections.abc import Callable
from typing import Any, NamedTuple

import numpy as np

from qbandit_agents.base.checked import checked
from qbandit_gym._compiled import by_ndim, compiled, kernel
from qbandit_gym._compiled.random import stream_key
from qbandit_gym.problems.outcomes import Outcomes
from qbandit_gym.seeds import Salt

_AGENT = int(Salt.AGENT)


def _store_arm(action: int, actions: np.ndarray, run: int) -> None:
    actions[run] = action


def _store_ket(action: np.ndarray, actions: np.ndarray, run: int) -> None:
    for i in range(len(action)):
        actions[run, i] = action[i]


_store = by_ndim(scalar=_store_arm, vector=_store_ket)


@compiled
class Turns(NamedTuple):
    """An algorithm's state, with the unfinished batch and the clock of each run.

    Runs are passed on unsigned, as `simulate` passes them, so that each method is typed only once.
    """

    state: Any
    outcomes: Outcomes
    actions: np.ndarray
    shots_left: np.ndarray
    rounds_played: np.ndarray

    def restart(self, run: int, seed: np.uint64) -> None:
        self.state.start(np.uint64(run), stream_key(seed, _AGENT))
        self.shots_left[run] = self.rounds_played[run] = 0

    def propose(self, run: int) -> int:
        """Leave the next action in `actions`, and return how many shots of it are wanted."""
        if self.shots_left[run] == 0:
            action, shots = self.state.choose(np.uint64(run), self.rounds_played[run])
            _store(action, self.actions, run)
            self.shots_left[run] = shots
        return self.shots_left[run]

    def absorb(self, run: int, action: Any, outcome: int, count: int) -> None:
        self.state.learn(np.uint64(run), action, outcome, count)
        self.rounds_played[run] += count
        self.shots_left[run] = max(self.shots_left[run] - count, 0)


@kernel
def _restart(turns: Turns, runs: np.ndarray, seeds: np.ndarray) -> None:
    for i in range(len(runs)):
        turns.restart(runs[i], seeds[i])


@kernel
def _absorb_reward(turns: Turns, action: Any, reward: float, count: int) -> int:
    outcome = turns.outcomes.outcome_of_reward(action, reward)
    if outcome >= 0 and count > 0:
        turns.absorb(0, action, outcome, count)
    return outcome


@kernel
def _advance(turns: Turns, horizon: int, outcomes: np.ndarray) -> None:
    for run in range(len(outcomes)):
        if outcomes[run] >= 0:
            turns.absorb(run, turns.actions[run], outcomes[run], 1)
        if turns.rounds_played[run] < horizon:
            turns.propose(run)


@kernel
def _recommend(state: Any, out: np.ndarray) -> None:
    _store(state.recommend(np.uint64(0)), out, 0)


_propose = kernel(Turns.propose)


class Learners:
    """`Turns` with its kernels bound, so that a call costs a fraction of a microsecond.

    Kernels take `playing`, which shares the arrays of `turns` and checks a user's choices.
    """

    def __init__(self, agent: Any, runs: int) -> None:
        problem, state = agent.problem, agent.new_state(runs)
        self.turns = Turns(
            state,
            problem.arms.outcome_table,
            problem.arms.empty_actions(runs),
            np.zeros(runs, np.int64),
            np.zeros(runs, np.int64),
        )
        self.playing = self.turns._replace(state=checked(agent, state))

    def restart(self, runs: np.ndarray, seeds: np.ndarray) -> None:
        if self.playing.state is not self.turns.state:  # a user's globals may have changed
            self.__dict__ = self.__getstate__()
        _restart(self.playing, runs, seeds)

    def recommend(self) -> Any:
        """Return the recommendation of run 0."""
        out = self.turns.actions[:1].copy()
        _recommend(self.playing.state, out)
        return out[0]

    @functools.cached_property
    def propose(self) -> Callable[[Turns, int], int]:
        """(playing, run) -> shots."""
        return _propose.bind(self.playing, 0)

    @functools.cached_property
    def absorb_reward(self) -> Callable[[Turns, Any, float, int], int]:
        """(playing, action, reward, count) -> outcome, for run 0. With -1, nothing was learned."""
        return _absorb_reward.bind(self.playing, self.turns.actions[0], 0.0, 0)

    @functools.cached_property
    def advance(self) -> Callable[[Turns, int, np.ndarray], None]:
        """(playing, horizon, outcomes): learn each run's outcome, unless negative, and propose."""
        return _advance.bind(self.playing, 0, self.turns.shots_left)

    def __getstate__(self) -> dict[str, Any]:
        return {"turns": self.turns, "playing": self.playing}
