"""Play finite arms: draw a state from the posterior and pull its best arm."""

import math
from typing import Any, NamedTuple

import numpy as np

from qbandit_agents.base.ties import Ties, new_ties
from qbandit_agents.bayes_index.geometry import geometry_of
from qbandit_agents.posterior.chain import Chain, Records, n_coordinates, new_chains
from qbandit_agents.posterior.density import detector
from qbandit_agents.posterior.moves import MASS_UPDATE, catch_up, move, start_chain, try_reserve
from qbandit_agents.tomography.evidence import by_arm, effects_of, recorded_outcomes
from qbandit_agents.tracking.fading import ARM, Fading, new_fading
from qbandit_gym._compiled import compiled
from qbandit_gym.problems.problem import Problem

# The most pulled arm counts for at most so many times the runner-up's pulls, plus a few. Knowing it
# better still would change no choice, and would confine the chain to a thin curved sheet.
LEAD_RATIO, LEAD_MARGIN = 10.0, 100.0
BATCH_PER_ROOT = 0.125  # batches of at most √t/8 keep the draws coming
BATCHES_PER_RESTART = 64
SETTLING_MOVES, AVERAGED_MOVES = 24, 48


class Events(NamedTuple):
    """The outcomes that have records: the upper of two, or each of more."""

    effects: np.ndarray  # (coordinates, events)
    arms: np.ndarray
    outcomes: np.ndarray
    is_binary: np.ndarray
    gains: np.ndarray  # the outcome's reward over the lowest of its arm
    lowest: np.ndarray  # (arms,)


@compiled
class FinitePosterior(NamedTuple):
    chains: Chain
    events: Events
    ties: Ties
    fading: Fading
    fits: np.ndarray  # the chain's log-likelihood at the last choice
    n_choices: np.ndarray
    restarts: np.ndarray  # the round of the next one
    tallies: np.ndarray  # (3, events): room for hits, misses and shots
    pulls: np.ndarray
    means: np.ndarray
    growth: float
    draws: int

    def start(self, run: int, key: Any) -> None:
        start_chain(self.chains.of(run), key)
        self.ties.shuffle(run, key)
        self.fading.start(run)
        self.fits[run], self.n_choices[run], self.restarts[run] = math.inf, 0.0, 0.0

    def records(self, run: int) -> Records:
        pulls, counts = self.pulls, self.fading.counts[run]
        events, tallies = self.events, self.tallies
        first = second = 0.0
        for arm in range(len(pulls)):
            pulls[arm] = self.fading.totals(run, arm)[0]
            first, second = max(first, pulls[arm]), max(second, min(first, pulls[arm]))
        most = LEAD_RATIO * second + LEAD_MARGIN if len(pulls) > 1 else first
        for m in range(len(events.arms)):
            arm = events.arms[m]
            share = most / pulls[arm] if pulls[arm] > most else 1.0
            tallies[0, m] = share * counts[arm, events.outcomes[m]]
            tallies[1, m] = share * counts[arm, 0] if events.is_binary[m] else 0.0
            tallies[2, m] = share * pulls[arm]
        return Records(events.effects, tallies[0], tallies[1], tallies[2], len(events.arms))

    @compiled(inline=False)
    def choose(self, run: int, rounds_played: int) -> tuple[int, int]:
        self.fading.close_batch(run)
        self.fading.fade(run)
        chain, records = self.chains.of(run), self.records(run)
        # One draw stands for a whole batch. Weighting the data by log(choices) / log(rounds) gives
        # an unlucky arm its next chance about as soon as a fresh draw in every round would.
        self.n_choices[run] += 1.0
        weight = min(math.log(self.n_choices[run] + 1.0) / math.log(rounds_played + 2.0), 1.0)
        longest = BATCH_PER_ROOT * math.sqrt(rounds_played)
        handicap = 0.0
        if rounds_played >= self.restarts[run]:
            # A few arms can leave mirror-image states that no move connects. So the chain starts
            # anew now and then, and its old position competes with it from the reserve. The new
            # one is played if a draw in every round would have met one as unlikely by now.
            handicap = math.log(rounds_played + 1.0)
            self.fits[run] = math.inf
            self.restarts[run] = rounds_played + BATCHES_PER_RESTART * (1.0 + longest)
        fit = catch_up(chain, records, weight, MASS_UPDATE, self.fits[run])
        for _ in range(self.draws):
            fit = move(chain, records, weight, fit)
        self.fits[run] = try_reserve(chain, records, weight, fit, handicap)
        for arm in range(len(self.means)):
            self.means[arm] = self.events.lowest[arm]
        self.add_means(chain, 1.0)
        best = self.ties.surest(run, self)
        longest = min(longest, self.fading.longest_batch(run))
        return best, 1 + int(min(self.growth * self.pulls[best], longest))

    def recommend(self, run: int) -> int:
        """Return the arm of the best posterior mean, held to what its own shots allow."""
        chain, records, events = self.chains.spare_copy(run), self.records(run), self.events
        fit = catch_up(chain, records, 1.0, MASS_UPDATE, self.fits[run])
        for arm in range(len(self.means)):
            self.means[arm] = events.lowest[arm]
        for step in range(-SETTLING_MOVES, AVERAGED_MOVES):
            fit = move(chain, records, 1.0, fit)
            self.add_means(chain, (step >= 0) / AVERAGED_MOVES)
        for m in range(records.size):
            arm = events.arms[m]
            is_highest = m + 1 == records.size or events.arms[m + 1] != arm
            if is_highest and self.pulls[arm] > 0.0:
                pulls, wins = self.fading.totals(run, arm)
                own = events.lowest[arm] + events.gains[m] * wins / pulls
                reach = events.gains[m] / math.sqrt(pulls)  # two deviations, at the least
                self.means[arm] = min(max(self.means[arm], own - reach), own + reach)
        return self.ties.surest(run, self)

    def add_means(self, chain: Chain, share: float) -> None:
        floor, contrast = detector(chain)
        for m in range(len(self.events.arms)):
            chance = floor + contrast * chain.chances[m]
            self.means[self.events.arms[m]] += share * self.events.gains[m] * chance

    def assured_mean(self, run: int, arm: int) -> float:
        return self.means[arm]

    def learn(self, run: int, arm: int, outcome: int, count: int) -> None:
        if arm != self.fading.batches[run, ARM]:
            self.fading.close_batch(run)
        self.fading.add(run, arm, outcome, count)


