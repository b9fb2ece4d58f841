"""Walk `auto` through neighbouring sizes of every kind of arms: python benchmarks/cliffs.py

A cliff shows as a line whose time, batches or regret are far from its
neighbours'.
"""

import time
from typing import Any

import numpy as np

from qbandit_agents import Auto
from qbandit_gym import make_problem, simulate

SEED = 12_391
WALKS: list[tuple[str, dict[str, Any], str, tuple[int, ...]]] = [
    ("ProjectorsPure", {"horizon": 10**6}, "n_arms", (31, 33, 99, 100, 1000)),
    ("ProjectorsPure", {"dim": 32, "horizon": 10**4}, "n_arms", (60, 64, 160, 165, 1000, 8000)),
    ("ProjectorsMixed", {"dim": 4, "horizon": 10**5}, "n_arms", (15, 16, 99, 100, 1000)),
    ("ObservablesPure", {"n_arms": 100, "horizon": 10**4}, "dim", (2, 3, 8, 14, 15)),
    ("PauliPure", {"horizon": 10**5}, "n_qubits", (2, 3, 4, 5, 6, 7)),
    ("Rank1Pure", {"horizon": 10**5}, "dim", (7, 8, 9, 10, 32, 33)),
    ("Rank1Mixed", {"rank": 2, "horizon": 10**5}, "dim", (7, 8, 9, 10, 32, 33)),
]


def count_batches(env: str, **options: Any) -> int:
    """Drive the agent as a lab would, on the first basis state."""
    agent, rng, batches = Auto(make_problem(env, **options)), np.random.default_rng(SEED), 0
    agent.reset(seed=SEED)
    arms, state = agent.problem.arms, np.eye(1, agent.problem.dim, dtype=complex)
    chances = arms.chances(state)[0] if arms.n_arms else None
    while agent.rounds_left:
        action, shots = agent.ask()
        rewards = arms.outcomes(action)
        lower = [1 - abs(arms.decode(action)[0]) ** 2] if chances is None else chances[action]
        counts = rng.multinomial(shots, [*np.clip(lower[: len(rewards) - 1], 0, 1), 0])
        agent.tell(action, counts=dict(zip(rewards, counts)))
        batches += 1
    return batches


if __name__ == "__main__":
    for env, fixed, name, sizes in WALKS:
        print(env, fixed)
        for size in sizes:
            options = fixed | {name: size}
            simulate(env, "auto", 1, workers=1, **options | {"horizon": 10})
            began = time.process_time()
            result = simulate(env, "auto", 4, seed=SEED, workers=1, **options)
            taken, batches = (time.process_time() - began) / 4, count_batches(env, **options)
            figures = (
                f"{taken:8.3f} s  {batches:8,} batches  {result.mean():9.0f} ± {result.sem():.0f}"
            )
            print(f"  {name}={size:<6}{figures}", flush=True)
