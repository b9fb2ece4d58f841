"""How often the estimate's error bars hold fixed states: python benchmarks/error_bars.py

A line is a state, a class and a set of Pauli arms, at the worst of its noise levels and numbers of
shots. One to three qubits take minutes; five take hours, unless you lower --runs.
"""

import argparse
import functools
import itertools

import numpy as np
from scipy import stats

from qbandit_agents import Posterior
from qbandit_gym import make_problem
from timing import verdict

SEED = 20_417  # the method was tuned on other seeds
NOISE_AND_SHOTS = list(itertools.product((0.0, 0.05, 0.2), (100, 10_000)))


def kets(n_qubits: int) -> dict[str, np.ndarray]:
    basis, tilted = np.eye(2**n_qubits), np.array([np.cos(0.4), np.sin(0.4) * np.exp(0.7j)])
    found = {"basis": basis[-1], "product": functools.reduce(np.kron, [tilted] * n_qubits)}
    if n_qubits > 1:
        found |= {"GHZ": basis[0] + basis[-1], "W": basis[2 ** np.arange(n_qubits)].sum(axis=0)}
    if n_qubits > 2:
        pairs = [[1, 0, 0, 1]] * (n_qubits // 2) + [[1, 0]] * (n_qubits % 2)
        found["Bell"] = functools.reduce(np.kron, pairs)
    return {name: ket / np.linalg.norm(ket) for name, ket in found.items()}


def few_arms(n_qubits: int) -> list[str]:
    """The strings that a lab would measure of a GHZ state."""
    pairs = ["I" * i + "ZZ" + "I" * (n_qubits - i - 2) for i in range(n_qubits - 1)]
    return ["X" * n_qubits, *(pairs or ["Z"])]


def measure(agent: Posterior, state: np.ndarray, shots: int, runs: int) -> tuple[float, ...]:
    """Return the bar's coverage and size, the same for arms' intervals, and the share of blames."""
    arms, rng = agent.problem.arms, np.random.default_rng(SEED)
    matrices = np.array([arms.matrix(arm) for arm in range(arms.n_arms)])
    means = np.einsum("aij,ji->a", matrices, state).real.clip(-1, 1)
    distances, errors, covered, widths, blames = [], [], [], [], []
    for _ in range(runs):
        agent.reset(seed=0)
        hits = rng.binomial(shots, (1 + means) / 2)
        for arm, count in enumerate(hits.tolist()):
            agent.tell(arm, counts={1: count, -1: shots - count})
        estimate = agent.estimate()
        distances.append(np.abs(np.linalg.eigvalsh(estimate.state - state)).sum() / 2)
        errors.append(estimate.error)
        drawn = np.einsum("aij,nji->na", matrices, estimate.samples, optimize=True).real
        low, high = np.quantile(drawn, [0.025, 0.975], axis=0)
        covered.append((low - 1 / shots <= means) & (means <= high + 1 / shots))
        exact_low = np.nan_to_num(stats.beta.ppf(0.025, hits, shots - hits + 1), nan=0)
        exact_high = np.nan_to_num(stats.beta.ppf(0.975, hits + 1, shots - hits), nan=1)
        widths.append((high - low) / (2 * (exact_high - exact_low)))
        blames.append("no quantum state" in estimate.remark)
    # Arms of one mean are counted together, so that the worst of a thousand is not mere luck.
    alike = [np.isclose(means, mean, atol=0.05) for mean in np.unique(means.round(1))]
    return (
        np.mean(np.less_equal(distances, errors)),
        np.median(errors) / np.quantile(distances, 0.95),
        min(np.mean(np.array(covered)[:, group]) for group in alike),
        np.median(widths, axis=0).max(),
        np.mean(blames),
    )


def main(sizes: list[int], runs: int) -> None:
    print(f"{runs} runs a case. Bar: coverage, size. Arms' intervals: coverage, width. Blames.")
    print("Last, both coverages over all six cases: with few runs the worst is mostly luck.")
    for n_qubits, env, is_few in itertools.product(sizes, ("Mixed", "Pure"), (True, False)):
        options = {"paulis": few_arms(n_qubits)} if is_few else {"n_qubits": n_qubits}
        agent = Posterior(make_problem(f"Pauli{env}", horizon=10**9, **options))
        for name, ket in kets(n_qubits).items():
            pure, white = np.outer(ket, ket.conj()), np.eye(len(ket)) / len(ket)
            rows = np.array(
                [measure(agent, pure + p * (white - pure), n, runs) for p, n in NOISE_AND_SHOTS]
            )
            (covers, _, arms_cover, _, _), (_, size, _, width, blames) = rows.min(0), rows.max(0)
            met = [verdict(min(covers, arms_cover), at_least=0.9), verdict(width, at_most=1.5)]
            met += [] if is_few else [verdict(size, at_most=2)]
            label = f"{n_qubits}q {env} {name}, {'few' if is_few else 'all'} arms"
            figures = (
                f"{covers:.2f} {np.nan if is_few else size:4.2f}   {arms_cover:.2f} {width:.2f}"
            )
            figures += f"   {blames:.2f}   {rows[:, 0].mean():.2f} {rows[:, 2].mean():.2f}"
            print(f"{label:30}{figures} ", *met, flush=True)


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("qubits", nargs="*", type=int, default=[1, 2, 3])
    parser.add_argument("--runs", type=int, default=50)
    arguments = parser.parse_args()
    main(arguments.qubits, arguments.runs)
