"""The index, and the schedule on which it is brought up to date."""

import functools
import math
from typing import Any, NamedTuple

import numpy as np

from qbandit_agents.base import Agent, needs_finite_arms
from qbandit_agents.bayes_index.beliefs import Beliefs, new_beliefs, optimistic_mean
from qbandit_agents.bayes_index.geometry import Geometry, geometry_of
from qbandit_agents.bayes_index.guard import BUDGET, LEADER, Guard, new_guard
from qbandit_agents.per_arm.tournament import Tournament, new_tournament
from qbandit_agents.tomography.estimate import StateEstimate, checked_confidence
from qbandit_agents.tracking.estimates import estimate_from_fading
from qbandit_agents.tracking.fading import ARM, PULLS, WINS, Fading, new_fading
from qbandit_gym._compiled import compiled
from qbandit_gym._compiled.hints import keep_small
from qbandit_gym.checks import real_number, true_or_false
from qbandit_gym.problems.problem import Problem
from qbandit_gym.quantum.convert import MAX_KET_DIM

EXPLORATION = 0.45
BATCH_SHARE = 0.05  # of the pulls that the arm has had
LOOK_AHEAD = 20.0  # times the rounds played: the guard waits for the index to find a leader
AGEING = 4.0  # what a pull teaches repays for a quarter of the time in which it is forgotten
LEFT, AHEAD, NEXT_REVIEW = range(3)


@compiled
class BayesIndexState(NamedTuple):
    beliefs: Beliefs
    fading: Fading  # whose counts the beliefs read
    guard: Guard
    indices: Tournament
    exploration: float
    news_needed: float
    news: np.ndarray  # since the last pooling: the new pulls, each over its arm's strength
    rounds: np.ndarray  # (runs, 3): those left, those that the guard looks ahead, the next review

    def start(self, run: int, key: Any) -> None:
        self.fading.start(run)
        self.beliefs.clear(run)
        self.indices.start(run, key, 0.0)
        self.news[run] = self.rounds[run, NEXT_REVIEW] = 0.0

    def choose(self, run: int, rounds_played: int) -> tuple[int, int]:
        self.settle(run)
        if rounds_played >= self.rounds[run, NEXT_REVIEW] or self.news[run] > self.news_needed:
            self.review(run, rounds_played)
        arm = self.indices.winner(run)
        shots = BATCH_SHARE * self.fading.totals(run, arm)[0]
        return arm, 1 + int(min(shots, self.fading.longest_batch(run)))

    def learn(self, run: int, arm: int, outcome: int, count: int) -> None:
        if arm != self.fading.batches[run, ARM]:
            self.settle(run)
        self.fading.add(run, arm, outcome, count)

    def recommend(self, run: int) -> int:
        return self.indices.ties.surest(run, self)

    def assured_mean(self, run: int, arm: int) -> float:
        """Return an arm's mean less two deviations, with the prior or without, if that is more."""
        p, flips, worth = self.beliefs.posterior(run, arm)
        pulls, total, _ = self.beliefs.shots.summary(run, arm)
        own = _assured((worth * total + 1.0) / (worth * pulls + 2.0), worth * pulls + 2.0)
        return self.scaled(arm, max(_assured(p, flips), own))

    def scaled(self, arm: int, fraction: float) -> float:
        return self.guard.lows[arm] + self.guard.widths[arm] * fraction

    @compiled(inline=False)
    def review(self, run: int, played: int) -> None:
        """Bring the counts, the priors, the guard's terms and every index up to date."""
        keep_small()
        guard, blur, n_arms = self.guard, self.fading.blur(run), len(self.guard.lows)
        rounds, left = self.rounds[run], max(guard.horizon - played, 1.0)
        self.fading.fade(run)
        if self.news[run] > self.news_needed or blur > 0.0:
            self.beliefs.pool(run)
            self.news[run] = 0.0
        rounds[LEFT] = left
        rounds[AHEAD] = 1.0 / (1.0 / min(left, LOOK_AHEAD * (played + 1.0)) + 0.1 * math.sqrt(blur))
        leader = -1.0
        for arm in range(n_arms):
            if not self.is_like_previous(run, arm):
                leader = max(leader, min(self.scaled(arm, self.index_of(run, arm)), 1.0))
        has_changed = abs(leader - guard.terms[run, LEADER]) > 0.1 * (1.0 - leader)
        if played >= rounds[NEXT_REVIEW] or has_changed:
            guard.terms[run, LEADER] = leader
            guard.review(run, self.beliefs, self.indices.ties)
            pause = max(min(played, 0.25 / math.sqrt(blur + 1e-300)), 0.5 * n_arms)
            rounds[NEXT_REVIEW] = played + min(pause, 0.25 * left)
        score = 0.0
        for arm in range(n_arms):
            score = score if self.is_like_previous(run, arm) else self.score(run, arm)
            self.indices.put(run, arm, score)
        self.indices.rebuild(run)

    @compiled(inline=False)
    def is_like_previous(self, run: int, arm: int) -> bool:
        """Most of a million arms are untried and alike, and need one index between them."""
        guard, priors = self.guard, self.beliefs.priors[run]
        if arm == 0 or guard.own_costs.shape[1] or guard.flat[arm, 0] > 2.0:
            return False
        is_like = self.fading.totals(run, arm)[0] + self.fading.totals(run, arm - 1)[0] == 0.0
        is_like &= priors[arm, 0] == priors[arm - 1, 0] and priors[arm, 1] == priors[arm - 1, 1]
        return is_like and self.scaled(arm, 2.0) == self.scaled(arm - 1, 2.0)

    @compiled(inline=False)
    def settle(self, run: int) -> None:
        """Close the open batch, and bring its arm's index up to date."""
        batch, terms = self.fading.batches[run], self.guard.terms[run]
        arm, rate = int(batch[ARM]), self.fading.motions.rate(run)
        if arm < 0:
            return
        earlier = self.fading.totals(run, arm)[0] - batch[PULLS]
        self.news[run] += batch[PULLS] / (earlier + self.beliefs.priors[run, arm, 1] + 1.0)
        is_stale = self.fading.close_batch(run)
        if is_stale:
            self.beliefs.clear(run)
        if terms[BUDGET] >= 0.0 and earlier < 32.0:  # exploring must not outrun the reviews
            mean = self.scaled(arm, batch[WINS] / batch[PULLS])
            terms[BUDGET] -= batch[PULLS] * (terms[LEADER] - mean)
            is_stale |= terms[BUDGET] < 0.0
        if is_stale or self.fading.motions.rate(run) != rate:
            self.rounds[run, NEXT_REVIEW] = 0.0
        if self.rounds[run, NEXT_REVIEW] > 0.0:
            self.indices.update(run, arm, self.score(run, arm))

    @compiled(inline=False)
    def index_of(self, run: int, arm: int) -> float:
        """Return the index of the arm's belief, as a fraction of its range."""
        p, flips, worth = self.beliefs.posterior(run, arm)
        ageing = self.fading.blur(run) * flips + self.fading.motions.hazard(run)
        left = self.rounds[run, LEFT] / (1.0 + AGEING * ageing * self.rounds[run, LEFT])
        return optimistic_mean(p, flips, self.exploration * left * worth / (flips + 1.0))

    @compiled(inline=False)
    def score(self, run: int, arm: int) -> float:
        """Return the larger of the belief's index and the guard's, raised above zero."""
        guarded = self.guard.index_of(run, arm, self.beliefs, self.rounds[run, AHEAD])
        return 2.0 + self.scaled(arm, max(self.index_of(run, arm), guarded))


