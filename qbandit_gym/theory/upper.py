"""Regret that the paper's agents stay under in every state."""

import math
from collections.abc import Callable, Mapping
from typing import Any

import numpy as np

from qbandit_gym import registry
from qbandit_gym.checks import InputError, one_of
from qbandit_gym.problems.arms.pauli import PauliArms
from qbandit_gym.problems.problem import Problem
from qbandit_gym.theory import formulas
from qbandit_gym.theory.bound import has_metric, is_still, problem_in

_MAX_ENTRIES_RANKED = 2**20


def upper_bound(problem: Any, agent: str, metric: str = "regret") -> float | None:
    """Return a ceiling on an agent's mean regret that holds in every still state, or None.

    Bounds are known for "ucb", "linucb", "phased-elimination" and "pls" with their default
    constants, and for "pls(budget='regret')". They are capped at `trivial_bound`.

    >>> from qbandit_gym import make_problem
    >>> round(upper_bound(make_problem("PauliMixed", horizon=100_000), "phased-elimination"), 2)
    38470.75
    """
    problem, moves = problem_in(problem), not is_still(problem)
    if not isinstance(agent, str):
        raise InputError(f"agent must be a name such as 'ucb', not {agent!r}.")
    named = registry.Named.parse(agent)
    name = registry.canonical(named.name)
    if name not in THEOREMS and ":" not in name:
        one_of("agent", name, registry.names())
    if not has_metric(problem, metric) or name not in THEOREMS or moves:
        return None
    if name == "pls":
        bound = _pls(problem, metric, named.options)
    elif named.options or (metric == "trace_regret" and problem.is_noisy):
        return None
    elif bound := _ON_SCALED_REWARDS[name](problem):
        bound *= problem.arms.outcome_table.half_range
        if metric == "trace_regret":  # by Cauchy–Schwarz, as each distance is the root of a gap
            bound = math.sqrt(problem.horizon * bound)
    return None if bound is None else min(bound, trivial_bound(problem, metric))


def trivial_bound(problem: Any, metric: str = "regret") -> float:
    """Return the horizon times the range of the loss. An upper bound that reaches it is vacuous."""
    problem = problem_in(problem)
    if not has_metric(problem, metric):
        raise InputError("trace_regret needs pure states and Rank1 arms. Use metric='regret'.")
    low, high = problem.arms.reward_range  # for Rank1 it is 1, the range of a distance too
    return problem.horizon * (high - low)


def _ucb(problem: Problem) -> float | None:
    """Any bounded rewards will do, so this bound survives noise."""
    arms = problem.arms
    return formulas.ucb(problem.horizon, arms.n_arms) if arms.n_arms else None


def _linucb(problem: Problem) -> float | None:
    arms = problem.arms
    finds_exact_argmax = arms.ket_size <= 2
    if not (finds_exact_argmax and _means_are_linear(problem)):
        return None
    mean_squares = (arms.uniform_chances() * arms.outcome_table.scaled**2).sum(axis=1)
    arm_norm = math.sqrt(problem.dim * mean_squares.max())
    return formulas.linucb(problem.horizon, arms.feature_dim, arm_norm)


def _phased_elimination(problem: Problem) -> float | None:
    arms = problem.arms
    if not (arms.n_arms and _means_are_linear(problem)):
        return None
    if isinstance(arms, PauliArms):
        rank = len(np.unique(arms.codes))
    elif arms.n_arms * arms.feature_dim <= _MAX_ENTRIES_RANKED:
        rank = int(np.linalg.matrix_rank(arms.scaled_features()))
    else:  # too high a rank only loosens the bound
        rank = min(arms.n_arms, arms.feature_dim)
    return formulas.phased_elimination(problem.horizon, arms.n_arms, rank)


def _pls(problem: Problem, metric: str, options: Mapping[str, Any]) -> float | None:
    is_pure_qubit = problem.arms.guess_states and (problem.dim, problem.rank) == (2, 1)
    is_analysed = options in ({}, {"budget": "trace"}, {"budget": "regret"})
    if not (is_pure_qubit and is_analysed) or problem.is_noisy:
        return None
    n = problem.horizon
    shots = n ** (1 / 2 if options.get("budget") == "regret" else 2 / 3)
    per_axis = math.ceil(shots / 3 * (1 - 1e-14))  # 27^(2/3) must not round up to 10
    return (formulas.pls if metric == "regret" else formulas.pls_trace)(n, per_axis)


def _means_are_linear(problem: Problem) -> bool:
    """Depolarising gives another state; misreading gives means that no state need explain."""
    return not any(problem.readout_error)


_ON_SCALED_REWARDS: dict[str, Callable[[Problem], float | None]] = {
    "ucb": _ucb,
    "linucb": _linucb,
    "phased-elimination": _phased_elimination,
}
THEOREMS = {"linucb": 20, "ucb": 21, "phased-elimination": 22, "pls": 24}
