"""How `Scores` are filled in, by the same compiled code whoever plays."""

from typing import Any, NamedTuple

import numpy as np

from qbandit_gym._compiled import by_ndim, compiled
from qbandit_gym.play.scores import SCORES
from qbandit_gym.play.trial import Trial
from qbandit_gym.problems.arms.rank1 import write_any_ket
from qbandit_gym.problems.observations import Observer, make_observer
from qbandit_gym.problems.outcomes import Outcomes
from qbandit_gym.tasks.engines.bandits import Bandits
from qbandit_gym.tasks.engines.engine import Engine


def _store_number(value: Any, out: np.ndarray, run: int, at: int) -> None:
    out[run, at] = value


def _store_row(row: np.ndarray, out: np.ndarray, run: int, at: int) -> None:
    for i in range(len(row)):
        out[run, at, i] = row[i]


def _count_arm(arm: int, counts: np.ndarray, run: int) -> None:
    counts[run, np.uint64(arm)] += 1


store = by_ndim(scalar=_store_number, vector=_store_row)
_count = by_ndim(scalar=_count_arm, vector=lambda ket, counts, run: None)


@compiled
class Scorer(NamedTuple):
    """Records at checkpoints."""

    rounds: np.ndarray
    totals: tuple[np.ndarray, ...]  # the engine's running sums
    curves: tuple[np.ndarray, ...]  # where each of them goes
    simple_regret: np.ndarray
    played: np.ndarray

    def note(self, run: int, checkpoint: int) -> None:
        for i in range(len(self.totals)):
            self.curves[i][run, checkpoint] = self.totals[i][run]
        self.played[run] = self.rounds[checkpoint]

    def judge(self, run: int, checkpoint: int, engine: Engine, recommended: Any) -> None:
        self.simple_regret[run, checkpoint] = engine.aim(run, recommended)[0]


@compiled
class Tape(NamedTuple):
    """Records at every round. An array that was not asked for has no rows."""

    counts: np.ndarray
    actions: np.ndarray
    rewards: np.ndarray
    optimal_actions: np.ndarray
    best: np.ndarray  # the engine's optimal actions at present
    outcomes: Outcomes

    def note(self, run: int, played: int, action: Any, outcome: int) -> None:
        at: Any = np.uint64(played)
        if len(self.counts):
            _count(action, self.counts, run)
        if len(self.actions):
            store(action, self.actions, run, at)
        if len(self.rewards):
            self.rewards[run, at] = self.outcomes.reward(action, outcome)
        if len(self.optimal_actions):
            store(self.best[run], self.optimal_actions, run, at)


@compiled
class ObservingTape(NamedTuple):
    """Also records what an environment shows before each round."""

    tape: Tape
    observations: np.ndarray
    observer: Observer
    ket: np.ndarray  # room for a Rank1 action

    def note(self, run: int, played: int, action: Any, outcome: int) -> None:
        self.tape.note(run, played, action, outcome)
        if played == 0:
            self.observer.clear(run)
        store(self.observer.rows[run], self.observations, run, played)
        write_any_ket(action, len(self.ket), self.ket)
        value, horizon = self.tape.outcomes.value(action, outcome), self.observations.shape[1]
        self.observer.record(run, action, self.ket, value, (horizon - played - 1) / horizon)


AnyTape = Tape | ObservingTape | None


def new_scorer(trial: Trial, bandits: Bandits) -> Scorer:
    arrays = trial.scores.arrays
    totals = [name for name in arrays if SCORES[name].is_total]
    return Scorer(
        trial.scores.rounds,
        tuple(getattr(bandits.engine, name) for name in totals),
        tuple(arrays[name] for name in totals),
        arrays.get("simple_regret", np.zeros((0, 0))),
        trial.played,
    )


def new_tape(trial: Trial, bandits: Bandits) -> AnyTape:
    """Return None if no round need be looked at: kernels are then compiled without a tape."""
    arrays, task = trial.scores.arrays, trial.task
    if all(SCORES[name].per == "checkpoint" for name in arrays):
        return None
    no_actions = bandits.optimal_actions[None][:0]
    tape = Tape(
        arrays.get("counts", np.zeros((0, 0), np.int64)),
        arrays.get("actions", no_actions),
        arrays.get("rewards", np.zeros((0, 0))),
        arrays.get("optimal_actions", no_actions),
        bandits.optimal_actions,
        task.problem.arms.outcome_table,
    )
    if "observations" not in arrays:
        return tape
    observer = make_observer(task.problem, task.observation, len(trial.runs))
    return ObservingTape(tape, arrays["observations"], observer, np.zeros(task.problem.dim, "c16"))
