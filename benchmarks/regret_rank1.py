"""Regret of `auto` on Rank1 arms, each figure beside its target: python benchmarks/regret_rank1.py

It takes about four minutes on one core. Name sections to run only those.
"""

import argparse
from typing import Any

import numpy as np

from qbandit_agents import Auto
from qbandit_gym import make_problem, simulate
from qbandit_gym.quantum.states import bloch_state
from qbandit_gym.tasks.options import make_task
from timing import verdict

SEED = 70_517  # the agent was tuned on other seeds
PAPERS_AGENTS = ("linucb", "pls", "pls(budget='regret')")


def play(env: str, horizon: int, runs: int, agent: Any = "auto", **options: Any) -> Any:
    return simulate(env, agent, runs=runs, seed=SEED, workers=1, horizon=horizon, **options)


def show(label: str, result: Any, at_most: float | None = None) -> None:
    figures = f"{result.mean():9.1f} ± {result.sem():<6.1f}({result.sem() / result.mean():.1%})"
    tail = f"p99 {np.quantile(result.regret[:, -1], 0.99):8.1f}"
    target = "" if at_most is None else verdict(result.mean(), at_most=at_most)
    print(f"{label:46}{figures}  {tail}  {target}", flush=True)


def show_figure(label: str, value: float, **target: float) -> None:
    print(f"{label:46}{value:11.2f}  {verdict(value, **target)}", flush=True)


def pure_qubit() -> None:
    result = play("Rank1Pure", 10**6, 300)
    show("Rank1Pure, qubit, 10^6", result, 40)
    show_figure("  worst of 300 runs / mean", result.regret[:, -1].max() / result.mean(), at_most=5)
    show_figure("  trace-distance regret / √n", result.mean("trace_regret") / 1000, at_most=3.2)
    show_figure("  batches", count_batches(10**6), at_most=300)
    show("Rank1Pure, qubit, 4,096", play("Rank1Pure", 4096, 1000), 22)
    for horizon, runs in ((4096, 1000), (10**6, 500)):
        show(f"linucb-vn, {horizon:,}", play("Rank1Pure", horizon, runs, "linucb-vn"))


def count_batches(horizon: int) -> int:
    """Drive the agent as a lab would, on photons in the first basis state."""
    agent, rng = Auto(make_problem("Rank1Pure", horizon=horizon)), np.random.default_rng(SEED)
    agent.reset(seed=SEED)
    batches = 0
    while agent.rounds_left:
        action, shots = agent.ask()
        hits = rng.binomial(shots, min(abs(agent.problem.arms.decode(action)[0]) ** 2, 1.0))
        agent.tell(action, counts={1: hits, 0: shots - hits})
        batches += 1
    return batches


def larger() -> None:
    show("Rank1Pure, dim 4, 10^5", play("Rank1Pure", 10**5, 100, dim=4), 230)
    show("Rank1Pure, dim 8, 10^5", play("Rank1Pure", 10**5, 30, dim=8), 1100)


def mixed() -> None:
    show("Rank1Mixed, qubit, 10^5", play("Rank1Mixed", 10**5, 400), 280)
    show_growth("Hilbert–Schmidt states")
    for length in (0.98, 0.02):

        def draw(rng: np.random.Generator, length: float = length) -> np.ndarray:
            direction = rng.normal(size=3)
            return bloch_state(*(length * direction / np.linalg.norm(direction)))

        show_growth(f"Bloch length {length}", draw_from=draw)


def show_growth(label: str, **options: Any) -> None:
    short, long = (play("Rank1Mixed", horizon, 400, **options) for horizon in (10**6, 10**7))
    show(f"{label}, 10^6", short)
    show(f"{label}, 10^7", long)
    show_figure("  growth", long.mean() / short.mean(), at_most=4)


def noise() -> None:
    declared = play("Rank1Pure", 10**5, 300, readout_error=0.01)
    show("readout_error=0.01, declared, 10^5", declared)
    for name in PAPERS_AGENTS:
        rival = play("Rank1Pure", 10**5, 30 if name == "linucb" else 1000, name, readout_error=0.01)
        show(f"  {name}", rival)
        show_figure("    its regret / ours", rival.mean() / declared.mean(), at_least=4)

    undeclared = play("Rank1Pure", 10**5, 300, readout_error=0.01, declare=False)
    show("readout_error=0.01, undeclared, 10^5", undeclared, 200)


def defaults() -> None:
    for env in ("Rank1Pure", "Rank1Mixed", "Rank1PureHard", "Rank1MixedHard"):
        horizon = make_task(env).problem.horizon
        ours = play(env, horizon, 1000)
        show(f"{env}, default options", ours)
        rivals = [play(env, horizon, 1000, name) for name in PAPERS_AGENTS]
        for metric in ("regret",) if ours.trace_regret is None else ("regret", "trace_regret"):
            best = min(rival.mean(metric) for rival in rivals)
            show_figure(f"  {metric} / the paper's best", ours.mean(metric) / best, at_most=1.5)


SECTIONS = {job.__name__: job for job in (pure_qubit, larger, mixed, noise, defaults)}

if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("sections", nargs="*", choices=[*SECTIONS, []])
    for name in parser.parse_args().sections or SECTIONS:
        SECTIONS[name]()
