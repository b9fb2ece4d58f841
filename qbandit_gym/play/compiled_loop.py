"""Play a trial with one of our agents, without leaving compiled code between rounds."""

from typing import Any, NamedTuple

import numpy as np

from qbandit_gym._compiled import compiled, kernel
from qbandit_gym._compiled.random import stream_key
from qbandit_gym.play.trial import Trial
from qbandit_gym.seeds import Salt
from qbandit_gym.tasks.engines.bandits import Bandits

_AGENT = int(Salt.AGENT)
_LANES = 32  # runs that take turns, so that one's divisions and roots overlap with another's
_CACHE_BYTES = 2**19  # states that take turns should fit in a core's cache together
_SHOTS_BETWEEN_CHECKS = 2**20
_MAX_RUNS_AT_ONCE = 1024


@compiled
class Record(NamedTuple):
    """The arrays of a `Trial`."""

    seeds: np.ndarray
    rounds: np.ndarray
    regret: np.ndarray
    trace_regret: np.ndarray
    played: np.ndarray
    stop: np.ndarray

    def note(self, run: int, checkpoint: int, bandits: Any) -> None:
        self.regret[run, checkpoint] = bandits.regret[run]
        if self.trace_regret.shape[1]:
            self.trace_regret[run, checkpoint] = bandits.trace_regret_of(run)
        self.played[run] = self.rounds[checkpoint]


@kernel(nogil=True)
def _play_shot_by_shot(state: Any, bandits: Any, record: Record, lanes: int) -> None:
    for first in range(0, len(record.seeds), lanes):
        # Unsigned indices spare Numba's test for negative ones at every access.
        runs = range(np.uint64(first), np.uint64(min(first + lanes, len(record.seeds))))
        for run in runs:
            state.start(run, stream_key(record.seeds[run], _AGENT))
        played = 0
        for checkpoint in range(len(record.rounds)):
            goal = record.rounds[checkpoint]
            while played < goal:
                if record.stop[0]:
                    return
                for run in runs:
                    action, _ = state.choose(run, played)
                    bandits.advance(run, played)
                    outcome = bandits.fire(run, bandits.aim(run, action))
                    state.learn(run, action, outcome, 1)
                played += 1
            for run in runs:
                record.note(run, checkpoint, bandits)


@kernel(nogil=True)
def _play_in_batches(state: Any, bandits: Any, record: Record, totals: np.ndarray) -> None:
    horizon = record.rounds[-1]
    for run in range(np.uint64(len(record.seeds))):
        state.start(run, stream_key(record.seeds[run], _AGENT))
        played = checkpoint = 0
        while played < horizon:
            action, shots = state.choose(run, played)
            batch_end = played + min(shots, horizon - played)
            totals[:] = 0
            while played < batch_end:
                if record.stop[0]:
                    return
                goal = min(batch_end, record.rounds[checkpoint], played + _SHOTS_BETWEEN_CHECKS)
                goal = min(goal, bandits.advance(run, played))
                setting = bandits.aim(run, action)
                for _ in range(played, goal):
                    totals[np.uint64(bandits.fire(run, setting))] += 1
                played = goal
                if played == record.rounds[checkpoint]:
                    record.note(run, checkpoint, bandits)
                    checkpoint += 1
            for outcome in range(len(totals)):
                if totals[outcome]:
                    state.learn(run, action, outcome, totals[outcome])


def has_compiled_play(agent: Any) -> bool:
    """Tell whether `agent` is one of ours, with no method of the plain loop replaced."""
    return hasattr(type(agent), "plays_compiled") and agent.plays_compiled()


def play_compiled(agent: Any, trial: Trial) -> None:
    """Fill in `trial`, a group of runs at a time so that memory stays small."""
    task, runs = trial.task, len(trial.seeds)
    run_bytes = agent.bytes_per_run() + Bandits.bytes_per_run(task)
    lanes = max(1, min(_LANES, _CACHE_BYTES // run_bytes))
    size = min(
        runs, lanes * max(1, min(_MAX_RUNS_AT_ONCE, 16 * _CACHE_BYTES // run_bytes) // lanes)
    )
    state, bandits = agent.playable_state(size), Bandits(task, size)
    totals = np.zeros(task.problem.arms.outcome_table.rewards.shape[1], np.int64)
    for start in range(0, runs, size):
        if trial.stop[0]:
            return
        part = trial.part(start, start + size)
        bandits.load(np.arange(len(part.seeds)), part.seeds, task.source.draw(part.seeds))
        record = Record(*(getattr(part, field) for field in Record._fields))
        if agent.plans_batches:
            _play_in_batches(state, bandits.core, record, totals)
        else:
            _play_shot_by_shot(state, bandits.core, record, lanes)
