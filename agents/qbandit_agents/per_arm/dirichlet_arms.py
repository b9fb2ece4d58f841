"""A Dirichlet posterior for each arm, and exact draws of the arms' means."""

import math
from typing import NamedTuple

import numpy as np

from qbandit_gym._compiled import compiled, size_of
from qbandit_gym._compiled.random import exponential, normal, uniform
from qbandit_gym.problems.outcomes import Outcomes


@compiled
def gamma(streams: np.ndarray, run: int, shape: float) -> float:
    """Draw from the gamma law of scale 1, by Marsaglia and Tsang's method (2000)."""
    factor = 1.0
    if shape < 1.0:
        factor = (1.0 - uniform(streams, run)) ** (1.0 / shape)
        shape += 1.0
    d = shape - 1.0 / 3.0
    c = 1.0 / math.sqrt(9.0 * d)
    while True:
        t, u = c * normal(streams, run), uniform(streams, run)
        # The first test bounds the series of the second by its t⁴ term, and rarely fails.
        if u * min(1.0, 1.0 + t) > 0.75 * d * (t * t) ** 2 or _is_accepted(t, u, d):
            return factor * d * (1.0 + t) ** 3


@compiled(inline=False)
def _is_accepted(t: float, u: float, d: float) -> bool:
    return t > -1.0 and math.log1p(-u) < 3.0 * d * (math.log1p(t) - t + t * t / 2 - t**3 / 3)


@compiled
class DirichletArms(NamedTuple):
    """With two outcomes the mean is a scaled Beta(a, b) variable, whose tail has a simple bound.

    Its density in y = log-odds is log-concave for every a and b, so beyond a point x it lies under
    its tangent, an exponential of rate (a + b)·x - a.
    """

    streams: np.ndarray
    weights: np.ndarray  # (runs, arms, outcomes): the prior plus the counts
    outcomes: Outcomes

    def draw(self, run: int, arm: int) -> float:
        """Draw the arm's mean from its posterior."""
        total = weighted = 0.0
        for outcome in range(size_of(self.outcomes.width)):
            weight = self.weights[run, np.uint64(arm), outcome]
            if weight > 0.0:
                share = gamma(self.streams, run, weight)
                total += share
                weighted += share * self.outcomes.value(arm, outcome)
        if self.outcomes.size(arm) == 1:  # rounding must not break ties between constant arms
            return self.outcomes.value(arm, 0)
        return weighted / total

    def tail_bound(self, run: int, arm: int, bar: float) -> float:
        """Return the mass of the exponential over the tail above `bar`; 1 if there is none."""
        size = self.outcomes.size(arm)
        low, high = self.outcomes.value(arm, 0), self.outcomes.value(arm, size - 1)
        if high <= bar:
            return 0.0
        if size != 2 or bar <= low:
            return 1.0
        a, b = self.weights[run, arm, 1], self.weights[run, arm, 0]
        x = (bar - low) / (high - low)
        rate = (a + b) * x - a
        if rate <= 0.0:
            return 1.0
        log_beta = math.lgamma(a) + math.lgamma(b) - math.lgamma(a + b)
        return math.exp(a * math.log(x) + b * math.log(1.0 - x) - log_beta) / rate

    def draw_from_bound(self, run: int, arm: int, bar: float, best: float) -> float:
        """Draw from that exponential and thin it to the posterior; `best` if that does not win."""
        low, high = self.outcomes.value(arm, 0), self.outcomes.value(arm, 1)
        a, b = self.weights[run, arm, 1], self.weights[run, arm, 0]
        x = (bar - low) / (high - low)
        step = exponential(self.streams, run) / ((a + b) * x - a)
        scale = x + (1.0 - x) * math.exp(-step)
        value = low + (high - low) * x / scale
        if value <= best:
            return best
        shortfall = (a + b) * (math.log(scale) + (1.0 - x) * step)
        return value if exponential(self.streams, run) >= shortfall else best
