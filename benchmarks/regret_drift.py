"""Regret of `auto` on moving and on large states: python benchmarks/regret_drift.py

Rivals are tuned for each case on other seeds. It takes about ten minutes on one core. Name
sections to run only those.
"""

import argparse
import functools
import itertools
import time
from typing import Any

import gymnasium
import numpy as np

from qbandit_agents import Auto, Dither
from qbandit_gym import make_problem, simulate
from qbandit_gym.quantum.states import density_matrix
from timing import verdict

SEED, TUNING_SEED = 33_107, 7
ROUNDS = 10**5
ANGLES = np.linspace(0, 2 * np.pi, 20_000)
CASES: dict[str, tuple[str, dict[str, Any]]] = {
    "dim 4": ("Rank1Pure", {"dim": 4, "drift": 1e-5}),
    "dim 8": ("Rank1Pure", {"dim": 8, "drift": 1e-5}),
    "mixed qubit": ("Rank1Mixed", {"drift": 1e-5}),
    "1% readout error": ("Rank1Pure", {"drift": 1e-5, "readout_error": 0.01}),
    "steady rotation": ("Rank1Pure", {"trajectory": list(np.c_[np.cos(ANGLES), np.sin(ANGLES)])}),
}


def play(env: str, agent: Any, runs: int, seed: int = SEED, **options: Any) -> Any:
    return simulate(env, agent, runs=runs, seed=seed, workers=1, **options)


