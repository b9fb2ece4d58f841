"""The estimate of a state that may have moved."""

import copy
from typing import Any

import numpy as np

from qbandit_agents.tomography.estimate import (
    AS_SHOWN,
    TOO_NOISY,
    StateEstimate,
    estimate_from_counts,
    with_usual_phase,
)
from qbandit_agents.tomography.evidence import evidence_of_arms, why_too_large
from qbandit_agents.tracking.fading import Fading
from qbandit_agents.tracking.kets import KetTracker
from qbandit_gym._compiled import kernel
from qbandit_gym.checks import InputError
from qbandit_gym.problems.problem import Problem

DRAWS, MOST_ENTRIES = 1024, 2**22  # of all the samples together
# The filter does not know its own rate of drift exactly, so its infidelity is off by a factor.
LOG_FACTOR_MEAN, LOG_FACTOR_SPREAD = 0.25, 0.3
SURE_MISSES = 7.0  # put down to noise, before the estimate says that there is some
_ONLY: Any = np.uint64(0)  # the one run


@kernel
def _catch_up(fading: Fading) -> None:
    fading.close_batch(_ONLY)
    fading.fade(_ONLY)


@kernel
def bring_spare_to_present(tracker: KetTracker) -> None:
    tracker.write_recommendation(_ONLY)


def estimate_from_fading(
    fading: Fading, problem: Problem, confidence: float, may_blame_detector: bool
) -> StateEstimate:
    """Return the estimate from the faded counts of run 0, which stay as they are."""
    if objection := why_too_large(problem):
        raise InputError(f"No estimate can be made here: {objection}. Use intervals() instead.")
    fading = copy.deepcopy(fading)
    _catch_up(fading)
    evidence, motions = evidence_of_arms(problem, fading.counts[0]), fading.motions
    found = {"drift": float(motions.rate(0)), "jumps": int(motions.jumps[0])}
    return estimate_from_counts(evidence, problem.rank, confidence, may_blame_detector, **found)


def estimate_from_tracker(tracker: KetTracker, rank: int, confidence: float) -> StateEstimate:
    """Return the belief of the leading filter of run 0."""
    bring_spare_to_present(tracker)
    motions, rng = tracker.motions, np.random.default_rng(0)
    centre = with_usual_phase(tracker.centres[-1, motions.leaders[-1]])
    far, shortfall, strength = tracker.beliefs[-1, motions.leaders[-1]]
    dim, white = len(centre), 1 - 1 / len(centre)
    shortfalls = rng.beta(shortfall * strength, (1 - shortfall) * strength, DRAWS)
    impurities = np.minimum(shortfalls / white, 1.0)
    odds = rng.gamma(dim - 1, size=DRAWS) / rng.gamma((dim - 1) * (1 - far) / far, size=DRAWS)
    odds *= rng.lognormal(LOG_FACTOR_MEAN, LOG_FACTOR_SPREAD, DRAWS)
    fars = odds / (1 + odds)
    shown = 0.0 if rank == 1 else min(shortfall / white, 1.0)
    # Shots near the centre cannot tell how the impurity is spread over the other directions.
    unseen = white * impurities * (dim > 2)
    turned = fars * (1 - shown) * (1 - impurities * (rank > 1)) + unseen * (rank == 1)
    distances = np.sqrt(turned + (white * (impurities - shown)) ** 2) + unseen * (rank > 1)
    error = min(float(np.quantile(distances, confidence)), 1.0)

    count = min(max(MOST_ENTRIES // dim**2, 1), DRAWS)
    asides = rng.normal(size=(count, 2 * dim)).view(np.complex128)
    asides -= np.outer(asides @ centre.conj(), centre)
    asides /= np.linalg.norm(asides, axis=1, keepdims=True)
    kets = np.sqrt(1 - fars[:count, None]) * centre + np.sqrt(fars[:count, None]) * asides
    samples = _whitened(kets, impurities[:count])
    is_noisy = rank == 1 and shortfall * strength > SURE_MISSES and shortfall > far
    remark = AS_SHOWN if rank > 1 else TOO_NOISY if is_noisy else ""
    state = _whitened(centre[None], np.array([shown]))[0]
    found = float(motions.rate(-1)), int(motions.jumps[-1])
    return StateEstimate(state, centre, error, confidence, samples, float(is_noisy), remark, *found)


def _whitened(kets: np.ndarray, impurities: np.ndarray) -> np.ndarray:
    pure, dim = kets[:, :, None] * kets[:, None].conj(), kets.shape[1]
    return pure + impurities[:, None, None] * (np.eye(dim) / dim - pure)
