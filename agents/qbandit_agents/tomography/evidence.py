"""Counts of events whose chances are linear in the state."""

import math
from typing import NamedTuple

import numpy as np

from qbandit_gym.problems.arms import FiniteArms
from qbandit_gym.problems.problem import Problem
from qbandit_gym.quantum.basis import coordinates

MAX_DIM = 32
MAX_TABLE = 2**23  # records times dim²; every step of a fit or a chain passes over this table


class EventCounts(NamedTuple):
    """Record m says how often an event of chance Tr(ρE_m) happened."""

    effects: np.ndarray  # (records, dim²): the E_m, declared noise included
    counts: np.ndarray  # (records, 3): hits, misses and shots; of many outcomes, none has misses
    is_binary: np.ndarray


def why_too_large(problem: Problem) -> str | None:
    """Return why the whole state of `problem` cannot be modelled, or None."""
    if problem.dim > MAX_DIM:
        return f"it models states of dimension up to {MAX_DIM}, not {problem.dim:,}"
    most = MAX_TABLE // problem.dim**2
    if isinstance(problem.arms, FiniteArms):
        sizes = by_arm(problem, problem.arms.outcome_table.sizes)
        if np.where(sizes > 2, sizes, sizes - 1).sum() > most:
            return f"in dimension {problem.dim} it follows at most {most:,} outcomes of all arms"
    return None


def recorded_outcomes(problem: Problem) -> tuple[np.ndarray, np.ndarray]:
    """Return the arm and the outcome of each record: the upper of two outcomes, or each of more."""
    sizes = by_arm(problem, problem.arms.outcome_table.sizes)[:, None]
    index = np.arange(sizes.max())
    arms, outcomes = np.nonzero((index < sizes) & ((index > 0) | (sizes > 2)))
    return arms.copy(), outcomes.copy()


def effects_of(problem: Problem, arms: np.ndarray, outcomes: np.ndarray) -> np.ndarray:
    """Return a row of coordinates for each outcome, with the declared noise."""
    effects = np.zeros((len(arms), problem.dim**2))
    for m, (arm, outcome) in enumerate(zip(arms.tolist(), outcomes.tolist())):
        kets = problem.arms.eigenspace(arm, outcome)  # type: ignore[attr-defined]
        effects[m] = problem.noise_scale * coordinates((kets.T @ kets.conj())[None])[0]
    effects[:, 0] += math.sqrt(problem.dim) * by_arm(problem, problem.noise_offsets)[arms, outcomes]
    return effects


def evidence_of_arms(problem: Problem, counts: np.ndarray) -> EventCounts:
    """Return the records of the finite arms that have counts, given by arm and outcome."""
    arms, outcomes = recorded_outcomes(problem)
    shots = counts.sum(axis=1)
    arms, outcomes = arms[shots[arms] > 0], outcomes[shots[arms] > 0]
    is_binary = by_arm(problem, problem.arms.outcome_table.sizes)[arms] == 2
    table = np.column_stack([counts[arms, outcomes], counts[arms, 0] * is_binary, shots[arms]])
    return EventCounts(effects_of(problem, arms, outcomes), table.astype(float), is_binary)


def by_arm(problem: Problem, rows: np.ndarray) -> np.ndarray:
    """Repeat the single row that arms with like outcomes share."""
    return np.broadcast_to(rows, (problem.action_space.n, *rows.shape[1:]))  # type: ignore[attr-defined]