def tabulate_events(problem: Problem) -> Events:
    """Return the effect of each recorded outcome, with the declared noise."""
    table, dim = problem.arms.outcome_table, problem.dim
    sizes, rewards = by_arm(problem, table.sizes), by_arm(problem, table.rewards)
    arms, outcomes = recorded_outcomes(problem)
    effects = np.zeros((n_coordinates(dim), len(arms)))
    effects[: dim * dim] = effects_of(problem, arms, outcomes).T
    scaled = (rewards - rewards.min()) / table.half_range
    gains = scaled[arms, outcomes] - scaled[arms, 0]
    return Events(effects, arms, outcomes, sizes[arms] == 2, gains, scaled[:, 0].copy())


def new_finite_posterior(
    problem: Problem, events: Events, runs: int, *, growth: float, draws: int, doubt: float
) -> FinitePosterior:
    """Allocate the algorithm's state."""
    n_arms, n_events = len(events.lowest), len(events.arms)
    geometry = geometry_of(problem, pool=False)
    return FinitePosterior(
        chains=new_chains(runs, problem.dim, problem.rank, n_events, doubt),
        events=events,
        ties=new_ties(runs, n_arms),
        fading=new_fading(problem, geometry.fractions, geometry.centres, geometry.squares, runs),
        pulls=np.zeros(n_arms),
        fits=np.zeros(runs),
        n_choices=np.zeros(runs),
        restarts=np.zeros(runs),
        tallies=np.zeros((3, n_events)),
        means=np.zeros(n_arms),
        growth=growth,
        draws=draws,
    )
