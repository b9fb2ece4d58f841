"""Find the two arms that Theorems 10 and 12 set against each other."""

import itertools

import numpy as np

from qbandit_gym._compiled.random import complex_normals
from qbandit_gym.checks import InputError
from qbandit_gym.problems.arms import FiniteArms
from qbandit_gym.problems.arms.projectors import ProjectorArms
from qbandit_gym.quantum.states import unit_rows
from qbandit_gym.seeds import Salt, seed_array

_DIGITS = 9  # margins and overlaps that agree this far are tied, so units never change the choice
_ARMS_COMPARED = 32  # any two winners prove the theorem; more only improve its constant
_TRIES = 32
_STEPS = (1.0, 0.5, 0.25, 0.1, 0.03)
_PAIRS_COMPARED = 2**22


def rival_kets(arms: FiniteArms) -> tuple[np.ndarray, float]:
    """Return top eigenvectors of two arms on which each beats all others, and the lesser margin."""
    if arms.n_arms < 2:
        raise InputError("One arm is dominant, so nothing is hard. Give two or more.")
    _require_equal_traces(arms)
    attempts = (_widest_margin(arms, arm) for arm in range(arms.n_arms))
    unit = arms.outcome_table.half_range
    winners = (found for found in attempts if round(found[0] / unit, _DIGITS) > 0)
    best = sorted(
        itertools.islice(winners, _ARMS_COMPARED),
        key=lambda found: -round(found[0] / unit, _DIGITS),
    )[:2]
    if len(best) < 2:
        raise InputError(
            "Theorem 10 needs two arms that each beat all others on one of their own top "
            f"eigenvectors, but {'only one does' if best else 'none does'}. "
            "Remove repeated arms and any dominant arm, such as a multiple of another."
        )
    return np.array([ket for _, ket in best]), min(margin for margin, _ in best)


def squarest_pair(arms: ProjectorArms) -> tuple[np.ndarray, np.ndarray]:
    """Return the two Bloch vectors of a qubit's arms that are nearest to a right angle.

    Past 2,048 arms it returns two that are each the other's best partner, as the proof needs.
    """
    up, down = arms.kets.T
    coherence = 2 * up.conj() * down
    vectors = np.stack([coherence.real, coherence.imag, abs(up) ** 2 - abs(down) ** 2], axis=1)
    starts = np.arange(min(arms.n_arms, max(1, _PAIRS_COMPARED // arms.n_arms)))
    least, pair = np.inf, (0, 0)
    while True:
        cosines = (vectors[starts] @ vectors.T).round(_DIGITS)
        # Of two angles equally far from 90°, the acute one gives Theorem 12 the larger constant.
        scores = np.abs(cosines) - 0.1**_DIGITS / 2 * (cosines > 0)
        row, partner = np.unravel_index(scores.argmin(), scores.shape)
        if scores[row, partner] >= least:
            break
        least, pair = scores[row, partner], (int(starts[row]), int(partner))
        starts = np.array([partner])
    if least > 1 - 0.1**_DIGITS:
        raise InputError(
            "The projectors are collinear: their Bloch vectors all lie on one line, where "
            "Theorem 12 gives 0. Add one that is neither equal nor orthogonal to the others."
        )
    return vectors[pair[0]], vectors[pair[1]]


def _require_equal_traces(arms: FiniteArms) -> None:
    averages = arms.means_below_top(arms.uniform_chances()[:, :-1])
    tolerance = 0.1**_DIGITS * arms.outcome_table.half_range
    if np.ptp(averages) <= tolerance:
        return
    low, high = int(averages.argmin()), int(averages.argmax())
    differences = (arms.matrix(high) - arms.matrix(arm) for arm in range(arms.n_arms))
    if all(np.linalg.eigvalsh(difference)[0] >= -tolerance for difference in differences):
        raise InputError(
            f"Arm {high} is dominant: it is the best in every state, so nothing is hard. Remove it."
        )
    traces = [arms.matrix(arm).trace().real for arm in (low, high)]
    raise InputError(
        f"Theorem 10 needs arms of equal trace, but arm {low} has {traces[0]:.10g} and arm {high} "
        f"has {traces[1]:.10g}. Subtract Tr(O)·I/dim from each."
    )


def _widest_margin(arms: FiniteArms, arm: int) -> tuple[float, np.ndarray]:
    """Search the top eigenspace of `arm` for the ket on which it leads the others by most."""
    basis = arms.eigenspace(arm)
    if len(basis) == 1:
        return float(_margins(arms, arm, basis)[0]), basis[0]
    # Projected noise, unlike the basis, does not depend on how the eigenspace was diagonalised.
    noise = complex_normals(seed_array(arm), Salt.SEARCH, len(_STEPS), _TRIES, arms.dim)[0]
    moves = noise @ basis.conj().T @ basis / np.sqrt(2 * len(basis))
    margin, ket = -np.inf, np.zeros(arms.dim, np.complex128)
    for step, move in zip(_STEPS, moves):
        kets = unit_rows(ket + step * move)
        margins = _margins(arms, arm, kets)
        best = (margins / arms.outcome_table.half_range).round(_DIGITS).argmax()
        if margins[best] > margin + 0.1**_DIGITS * arms.outcome_table.half_range:
            margin, ket = float(margins[best]), kets[best]
    return margin, ket


def _margins(arms: FiniteArms, arm: int, kets: np.ndarray) -> np.ndarray:
    means = arms.means_below_top(arms.chances(np.ascontiguousarray(kets)))
    return means[:, arm] - np.delete(means, arm, axis=1).max(axis=1)
