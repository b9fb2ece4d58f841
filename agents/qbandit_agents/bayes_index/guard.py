"""An index from an arm's own shots alone, which no prior and no other arm can talk down.

If an arm's true mean is q, its shots look as bad as they do with chance about exp(-pulls·kl). To
leave it would lose (q - leader) in every round. The guard pulls the arm until that chance times
that loss is within an allowance: a multiple of the regret that Thompson sampling would have if the
arm were that good. Means are on the scale that all arms share, whose top is 1.
"""

import math
from typing import NamedTuple

import numpy as np

from qbandit_agents.base.ties import Ties
from qbandit_agents.bayes_index.beliefs import Beliefs, optimistic_mean
from qbandit_agents.bayes_index.geometry import Geometry
from qbandit_gym._compiled import compiled
from qbandit_gym._compiled.hints import keep_small

LEADER, SPENT, BUDGET = range(3)
WAYS = (0.0, 0.3, 0.8, 1.0)  # from the leader to the top: where Thompson's regret is estimated
MOST_COSTED = 32  # arms; of more, a sample
# The allowance is FREE plus a multiple of that regret, less our own. The multiple is smaller near
# the leader, where an arm has many occasions to be left.
FREE, NEAR_MULTIPLE, FAR_MULTIPLE, LEAST_MULTIPLE = 2.5, 1.0, 1.9, 0.6
FREE_BUDGET = 1.5
_EDGE = 1e-9


@compiled(inline=False)
def _divergence(wins: float, losses: float, q: float) -> float:
    """Return pulls·kl(wins / pulls, q)."""
    pulls, total = wins + losses, 0.0
    if wins > 0.0:
        total += wins * math.log(wins / (pulls * q))
    if losses > _EDGE:
        total += losses * math.log(losses / (pulls * max(1.0 - q, _EDGE)))
    return total


