"""The core of every environment: a batch of episodes, each with its own hidden state."""

import functools
import math
from collections.abc import Callable, Mapping
from typing import Any, NamedTuple

import numpy as np

from qbandit_gym._compiled import by_ndim, compiled, kernel, size_of
from qbandit_gym._compiled.hints import prefetch
from qbandit_gym._compiled.pinned import Pinned, bound, unpinned
from qbandit_gym.checks import InputError, known_options, require_memory, true_or_false
from qbandit_gym.problems.arms.rank1 import write_ket
from qbandit_gym.problems.observations import (
    Observer,
    make_observer,
    observer_bytes_per_run,
    pulls_of,
)
from qbandit_gym.problems.outcomes import Outcomes
from qbandit_gym.tasks.engines.bandits import Bandits
from qbandit_gym.tasks.engines.engine import Engine
from qbandit_gym.tasks.task import Task

_CURVE_GROWTH = 1.04


def _fetch_arm(rounds: Any, run: int, arm: int) -> None:
    prefetch(rounds.engine.table, (run, arm, 0))
    prefetch(rounds.observer.statistics.tallies, (run, arm, 0))


def _normalise_ket(rounds: Any, run: int, action: np.ndarray) -> None:
    write_ket(action, size_of(rounds.engine.dim), rounds.kets[run])


# The slow start of a round, which a vector does some runs ahead. Without that, a step takes 1.9
# times as long in 16,384 environments of 15 arms, and 1.4 times as long on the Rank1 qubit.
prepare = by_ndim(position=2, scalar=_fetch_arm, vector=_normalise_ket)
_aim = by_ndim(
    position=2,
    scalar=lambda engine, run, arm, ket: engine.aim(run, arm),
    vector=lambda engine, run, action, ket: engine.aim_at(run, ket),
)


@compiled
class Rounds(NamedTuple):
    """What a step reads and writes."""

    engine: Engine
    observer: Observer
    outcomes: Outcomes
    kets: np.ndarray  # (runs, dim), room for Rank1 actions; no columns for finite arms
    curves: np.ndarray  # (runs, points, 2): round and regret; no points unless it is rendered
    left: np.ndarray  # rounds left in each run; 0 before its first reset too
    last_gaps: np.ndarray
    horizon: int

    def play(self, run: int, action: Any) -> float:
        """Play the round that `prepare` began, and return its reward."""
        ket, left = self.kets[run], self.left[run] - 1
        self.engine.advance(run, self.horizon - left - 1)
        setting = _aim(self.engine, run, action, ket)
        self.last_gaps[run] = setting[0]
        outcome = self.engine.fire(run, setting)
        self.left[run] = left
        if self.curves.shape[1]:
            self.note_regret(run)
        value, reward = self.outcomes.value(action, outcome), self.outcomes.reward(action, outcome)
        self.observer.record(run, action, ket, value, left / self.horizon)
        return reward

    def note_regret(self, run: int) -> None:
        """Keep a point of the curve if one is due. Point 0 holds their count and the next round."""
        curve, played = self.curves[run], self.horizon - self.left[run]
        count = 0 if played == 1 else int(curve[0, 0])
        if played == 1 or played >= curve[0, 1]:
            curve[0, 0], curve[0, 1] = count + 1, played * _CURVE_GROWTH
            curve[count + 1, 0], curve[count + 1, 1] = played, self.engine.regret[run]


@kernel
def _restart(pinned: Pinned, runs: np.ndarray) -> None:
    rounds, begun = unpinned(pinned)
    for run in runs:
        begun[run] += 1
        rounds.observer.clear(run)
        rounds.left[run], rounds.last_gaps[run] = rounds.horizon, 0.0


class Episodes:
    """`size` episodes of a task. Kernels step `rounds`.

    Attributes:
        states: The hidden states.
        shown: The arrays behind info, by its keys. They change in place, so hand out copies.
    """

    def __init__(self, task: Task, size: int, is_rendered: bool, per_arm_info: bool) -> None:
        problem = task.problem
        points = is_rendered * (3 + int(math.log(problem.horizon, _CURVE_GROWTH)))
        run_bytes = Bandits.bytes_per_run(task) + observer_bytes_per_run(problem, task.observation)
        require_memory(
            size * (run_bytes + 16 * points),
            f"{size:,} environments of this size",
            "Use fewer environments, fewer arms or observation='last'.",
        )
        ket_size = problem.arms.ket_size
        self.task = task
        self.shows_arms = true_or_false("per_arm_info", per_arm_info) and not ket_size
        self.bandits = Bandits(task, size, keeps_states=True)
        self.states = self.bandits.states
        self.begun = np.zeros(size, np.int64)  # how many episodes each run has begun
        self.rounds = Rounds(
            self.bandits.engine,
            make_observer(problem, task.observation, size),
            problem.arms.outcome_table,
            np.zeros((size, ket_size), np.complex128),
            np.zeros((size, points, 2)),
            np.zeros(size, np.int64),
            np.zeros(size),
            problem.horizon,
        )
        self.shown = {"gap": self.rounds.last_gaps}
        self.shown |= {name: getattr(self.rounds.engine, name) for name in task.totals}
        self.shown["optimal_value"] = self.bandits.optimal_values
        self.shown["optimal_action"] = self.bandits.optimal_actions

    def state_from(self, options: Mapping[str, Any] | None, *other: str) -> np.ndarray | None:
        """Check the options of `reset`, and return their state as a stack of one, if any."""
        if options is None:
            return None
        if not isinstance(options, Mapping):
            raise InputError(f"reset's options must be a dict, not {type(options).__name__}.")
        known_options("reset", options, ["state", *other])
        if options.get("state") is None:
            return None
        return self.task.admit_start(options["state"])[None]

    def restart(self, runs: np.ndarray, seeds: np.ndarray, states: np.ndarray | None) -> None:
        """Begin new episodes in `runs`, which must rise. Without `states`, the seeds draw them."""
        if states is None:
            states = self.task.source.draw(seeds)
        self.bandits.load(runs, seeds, states)
        self._restart(runs)

    def regret_curve(self, run: int) -> np.ndarray:
        """Return rounds in the first row and regret in the second, from 0 up to the present."""
        rounds = self.rounds
        curve, played = rounds.curves[run], rounds.horizon - rounds.left[run]
        points = curve[1 : int(curve[0, 0]) + 1] if played and len(curve) else []
        return np.array([(0, 0), *points, (played, rounds.engine.regret[run])]).T

    def per_arm_info(self, runs: int | slice) -> dict[str, np.ndarray]:
        """Return fresh arrays of each finite arm's gap and pulls, in one run or several."""
        return {"gaps": self.gaps(runs), "counts": pulls_of(self.rounds.observer, runs)}

    def gaps(self, runs: int | slice) -> np.ndarray:
        engine: Any = self.bandits.engine
        return engine.table[runs, :, 0].copy()

    @functools.cached_property
    def _restart(self) -> Callable[..., None]:
        return bound(_restart, (self.rounds, self.begun), self.begun)

    def __getstate__(self) -> dict[str, Any]:
        return {name: value for name, value in vars(self).items() if name != "_restart"}
