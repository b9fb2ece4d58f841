"""The index, and the schedule on which it is brought up to date."""

import functools
import math
from typing import Any, NamedTuple

import numpy as np

from qbandit_agents.base import Agent, needs_finite_arms
from qbandit_agents.bayes_index.beliefs import TRUSTING, WIDE, Beliefs, new_beliefs
from qbandit_agents.bayes_index.geometry import Geometry, geometry_of
from qbandit_agents.per_arm.tournament import Tournament, new_tournament
from qbandit_gym._compiled import compiled
from qbandit_gym.checks import real_number, true_or_false
from qbandit_gym.problems.problem import Problem
from qbandit_gym.quantum.convert import MAX_KET_DIM

EXPLORATION = 0.45
BATCH_SHARE = 0.05  # of the pulls that the arm has had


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
def deviation(p: float, flips: float) -> float:
    return math.sqrt(p * (1.0 - p) / (flips + 1.0))


@compiled
class BayesIndexState(NamedTuple):
    beliefs: Beliefs
    indices: Tournament
    lows: np.ndarray
    widths: np.ndarray
    horizon: int
    exploration: float
    wide_weight: float
    news_needed: float
    news: np.ndarray  # since the last pooling: the new pulls, each over its arm's strength
    rounds_left: np.ndarray  # as the indices assume them
    changed_arm: np.ndarray  # whose index is out of date, or -1
    new_pulls: np.ndarray  # of that arm

    def start(self, run: int, key: Any) -> None:
        self.beliefs.clear(run)
        self.indices.start(run, key, 0.0)
        self.news[run] = self.new_pulls[run] = 0.0
        self.rounds_left[run] = math.inf
        self.changed_arm[run] = -1

    def choose(self, run: int, rounds_played: int) -> tuple[int, int]:
        self.settle(run)
        left = max(self.horizon - rounds_played, 1)
        has_news = self.news[run] > self.news_needed
        if has_news:
            self.beliefs.pool(run)
            self.news[run] = 0.0
        if has_news or left < 0.75 * self.rounds_left[run]:
            self.rounds_left[run] = left
            self.score_all(run)
        arm = self.indices.winner(run)
        return arm, 1 + int(BATCH_SHARE * self.beliefs.shots.summary(run, arm)[0])

    def learn(self, run: int, arm: int, outcome: int, count: int) -> None:
        if arm != self.changed_arm[run]:
            self.settle(run)
            self.changed_arm[run] = arm
        self.beliefs.shots.counts[run, arm, outcome] += count
        self.new_pulls[run] += count

    def recommend(self, run: int) -> int:
        return self.indices.ties.surest(run, self)

    def assured_mean(self, run: int, arm: int) -> float:
        """Return an arm's mean less two deviations, under the belief that makes it higher."""
        best = -math.inf
        for belief in range(2):
            p, flips, _ = self.beliefs.posterior(run, arm, belief)
            best = max(best, p - 2.0 * deviation(p, flips))
        return self.lows[arm] + self.widths[arm] * best

    def score_all(self, run: int) -> None:
        score, previous = 0.0, (-1.0, 0.0, 0.0, 0.0, 0.0, 0.0, 0.0)
        for arm in range(len(self.lows)):
            pulls, p = self.beliefs.shots.summary(run, arm)[0], self.beliefs.priors[run, arm]
            facts = (pulls, self.lows[arm], self.widths[arm], p[0, 0], p[0, 1], p[1, 0], p[1, 1])
            if pulls > 0.0 or facts != previous:  # most of a million arms are untried and alike
                score, previous = self.score(run, arm), facts
            self.indices.put(run, arm, score)
        self.indices.rebuild(run)

    @compiled(inline=False)
    def settle(self, run: int) -> None:
        """Bring the index of the arm that was pulled last up to date."""
        arm = self.changed_arm[run]
        if arm >= 0:
            pulls = self.beliefs.shots.summary(run, arm)[0] - self.new_pulls[run]
            strength = self.beliefs.priors[run, arm, TRUSTING, 1]
            self.news[run] += self.new_pulls[run] / (pulls + strength + 1.0)
            if self.rounds_left[run] < math.inf:
                self.indices.update(run, arm, self.score(run, arm))
        self.changed_arm[run], self.new_pulls[run] = -1, 0.0

    @compiled(inline=False)
    def score(self, run: int, arm: int) -> float:
        """Return the larger of the two beliefs' indices, raised above zero."""
        best = 0.0
        for belief in range(2):
            p, flips, worth = self.beliefs.posterior(run, arm, belief)
            stake = self.exploration * self.rounds_left[run] * worth / (flips + 1.0)
            if belief == WIDE:
                # With little at stake, a few lucky shots should not overrule the class.
                stake *= self.wide_weight
                doubt = deviation(p, flips) / (0.5 + stake)
                best = max(best, optimistic_mean(p, flips, stake) - doubt)
            else:
                best = optimistic_mean(p, flips, stake)
        return 2.0 + self.lows[arm] + self.widths[arm] * best


class BayesIndex(Agent):
    """Play the largest finite-horizon index, under the prior that quantum theory gives the arms.

    Arms share what they learn of the state, the purity is learned from the data, and a wide
    second prior guards against unlikely states. Only its ties are random.

    Args:
        exploration: A factor on the rounds left, as the index sees them. More is more cautious.
        pool: Whether one arm's shots inform the others. Turn it off if the device's measurements
            are far from the declared observables.
    """

    name = "bayes-index"
    plans_batches = True

    @classmethod
    def objection(cls, problem: Problem) -> str | None:
        if problem.dim > MAX_KET_DIM:
            return f"it models states of dimension up to {MAX_KET_DIM:,}"
        return needs_finite_arms(problem)

    def __init__(self, problem: Any, *, exploration: float = 1.0, pool: bool = True) -> None:
        super().__init__(problem)
        self.exploration = real_number("exploration", exploration, 0, 1e12)
        self.pool = true_or_false("pool", pool)

    @functools.cached_property
    def _geometry(self) -> Geometry:
        return geometry_of(self.problem, self.pool)

    def new_state(self, runs: int) -> BayesIndexState:
        geometry = self._geometry
        n_arms, n_directions = len(geometry.lows), geometry.n_directions
        return BayesIndexState(
            beliefs=new_beliefs(self.problem, geometry, runs),
            indices=new_tournament(runs, n_arms),
            lows=geometry.lows,
            widths=geometry.widths,
            horizon=self.problem.horizon,
            # A pull is worth more when it also teaches about other arms.
            exploration=EXPLORATION * self.exploration * math.sqrt(n_arms / n_directions),
            # The guard costs shots on every arm, so few arms can afford a stronger one.
            wide_weight=max(0.6 / n_arms, 0.01),
            news_needed=0.3 + 0.08 * n_directions,
            news=np.zeros(runs),
            rounds_left=np.zeros(runs),
            changed_arm=np.zeros(runs, np.int64),
            new_pulls=np.zeros(runs),
        )
