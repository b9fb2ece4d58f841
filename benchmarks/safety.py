"""Look for a state in which `auto` does far worse than `thompson`: python benchmarks/safety.py

Each figure is auto's mean regret over its limit: twice thompson's plus 3, with rewards spanning
[-1, 1]. It takes about ten minutes on one core. Name sections to run only those.
"""

import argparse
import dataclasses
import functools
import itertools
from collections.abc import Callable, Iterator
from typing import Any, NamedTuple

import numpy as np

from qbandit_agents import Auto
from qbandit_gym import make_problem, simulate, worst_case
from timing import verdict

SEED = 90_233  # the agent was tuned on other seeds
RUNS = {100: 1000, 10**3: 1000, 10**4: 600, 10**5: 400}  # rare stuck runs make the mean


class Case(NamedTuple):
    label: str
    env: str
    options: dict[str, Any]
    state: Any = None
    declared: dict[str, Any] | None = None  # the arms that the agent is told of, if not the real


def basis(dim: int, count: int) -> list[np.ndarray]:
    return [np.diag(row) for row in np.eye(dim)[:count]]


def ket_with(dim: int, chances: dict[int, float]) -> np.ndarray:
    weights = np.zeros(dim)
    weights[list(chances)] = list(chances.values())
    return np.sqrt(weights)


def observables(label: str, matrices: list[Any], state: Any = None) -> Case:
    return Case(label, "ObservablesPure", {"observables": matrices}, state)


def lopsided() -> Iterator[Case]:
    for dim, level, lead in itertools.product((2, 16), (0.1, 0.5, 0.8, 0.97), (-0.1, 0.03, 0.2)):
        if (mean := level + lead) > 1:
            continue
        state = ket_with(dim, {0: mean, 1: 1 - mean})
        yield observables(
            f"{level}·I, projector {mean:.2f}, dim {dim}",
            [level * np.eye(dim), *basis(dim, 1)],
            state,
        )
    fixed = {"IIII": 0.6, "ZZZZ": 0.1}
    yield observables("a sum and 10 projectors", [fixed, *basis(16, 10)], np.eye(16)[5])
    for level, mean in ((0.5, 1), (0.5, 0.6), (0.9, 1), (0.5, 0.3)):
        state = ket_with(64, {39: mean, 63: 1 - mean})
        label = f"{level}·I, 40 projectors, best {mean}"
        yield observables(label, [level * np.eye(64), *basis(64, 40)], state)


def far_out() -> Iterator[Case]:
    for means in ((0.8, 0.92), (0.5, 0.6), (0.98, 1.0), (-0.9, -0.7), (0.2, 0.8), (0.9, 0.96)):
        qubits = [np.diag([1 + mean, 1 - mean]) / 2 for mean in means]
        state = np.kron(np.kron(*qubits), np.eye(4) / 4)
        yield Case(f"ZIII, IZII at {means}", "PauliMixed", {"paulis": ["ZIII", "IZII"]}, state)
    for n_qubits, env in itertools.product((1, 3), ("PauliPure", "PauliMixed")):
        ket = np.eye(2**n_qubits)[-1]
        yield Case(f"{env}, {n_qubits}q, all ones", env, {"n_qubits": n_qubits}, ket)


