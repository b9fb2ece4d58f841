"""The data and the state of a Markov chain over density matrices.

A state is kept as its eigenvectors and eigenvalues. Measurements near the best action pin down the
top eigenvalue, the top eigenvector and the rest at very different rates, and these coordinates let
each take steps of its own size.
"""

from typing import NamedTuple

import numpy as np

from qbandit_agents.tracking.motions import copy_into
from qbandit_gym._compiled import Size, compiled, fixed_if

# The logits of an undeclared detector's two error rates are normal: 10^-4 to 0.3 is the bulk.
ERROR_LOGIT_MEAN = -5.0
ERROR_LOGIT_SPREAD = 3.0


class Records(NamedTuple):
    """What was seen in one run. Record m says how often an event of chance Tr(ρE_m) happened."""

    effects: np.ndarray  # (coordinates, capacity): the E_m, declared noise included
    hits: np.ndarray
    misses: np.ndarray  # zero if the other outcomes have records of their own
    shots: np.ndarray
    size: int


@compiled
class Chain(NamedTuple):
    """Markov chains. The fields up to `values` have a leading run axis, which `of` removes."""

    vectors: np.ndarray  # (3, dim, dim): eigenvectors in rows; now, before a move, in reserve
    logits: np.ndarray  # (3, rank + 1): each eigenvalue's share of the rest, then two error rates
    noisy: np.ndarray  # (3,): whether the detector is worse than declared
    step: np.ndarray
    masses: np.ndarray  # (2 rank + 1,): for each eigenvector, then each logit
    streams: np.ndarray
    values: np.ndarray  # (dim,): eigenvalues, falling
    chances: np.ndarray  # (capacity,): Tr(ρE_m)
    pulls: np.ndarray  # (capacity,): slopes of the log-likelihood in them
    theta: np.ndarray  # a Hermitian matrix, as coordinates
    matrix: np.ndarray  # and as entries
    rotation: np.ndarray  # (2, rank, dim): momentum and force that mix two eigenvectors
    motion: np.ndarray  # (2, rank + 1): momentum and force on the logits
    dim: Size
    rank: int
    doubt: float  # prior probability that the detector is worse than declared

    def of(self, run: int) -> "Chain":
        return Chain(
            self.vectors[run],
            self.logits[run],
            self.noisy[run],
            self.step[run],
            self.masses[run],
            self.streams[run],
            self.values[run],
            self.chances,
            self.pulls,
            self.theta,
            self.matrix,
            self.rotation,
            self.motion,
            self.dim,
            self.rank,
            self.doubt,
        )

    def spare_copy(self, run: int) -> "Chain":
        """Return a copy of a run's chain, which may move without changing later choices."""
        source, spare = self.of(run), self.of(np.uint64(len(self.step) - 1))  # type: ignore[arg-type]
        copy_into(spare.vectors, source.vectors)
        copy_into(spare.logits, source.logits)
        copy_into(spare.noisy, source.noisy)
        copy_into(spare.masses, source.masses)
        spare.step[0], spare.streams[0] = source.step[0], source.streams[0]
        return spare


def n_coordinates(dim: int) -> int:
    """Return dim², rounded up because the sums over coordinates take four at a time."""
    return -(-dim * dim // 4) * 4


def new_chains(runs: int, dim: int, rank: int, capacity: int, doubt: float) -> Chain:
    """Allocate chains for up to `capacity` records: one for each run, and a spare."""
    runs += 1
    return Chain(
        vectors=np.zeros((runs, 3, dim, dim), np.complex128),
        logits=np.zeros((runs, 3, rank + 1)),
        noisy=np.zeros((runs, 3), np.bool_),
        step=np.zeros((runs, 1)),
        masses=np.zeros((runs, 2 * rank + 1)),
        streams=np.zeros((runs, 1), np.uint64),
        values=np.zeros((runs, dim)),
        chances=np.zeros(capacity),
        pulls=np.zeros(capacity),
        theta=np.zeros(n_coordinates(dim)),
        matrix=np.zeros((dim, dim), np.complex128),
        rotation=np.zeros((2, rank, dim), np.complex128),
        motion=np.zeros((2, rank + 1)),
        dim=fixed_if(dim, 2),
        rank=rank,
        doubt=doubt,
    )
