"""Play a trial with a compiled agent, without leaving compiled code between rounds."""

import dataclasses
from collections.abc import Iterator
from typing import Any, NamedTuple

import numpy as np

from qbandit_gym._compiled import Kernel, compiled, kernel
from qbandit_gym._compiled.random import stream_key
from qbandit_gym.play.contracts import CompiledAgent
from qbandit_gym.play.plain_loop import PlainPlayer
from qbandit_gym.play.scorer import AnyTape, Scorer, new_scorer, new_tape, store
from qbandit_gym.play.trial import Trial
from qbandit_gym.play.workers.threads import play_in_threads
from qbandit_gym.problems.algorithm import Algorithm, Recommender
from qbandit_gym.seeds import Salt
from qbandit_gym.tasks.engines.bandits import Bandits
from qbandit_gym.tasks.engines.engine import Engine

_AGENT = int(Salt.AGENT)
_LANES = 32  # runs that take turns, so that one's divisions and roots overlap with another's
_CACHE_BYTES = 2**19  # states that take turns should fit in a core's cache together
_SHOTS_BETWEEN_CHECKS = 2**20
_MAX_RUNS_AT_ONCE = 1024


@compiled
class _ShotByShot(NamedTuple):
    algorithm: Algorithm
    engine: Engine

    def play(self, run: int, played: int, goal: int, tape: AnyTape) -> int:
        """Play one round, and return how many are played then."""
        action, _ = self.algorithm.choose(run, played)
        self.engine.advance(run, played)
        outcome = self.engine.fire(run, self.engine.aim(run, action))
        if tape is not None:
            tape.note(run, played, action, outcome)
        self.algorithm.learn(run, action, outcome, 1)
        return played + 1

    def settle(self, run: int) -> None:
        pass


@compiled
class _InBatches(NamedTuple):
    """Plays one run at a time, and keeps its unfinished batch."""

    algorithm: Algorithm
    engine: Engine
    action: np.ndarray  # at [0, 0]
    shots_left: np.ndarray  # at [0]
    unlearned: np.ndarray  # how often each outcome has come
    horizon: int

    def play(self, run: int, played: int, goal: int, tape: AnyTape) -> int:
        """Play on, up to `goal` at most, and return how many rounds are played then."""
        if not self.shots_left[0]:
            chosen, shots = self.algorithm.choose(run, played)
            store(chosen, self.action, 0, 0)
            self.shots_left[0] = min(shots, self.horizon - played)
        action, moves_at = self.action[0, 0], self.engine.advance(run, played)
        end = min(goal, moves_at, played + min(self.shots_left[0], _SHOTS_BETWEEN_CHECKS))
        setting = self.engine.aim(run, action)
        for shot in range(played, end):
            outcome = self.engine.fire(run, setting)
            self.unlearned[np.uint64(outcome)] += 1
            if tape is not None:
                tape.note(run, shot, action, outcome)
        self.shots_left[0] -= end - played
        if not self.shots_left[0]:
            self.settle(run)
        return end

    def settle(self, run: int) -> None:
        """Let the algorithm learn from all shots so far."""
        for outcome in range(len(self.unlearned)):
            if self.unlearned[outcome]:
                self.algorithm.learn(run, self.action[0, 0], outcome, self.unlearned[outcome])
                self.unlearned[outcome] = 0


@kernel(nogil=True)
def _play(
    pace: _ShotByShot | _InBatches,
    seeds: np.ndarray,
    lanes: int,
    stop: np.ndarray,
    scorer: Scorer,
    tape: AnyTape,
    recommender: Recommender | None,
) -> None:
    for first in range(0, len(seeds), lanes):
        # Unsigned indices spare Numba's test for negative ones at every access.
        runs = range(np.uint64(first), np.uint64(min(first + lanes, len(seeds))))
        for run in runs:
            pace.algorithm.start(run, stream_key(seeds[run], _AGENT))
        played = reached = 0
        for checkpoint in range(len(scorer.rounds)):
            goal = scorer.rounds[checkpoint]
            while played < goal:
                if stop[0]:
                    return
                for run in runs:
                    reached = pace.play(run, played, goal, tape)
                played = reached
            for run in runs:
                scorer.note(run, checkpoint)
                if recommender is not None:
                    pace.settle(run)
                    scorer.judge(run, checkpoint, pace.engine, recommender.recommend(run))


@dataclasses.dataclass(frozen=True)
class CompiledPlayer:
    """Plays on threads. A recommendation that only Python can give takes the `plain` loop."""

    agent: CompiledAgent
    plain: PlainPlayer
    plays_runs_apart = True

    def play_trial(self, trial: Trial, workers: int = 1) -> None:
        if trial.scores.simple_regret is None or self.agent.recommends_compiled():
            play_in_threads(self._play_part, trial, workers)
        else:
            self.plain.play_trial(trial, workers)

    def first_call(self, trial: Trial) -> tuple[Kernel, tuple[Any, ...]]:
        """Return the kernel that plays, and arguments of the types that it will get."""
        return _play, next(self._groups(trial))[1]

    def _play_part(self, trial: Trial) -> None:
        for bandits, arguments in self._groups(trial):
            seeds = arguments[1]
            bandits.load(np.arange(len(seeds)), seeds, trial.task.source.draw(seeds))
            _play(*arguments)

    def _groups(self, trial: Trial) -> Iterator[tuple[Bandits, tuple[Any, ...]]]:
        """Yield the arguments for a group of runs at a time, so that memory stays small."""
        agent, task, arms = self.agent, trial.task, trial.task.problem.arms
        run_bytes = agent.bytes_per_run() + Bandits.bytes_per_run(task)
        lanes = max(1, min(_LANES, _CACHE_BYTES // run_bytes))
        most = min(_MAX_RUNS_AT_ONCE, 16 * _CACHE_BYTES // run_bytes)
        size = min(len(trial.runs), lanes * max(1, most // lanes))
        algorithm, bandits = agent.playable_state(size), Bandits(task, size)
        pace: Any = _ShotByShot(algorithm, bandits.engine)
        if agent.plans_batches:
            unlearned = np.zeros(arms.outcome_table.rewards.shape[1], np.int64)
            room = arms.empty_actions(1)[None], np.zeros(1, np.int64), unlearned
            pace, lanes = _InBatches(algorithm, bandits.engine, *room, task.problem.horizon), 1
        recommender = None if trial.scores.simple_regret is None else algorithm
        for part in trial.parts(size):
            scorer, tape = new_scorer(part, bandits), new_tape(part, bandits)
            yield bandits, (pace, part.seeds, lanes, part.stop, scorer, tape, recommender)
