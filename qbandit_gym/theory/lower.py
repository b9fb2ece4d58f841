"""Regret that no agent can avoid."""

import contextlib
from collections.abc import Callable, Iterator
from typing import Any

import numpy as np

from qbandit_gym.checks import InputError
from qbandit_gym.problems.problem import Problem
from qbandit_gym.quantum.divergences import fidelity, trace_distance
from qbandit_gym.tasks.hard.families import FAMILIES
from qbandit_gym.tasks.hard.sources import HardFamily
from qbandit_gym.tasks.ids import HARD_IDS
from qbandit_gym.tasks.sources import ListedStates, Source, StateClass
from qbandit_gym.tasks.task import Task, task_of
from qbandit_gym.theory import formulas
from qbandit_gym.theory.bound import Bound, has_metric, is_still, problem_in

_THEOREMS: dict[int, Callable[..., float]] = {
    10: formulas.theorem_10,
    12: formulas.theorem_12,
    13: formulas.theorem_13,
    14: formulas.theorem_14,
    15: formulas.theorem_15,
    16: formulas.theorem_16,
}
# Theorem 10 diagonalises arms, which Pauli strings and projectors are too large for beyond this.
_MAX_ENTRIES_DIAGONALISED = 2**17


def lower_bound(env: Any, metric: str = "regret") -> float | None:
    """Return a floor under any agent's regret, averaged over the states that `env` draws.

    It is the highest of `lower_bounds`, or None if none is known. It holds at the environment's
    own horizon, and says nothing about one state or one run.
    """
    return max((bound.value for bound in lower_bounds(env, metric)), default=None)


def lower_bounds(env: Any, metric: str = "regret") -> list[Bound]:
    """Return every known floor for `env`. On a Hard id, its theorem comes first.

    Hard ids, lists of states (`draw_from=`) and Haar-random states with all rank-1 projectors have
    floors. They are proved for a still state and noiseless measurements, and hold for no other.
    """
    if isinstance(env, Problem):
        raise InputError(
            "A problem does not say which states are drawn, and a lower bound depends on them. "
            "Pass the environment, or call minimax_bound(problem) for the worst state."
        )
    task = env if isinstance(env, Task) else task_of(env)
    if not has_metric(task.problem, metric) or task.actual.is_noisy or task.moves:
        return []
    return [
        Bound(f"lower bound on the average over states ({name})", value, "lower", name)
        for name, value in _floors(task.problem, task.source, metric)
        if value > 0
    ]


def minimax_bound(problem: Any, metric: str = "regret") -> float | None:
    """Return a floor under any agent's regret in its worst state of the problem's class, or None.

    It is the highest floor of all families that lie within the class.
    """
    problem, moves = problem_in(problem), not is_still(problem)
    if not has_metric(problem, metric) or problem.is_noisy or moves:
        return None
    sources = _families_within(problem)
    return max((v for source in sources for _, v in _floors(problem, source, metric)), default=None)


def _families_within(problem: Problem) -> Iterator[Source]:
    arms = problem.arms
    yield StateClass(problem.dim, 1, as_kets=True)
    has_every_rank = problem.rank == problem.dim
    rows = [row for row in HARD_IDS if row.kind == arms.kind and (row.is_pure or has_every_rank)]
    theorems = {row.theorem for row in rows if row.theorem}
    if has_every_rank and arms.n_arms and arms.n_arms * arms.dim**2 <= _MAX_ENTRIES_DIAGONALISED:
        theorems.add(10)  # it takes any finite arms
    for theorem in theorems:
        with contextlib.suppress(InputError):  # the theorem does not cover these arms
            yield FAMILIES[theorem](problem)


def _floors(problem: Problem, source: Source, metric: str) -> Iterator[tuple[str, float]]:
    n = problem.horizon
    if isinstance(source, HardFamily) and source.metric == metric:
        yield f"Theorem {source.theorem}", _THEOREMS[source.theorem](n, **source.constants)
        if source.pair:
            yield "pair floor", formulas.pair_floor(n, *source.pair)
    elif isinstance(source, ListedStates) and len(source.states) > 1:
        # Drawing from the list is drawing a pair of neighbours in a ring, then one of the two.
        states = source.states
        pairs = [states[[i - 1, i]] for i in range(len(states) if len(states) > 2 else 1)]
        yield "pair floor", float(np.mean([_pair_floor(problem, pair, metric) for pair in pairs]))
    elif isinstance(source, StateClass) and source.rank == 1 and problem.arms.guess_states:
        floor = formulas.haar_floor if metric == "regret" else formulas.haar_trace_floor
        yield "Haar floor", floor(n, problem.dim)


def _pair_floor(problem: Problem, pair: np.ndarray, metric: str) -> float:
    overlap = fidelity(*pair)
    # By the triangle inequality, no guess is nearer to both states together than one of them is.
    losses = trace_distance(*pair) if metric == "trace_regret" else problem.arms.separation(pair)
    if losses < 1e-12 * problem.arms.outcome_table.half_range:  # one action is best in both
        return 0.0
    return formulas.pair_floor(problem.horizon, losses, 1 - overlap)
