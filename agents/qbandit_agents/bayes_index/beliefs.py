"""A Beta belief about each arm's mean: its own shots, plus a prior from all the other arms."""

import math
from typing import NamedTuple

import numpy as np

from qbandit_agents.bayes_index.geometry import Geometry
from qbandit_agents.bayes_index.linear_fit import LinearFit, new_linear_fit
from qbandit_agents.bayes_index.pure_prior import PurePrior, coordinate_variance, new_pure_prior
from qbandit_gym._compiled import compiled
from qbandit_gym.problems.problem import Problem

PURE_ODDS = 0.05  # before any data, that a state declared mixed is pure
SURELY_PURE = 0.9
EXTREME_SHOTS = 4.0  # imagined at an arm's extremes, so that unseen outcomes are not ruled out
SURPRISE = 4.0  # deviations below its prior, at which an arm's shots overrule it
LEAST_VARIANCE = 1e-6  # no arm tells the others its mean more exactly than this


@compiled
def optimistic_mean(p: float, flips: float, stake: float) -> float:
    """Return a finite-horizon index for a Beta belief with mean `p`, worth `flips` coin flips.

    `stake` is in proportion to the flips still to come over those made. The index is the q with
    (flips + 1) · kl(p, q) = log(1 + stake / log(e + 2e · stake)), where kl is taken as
    (q - p)² / 2v, and v is the variance of a coin two thirds of the way from p to q.
    """
    reach = 2.0 * math.log(1.0 + stake / (1.0 + math.log(1.0 + 2.0 * stake))) / (flips + 1.0)
    curve, skew = 1.0 + reach * (4 / 9), reach * (1.0 - 2.0 * p) * (1 / 3)
    return p + (skew + math.sqrt(skew * skew + curve * reach * p * (1.0 - p))) / curve


@compiled
class Shots(NamedTuple):
    counts: np.ndarray  # (runs, arms, outcomes)
    fractions: np.ndarray

    def summary(self, run: int, arm: int) -> tuple[float, float, float]:
        """Return the pulls, the total reward, and how many coin flips one pull is worth.

        Outcomes between the extremes vary less than a coin with the same mean, and so tell more.
        """
        pulls = total = calm = 0.0
        for outcome in range(self.counts.shape[2]):
            count, fraction = self.counts[run, arm, outcome], self.fractions[arm, outcome]
            pulls += count
            total += count * fraction
            calm += count * fraction * (1.0 - fraction)
        if calm == 0.0:
            return pulls, total, 1.0
        mean = (total + EXTREME_SHOTS / 2) / (pulls + EXTREME_SHOTS)
        coin = (pulls + EXTREME_SHOTS) * mean * (1.0 - mean)
        return pulls, total, coin / max(coin - calm, 0.5)

    def squares(self, run: int, arm: int) -> float:
        total = 0.0
        for outcome in range(self.counts.shape[2]):
            total += self.counts[run, arm, outcome] * self.fractions[arm, outcome] ** 2
        return total


