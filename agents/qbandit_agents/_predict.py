"""Stable-Baselines3's `predict` for bandit agents, which learn from the reward in the observation."""

from typing import Any

import numpy as np

from qbandit_agents._learners import Learners, Turns
from qbandit_gym._compiled import kernel
from qbandit_gym._compiled.random import Salt, words
from qbandit_gym.checks import InputError
from qbandit_gym.problems.observations import OBSERVATIONS, observation_size, observation_slices
from qbandit_gym.problems.problem import Problem

_CLOCK_TOLERANCE = 2e-7  # float32 rounding of the time left


@kernel
def _advance(
    turns: Turns,
    horizon: int,
    rows: np.ndarray,
    reward_at: int,
    is_new: np.ndarray,
    seen: np.ndarray,
) -> int:
    """Learn from each row and choose again. Return -1, or a row that does not fit its episode."""
    for run in range(len(rows)):
        seen[run] = -1
        played = turns.rounds_played[run]
        elapsed = 1.0 - np.float64(rows[run, reward_at + 1])
        if is_new[run]:
            continue
        if abs(elapsed - (played + 1) / horizon) < min(_CLOCK_TOLERANCE + 0.1 / horizon, 1e-6):
            seen[run] = turns.outcomes.outcome_of_value(turns.actions[run], rows[run, reward_at])
            if seen[run] < 0:
                return run
        elif not abs(elapsed - played / horizon) < _CLOCK_TOLERANCE:  # or the same row again
            return run
    for run in range(len(rows)):
        if seen[run] >= 0:
            turns.absorb(run, turns.actions[run], seen[run], 1)
        if turns.rounds_played[run] < horizon:
            turns.propose(run)
    return -1


class Episodes:
    """The `state` that `predict` returns: an agent for each row of the observations."""

    def __init__(self, problem: Problem, state: Any, runs: int, seed: np.ndarray) -> None:
        self.runs = runs
        self._problem, self._seed = problem, seed
        self._learners = Learners(problem, state, runs)
        self._begun = 0
        self._seen = np.zeros(runs, np.int64)
        layouts = [observation_slices(problem, name) for name in OBSERVATIONS]
        self._sizes = {observation_size(slices) for slices in layouts}
        self._reward_at = layouts[0]["last_reward"].start

    def advance(self, rows: np.ndarray, episode_start: Any) -> np.ndarray:
        """Take in an observation for each run, and return the next actions."""
        if rows.shape[1] not in self._sizes:
            raise InputError(
                f"This agent's problem has observations of size {max(self._sizes)} or "
                f"{min(self._sizes)}, not {rows.shape[1]}. Build the agent from the environment "
                "it is to play, without wrappers that change observations."
            )
        is_new = ~rows[:, : self._reward_at].any(axis=1)  # no last action yet
        if not self._begun and not is_new.all():
            raise self._misfit(int(is_new.argmin()))
        if episode_start is not None:
            is_new |= np.asarray(episode_start, np.bool_).reshape(-1)
        if is_new.any():
            self._begin(np.flatnonzero(is_new))
        turns = self._learners.turns
        misfit = _advance(turns, self._problem.horizon, rows, self._reward_at, is_new, self._seen)
        if misfit >= 0:
            raise self._misfit(misfit)
        return turns.actions.copy()

    def _begin(self, runs: np.ndarray) -> None:
        seeds = words(self._seed, Salt.NEXT_EPISODE, len(runs), self._begun)[0]
        if not self._begun:
            seeds[0] = self._seed[0]  # the first episode is the one that act and update would play
        self._learners.restart(runs, seeds)
        self._begun += len(runs)

    def _misfit(self, run: int) -> InputError:
        return InputError(
            f"Observation {run} does not follow from this agent's last action. predict must see "
            f"every observation of an episode of {self._problem.horizon:,} rounds, from the reset "
            "on and unchanged: remove VecNormalize or other observation wrappers."
        )
