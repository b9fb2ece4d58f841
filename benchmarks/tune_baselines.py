"""Tune the baselines for each problem of the suites: python benchmarks/tune_baselines.py

It writes a `tuned` list for each problem that has none, so delete a list to tune it again. All
take about six minutes on one core. From a rough start, each option moves by factors of 2 and then
of √2, while that lowers the mean regret of twice the suite's runs, on another seed.
"""

import contextlib
import functools
import math
from pathlib import Path

from qbandit_gym import InputError, registry, simulate
from qbandit_gym.sweeps.study import parsing
from qbandit_gym.tasks.options import make_task

SEED = 1


def starts(task, capability: str) -> dict[str, dict[str, float]]:
    found = {
        "ucb": {"sigma": 0.35},
        "moss": {"sigma": 0.7},
        "thompson": {"prior": 1},
        "linucb-vn": {"weight": 0.5},
        "pls": {"budget": min(200, task.problem.horizon // 5)},
        "dither": {"probe": 0.2, "step": 0.1},
    }
    if capability == "drift":
        found["sliding-window-ucb"] = {"window": 500, "sigma": 0.35}
        found["discounted-thompson"] = {"memory": 250, "weight": 4}
    found |= {"linear-thompson": {"sigma": 0.5}, "linucb": {"width": 2}}
    able = registry.names_that_can_play(task.problem)
    return {name: start for name, start in found.items() if name in able}


def named(name: str, values: dict[str, float]) -> str:
    def option(key: str, value: float) -> str:
        if key == "memory":
            return f"discount={math.exp(-1 / value):.6f}"
        return f"{key}={round(value)}" if key in ("window", "budget") else f"{key}={value:.2g}"

    return f"{name}({', '.join(option(*item) for item in values.items())})"


def tuned(task, runs: int, name: str, best: dict[str, float]) -> str:
    @functools.cache
    def regret(agent: str) -> float:
        with contextlib.suppress(InputError):  # an option has left its range
            return simulate(task, agent, runs, SEED, workers=1).mean()
        return math.inf

    for factor in (2, 2**0.5):
        while True:
            keys = [(key,) for key in best] + [tuple(best)]  # each alone, and all together
            moves = [{k: best[k] * f for k in some} for some in keys for f in (factor, 1 / factor)]
            rival = min((best | move for move in moves), key=lambda v: regret(named(name, v)))
            if regret(named(name, rival)) > 0.995 * regret(named(name, best)):
                break
            best = rival
    winner = min(named(name, best), name, key=regret)
    print(f"  {winner:56}{regret(winner):8.1f}, default {regret(name):.1f}", flush=True)
    return winner


def tune(suite: str) -> None:
    file = Path(parsing.__file__).with_name(f"{suite}.toml")
    head, *tables = file.read_text().split("[[problems]]")
    for place, block in enumerate(parsing.read_grid(suite).blocks):
        if "tuned" in tables[place]:
            continue
        ((env, options),) = block.problems()
        task = make_task(env, horizon=block.horizons[0], **options)
        print(env, options)
        items = starts(task, block.capability).items()
        agents = [f'"{tuned(task, 2 * block.runs, *item)}",' for item in items]
        lines = ["    " + " ".join(agents[at : at + 3]) for at in range(0, len(agents), 3)]
        tables[place] = "\n".join([tables[place].rstrip(), "tuned = [", *lines, "]\n\n"])
        file.write_text("[[problems]]".join([head, *tables]).rstrip() + "\n")


if __name__ == "__main__":
    for suite in parsing.SUITES:
        tune(suite)