@compiled
class Beliefs(NamedTuple):
    shots: Shots
    priors: np.ndarray  # (runs, arms, 2): the mean, and the strength in coin flips
    centres: np.ndarray
    fit: LinearFit
    pure_prior: PurePrior
    state_centre: np.ndarray  # (runs, directions): the prior of the state
    state_variance: np.ndarray  # (runs,)
    class_variance: float
    pure_variance: float
    is_sphere: bool  # whether the arms span all of a qubit, whose pure states are a sphere

    def clear(self, run: int) -> None:
        for arm in range(len(self.centres)):
            self.set_prior(run, arm, 0.0, self.fit.squares[arm] * self.class_variance)
        self.centre_on_origin(run, self.class_variance)

    def centre_on_origin(self, run: int, variance: float) -> None:
        self.state_variance[run] = variance
        for i in range(self.state_centre.shape[1]):
            self.state_centre[run, i] = 0.0
        for i in range(self.pure_prior.centre.shape[1]):
            self.pure_prior.centre[run, i] = 0.0

    @compiled(inline=False)
    def pool(self, run: int) -> None:
        """Give each arm the priors that the shots of the other arms now imply."""
        fit, centre = self.fit, self.state_centre[run]
        self.weigh_shots(run)
        purity = self.chance_of_pure()
        if purity > SURELY_PURE and self.pure_prior.dim:
            variance = self.state_variance[run]
            spread = fit.solve(centre, variance)
            variance = self.pure_prior.refit(run, fit.shift, spread, variance, centre)
            self.state_variance[run] = variance
        else:
            excess = self.pure_variance - self.class_variance
            self.centre_on_origin(run, self.class_variance + purity * excess)
        fit.solve(centre, self.state_variance[run])
        if purity > SURELY_PURE and self.is_sphere:
            fit.onto_sphere(math.sqrt(0.5))
        self.write_priors(run)

    def weigh_shots(self, run: int) -> None:
        """Turn each arm's shots into one Gaussian observation of its mean."""
        for arm in range(len(self.centres)):
            pulls, total, worth = self.shots.summary(run, arm)
            self.fit.precisions[arm] = self.fit.observed[arm] = 0.0
            if pulls > 0.0:
                strength = self.priors[run, arm, 1]
                wins = self.priors[run, arm, 0] * strength + total
                p = (wins + 1.0) / (strength + pulls + 2.0)
                self.fit.precisions[arm] = 1.0 / (p * (1.0 - p) / (pulls * worth) + LEAST_VARIANCE)
                self.fit.observed[arm] = total / pulls - self.centres[arm]

    def chance_of_pure(self) -> float:
        """Return the posterior chance that the means spread as a pure state's do."""
        if self.class_variance == self.pure_variance:
            return 1.0
        evidence = 0.0
        for arm in range(len(self.centres)):
            precision = self.fit.precisions[arm]
            if precision > 0.0:
                mixed = 1.0 / precision + self.fit.squares[arm] * self.class_variance
                pure = 1.0 / precision + self.fit.squares[arm] * self.pure_variance
                squared = self.fit.observed[arm] ** 2
                evidence += 0.5 * (math.log(mixed / pure) + squared / mixed - squared / pure)
        # Arms that share directions repeat the evidence.
        evidence *= self.state_centre.shape[1] / len(self.centres)
        return PURE_ODDS / (PURE_ODDS + math.exp(-evidence))

    def write_priors(self, run: int) -> None:
        """Take each arm's own observation out of the fit: what is left is its prior."""
        fit = self.fit
        for arm in range(len(self.centres)):
            others_share = max(1.0 - fit.precisions[arm] * fit.variances[arm], 1e-9)
            mean = fit.observed[arm] + (fit.means[arm] - fit.observed[arm]) / others_share
            self.set_prior(run, arm, mean, fit.variances[arm] / others_share)

    def set_prior(self, run: int, arm: int, mean: float, variance: float) -> None:
        """Match a Beta law to a Gaussian, whose mean is measured from the arm's centre."""
        centre, variance = self.centres[arm], max(variance, 1e-12)
        margin = min(0.5 * math.sqrt(variance), min(centre, 1.0 - centre))
        p = min(max(centre + mean, margin), 1.0 - margin)
        self.priors[run, arm, 0] = p
        self.priors[run, arm, 1] = max(p * (1.0 - p) / variance - 1.0, 1.0)

    def posterior(self, run: int, arm: int) -> tuple[float, float, float]:
        """Return the mean and the strength of a belief, and the flips that a pull adds to it."""
        pulls, total, worth = self.shots.summary(run, arm)
        mean, strength = self.priors[run, arm, 0], self.priors[run, arm, 1]
        wins, shortfall = mean * strength, mean - total / max(pulls, 1.0)
        if pulls > 0.0 and shortfall > 0.0:
            # The guard can only raise an index, so an overrated arm must lose its prior.
            explaining = mean * (1.0 - mean) / (shortfall * shortfall)
            if SURPRISE**2 * explaining * (1.0 / strength + 1.0 / (worth * pulls)) < 1.0:
                wins, strength = mean * explaining, explaining
        flips = strength + worth * pulls
        return min((wins + worth * total) / flips, 1.0), flips, worth


def new_beliefs(problem: Problem, geometry: Geometry, counts: np.ndarray) -> Beliefs:
    runs, n_arms, _ = counts.shape
    return Beliefs(
        shots=Shots(counts, geometry.fractions),
        priors=np.zeros((runs, n_arms, 2)),
        centres=geometry.centres,
        fit=new_linear_fit(geometry),
        pure_prior=new_pure_prior(geometry, problem.dim, runs),
        state_centre=np.zeros((runs, geometry.n_directions)),
        state_variance=np.zeros(runs),
        class_variance=coordinate_variance(problem.dim, problem.rank),
        pure_variance=coordinate_variance(problem.dim, 1),
        is_sphere=problem.dim == 2 and geometry.loadings.shape[1] == 3,
    )
