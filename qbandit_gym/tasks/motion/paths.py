"""When each run's state changes, and into what. A path depends on the run's seed alone."""

import math
from typing import NamedTuple, Protocol

import numpy as np

from qbandit_gym._compiled import compiled
from qbandit_gym._compiled.callback import Callback
from qbandit_gym._compiled.random import exponential, stream_key
from qbandit_gym.seeds import Salt
from qbandit_gym.tasks.motion.jumps import Redraw, copy_state, new_redraw
from qbandit_gym.tasks.motion.walk import NEVER, Walk, new_walk
from qbandit_gym.tasks.sources import Trajectory
from qbandit_gym.tasks.task import Task

_MOTION = int(Salt.MOTION)


class StatePath(Protocol):
    """A `@compiled` NamedTuple that moves the states of a batch of runs."""

    def start(self, run: int, seed: int) -> None: ...

    def due(self, run: int) -> int:
        """Return the first round that does not measure the present state."""

    def move(self, run: int, played: int, state: np.ndarray, carried: np.ndarray) -> bool:
        """Make `state` that of round `played`, which is due.

        Return True if it was replaced. Otherwise it was turned, along with the ket `carried`.
        """


@compiled
class RandomPath(NamedTuple):
    """A walk, jumps or both."""

    streams: np.ndarray
    clocks: np.ndarray  # (runs, 2): the rounds of the next tick and the next jump
    walk: Walk
    patience: float  # 1 / -log(1 - chance of a jump)
    redraw: Redraw

    def start(self, run: int, seed: int) -> None:
        self.streams[run] = stream_key(seed, _MOTION)
        self.clocks[run, 0], self.clocks[run, 1] = self.walk.tick, self.rounds_to_jump(run)

    def rounds_to_jump(self, run: int) -> int:
        wait = self.patience * exponential(self.streams, run)
        return 1 + int(wait) if wait < NEVER else NEVER

    def due(self, run: int) -> int:
        return min(self.clocks[run, 0], self.clocks[run, 1])

    def move(self, run: int, played: int, state: np.ndarray, carried: np.ndarray) -> bool:
        has_jumped = played >= self.clocks[run, 1]
        if has_jumped:
            self.redraw.draw(self.streams, run, state, self.walk.work[0])
            self.clocks[run, 1] = played + self.rounds_to_jump(run)
        else:
            self.walk.turn(self.streams, run, state, carried)
        if played >= self.clocks[run, 0]:
            self.clocks[run, 0] += self.walk.tick
        return has_jumped


@compiled
class GivenPath(NamedTuple):
    """Round t measures state number ⌊t · states / horizon⌋."""

    states: np.ndarray
    horizon: int
    shown: np.ndarray  # the number of each run's present state

    def start(self, run: int, seed: int) -> None:
        self.shown[run] = 0

    def due(self, run: int) -> int:
        return ((self.shown[run] + 1) * self.horizon - 1) // len(self.states) + 1

    def move(self, run: int, played: int, state: np.ndarray, carried: np.ndarray) -> bool:
        self.shown[run] = played * len(self.states) // self.horizon
        copy_state(self.states[self.shown[run]], state)
        return True


def new_path(task: Task, states: np.ndarray) -> tuple[StatePath, Callback | None]:
    """Return the path of a task that moves `states`, and a callback that must outlive it."""
    problem, runs = task.actual, len(states)
    if isinstance(task.source, Trajectory):
        return GivenPath(task.source.states, problem.horizon, np.zeros(runs, np.int64)), None
    walk = new_walk(problem.drift, problem.dim, task.state_class.as_kets)
    hazard = -math.log1p(-problem.jumps) if problem.jumps < 1 else math.inf
    redraw, callback = new_redraw(task.jump_source, states)
    streams, clocks = np.zeros(runs, np.uint64), np.zeros((runs, 2), np.int64)
    return RandomPath(streams, clocks, walk, 1 / hazard if hazard else math.inf, redraw), callback
