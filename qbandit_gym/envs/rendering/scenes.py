"""What a frame shows of one episode, as numbers. Text and pictures are both made from these."""

import itertools
from collections import deque
from typing import Any

import numpy as np

from qbandit_gym.envs.episodes import Episodes
from qbandit_gym.problems.observations import pulls_of
from qbandit_gym.quantum.born import overlaps
from qbandit_gym.quantum.states import bloch_vector

MAX_COLUMNS = 20
TRAIL_LENGTH, PATH_LENGTH = 60, 300  # frames


class Scene:
    """One episode's progress, as it was when `refresh` was last called."""

    def __init__(self, episodes: Episodes, run: int) -> None:
        self._episodes, self._run = episodes, run
        self.problem = problem = episodes.task.actual
        rates = {"drift": problem.drift, "jumps": problem.jumps}
        motion = "".join(f", {name} {rate:.3g}" for name, rate in rates.items() if rate)
        self.title = f"{episodes.task.name}, horizon {problem.horizon:,}{motion}"
        self.played, self.regret, self.best_mean = -1, 0.0, 0.0

    @property
    def progress(self) -> str:
        return f"round {self.played:,}, regret {self.regret:.5g}"

    @property
    def curve(self) -> np.ndarray:
        return self._episodes.regret_curve(self._run)

    def refresh(self) -> None:
        rounds = self._episodes.rounds
        played = self.problem.horizon - int(rounds.left[self._run])
        if played == self.played:
            return
        if self.played < 0 or self._episodes.task.moves:
            self.best_mean = float(self._episodes.bandits.optimal_values[self._run])
            self._read_state()
        self.played, self.regret = played, float(rounds.engine.regret[self._run])
        self._read_actions()

    def _read_state(self) -> None:
        raise NotImplementedError

    def _read_actions(self) -> None:
        raise NotImplementedError


class ArmsScene(Scene):
    """Pulls and means in columns: one for each arm, or for each group of arms ranked by mean.

    Attributes:
        means, pulls: The best mean in each column, and the pulls of all its arms.
    """

    def _read_state(self) -> None:
        arms: Any = self.problem.arms
        gaps = self._episodes.gaps(self._run)
        self.is_grouped = arms.n_arms > MAX_COLUMNS
        if self.is_grouped:
            # Groups widen down the ranking, so the arms that matter most stay apart.
            self._order = np.argsort(gaps, kind="stable")
            spare = np.geomspace(1, arms.n_arms - MAX_COLUMNS + 1, MAX_COLUMNS).round() - 1
            edges = np.append(0, spare.astype(np.int64) + np.arange(1, MAX_COLUMNS + 1))
            self._starts = edges[:-1]
            self.labels = [
                f"{start + 1:,}{'+' if stop > start + 1 else ''}"
                for start, stop in itertools.pairwise(edges)
            ]
        else:
            self._order = self._starts = np.arange(arms.n_arms)
            self.labels = arms.labels
        column_gaps = gaps[self._order[self._starts]]
        self.means, self.is_best = self.best_mean - column_gaps, column_gaps == 0

    def _read_actions(self) -> None:
        counts = pulls_of(self._episodes.rounds.observer, self._run)
        self.pulls = np.add.reduceat(counts[self._order], self._starts)


class KetScene(Scene):
    """The last projector beside the best one.

    Attributes:
        ket, last_mean: The last action and its mean reward; None before the first.
    """

    def __init__(self, episodes: Episodes, run: int) -> None:
        super().__init__(episodes, run)
        self.ket: np.ndarray | None = None
        self.last_mean: float | None = None

    @property
    def comparison(self) -> str:
        """The last action's mean reward, and the best."""
        last = "-" if self.last_mean is None else f"{self.last_mean:.3f}"
        return f"{last} (best {self.best_mean:.3f})"

    def _read_actions(self) -> None:
        if self.played:
            problem, run = self.problem, self._run
            self.ket = self._decode(self._episodes.rounds.observer.rows[run, : 2 * problem.dim])
            chance = overlaps(self._episodes.states[run : run + 1], self.ket[None]).item()
            self.last_mean = problem.noise_scale * chance + problem.noise_offsets[0, 1]

    def _decode(self, action: np.ndarray) -> np.ndarray:
        return self.problem.arms.ket(action)


class BlochScene(KetScene):
    """A qubit: Bloch vectors of the hidden state's `path` and the actions' `trail`, as seen."""

    def __init__(self, episodes: Episodes, run: int) -> None:
        super().__init__(episodes, run)
        self.path: deque[np.ndarray] = deque(maxlen=PATH_LENGTH)
        self.trail: deque[np.ndarray] = deque(maxlen=TRAIL_LENGTH)

    def _read_state(self) -> None:
        self.hidden = bloch_vector(self._episodes.states[self._run])
        self.path.append(self.hidden)

    def _read_actions(self) -> None:
        super()._read_actions()
        if self.ket is not None:
            self.trail.append(bloch_vector(self.ket))


class WeightsScene(KetScene):
    """Beyond a qubit: |amplitude|² of both kets, on the basis states that the best one favours."""

    def _read_state(self) -> None:
        weights = np.abs(self._decode(self._episodes.bandits.optimal_actions[self._run])) ** 2
        self._shown = np.sort(np.argsort(-weights, kind="stable")[:MAX_COLUMNS])
        self.labels = [str(index) for index in self._shown]
        self.best_weights = weights[self._shown]

    @property
    def weights(self) -> np.ndarray:
        return 0 * self.best_weights if self.ket is None else np.abs(self.ket[self._shown]) ** 2


def scene_of(episodes: Episodes, run: int) -> Scene:
    """Return an empty scene for the episode that `run` is in now."""
    arms = episodes.task.problem.arms
    if arms.n_arms:
        return ArmsScene(episodes, run)
    return BlochScene(episodes, run) if arms.dim == 2 else WeightsScene(episodes, run)