def tuned(env: str, rivals: list[Any], runs: int, **options: Any) -> Any:
    best = min(rivals, key=lambda each: play(env, each, runs // 5, TUNING_SEED, **options).mean())
    return play(env, best, runs, **options)


def show(label: str, result: Any, at_most: float) -> None:
    figures = f"{result.mean():10.1f} ± {result.sem():<7.1f}"
    print(f"{label:44}{figures}{verdict(result.mean(), at_most=round(at_most))}", flush=True)


def one_jump(rng: np.random.Generator) -> list[np.ndarray]:
    kets = rng.normal(size=(2, 4)).view(complex)
    kets /= np.linalg.norm(kets, axis=1, keepdims=True)
    return list(kets[(np.arange(1000) >= rng.integers(1, 1000)).astype(int)])


def qubit() -> None:
    for drift in (1e-8, 1e-6, 1e-4):
        horizon = round(100 / drift**0.5)
        still = play("Rank1Pure", "auto", 200, horizon=horizon).mean()
        for declare, factor in ((True, 2.2), (False, 3)):
            ours = play("Rank1Pure", "auto", 200, horizon=horizon, drift=drift, declare=declare)
            show(f"drift {drift:g}, {horizon:,} rounds, {declare=}", ours, still + factor * 100)
    rng = np.random.default_rng(SEED)
    paths = ({"trajectory": one_jump(rng), "horizon": ROUNDS} for _ in range(200))
    regrets = [play("Rank1Pure", "auto", 1, seed, **path).mean() for seed, path in enumerate(paths)]
    mean, error = np.mean(regrets), np.std(regrets) / len(regrets) ** 0.5
    print(f"{'one undeclared jump':44}{mean:10.1f} ± {error:<7.1f}{verdict(mean, at_most=900)}")


def against_dither() -> None:
    for label, (env, options) in CASES.items():
        told = {key: value for key, value in options.items() if key != "trajectory"}
        usual = Dither(make_problem(env, horizon=ROUNDS, **{"drift": 1e-6} | told))
        rivals = [
            functools.partial(Dither, probe=min(a * usual.probe, 1.5), step=b * usual.step)
            for a, b in itertools.product((0.7, 1, 1.4), (0.5, 0.7, 1, 1.4))
        ]
        rival = tuned(env, rivals, 50, horizon=ROUNDS, **options)
        show(label, play(env, "auto", 50, horizon=ROUNDS, declare=False, **options), rival.mean())


def pauli_arms() -> None:
    windows = itertools.product((250, 500, 1000, 2000), (0.2, 0.35, 0.5))
    memories = itertools.product((125, 250, 500, 1000), (3, 6, 12))
    rivals = [f"sliding-window-ucb(window={size}, sigma={sigma})" for size, sigma in windows]
    rivals += [f"discounted-thompson(discount={1 - 1 / n}, weight={w})" for n, w in memories]
    for n_qubits, motion in itertools.product((1, 2), ({"drift": 1e-4}, {"jumps": 2e-4})):
        options = {"n_qubits": n_qubits, "horizon": 30_000, **motion}
        rival = tuned("PauliPure", rivals, 200, **options)
        print(f"{n_qubits}q, {motion}: {rival.agent} has {rival.mean():.0f} ± {rival.sem():.0f}")
        for declare, share in ((True, 0.7), (False, 1)):
            ours = play("PauliPure", "auto", 200, declare=declare, **options)
            show(f"  {declare=}", ours, share * rival.mean())


def last_bar(env_id: str, seed: int, **options: Any) -> tuple[float, float, int]:
    """Return the last estimate's true distance and bar, and the number of batches."""
    env = gymnasium.make(f"qbandit/{env_id}-v0", **options).unwrapped
    agent, batches = Auto(env), 0
    env.reset(seed=seed)
    agent.reset(seed=seed)
    while agent.rounds_left:
        action, shots = agent.ask()
        hits = int(sum(env.step(action)[1] for _ in range(shots)))
        agent.tell(action, counts={1: hits, 0: shots - hits})
        batches += 1
    estimate, state = agent.estimate(), env.hidden_state
    gap = estimate.state - (density_matrix(state) if state.ndim == 1 else state)
    return np.abs(np.linalg.eigvalsh(gap)).sum() / 2, estimate.error, batches


def bars() -> None:
    rng, runs = np.random.default_rng(SEED), 40
    cases = CASES | {f"drift {rate:g}": ("Rank1Pure", {"drift": rate}) for rate in (1e-6, 1e-4)}
    for label, (env, options) in (cases | {"one jump": ("Rank1Pure", {})}).items():
        each = (options or {"trajectory": one_jump(rng)} for _ in range(runs))
        rows = [
            last_bar(env, SEED + run, horizon=ROUNDS, declare=False, **own)
            for run, own in enumerate(each)
        ]
        distances, errors, batches = np.transpose(rows)
        covers, size = (
            np.mean(distances <= errors),
            np.median(errors) / np.quantile(distances, 0.95),
        )
        figures = f"covers {covers:.2f}, size {size:.2f}, {batches.mean():,.0f} batches"
        print(f"{label:20}{figures}", verdict(covers, at_least=0.9), verdict(size, at_most=2))


def seconds(env: str, agent: str, runs: int, **options: Any) -> tuple[float, Any]:
    """Return the CPU time of a warm run, and the result."""
    play(env, agent, 1, **options | {"horizon": 100})
    began = time.process_time()
    result = play(env, agent, runs, **options)
    return (time.process_time() - began) / runs, result


def dimensions() -> None:
    timings = [seconds("PauliPure", "ucb", 256, n_qubits=2, horizon=10**4) for _ in range(3)]
    ucb = min(taken for taken, _ in timings) / 10**4
    for drift in (1e-6, 1e-4):
        rounds = seconds("Rank1Pure", "auto", 3, horizon=10**6, drift=drift)[0] / ucb
        print(
            f"10^6 rounds at drift {drift:g} take {rounds:.1e} of ucb's",
            verdict(rounds, at_most=1e8),
        )
    for dim, horizon, runs, most in (
        (16, 10**5, 200, 3800),
        (32, 10**5, 200, 12_000),
        (64, 10**6, 20, 58_000),
        (256, 10**7, 3, 900_000),
    ):
        taken, result = seconds("Rank1Pure", "auto", runs, dim=dim, horizon=horizon)
        show(f"dim {dim}, {horizon:,} rounds", result, most)
        worst = result.regret[:, -1].max() / result.mean()
        print(f"  worst run {worst:.2f} of the mean; a run takes {taken / ucb:.1e} of ucb's rounds")
    for dim in (7, 8, 9, 10):
        print(f"dim {dim}: {play('Rank1Pure', 'auto', 20, dim=dim, horizon=ROUNDS).mean():.0f}")


SECTIONS = {job.__name__: job for job in (qubit, against_dither, pauli_arms, bars, dimensions)}

if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("sections", nargs="*", choices=[*SECTIONS, []])
    for section in parser.parse_args().sections or SECTIONS:
        SECTIONS[section]()
