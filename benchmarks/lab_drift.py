"""Photons lost at the lab page's drifting polariser: python benchmarks/lab_drift.py

`dither` is tuned on other seeds. It takes about two minutes on one core.
"""

import itertools

import numpy as np
from scipy import stats

from qbandit_agents import Auto, Dither
from qbandit_gym import make_problem, simulate
from qbandit_gym.tasks.options import make_task
from tune_baselines import tuned

PHOTONS, DRIFT, MIN_SHOTS, RUNS = 100_000, 1e-6, 50, 100
PROBLEM = make_problem("Rank1Pure", horizon=PHOTONS, readout_error=0.01)


def align(agent, seed):
    """Return the photons lost and the settings used. The plates are taken as exact."""
    rng = np.random.default_rng(seed)
    kicks = rng.normal(0, np.sqrt(DRIFT / 2), (PHOTONS, 4)).view(complex)
    light = np.array([0.6, 0.48 + 0.64j]) + kicks.cumsum(axis=0)
    light /= np.linalg.norm(light, axis=1, keepdims=True)
    agent.reset(seed=seed)
    lost = settings = 0
    while agent.rounds_left:
        action, photons = agent.ask(min_shots=MIN_SHOTS)
        kets = light[-agent.rounds_left :][:photons]
        chances = abs(kets @ PROBLEM.arms.decode(action).conj()) ** 2
        passed = rng.binomial(1, 0.01 + 0.98 * chances).sum()
        agent.tell(action, counts={1: passed, 0: photons - passed})
        lost, settings = lost + (1 - chances).sum(), settings + 1
    return lost, settings


def best_few(agents, count, seeds):
    return sorted(agents, key=lambda agent: sum(align(agent, seed)[0] for seed in seeds))[:count]


def main():
    grid = itertools.product((0.1, 0.14, 0.2), (0.005, 0.01, 0.02, 0.03), (300, 1000, 3000, 10_000))
    rivals = [Dither(PROBLEM, probe=probe, step=step, settling=s) for probe, step, s in grid]
    (best,) = best_few(best_few(rivals, 8, range(1000, 1005)), 1, range(2000, 2030))
    for agent in (Auto(PROBLEM), best):
        runs = [align(agent, seed) for seed in range(RUNS)]
        (lost, settings), sem = np.mean(runs, axis=0), stats.sem(runs)[0]
        print(f"{agent!r:48}{lost:6.0f} ± {sem:3.0f} lost, {settings:.0f} settings")

    # A setting for each photon is too slow for the loop above, so the simulator drifts instead.
    options = {"horizon": PHOTONS, "readout_error": 0.01, "drift": DRIFT}
    task = make_task("Rank1Pure", **options)
    dither = simulate(task, tuned(task, 50, "dither", {"probe": 0.1, "step": 0.02}), RUNS)
    for result in (simulate("Rank1Pure", "auto", RUNS, declare=False, **options), dither):
        lost, sem = result.mean() / PROBLEM.noise_scale, result.sem() / PROBLEM.noise_scale
        print(f"{result.agent:48}{lost:6.0f} ± {sem:3.0f} lost, with no least batch")


if __name__ == "__main__":
    main()