@compiled
class Guard(NamedTuple):
    lows: np.ndarray
    widths: np.ndarray
    flat: np.ndarray  # (arms, 3): one shot of each outcome: their number, sum and sum of squares
    terms: np.ndarray  # (runs, 3): the leader's index, our regret so far, and what is left to spend
    costs: np.ndarray  # (runs, ways): Thompson's regret
    own_costs: np.ndarray  # (runs, arms or none): each arm's part of it, at the second way
    horizon: float

    def index_of(self, run: int, arm: int, beliefs: Beliefs, rounds: float) -> float:
        """Return the guard's index, as a fraction of the arm's range, with `rounds` at stake."""
        pulls, total, worth = beliefs.shots.summary(run, arm)
        width, top = max(self.widths[arm], _EDGE), self.terms[run, LEADER]
        flips, wins = worth * pulls, worth * total
        leader = min(max((top - self.lows[arm]) / width, 0.0), 1.0)
        # The mean that maximises (q - leader)·q^wins·(1 - q)^losses.
        half = 0.5 * (1.0 + wins + flips * leader) / (flips + 1.0)
        q = min(half + math.sqrt(max(half * half - leader * wins / (flips + 1.0), 0.0)), 1.0)
        odds = math.exp(min(_divergence(wins, flips - wins, q), 100.0))
        way = max(self.lows[arm] + width * q - top, 0.0) / (1.0 - top + _EDGE)
        index = q - odds * self.allowance(run, arm, way) / (width * rounds)
        if self.terms[run, BUDGET] < 0.0:  # from here on, explore no more than Thompson would
            p, each = self.flat_belief(arm, pulls, total, beliefs.shots.squares(run, arm))
            stake = rounds / (pulls + 1.0)
            index = min(index, optimistic_mean(p, each * (pulls + self.flat[arm, 0]), stake))
        p = (wins + 0.5) / (flips + 1.0)  # and an arm that is surely good is always played
        return max(index, p - 1.5 * math.sqrt(p * (1.0 - p) / (flips + 1.0)) - 1.0 / (flips + 1.0))

    def allowance(self, run: int, arm: int, way: float) -> float:
        cost = self.costs[run, 0]
        for i in range(1, len(WAYS)):
            share = min(max((way - WAYS[i - 1]) / (WAYS[i] - WAYS[i - 1]), 0.0), 1.0)
            cost += share * (self.costs[run, i] - self.costs[run, i - 1])
        if self.own_costs.shape[1]:  # if the arm were the best, Thompson would lose nothing on it
            cost *= 1.0 - self.own_costs[run, arm] / (self.costs[run, 1] + _EDGE)
        multiple = NEAR_MULTIPLE + way * (FAR_MULTIPLE - NEAR_MULTIPLE)
        return FREE + max(multiple * cost - self.terms[run, SPENT], LEAST_MULTIPLE * cost)

    def flat_belief(
        self, arm: int, pulls: float, total: float, squares: float
    ) -> tuple[float, float]:
        """Return the mean under Thompson's prior, and how many coin flips a shot is worth."""
        shots = pulls + self.flat[arm, 0]
        p = (total + self.flat[arm, 1]) / shots
        return p, p * (1.0 - p) / max((squares + self.flat[arm, 2]) / shots - p * p, _EDGE)

    def thompson_cost(self, run: int, arm: int, beliefs: Beliefs, best: float) -> float:
        """Estimate what Thompson sampling loses on an arm, if the best has the mean `best`."""
        p, width = beliefs.posterior(run, arm)[0], self.widths[arm]
        u = (best - self.lows[arm]) / max(width, _EDGE)
        if not p < u <= 1.0 + _EDGE:
            return 0.0
        pulls, total, _ = beliefs.shots.summary(run, arm)
        each = self.flat_belief(arm, pulls, total, beliefs.shots.squares(run, arm))[1]
        centre, first_each = self.flat_belief(arm, 0.0, 0.0, 0.0)
        kl = each * _divergence(p, 1.0 - p, u) + _EDGE
        head_start = first_each * self.flat[arm, 0] * _divergence(centre, 1.0 - centre, u)
        count = max(math.log1p(0.125 * self.horizon * kl) - head_start * (centre < u), _EDGE) / kl
        if self.flat[arm, 0] == 2.0:  # even against a perfect arm, it is pulled until it misses
            count = max(count, 1.0 / (1.0 - p + _EDGE))
        return width * (u - p) / (1.0 / count + 0.5 * len(self.lows) / self.horizon)

    @compiled(inline=False)
    def review(self, run: int, beliefs: Beliefs, ties: Ties) -> None:
        """Estimate Thompson's regret and our own, once the leader's index is set."""
        keep_small()
        n_arms, leader = len(self.lows), self.terms[run, LEADER]
        costed = min(n_arms, MOST_COSTED)
        for i in range(len(WAYS)):
            self.costs[run, i] = 0.0
            for place in range(costed):
                arm = ties.arm(run, place)
                cost = self.thompson_cost(run, arm, beliefs, leader + WAYS[i] * (1.0 - leader))
                self.costs[run, i] += cost * n_arms / costed
                if i == 1 and self.own_costs.shape[1]:
                    self.own_costs[run, arm] = cost
        best, shots, rewards, spent = -math.inf, 0.0, 0.0, 0.0
        for arm in range(n_arms):
            mean = self.lows[arm] + self.widths[arm] * beliefs.posterior(run, arm)[0]
            pulls, total, _ = beliefs.shots.summary(run, arm)
            reward = pulls * self.lows[arm] + total * self.widths[arm]
            shots, rewards = shots + pulls, rewards + reward
            if mean > best:  # the best arm's own luck is no regret
                best, spent = mean, reward - pulls * mean
        spent += shots * best - rewards
        self.terms[run, SPENT] = max(spent, 0.0)
        self.terms[run, BUDGET] = FREE_BUDGET + self.costs[run, 0] - spent


def new_guard(geometry: Geometry, sizes: np.ndarray, horizon: int, runs: int) -> Guard:
    n_arms, width = geometry.fractions.shape
    is_outcome = np.arange(width) < sizes[:, None]
    sums = [(geometry.fractions**power * is_outcome).sum(axis=1) for power in range(3)]
    return Guard(
        lows=geometry.lows,
        widths=geometry.widths,
        flat=np.column_stack(sums),
        terms=np.zeros((runs, 3)),
        costs=np.zeros((runs, len(WAYS))),
        own_costs=np.zeros((runs, n_arms if n_arms <= MOST_COSTED else 0)),
        horizon=float(horizon),
    )
