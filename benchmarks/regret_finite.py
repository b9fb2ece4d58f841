"""Regret of `auto` on finite arms, beside its targets: python benchmarks/regret_finite.py

It takes about five minutes on one core. Name sections to run only those.
"""

import argparse
import functools
from typing import Any

import numpy as np

from qbandit_gym import make_problem, simulate
from qbandit_gym.experiments.simulation import Result
from qbandit_gym.experiments.tables import number, with_error
from qbandit_gym.quantum.states import bloch_state
from qbandit_gym.registry import names_that_can_play
from qbandit_gym.tasks.ids import all_ids
from timing import verdict

SEED = 48_611  # the agent was tuned on other seeds
PAPERS_AGENTS = ("ucb", "linucb", "phased-elimination", "pls")
RIVALS = ("bayes-index(pool=False)", "thompson", "moss", "kl-ucb", "epsilon-greedy", "ucb")


def play(env: str, agent: str, runs: int, **options: Any) -> Result:
    return simulate(env, agent, runs=runs, seed=SEED, workers=1, **options)


def figures(result: Result) -> str:
    tail = number(result.summary()["regret_p99"])
    return f"{with_error(result.mean(), result.sem()):>16}  p99 {tail:>7}"


def show_ratio(label: str, ours: Result, rival: Result) -> None:
    ratio = ours.mean() / rival.mean()
    line = f"{label:36}{figures(ours)}  {rival.agent:>20}{figures(rival)}  ratio {ratio:.2f}"
    print(line, verdict(ratio, at_most=1.5), flush=True)


def table() -> None:
    options = {"n_qubits": 3, "horizon": 10**4}
    for env, target in (("PauliPure", 350), ("PauliMixed", 550)):
        ours = play(env, "auto", 10_000, **options)
        error = ours.sem() / ours.mean()
        print(
            f"{env + ', 3 qubits, 10^4':36}{figures(ours)}  {verdict(ours.mean(), at_most=target)}"
        )
        print(f"{'  relative standard error':36}{error:16.3f}  {verdict(error, at_most=0.03)}")
        for rival in RIVALS:
            print(f"  {rival:34}{figures(play(env, rival, 1000, **options))}", flush=True)


def haar_ket(dim: int, rng: np.random.Generator) -> np.ndarray:
    ket = rng.normal(size=2 * dim).view(complex)
    return ket / np.linalg.norm(ket)


def pure_states(n_qubits: int) -> dict[str, Any]:
    def product(rng: np.random.Generator) -> np.ndarray:
        return functools.reduce(np.kron, [haar_ket(2, rng) for _ in range(n_qubits)])

    basis = np.eye(2**n_qubits)
    states = {"Haar": functools.partial(haar_ket, len(basis)), "basis": list(basis)}
    if n_qubits > 1:
        states |= {"product": product, "GHZ": [(basis[0] + basis[-1]) / np.sqrt(2)]}
    return states


def hard_cases() -> list[tuple[str, str, dict[str, Any]]]:
    cases = [
        (f"{env}, {n_qubits}q, {name}", env, {"n_qubits": n_qubits, "draw_from": states})
        for env in ("PauliMixed", "ProjectorsMixed", "ObservablesMixed")
        for n_qubits in (1, 3)
        for name, states in pure_states(n_qubits).items()
    ]
    product = {"n_qubits": 3, "draw_from": pure_states(3)["product"]}
    zzz, xxx = np.diag([1, -1, -1, 1, -1, 1, 1, -1]), np.eye(8)[::-1]
    twice = 2 * [haar_ket(2, np.random.default_rng(seed)) for seed in range(5)]
    z, x = np.diag(np.repeat([1, -1], 16)), np.eye(32)[::-1]
    far_out = {"paulis": ["ZIIII", "XXXXX"], "state": (np.eye(32) + 0.5 * z + 0.6 * x) / 32}
    return [
        *cases,
        ("PauliPure, 3q, product", "PauliPure", product),
        ("PauliMixed, 1q, X and Y tied", "PauliMixed", {"state": bloch_state(0.5, 0.5, 0.4)}),
        ("PauliMixed, 3q, two tied", "PauliMixed", {"state": (np.eye(8) + 0.3 * (zzz + xxx)) / 8}),
        ("ProjectorsMixed, each arm twice", "ProjectorsMixed", {"projectors": twice}),
        ("PauliMixed, 5q, means 0.5 and 0.6", "PauliMixed", far_out),
    ]


def robustness() -> None:
    print("10^6 rounds, 1,000 runs")
    for label, env, options in hard_cases():
        ours, ucb = (play(env, agent, 1000, horizon=10**6, **options) for agent in ("auto", "ucb"))
        show_ratio(label, ours, ucb)


def defaults() -> None:
    print("Default options, against the best of the paper's agents")
    for env in all_ids():
        rivals = [name for name in names_that_can_play(make_problem(env)) if name in PAPERS_AGENTS]
        rivals += ["pls(budget='regret')"] * ("pls" in rivals)
        best = min((play(env, name, 1000) for name in rivals), key=Result.mean)
        show_ratio(env, play(env, "auto", 4000), best)


def choice() -> None:
    """The two agents that `auto` picks from, on either side of its rule."""
    for env, dim, n_arms, horizon, runs in (
        ("PauliPure", 8, 63, 10**4, 200),
        ("ProjectorsPure", 2, 10, 10**3, 2000),
        ("ProjectorsMixed", 2, 10, 10**3, 2000),
        ("ProjectorsPure", 2, 300, 10**5, 200),
        ("ProjectorsPure", 8, 100, 10**4, 200),
    ):
        print(f"{env}, dim {dim}, {n_arms} arms, {horizon:,} rounds")
        for agent in ("bayes-index", "posterior"):
            result = play(env, agent, runs, dim=dim, n_arms=n_arms, horizon=horizon)
            print(f"  {agent:34}{figures(result)}", flush=True)


SECTIONS = {job.__name__: job for job in (table, robustness, defaults, choice)}

if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("sections", nargs="*", choices=[*SECTIONS, []])
    for section in parser.parse_args().sections or SECTIONS:
        SECTIONS[section]()