@compiled
def _assured(p: float, flips: float) -> float:
    return p - 2.0 * math.sqrt(p * (1.0 - p) / (flips + 1.0))


class BayesIndex(Agent):
    """Play the largest finite-horizon index, under the prior that quantum theory gives the arms.

    Arms share what they learn of the state, and its purity and motion are learned from the data.
    A guard covers unlikely states and wrong devices. Only its ties are random.

    Args:
        exploration: A factor on the rounds left, as the index sees them. More is more cautious.
        pool: Whether one arm's shots inform the others.
    """

    name = "bayes-index"
    plans_batches = True
    state_version = 2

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
        problem, sizes = self.problem, self.problem.arms.outcome_table.sizes
        fading = new_fading(problem, geometry.fractions, geometry.centres, geometry.squares, runs)
        return BayesIndexState(
            beliefs=new_beliefs(problem, geometry, fading.counts),
            fading=fading,
            guard=new_guard(geometry, sizes, problem.horizon, runs),
            indices=new_tournament(runs, n_arms),
            # A pull is worth more when it also teaches about other arms.
            exploration=EXPLORATION * self.exploration * math.sqrt(n_arms / n_directions),
            news_needed=0.1 + 0.06 * n_directions,
            news=np.zeros(runs),
            rounds=np.zeros((runs, 3)),
        )

    def estimate(self, confidence: float = 0.95) -> StateEstimate:
        """Return the state now, with an error bar of this confidence. No later choice changes."""
        confidence = checked_confidence(confidence)
        return estimate_from_fading(self.state.fading, self.problem, confidence, True)
