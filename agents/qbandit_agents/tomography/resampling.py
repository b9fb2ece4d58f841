"""States fitted to resampled counts, at every rank that the data allow.

Fits begin at random states, so they spread over all that the data leave open. Full rank alone would
not do: noise fills its empty eigenvalues, which drags every large mean towards zero. Every
rank gets white noise, even for pure states, since a little of it is too faint to be noticed.
"""

import math
from typing import NamedTuple

import numpy as np
from scipy import sparse, special

from qbandit_agents.tomography.evidence import EventCounts
from qbandit_agents.tomography.fit import AMPLITUDES, fit, states_at

STARTS = 128
REPEATS = 8  # resamplings for each start
SPREAD = 1.4  # on the variance of the counts; the bootstrap is too narrow where misses are few
EXTREME_WEIGHT, RECORDS_PER_WEIGHT = 2.0, 128
SURE_SHARE = 0.1  # of the resamplings, in which an outcome that never came is all but impossible
FALSE_ALARM = 1e-4  # the chance that the right model is found not to explain the data
NEAR_BEST = 4.0  # in log-likelihood: a fit further below its rank's best is in a false optimum
WHITE, KICK = 0.1, 0.05  # amplitudes: of white noise at a start, and of the shake before a refit


class Fits(NamedTuple):
    """States of one rank."""

    plain: np.ndarray  # (starts, dim, dim): fitted to the real counts
    resampled: np.ndarray  # (starts, repeats, dim, dim): each of those, refitted to resampled ones


class Resampled(NamedTuple):
    by_rank: list[Fits]  # rising
    is_in_class: bool  # whether a state of the problem's rank explains the data
    is_explained: bool  # whether any state does
    blames_detector: bool


def resample(
    evidence: EventCounts, rank: int, may_blame_detector: bool, rng: np.random.Generator
) -> Resampled:
    """Fit states of up to this `rank`, or of more where the data demand it."""
    fitter = _Fitter(evidence, rng)
    dim, records = fitter.dim, len(evidence.counts)
    best = fitter.least_misfit(dim)
    is_explained = best <= fitter.noise_level(records)
    is_in_class = is_explained and fitter.allows(rank, best, white=0.0)
    if not is_explained:
        fitter.has_detector = may_blame_detector and bool(evidence.is_binary.all())
        best = fitter.least_misfit(dim)
        if best > fitter.noise_level(records):  # count the data as less, until they agree
            fitter.counts = fitter.counts * (records / 2 / best)
            best = records / 2
    ranks: list[int] = []
    for tried in sorted({rank, dim, *(2**power for power in range(dim.bit_length()))}):
        if ranks and tried > rank:
            break
        if ranks or fitter.allows(tried, best):
            ranks.append(tried)
    # The least rank reaches furthest in the directions that were not measured.
    shares = [STARTS // 2 // (len(ranks) - 1) for _ in ranks[1:]]
    by_rank = [fitter.fits(*each) for each in zip(ranks, [STARTS - sum(shares), *shares])]
    return Resampled(by_rank, is_in_class, is_explained, fitter.has_detector)


def least_misfit(evidence: EventCounts) -> float:
    """Return how far the log-likelihood of the best state lies below that of the frequencies."""
    fitter = _Fitter(evidence, np.random.default_rng(0))
    return fitter.least_misfit(fitter.dim)


class _Fitter:
    def __init__(self, evidence: EventCounts, rng: np.random.Generator) -> None:
        self.effects = sparse.csr_array(evidence.effects * (np.abs(evidence.effects) > 1e-14))
        self.counts, self.is_binary, self.rng = evidence.counts, evidence.is_binary, rng
        self.dim = math.isqrt(evidence.effects.shape[1])
        self.has_detector = False

    def noise_level(self, freedoms: int) -> float:
        """Return the most misfit that chance explains. Few shots raise it a little above χ²."""
        return 0.55 * float(special.chdtri(max(freedoms, 1), FALSE_ALARM))

    def least_misfit(self, rank: int, white: float = WHITE) -> float:
        starts = 4 if rank == self.dim else 16  # only full rank has no false optima
        return float(self._from_scratch(rank, starts, white)[1].min())

    def allows(self, rank: int, best: float, white: float = WHITE) -> bool:
        """Tell whether full rank fits no better than its further freedoms explain."""
        freedoms = min(len(self.counts), (self.dim - rank) ** 2)
        return not freedoms or self.least_misfit(rank, white) - best <= self.noise_level(freedoms)

    def fits(self, rank: int, starts: int) -> Fits:
        points, misfits = self._from_scratch(rank, starts, WHITE)
        points = points[np.resize(np.flatnonzero(misfits < misfits.min() + NEAR_BEST), starts)]
        resampled = states_at(self._refit(points.repeat(REPEATS, axis=0)), self.dim)
        return Fits(states_at(points, self.dim), resampled.reshape(starts, REPEATS, self.dim, -1))

    def _from_scratch(self, rank: int, count: int, white: float) -> tuple[np.ndarray, np.ndarray]:
        points = self._noise((count, 2 * rank * self.dim + AMPLITUDES))
        points[:, -3] = white
        points[:, -2:] = self.has_detector * self.rng.uniform(0.05, 0.7, (count, 2))
        return points, fit(self.effects, points, self.counts)

    def _refit(self, points: np.ndarray) -> np.ndarray:
        points[:, :-2] /= np.linalg.norm(points[:, :-2], axis=1, keepdims=True)
        # A fit is slow to revive an amplitude that has died out.
        points[:, :-3] += KICK * self._noise(points[:, :-3].shape)
        points[:, -3] = np.hypot(points[:, -3], KICK)
        points[:, -2:] = self.has_detector * np.hypot(points[:, -2:], KICK)
        for part in np.array_split(points, 1 + len(points) * len(self.counts) // 2**20):
            fit(self.effects, part, self._resampled_counts(len(part)))
        return points

    def _noise(self, shape: tuple[int, ...]) -> np.ndarray:
        return self.rng.normal(size=shape) / math.sqrt(shape[1])

    def _resampled_counts(self, count: int) -> np.ndarray:
        """An outcome that never came gets up to one shot, as in Clopper and Pearson's interval."""
        most = min(1.0, self.dim**2 / max(len(self.counts), 1))
        is_counted = np.c_[np.ones(len(self.counts)), self.is_binary]
        doubts = self.rng.uniform(size=(count, 1, 1))
        imagined = most * doubts * is_counted
        drawn = self.rng.gamma((self.counts[:, :2] + imagined) / SPREAD, SPREAD)
        shots = np.where(self.is_binary, drawn.sum(axis=2), self.counts[:, 2])
        # The noise of all other records drags an extreme mean inwards, so its own shots weigh more.
        hits, misses, total = self.counts.T
        extra = max(EXTREME_WEIGHT, len(total) / RECORDS_PER_WEIGHT)
        weights = 1 + extra * ((hits - misses) / total) ** 4 * self.is_binary
        is_sure = (doubts < SURE_SHARE) & ((hits * misses == 0) & self.is_binary)[:, None]
        return np.dstack([drawn, shots]) * weights[:, None] * np.where(is_sure, 10, 1)
