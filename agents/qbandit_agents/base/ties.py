"""Ties between arms follow the run's seed, so that no result depends on the order of the arms."""

import math
from typing import Any, NamedTuple

import numpy as np

from qbandit_gym._compiled import compiled
from qbandit_gym._compiled.hints import keep_small
from qbandit_gym._compiled.random import GOLDEN, mix


@compiled
class Ties(NamedTuple):
    """A random order of the arms for each run. Of tied arms, the one that comes first wins."""

    order: np.ndarray  # (runs, arms): the arm in each place

    def shuffle(self, run: int, key: Any) -> None:
        """Draw the order, with numbers that are unrelated to the stream that `key` begins."""
        keep_small()
        order, counter = self.order[run], mix(key)
        for arm in range(len(order)):
            counter += GOLDEN
            place = np.uint64(np.int64(mix(counter) >> np.uint64(11)) * 2.0**-53 * (arm + 1))
            order[arm] = order[place]
            order[place] = arm

    def arm(self, run: int, place: int) -> int:
        return np.int64(self.order[run, np.uint64(place)])  # type: ignore[return-value]

    def surest(self, run: int, evidence: Any) -> int:
        """Return the arm with the highest `evidence.assured_mean(run, arm)`, up to rounding."""
        keep_small()
        winner, best = self.arm(run, 0), -math.inf
        for place in range(self.order.shape[1]):
            score = evidence.assured_mean(run, self.arm(run, place))
            if score > best + 1e-9:
                winner, best = self.arm(run, place), score
        return winner


def new_ties(runs: int, n_arms: int) -> Ties:
    """Allocate the arms' own order, which a run saved by version 0.1 goes on with."""
    return Ties(np.tile(np.arange(n_arms, dtype=np.int32), (runs, 1)))


@compiled
def assured_mean(pulls: float, total: float) -> float:
    """Return a mean less 1/√pulls, so that a lucky few shots do not win a recommendation."""
    return (total - math.sqrt(pulls)) / pulls if pulls > 0 else -math.inf
