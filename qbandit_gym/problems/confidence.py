"""Bounds on the arms' means that hold at all times at once, and the rule for being sure.

Let x ≥ 0 be an arm's rewards above its least, with mean m. For any shift t > 0, the product of
(x + t) / (m + t) over its shots is a martingale, however the arms are chosen. By Ville's inequality
it ever reaches exp(level) with chance at most exp(-level). So, but for that chance,

    m ≥ exp(-level / shots) · geometric mean of (x + t) - t    at all times.

The best shift grows with the variance and the shots, so a fixed ladder of them shares the chance.
"""

import math
from typing import Any, NamedTuple

import numpy as np

from qbandit_gym._compiled import compiled, kernel, size_of
from qbandit_gym._compiled.random import mix
from qbandit_gym.checks import real_number
from qbandit_gym.problems.outcomes import Outcomes
from qbandit_gym.problems.problem import Problem, require_fixed_means

# In units of the arm's range. The weights favour the shifts for 100 to 100,000 shots.
SHIFTS = 0.12 * 3.0 ** np.arange(14)
WEIGHTS = np.array([1.0, 2, 6, 8, 8, 2, 0.5, 0.25, *[0.05] * 6])
WEIGHTS /= WEIGHTS.sum()
_COSTS, _GAINS = -np.log(WEIGHTS), np.log1p(1 / SHIFTS)
_USUAL_COST = 2.0
_LEADER_SHARE = 0.35  # of the chance of a wrong answer; the best arm's upper bound has the rest


@compiled
class Evidence(NamedTuple):
    """How often each arm gave each outcome. Bounds are on the scale of `outcomes.value`."""

    counts: np.ndarray  # (runs, arms, outcomes)
    outcomes: Outcomes

    def clear(self, run: int) -> None:
        for arm in range(self.counts.shape[1]):
            for outcome in range(size_of(self.outcomes.width)):
                self.counts[run, arm, outcome] = 0

    def tally(self, run: int, arm: int) -> tuple[float, float]:
        """Return an arm's shots and their total."""
        shots = total = 0.0
        for outcome in range(size_of(self.outcomes.width)):
            shots += self.counts[run, arm, outcome]
            total += self.counts[run, arm, outcome] * self.outcomes.value(arm, outcome)
        return shots, total

    def lower(self, run: int, arm: int, level: float) -> float:
        """Return a bound that the mean is ever below with chance at most exp(-level)."""
        return self.bound(run, arm, level, 0, size_of(self.outcomes.width) - 1)

    def upper(self, run: int, arm: int, level: float) -> float:
        return self.bound(run, arm, level, size_of(self.outcomes.width) - 1, 0)

    def bound(self, run: int, arm: int, level: float, near: int, far: int) -> float:
        """Return how far the mean surely is from outcome `near`, on the way to `far`."""
        counts, edge = self.counts[run, arm], self.outcomes.value(arm, near)
        span = self.outcomes.value(arm, far) - edge
        shots = total = squares = 0.0
        for outcome in range(size_of(self.outcomes.width)):
            x = abs(self.outcomes.value(arm, outcome) - edge)
            shots += counts[outcome]
            total += counts[outcome] * x
            squares += counts[outcome] * x * x
        if total == 0.0:
            return edge
        # Every rung's bound holds, so the data may choose the two that are worth working out.
        scatter = max(squares - total * total / shots, 0.0)
        ideal = (math.sqrt(scatter / (2.0 * (level + _USUAL_COST))) - total / shots) / abs(span)
        rung, best = 0, 0.0
        while rung + 2 < len(SHIFTS) and SHIFTS[rung + 1] < ideal:
            rung += 1
        for k in range(rung, rung + 2):
            growth = -level - _COSTS[k]
            for outcome in range(size_of(self.outcomes.width)):
                x = self.outcomes.value(arm, outcome) - edge
                if x == span:
                    growth += counts[outcome] * _GAINS[k]
                elif x and counts[outcome]:
                    growth += counts[outcome] * math.log1p(x / (span * SHIFTS[k]))
            best = max(best, SHIFTS[k] * math.expm1(growth / shots))
        return edge + span * best


def interval_level(confidence: float, n_arms: int) -> float:
    """Return the level at which both bounds of every arm hold together."""
    return math.log(2 * n_arms / (1 - confidence))