def many_valued() -> Iterator[Case]:
    for dim in (4, 16):
        ramp, flat = np.diag(np.linspace(0, 1, dim)), np.eye(dim)
        for level, top in itertools.product((0.3, 0.8), (0.1, 0.4, 0.6, 0.9, 1)):
            state = ket_with(dim, {0: 1 - top, dim - 1: top})
            yield observables(f"{level}·I, ramp at {top}, dim {dim}", [level * flat, ramp], state)
        rolled = [np.diag(np.roll(np.diag(ramp), shift)) for shift in range(dim)]
        yield observables(f"{dim} ramps", rolled, flat[0])
        yield observables(
            f"{dim // 2} poor ramps, 0.8·I", [0.8 * flat, *rolled[: dim // 2]], flat[dim // 2 - 1]
        )
        rare = np.diag([*np.linspace(0.3, 0.4, dim - 1), 1])
        state = ket_with(dim, {0: 0.85, dim - 1: 0.15})
        yield observables(f"0.35·I, a rare prize, dim {dim}", [0.35 * flat, rare], state)


def wrong_device() -> Iterator[Case]:
    rng = np.random.default_rng(SEED)
    for dim, n_arms in ((2, 4), (2, 10), (2, 100), (8, 100)):
        declared = rng.normal(size=(n_arms, 2 * dim)).view(complex)
        declared /= np.linalg.norm(declared, axis=1, keepdims=True)
        state = declared[0] + 0.35 * declared[1]
        state /= np.linalg.norm(state)
        one_wrong = declared.copy()
        one_wrong[np.abs(declared.conj() @ state).argmin()] = state
        for name, real in (("shuffled", rng.permutation(declared)), ("worst is best", one_wrong)):
            label, told = f"{n_arms} projectors, dim {dim}, {name}", {"projectors": list(declared)}
            yield Case(label, "ProjectorsPure", {"projectors": list(real)}, state, told)
    ring = np.exp(2.4j * np.arange(10))
    for second, best in itertools.product((0.9, 0.96), (0.98, 1.0)):
        means = [second, 0.8, 0.7, 0.6, 0.5, 0.4, 0.3, 0.2, 0.1, 0.0]
        kets = [np.sqrt([mean, 1 - mean]) * [1, turn] for mean, turn in zip(means, ring)]
        real = {"projectors": [*kets[:-1], np.sqrt([best, 1 - best])]}
        label = f"10 projectors, the worst is {best}, next {second}"
        yield Case(label, "ProjectorsPure", real, [1, 0], {"projectors": kets})
    for n_qubits in (2, 3):
        declared = make_problem("PauliPure", n_qubits=n_qubits).arms.labels
        state = rng.normal(size=2 ** (n_qubits + 1)).view(complex)
        real = {"paulis": rng.permutation(declared).tolist()}
        label = f"{n_qubits}q Paulis, shuffled"
        yield Case(label, "PauliPure", real, state / np.linalg.norm(state), {"paulis": declared})


def play(case: Case, agent: Any, horizon: int, runs: int, seed: int = SEED) -> Any:
    options = case.options | {"state": case.state, "horizon": horizon}
    if case.declared and agent == "auto":
        arms = make_problem(case.env, **case.declared).arms
        agent = lambda problem: Auto(dataclasses.replace(problem, arms=arms))  # noqa: E731
    return simulate(case.env, agent, runs=runs, seed=seed, workers=1, **options)


def limit(case: Case, horizon: int, seed: int = SEED) -> float:
    unit = make_problem(case.env, **case.options).arms.outcome_table.half_range
    return 2 * play(case, "thompson", horizon, min(500, 10**6 // horizon), seed).mean() + 3 * unit


def share_of_limit(case: Case, horizon: int) -> tuple[float, float]:
    n_arms = make_problem(case.env, **case.options).arms.n_arms
    effort = 20 if n_arms == 2 and horizon > 1000 else 1 if n_arms <= 50 else 0.2
    ours, most = play(case, "auto", horizon, int(effort * RUNS[horizon])), limit(case, horizon)
    return ours.mean() / most, ours.sem() / most


def show(label: str, shares: list[tuple[float, float]]) -> None:
    figures = "".join(f"  {share:.2f} ± {error:.2f}" for share, error in shares)
    print(f"{label:44}{figures}  {verdict(max(shares)[0], at_most=1)}", flush=True)


def listed(cases: Callable[[], Iterator[Case]]) -> None:
    for case in cases():
        show(case.label, [share_of_limit(case, horizon) for horizon in RUNS])


def searched() -> None:
    """Let `worst_case` find auto's worst state, on arms of each awkward sort."""
    ramp = np.diag(np.linspace(0, 1, 8))
    for case in (
        observables("0.8·I, a projector", [0.8 * np.eye(8), *basis(8, 1)]),
        observables("0.3·I, 6 projectors", [0.3 * np.eye(8), *basis(8, 6)]),
        observables("0.7·I, a ramp, its cube", [0.7 * np.eye(8), ramp, ramp**3]),
        Case("two of 3q Paulis", "PauliMixed", {"paulis": ["ZII", "IZI"]}),
        Case("2q Paulis", "PauliPure", {"n_qubits": 2}),
        Case("10 projectors, qubit", "ProjectorsPure", {"n_arms": 10}),
        Case("random observables, dim 4", "ObservablesMixed", {"dim": 4}),
    ):
        shares = []
        for horizon in RUNS:
            effort = {"candidates": 60, "search_runs": 24, "workers": 1, "horizon": horizon}
            found = worst_case(case.env, "auto", runs=2, seed=SEED, **effort, **case.options)
            shares.append(share_of_limit(case._replace(state=found.state), horizon))
        show(case.label, shares)


FAMILIES = (wrong_device, lopsided, far_out, many_valued)
SECTIONS = {each.__name__: functools.partial(listed, each) for each in FAMILIES}
SECTIONS |= {"searched": functools.partial(searched)}

if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("sections", nargs="*", choices=[*SECTIONS, []])
    print(f"{'Rounds':44}" + "".join(f"{horizon:13,}" for horizon in RUNS))
    for section in parser.parse_args().sections or SECTIONS:
        SECTIONS[section]()
