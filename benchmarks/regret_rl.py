"""Regret of the RL learners beyond the short-horizon track: python benchmarks/regret_rl.py

It takes about six minutes on one core. Name contestants to run only those.
"""

import argparse
import time

from qbandit_gym import make_problem, registry, simulate
from qbandit_gym.experiments.tables import with_error
from timing import print_table, use_one_core

SEED = 31_337  # the learners were tuned on other seeds
TRAINED = ("ppo", "recurrent-ppo")
TABLES = {  # runs, contestants, and each column's id and options
    "Horizon 1,000": (
        1000,
        (*TRAINED, "auto", "discounted-thompson", "ucb", "random"),
        {
            "Still": ("PauliPure", {"horizon": 1000}),
            "drift=0.001": ("PauliPure", {"horizon": 1000, "drift": 1e-3}),
        },
    ),
    "Learning online, horizon 100": (
        100,
        ("ppo-online", "dqn-online", "sac-online", "auto", "random"),
        {env: (env, {"horizon": 100}) for env in ("PauliPure", "Rank1Pure")},
    ),
}


def row(name: str, runs: int, columns: dict[str, tuple[str, dict]]) -> list[str]:
    agent = f"{name}(train_seed=[0, 1, 2, 3, 4])" if name in TRAINED else name
    cells, start = [], time.process_time()
    for env, options in columns.values():
        if registry.find(name).objection(make_problem(env, **options)):
            cells.append("–")
        else:
            result = simulate(env, agent, runs, SEED, workers=1, progress=None, **options)
            cells.append(with_error(result.mean(), result.sem()))
    return [f"`{name}`", *cells, f"{time.process_time() - start:.0f}"]


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("names", nargs="*")
    chosen = parser.parse_args().names
    use_one_core()
    for title, (runs, names, columns) in TABLES.items():
        rows = (row(name, runs, columns) for name in names if name in (chosen or names))
        print_table(title, ["Contestant", *columns, "CPU seconds"], rows)


if __name__ == "__main__":
    main()
