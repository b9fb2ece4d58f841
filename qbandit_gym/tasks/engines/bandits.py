"""A batch of hidden states in play. Every environment and `simulate` go through it."""

import math

import numpy as np

from qbandit_gym._compiled import kernel
from qbandit_gym._compiled.random import stream_key
from qbandit_gym.seeds import Salt
from qbandit_gym.tasks.engines.finite import FiniteLoader
from qbandit_gym.tasks.engines.rank1 import Rank1Loader
from qbandit_gym.tasks.motion.paths import StatePath, new_path
from qbandit_gym.tasks.task import Task

_MEASUREMENT = int(Salt.MEASUREMENT)


class Bandits:
    """Room for `runs` hidden states of a task.

    Attributes:
        engine: What kernels play on.
        states: The state that each run measured last, or before its first round will measure.
            A still state on finite arms is only tabulated, unless `keeps_states` is set.
        optimal_values, optimal_actions: The best mean in that state, and an action that has it.
    """

    def __init__(self, task: Task, runs: int, *, keeps_states: bool = False) -> None:
        self._keeps_states = keeps_states or task.moves or not task.problem.arms.n_arms
        self.states = np.zeros((runs, *task.state_class.shape), np.complex128)
        self._path: StatePath | None = None
        if task.moves:
            self._path, self._callback = new_path(task, self.states)
        kind = FiniteLoader if task.problem.arms.n_arms else Rank1Loader
        self._loader = loader = kind(task.actual, self.states, self._path)
        self.engine = loader.engine
        self.optimal_values, self.optimal_actions = loader.optimal_values, loader.optimal_actions

    @staticmethod
    def bytes_per_run(task: Task) -> int:
        """Return about how much memory a run takes, while it is being loaded too."""
        arms = task.problem.arms
        cells = (arms.n_arms or 0) * arms.outcome_table.rewards.shape[1]
        return 64 + 24 * cells + 48 * math.prod(task.state_class.shape)

    def load(self, runs: np.ndarray, seeds: np.ndarray, states: np.ndarray) -> None:
        """Start `runs`, which must rise, from a seed each and a state each (or one for all)."""
        self._loader.load(runs, states)
        if self._keeps_states:
            self.states[runs if len(runs) < len(self.states) else slice(None)] = states
        _restart(self.engine.streams, self.engine.regret, runs, seeds)
        if self._path is not None:
            _start_paths(self._path, runs, seeds)


@kernel
def _restart(streams: np.ndarray, regret: np.ndarray, runs: np.ndarray, seeds: np.ndarray) -> None:
    for i in range(len(runs)):
        streams[runs[i]] = stream_key(seeds[i], _MEASUREMENT)
        regret[runs[i]] = 0.0


@kernel
def _start_paths(path: StatePath, runs: np.ndarray, seeds: np.ndarray) -> None:
    for i in range(len(runs)):
        path.start(runs[i], seeds[i])
