"""Linear algebra on short rows, eight floats at a time.

LLVM's checks before a vectorised loop cost more than a short row does. So rows are padded with
zeros to whole lanes, and sums are taken in one fixed order, whatever the size of the batch.
"""

import math
from typing import Any, NamedTuple

import numpy as np

from qbandit_agents.base.ties import Ties, new_ties
from qbandit_gym._compiled import Size, compiled, size_of
from qbandit_gym._compiled.hints import keep_small
from qbandit_gym._compiled.lanes import (
    WIDTH,
    largest_of,
    load,
    maximum,
    plus_product,
    repeated,
    store,
    sum_of,
    where_reached,
)

# Scores closer than this are tied: only rounding, which depends on the units, tells them apart.
_TIE = 1e-10
_PLACE = 2.0**26  # more than the arms of any problem


def padded_zeros(*shape: int) -> np.ndarray:
    """Return zeros whose rows are lengthened to whole lanes and start on cache lines."""
    shape = (*shape[:-1], -(-shape[-1] // WIDTH) * WIDTH)
    room = np.zeros(math.prod(shape) + 8)
    first = -room.ctypes.data % 64 // 8
    return room[first : first + math.prod(shape)].reshape(shape)


def padded(array: np.ndarray, fill: float = 0.0) -> np.ndarray:
    """Return a copy of `array` laid out like `padded_zeros`."""
    out = padded_zeros(*array.shape)
    out[..., : array.shape[-1]], out[..., array.shape[-1] :] = array, fill
    return out


@compiled
def blocks_in(size: Size) -> int:
    return (size_of(size) + WIDTH - 1) // WIDTH


@compiled
def dot(left: np.ndarray, right: np.ndarray, size: Size) -> float:
    keep_small()
    total = load(left, 0) * load(right, 0)
    for block in range(1, blocks_in(size)):
        total = plus_product(total, load(left, block * WIDTH), load(right, block * WIDTH))
    return sum_of(total)


@compiled
def add_multiple(target: np.ndarray, factor: float, vector: np.ndarray, size: Size) -> None:
    keep_small()
    for block in range(blocks_in(size)):
        at = block * WIDTH
        store(target, at, plus_product(load(target, at), repeated(factor), load(vector, at)))


@compiled
class Rows(NamedTuple):
    """The first `height` rows of a padded matrix."""

    values: np.ndarray
    height: Size
    width: Size

    def write_dots(self, vector: np.ndarray, out: np.ndarray) -> float:
        """Write `matrix @ vector`, and return its squared length."""
        keep_small()
        square = 0.0
        for row in range(size_of(self.height)):
            product = dot(self.values[row], vector, self.width)
            out[row] = product
            square += product * product
        return square

    def combination(self, weights: np.ndarray, start: int) -> Any:
        """Return the lanes of `weights @ matrix` that begin at `start`."""
        keep_small()
        height, stride = size_of(self.height), blocks_in(self.width) * WIDTH
        even = odd = repeated(0.0)  # two sums, so that each addition need not wait for the last
        for pair in range(height // 2):
            at = 2 * pair * stride + start
            even = plus_product(even, repeated(weights[2 * pair]), load(self.values, at))
            odd = plus_product(odd, repeated(weights[2 * pair + 1]), load(self.values, at + stride))
        if height % 2:
            at = (height - 1) * stride + start
            even = plus_product(even, repeated(weights[height - 1]), load(self.values, at))
        return even + odd

    def write_combination(self, weights: np.ndarray, out: np.ndarray) -> None:
        """Write `weights @ matrix`."""
        keep_small()
        for block in range(blocks_in(self.width)):
            store(out, block * WIDTH, self.combination(weights, block * WIDTH))

    def add_outer(self, factor: float, left: np.ndarray, right: np.ndarray) -> None:
        """Add `factor` times the outer product of `left` and `right`."""
        keep_small()
        for block in range(blocks_in(self.width)):
            scaled = repeated(factor) * load(right, block * WIDTH)
            for row in range(size_of(self.height)):
                at = (row * blocks_in(self.width) + block) * WIDTH
                entries = plus_product(load(self.values, at), repeated(left[row]), scaled)
                store(self.values, at, entries)


@compiled
def first_best(scores: np.ndarray, ranks: np.ndarray) -> int:
    """Return the index whose score is the largest, up to rounding. Ties follow `ranks`."""
    keep_small()
    top = load(scores, 0)
    for block in range(1, len(scores) // WIDTH):
        top = maximum(top, load(scores, block * WIDTH))
    best = largest_of(top)
    bar, rank = repeated(best - _TIE * (1.0 + abs(best))), repeated(-_PLACE * _PLACE)
    for block in range(len(scores) // WIDTH):
        at = block * WIDTH
        rank = maximum(rank, where_reached(load(scores, at), bar, load(ranks, at)))
    return int(-largest_of(rank)) & (int(_PLACE) - 1)  # 0 if all scores are NaN


def ranks_of(places: np.ndarray) -> np.ndarray:
    """Return what `first_best` takes: each arm's place and index in one number."""
    return padded(-(places * _PLACE + np.arange(places.shape[-1])), -math.inf)


@compiled
class RankedTies(NamedTuple):
    """`Ties`, with each run's order as ranks too."""

    ties: Ties
    ranks: np.ndarray

    def shuffle(self, run: int, key: Any) -> None:
        keep_small()
        self.ties.shuffle(run, key)
        for place in range(self.ties.order.shape[1]):
            arm = self.ties.arm(run, place)
            self.ranks[run, arm] = -(place * _PLACE + arm)


def new_ranked_ties(runs: int, n_arms: int) -> RankedTies:
    ties = new_ties(runs, n_arms)
    return RankedTies(ties, ranks_of(ties.order))