def certificate_levels(confidence: float, n_arms: int) -> tuple[float, float]:
    """Return the levels of the answer's lower bound and of its rivals' upper bounds.

    A wrong answer needs a worse arm's lower bound to fail, or the upper bound of the one best arm.
    So only the first chance is divided among the arms.
    """
    lower = math.log(max(n_arms - 1, 1) / ((1 - confidence) * _LEADER_SHARE))
    return lower, -math.log((1 - confidence) * (1 - _LEADER_SHARE))


@compiled
class Certificate(NamedTuple):
    """Tells from run 0 of the evidence whether an arm is surely within `tolerance` of the best."""

    evidence: Evidence
    lower_level: float
    upper_level: float
    tolerance: float  # scaled
    witness: np.ndarray  # (1,): the rival that stood in the way last, and so is asked first

    def holds(self, arm: int) -> bool:
        bar, rival, n_arms = self.bar(arm), self.witness[0], self.evidence.counts.shape[1]
        for _ in range(n_arms):
            if rival != arm and self.ceiling(rival) > bar:
                self.witness[0] = rival
                return False
            rival = rival + 1 if rival + 1 < n_arms else 0
        return True

    def bar(self, arm: int) -> float:
        """Return what the ceilings of its rivals must not exceed."""
        return self.evidence.lower(0, arm, self.lower_level) + self.tolerance

    def ceiling(self, arm: int) -> float:
        return self.evidence.upper(0, arm, self.upper_level)

    def surest(self, key: Any) -> int:
        """Return the arm with the highest lower bound. Ties follow `key`."""
        winner, best = 0, (-math.inf, key)
        for arm in range(self.evidence.counts.shape[1]):
            rank = self.bar(arm), mix(key + np.uint64(arm))
            if rank > best:
                winner, best = arm, rank
        return winner


@compiled
def longest_batch(rounds_played: int) -> int:
    """A batch that would last to the horizon must not keep a run from stopping when it is sure."""
    return max(rounds_played, 1024)


certifies, surest_arm = kernel(Certificate.holds), kernel(Certificate.surest)


def checked_confidence(confidence: Any) -> float:
    return real_number("confidence (a chance, such as 0.95)", confidence, 0, 1, strict=True)


def evidence_of(problem: Problem, counts: np.ndarray | None = None) -> Evidence:
    """Return one run's `counts`, or zeros, as evidence. Refuse problems with no fixed means."""
    require_fixed_means(problem)
    arms = problem.arms
    if counts is None:
        counts = np.zeros((arms.n_arms or 0, arms.outcome_table.rewards.shape[1]), np.int64)
    return Evidence(counts[None], arms.outcome_table)


def new_certificate(evidence: Evidence, confidence: Any, tolerance: Any) -> Certificate:
    """Take a user's `confidence`, and a `tolerance` in the units of the rewards."""
    levels = certificate_levels(checked_confidence(confidence), evidence.counts.shape[1])
    scaled = real_number("tolerance", tolerance, 0) / evidence.outcomes.half_range
    return Certificate(evidence, *levels, scaled, np.zeros(1, np.int64))


@kernel
def _fill_bounds(evidence: Evidence, lower_level: float, upper_level: float, out: Any) -> None:
    for arm in range(len(out)):
        out[arm, 0] = evidence.lower(0, arm, lower_level)
        out[arm, 1] = evidence.upper(0, arm, upper_level)


def intervals_of(evidence: Evidence, confidence: Any) -> np.ndarray:
    """Return each arm's least and greatest mean, in the units of the rewards: (arms, 2)."""
    n_arms, table = evidence.counts.shape[1], evidence.outcomes
    level, bounds = interval_level(checked_confidence(confidence), n_arms), np.zeros((n_arms, 2))
    _fill_bounds(evidence, level, level, bounds)
    # Each is measured from its own end of the arm's rewards, which rounding then cannot cross.
    return table.rewards[:, [0, -1]] + (bounds - table.scaled[:, [0, -1]]) * table.half_range


def open_rivals(certificate: Certificate, arm: int) -> np.ndarray:
    """Return the arms that may yet beat `arm` by more than the tolerance, most hopeful first."""
    bounds = np.zeros((certificate.evidence.counts.shape[1], 2))
    _fill_bounds(certificate.evidence, certificate.lower_level, certificate.upper_level, bounds)
    order = np.argsort(-bounds[:, 1], kind="stable")
    return order[(bounds[order, 1] > bounds[arm, 0] + certificate.tolerance) & (order != arm)]
