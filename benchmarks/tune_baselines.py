"""Tune the baselines for each problem of the standard suite: python benchmarks/tune_baselines.py

It rewrites the `tuned` lists in the suite's file, and takes about five minutes on one core. From
a rough start, each option moves by factors of 2 and then of √2, while that lowers the mean regret
of runs that the suite never plays.
"""

import contextlib
import functools
import importlib.resources
import math
import re
from pathlib import Path

from qbandit_gym import InputError, registry, simulate
from qbandit_gym.sweeps.study.parsing import read_grid
from qbandit_gym.tasks.options import make_task

SEED, RUNS = 1, 400
FILE = Path(str(importlib.resources.files("qbandit_gym.sweeps.study") / "standard.toml"))
LINEAR = {"linear-thompson": {"sigma": 0.5}, "linucb": {"width": 2}}
FINITE = {"ucb": {"sigma": 0.35}, "moss": {"sigma": 0.7}, "thompson": {"prior": 1}}
DRIFT = {
    "sliding-window-ucb": {"window": 500, "sigma": 0.35},
    "discounted-thompson": {"memory": 250, "weight": 4},
}
RANK1 = {
    "linucb-vn": {"weight": 0.5},
    "pls": {"budget": 200},
    "dither": {"probe": 0.2, "step": 0.1},
}


def named(name: str, values: dict[str, float]) -> str:
    def option(key: str, value: float) -> str:
        if key == "memory":
            return f"discount={math.exp(-1 / value):.6f}"
        return f"{key}={round(value)}" if key in ("window", "budget") else f"{key}={value:.2g}"

    return f"{name}({', '.join(option(*item) for item in values.items())})"


def tuned(task, name: str, best: dict[str, float]) -> str:
    @functools.cache
    def regret(agent: str) -> float:
        with contextlib.suppress(InputError):  # an option has left its range
            return simulate(task, agent, RUNS, SEED, workers=1).mean()
        return math.inf

    for factor in (2, 2**0.5):
        while True:
            keys = [(key,) for key in best] + [tuple(best)]  # each alone, and all together
            moves = [{k: best[k] * f for k in some} for some in keys for f in (factor, 1 / factor)]
            rival = min((best | move for move in moves), key=lambda v: regret(named(name, v)))
            if regret(named(name, rival)) > 0.995 * regret(named(name, best)):
                break
            best = rival
    print(f"  {named(name, best):56}{regret(named(name, best)):8.1f}, default {regret(name):.1f}")
    return named(name, best)


def main() -> None:
    head, *tables = re.sub(r"(?s)tuned = \[.*?\]\n", "", FILE.read_text()).split("[[problems]]")
    for place, block in enumerate(read_grid("standard").blocks):
        ((env, options),) = block.problems()
        print(env, options, flush=True)
        task = make_task(env, horizon=block.horizons[0], **options)
        starts = FINITE | DRIFT if block.capability == "drift" else FINITE
        starts = (starts if task.problem.arms.n_arms else RANK1) | LINEAR
        able = registry.names_that_can_play(task.problem)
        agents = [
            f'"{tuned(task, name, start)}",' for name, start in starts.items() if name in able
        ]
        lines = ["    " + " ".join(agents[at : at + 3]) for at in range(0, len(agents), 3)]
        tables[place] = "\n".join([tables[place].rstrip(), "tuned = [", *lines, "]\n\n"])
    FILE.write_text("[[problems]]".join([head, *tables]).rstrip() + "\n")


if __name__ == "__main__":
    main()
