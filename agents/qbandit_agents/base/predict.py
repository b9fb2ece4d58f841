"""Stable-Baselines3's `predict` for bandit agents, which learn from the observed reward."""

from typing import Any

import numpy as np

from qbandit_agents.base.turns import BoundTurns
from qbandit_gym._compiled import by_ndim, kernel
from qbandit_gym._compiled.random import words
from qbandit_gym.checks import InputError, require_memory
from qbandit_gym.problems.observations import OBSERVATIONS, observation_size, observation_slices
from qbandit_gym.problems.outcomes import Outcomes
from qbandit_gym.seeds import Salt

_CLOCK_TOLERANCE = 1e-7  # float32 rounding of the time left
# What a row may be, other than the index of the outcome that the agent's last action gave.
_MISFIT, _SEEN_BEFORE, _FRESH = -1, -2, -3


def _shows_arm(action: int, shown: np.ndarray) -> bool:
    for digit in range(len(shown)):
        if shown[digit] != 2 * (action >> digit & 1) - 1:
            return False
    return True


def _shows_ket(action: np.ndarray, shown: np.ndarray) -> bool:
    along = square = 0.0
    for i in range(len(shown)):
        along += np.float64(action[i]) * shown[i]
        square += np.float64(action[i]) * action[i]
    return abs(along - np.sqrt(square)) <= 1e-6 * np.sqrt(square)


_shows = by_ndim(scalar=_shows_arm, vector=_shows_ket)


@kernel
def _read(
    rows: np.ndarray,
    reward_at: int,
    horizon: int,
    outcomes: Outcomes,
    actions: np.ndarray,
    rounds_played: np.ndarray,
    readings: np.ndarray,
) -> tuple[int, int]:
    """Write what each row says. Return how many are fresh, and the first misfit or -1."""
    n_fresh = 0
    for run in range(len(rows)):
        row, action, played = rows[run], actions[run], rounds_played[run]
        elapsed = 1.0 - np.float64(row[reward_at + 1])
        is_blank = True
        for i in range(reward_at):
            is_blank &= row[i] == 0.0
        readings[run] = _MISFIT
        if is_blank and elapsed == 0.0:
            readings[run] = _FRESH
            n_fresh += 1
        elif abs(elapsed - (played + 1) / horizon) < _CLOCK_TOLERANCE:
            if _shows(action, row[:reward_at]):
                readings[run] = outcomes.outcome_of_value(action, row[reward_at])
        elif abs(elapsed - played / horizon) < _CLOCK_TOLERANCE:
            readings[run] = _SEEN_BEFORE
        if readings[run] == _MISFIT:
            return n_fresh, run
    return n_fresh, -1


class PredictState:
    """The `state` that `predict` returns: an agent for each row of the observations."""

    def __init__(self, agent: Any, runs: int, seed: np.ndarray) -> None:
        if not agent.plays_compiled():
            raise InputError(
                f"predict plays the compiled algorithm, and would skip the reset, act or "
                f"update of {type(agent).__name__}. Score it with qbandit_gym.simulate."
            )
        what = f"{runs:,} agents of this size"
        require_memory(runs * agent.bytes_per_run(), what, "Use fewer environments.")
        problem, self.runs = agent.problem, runs
        self._horizon, self._seed = problem.horizon, seed
        self._turns = BoundTurns(agent, runs)
        self._begun = 0
        self._readings = np.zeros(runs, np.int64)
        layouts = [observation_slices(problem, name) for name in OBSERVATIONS]
        self._sizes = {observation_size(slices) for slices in layouts}
        self._reward_at = layouts[0]["last_reward"].start

    def advance(self, rows: np.ndarray, episode_start: Any = None) -> np.ndarray:
        """Take in an observation for each run, and return the next actions.

        An observation shows by itself whether it begins an episode. `episode_start` is not
        trusted: `evaluate_policy` leaves it set for environments that have played their share.
        """
        if rows.ndim != 2 or rows.shape[1] not in self._sizes:
            raise InputError(
                f"This agent's problem has observations of shape ({max(self._sizes)},) or "
                f"({min(self._sizes)},), not {rows.shape[1:]}. Build the agent from the "
                "environment it is to play, without wrappers that change observations."
            )
        turns, horizon, readings = self._turns.playing, self._horizon, self._readings
        n_fresh, misfit = _read(
            rows,
            self._reward_at,
            horizon,
            turns.outcomes,
            turns.actions,
            turns.rounds_played,
            readings,
        )
        if misfit < 0 and not self._begun and n_fresh < self.runs:
            misfit = int(np.argmax(readings != _FRESH))
        if misfit >= 0:
            raise InputError(
                f"Observation {misfit} does not follow from this agent's last action. predict must "
                f"see every observation of an episode of {horizon:,} rounds, from the reset on, "
                "and its actions must be played: remove VecNormalize and other wrappers that "
                "change either."
            )
        if n_fresh:
            self._begin(np.flatnonzero(readings == _FRESH))
        self._turns.advance(turns, horizon, readings)
        return turns.actions.copy()

    def _begin(self, runs: np.ndarray) -> None:
        seeds = words(self._seed, Salt.NEXT_EPISODE, len(runs), self._begun)[0]
        if not self._begun:
            seeds[0] = self._seed[0]  # the first episode is the one that act and update would play
        self._turns.restart(runs, seeds)
        self._begun += len(runs)
