"""Confidence intervals, and the rule that turns one into a verdict."""

import enum
import math
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
from scipy import special

from qbandit_gym.experiments.ranking import log_slope

CONFIDENCE = 0.99
# How far an exponent may pass the paper's. All Pauli strings number d² - 1, so d gets twice k's.
TOLERANCE = {"n": 0.1, "k": 0.1, "d": 0.2}
# Tight enough to tell the exponents 1/2, 2/3 and 3/4 apart.
FINE_TOLERANCE = 0.05
NEXT_RATE = 2 / 3 - 1 / 2  # a claim of growth in n must refute an exponent this much larger


class ClaimKind(enum.StrEnum):
    CLAIM = "claim"  # about an agent, and a worse agent would refute it
    CHECK = "check"  # a lower bound: it binds every agent, so it tests the environment
    MEASUREMENT = "measurement"  # nothing at these sizes could refute the theorem


class Verdict(enum.StrEnum):
    FAILS = "fails"  # the whole interval contradicts the claim
    INCONCLUSIVE = "inconclusive"
    HOLDS = "holds"  # the whole interval agrees with it
    MEASURED = "measured, not proved"  # it agrees, but no theorem stands behind the claim
    VACUOUS = "vacuous"  # even the worst action would meet the bound
    OUT_OF_REACH = "out of reach"  # the theorem's regime starts beyond these sizes


class Estimate(NamedTuple):
    """A figure with its standard error, from `runs` runs or more at each point behind it."""

    value: float
    sem: float
    runs: int

    @property
    def interval(self) -> tuple[float, float]:
        margin = float(special.stdtrit(self.runs - 1, (1 + CONFIDENCE) / 2)) * self.sem
        return self.value - margin, self.value + margin

    def over(self, divisor: float) -> "Estimate":
        return Estimate(self.value / divisor, self.sem / divisor, self.runs)

    def minus(self, independent: "Estimate") -> "Estimate":
        sem, runs = math.hypot(self.sem, independent.sem), min(self.runs, independent.runs)
        return Estimate(self.value - independent.value, sem, runs)


class Claim(NamedTuple):
    """A row of claims.csv. `low` and `high` are the confidence interval of `measured`."""

    result: str
    claim: str
    measured: float
    low: float
    high: float
    verdict: Verdict
    kind: ClaimKind


def judge(estimate: Estimate, least: float = -math.inf, most: float = math.inf) -> Verdict:
    """Say whether a figure lies from `least` to `most`.

    >>> [str(judge(Estimate(value, 0.1, 100), least=1)) for value in (0.5, 1.1, 1.5)]
    ['fails', 'inconclusive', 'holds']
    """
    low, high = estimate.interval
    if high < least or low > most:
        return Verdict.FAILS
    return Verdict.HOLDS if least <= low and high <= most else Verdict.INCONCLUSIVE


def closest_call(estimates: Sequence[Estimate], least: float, most: float) -> Estimate:
    """Return the one that decides a claim about them all: the worst verdict, then the nearest."""
    order = list(Verdict)
    return min(
        estimates,
        key=lambda e: (order.index(judge(e, least, most)), min(e.value - least, most - e.value)),
    )


def fit_exponent(sizes: Sequence[float], means: Sequence[Estimate]) -> Estimate:
    """Return the slope of log mean against log size."""
    values, sems, runs = np.array(means).T
    if not (values > 0).all():
        return Estimate(math.nan, math.nan, int(runs.min()))
    return Estimate(*log_slope(sizes, values, sems), int(runs.min()))
