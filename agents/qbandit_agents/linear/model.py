"""The bandit as a linear model: an arm's mean scaled reward is θ · features + bias."""

import numpy as np

from qbandit_gym._compiled.random import uniforms
from qbandit_gym.problems.arms.pauli import PauliArms
from qbandit_gym.problems.problem import Problem
from qbandit_gym.seeds import Salt, seed_array

MAX_FEATURE_ENTRIES = 2**24
MAX_SPAN = 1024
NEGLIGIBLE = 1e-7  # a direction in which the arms differ by less is rounding error


def needs_span(problem: Problem) -> bool:
    """Tell whether the arms are a list that must be fitted jointly, unlike distinct strings."""
    return bool(problem.arms.n_arms) and not problem.arms.orthogonal


def readout_bias(problem: Problem) -> np.ndarray:
    """Return what misreading adds to each arm's mean; for Rank1, one number for all.

    The rest of the declared noise only changes θ.
    """
    scaled, (up, down) = problem.arms.outcome_table.scaled, problem.readout_error
    bias = up * scaled[:, 1] + down * scaled[:, 0]
    return np.broadcast_to(bias, problem.arms.n_arms or 1)


def unbiased_values(problem: Problem) -> np.ndarray:
    """Return each arm's scaled rewards less its bias, shape (arms, outcomes)."""
    return problem.arms.outcome_table.scaled - readout_bias(problem)[:, None]


def span_objection(problem: Problem) -> str | None:
    """Return why `span_coordinates` would be too large, or None."""
    if not needs_span(problem):
        return None
    arms, columns = problem.arms, problem.arms.feature_dim
    if isinstance(arms, PauliArms):
        columns = min(columns, arms.n_arms)
    if min(arms.n_arms, columns) > MAX_SPAN:
        return f"the arms may span more than its limit of {MAX_SPAN:,} dimensions"
    if arms.n_arms * columns > MAX_FEATURE_ENTRIES:
        return (
            f"{arms.n_arms:,} arms of {columns:,} features are past its limit of "
            f"{MAX_FEATURE_ENTRIES:,} numbers"
        )
    return None


def span_coordinates(problem: Problem) -> np.ndarray | None:
    """Return each arm's scaled features in an orthonormal basis of their span, if it is needed."""
    if not needs_span(problem):
        return None
    arms = problem.arms
    if isinstance(arms, PauliArms):
        distinct, column = np.unique(arms.codes, return_inverse=True)
        coordinates = np.zeros((arms.n_arms, len(distinct)))
        coordinates[np.arange(arms.n_arms), column] = arms.signs * np.sqrt(arms.dim)
        return coordinates
    left, lengths, _ = np.linalg.svd(arms.scaled_features(), full_matrices=False)
    rank = max(1, int((lengths > NEGLIGIBLE).sum()))
    coordinates = left[:, :rank] * lengths[:rank]
    # Rounding decides the SVD's signs and degenerate axes. Turning to a basis that the arms alone
    # decide makes random draws, and saved models, mean the same in any units.
    mixtures = uniforms(seed_array(0), Salt.ARMS, coordinates.size).reshape(-1, rank) - 0.5
    basis, triangle = np.linalg.qr(coordinates.T @ mixtures)
    return coordinates @ (basis * np.copysign(1.0, triangle.diagonal()))


def places_by_content(problem: Problem) -> np.ndarray:
    """Return each arm's place in an order that does not depend on how the arms are listed."""
    arms = problem.arms
    if isinstance(arms, PauliArms):
        return np.argsort(np.argsort(arms.labels, kind="stable"))
    keys = arms.scaled_features() @ uniforms(seed_array(0), Salt.ARMS, arms.feature_dim)[0]
    return np.argsort(np.argsort(keys, kind="stable"))
