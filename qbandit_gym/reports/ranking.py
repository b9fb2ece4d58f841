"""Rank agents by mean regret, with confidence intervals from their differences run by run."""

import dataclasses
import math
from collections.abc import Mapping

import numpy as np
from scipy.special import stdtrit

from qbandit_gym.play.scores import standard_error

CONFIDENCE = 0.95


@dataclasses.dataclass(frozen=True)
class Difference:
    """How much more regret one agent has than another. The interval is NaN for a single run."""

    other: str
    mean: float
    low: float
    high: float

    @property
    def is_significant(self) -> bool:
        return self.low > 0 or self.high < 0


@dataclasses.dataclass(frozen=True)
class Standing:
    """An agent's place by mean regret. It may owe its place among its `ties` to luck."""

    agent: str
    rank: int
    runs: int
    mean: float
    sem: float
    p99: float
    differences: list[Difference]  # to each other agent, best first

    @property
    def ties(self) -> list[str]:
        return [each.other for each in self.differences if not each.is_significant]


def standings(finals: Mapping[str, np.ndarray]) -> list[Standing]:
    """Rank agents whose i-th runs met the same hidden state.

    The intervals are Student's, widened (Bonferroni) to hold for all pairs at once: the leader is
    picked after seeing the data, so any pair might have been the one to be looked at.
    """
    order = sorted(finals, key=lambda agent: finals[agent].mean())
    risk = (1 - CONFIDENCE) / max(math.comb(len(order), 2), 1)
    ranked = []
    for rank, agent in enumerate(order, 1):
        own = finals[agent]
        width = float(stdtrit(len(own) - 1, 1 - risk / 2))
        differences = []
        for other in (other for other in order if other != agent):
            excess = own - finals[other]
            # Sums of the same gaps in another order differ by rounding, which is no difference.
            excess[np.abs(excess) <= 1e-9 * np.maximum(own, finals[other])] = 0
            mean, margin = float(excess.mean()), width * float(standard_error(excess))
            differences.append(Difference(other, mean, mean - margin, mean + margin))
        figures = own.mean(), standard_error(own), np.quantile(own, 0.99)
        mean, sem, p99 = map(float, figures)
        ranked.append(Standing(agent, rank, len(own), mean, sem, p99, differences))
    return ranked
