"""Shots until sure, wrong answers and speed: python benchmarks/identification.py

It takes about a minute on one core.
"""

import itertools
from collections.abc import Iterator
from typing import Any

import numpy as np

from qbandit_gym import bloch_state, identify, simulate
from qbandit_gym.experiments.identification import Identification
from qbandit_gym.experiments.simulation import standard_error
from qbandit_gym.experiments.tables import with_error
from timing import best_seconds, duration, print_table, use_one_core, verdict

SEED = 73_019  # the bounds and the agent were tuned on other seeds
STRINGS = ["".join(letters) for letters in itertools.product("IXYZ", repeat=6)]
LOCAL = [string for string in STRINGS if string.count("I") in (4, 5)]
ROWS: list[tuple[str, dict[str, Any], int, float | None]] = [
    ("2 qubits, 15 strings", {"n_qubits": 2}, 20_000, 5000),
    ("3 qubits, 63 strings", {"n_qubits": 3}, 5000, 14_000),
    ("3 qubits, shared", {"n_qubits": 3, "shared": True}, 2000, None),
    ("6 qubits, 153 strings", {"paulis": LOCAL}, 1000, None),
    ("6 qubits, shared", {"paulis": LOCAL, "shared": True}, 1000, 25_000),
]
# Each baseline at its default and at a smaller batch, which costs jobs and saves shots.
RIVALS = ("lucb", "successive-elimination")
GROWTHS = (0.1, 0.03)
# In each, all arms but one are just too poor to be an answer.
TRAPS: dict[str, dict[str, Any]] = {
    "Near tie, 3 arms": {"env": "PauliMixed", "state": bloch_state(0.5, 0.5, 0.5501)},
    "Near tie, 63 arms": {
        "env": "PauliMixed",
        "state": np.diag(1 + 0.101 * (-1) ** np.arange(8)) / 8,
        "tolerance": 0.1,
    },
    "The same, shared": {
        "env": "PauliMixed",
        "state": np.diag(1 + 0.101 * (-1) ** np.arange(8)) / 8,
        "tolerance": 0.1,
        "shared": True,
    },
    "Means 0.001 and 0.032": {
        "env": "ProjectorsMixed",
        "projectors": list(np.eye(16)[:15]),
        "state": np.diag([0.001] * 14 + [0.032, 0.954]),
        "tolerance": 0.03,
    },
    "Means 0.999 and 0.948": {
        "env": "ObservablesMixed",
        "observables": [np.diag([0, 1, 1]), np.diag([1, 0, 1])],
        "state": np.diag([0.001, 0.052, 0.947]),
    },
    "A rare prize against a constant": {
        "env": "ObservablesMixed",
        "observables": [np.diag([0.0, 0.1, 30.0]), 0.2 * np.eye(3)],
        "state": np.diag([0.49, 0.49, 0.02]),
        "tolerance": 0.44,
    },
}


def play(agent: str, runs: int, **options: Any) -> Identification:
    options = {"env": "PauliPure", "tolerance": 0.05, "horizon": 10**7} | options
    result = identify(agent=agent, runs=runs, seed=SEED, workers=1, **options)
    assert result.sure.all()
    return result


def cell(result: Identification) -> str:
    shots = with_error(result.shots.mean(), standard_error(result.shots))
    return f"{shots} ({result.jobs.mean():,.0f})"


def shots_rows() -> Iterator[list[str]]:
    for label, options, runs, target in ROWS:
        ours = play("auto", runs, **options)
        rivals = [
            min(
                (play(f"{rival}(growth={growth})", runs // 2, **options) for growth in GROWTHS),
                key=lambda result: result.shots.mean(),
            )
            for rival in RIVALS
        ]
        mark = verdict(ours.shots.mean(), at_most=target) if target else ""
        yield [label, cell(ours), mark, *map(cell, rivals)]


def wrong_rows() -> Iterator[list[str]]:
    for label, options in TRAPS.items():
        counts = [play("auto", 10_000, confidence=c, **options).wrong.sum() for c in (0.95, 0.5)]
        yield [label, *map(str, counts), verdict(counts[0], at_most=500)]


def speed_row(label: str, options: dict[str, Any], runs: int) -> list[str]:
    shots = play("auto", runs, **options).shots
    arms = {key: value for key, value in options.items() if key != "shared"}
    horizon = int(shots.mean())
    ours = best_seconds(lambda: play("auto", runs, **options), 3) / shots.sum()
    ucb = best_seconds(lambda: simulate("PauliPure", "ucb", runs, 0, 1, horizon=horizon, **arms), 3)
    ucb /= runs * horizon
    return [
        label,
        duration(ours),
        duration(ucb),
        f"{ours / ucb:.1f}",
        verdict(ours / ucb, at_most=5),
    ]


if __name__ == "__main__":
    use_one_core()
    print_table("Mean shots (jobs)", ["Arms", "auto", "Target", *RIVALS], shots_rows())
    print_table("Wrong in 10,000 runs", ["State", "At 95%", "At 50%", "Target"], wrong_rows())
    speeds = (speed_row(label, options, runs // 5) for label, options, runs, _ in ROWS)
    print_table("Time a shot", ["Arms", "identify", "ucb", "Ratio", "Target"], speeds)
