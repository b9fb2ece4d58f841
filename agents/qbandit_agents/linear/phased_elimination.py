"""Phases of G-optimal exploration that drop the worse arms (the paper's Algorithm 3)."""

import math
from typing import Any, NamedTuple

import numpy as np

from qbandit_agents.base import Agent, needs_finite_arms
from qbandit_agents.linear.design import Designer, OrthogonalDesigner, new_designer
from qbandit_agents.linear.model import (
    places_by_content,
    readout_bias,
    span_coordinates,
    span_objection,
    unbiased_values,
)
from qbandit_agents.linear.rows import (
    RankedTies,
    first_best,
    new_ranked_ties,
    padded_zeros,
    ranks_of,
)
from qbandit_gym._compiled import compiled
from qbandit_gym._compiled.hints import keep_small
from qbandit_gym.checks import failure_chance, real_number
from qbandit_gym.problems.problem import Problem

MAX_DESIGN_WORK = 2**26
_FOR_EVER = 2.0**62


@compiled
class PhasedEliminationState(NamedTuple):
    """Arrays whose last axis is the arms are padded, but for `history` and `biases`."""

    counts: np.ndarray  # (runs, arms, outcomes), in this phase
    history: np.ndarray  # (runs, 2, arms): pulls and totals of the earlier phases
    survivors: np.ndarray  # (runs, arms), 1 or 0
    shares: np.ndarray  # (runs, arms): γ·π, or infinity for the arm to play to the end
    phases: np.ndarray  # 0 until the first is planned
    next_arms: np.ndarray  # a place in the run's order; all before it have had their pulls
    first_shares: np.ndarray  # planned by the first run, and zero until then
    designer: Designer | OrthogonalDesigner
    values: np.ndarray  # (arms, outcomes)
    biases: np.ndarray
    room: np.ndarray  # (3, arms): pulls, totals and means
    sigma: float
    delta: float
    slack: float
    ranked: RankedTies
    first_ranks: np.ndarray  # for ties in the first design, which all runs share

    def start(self, run: int, key: Any) -> None:
        keep_small()
        self.phases[run] = 0
        self.ranked.shuffle(run, key)
        for arm in range(len(self.biases)):
            self.survivors[run, arm] = 1.0
            self.history[run, 0, arm] = self.history[run, 1, arm] = 0.0
            for outcome in range(self.counts.shape[2]):
                self.counts[run, arm, outcome] = 0.0

    def choose(self, run: int, rounds_played: int) -> tuple[int, int]:
        while True:
            if self.phases[run]:
                place, shots = self.first_short(run, self.phases[run], self.next_arms[run])
                if shots:
                    self.next_arms[run] = place
                    return self.ranked.ties.arm(run, place), shots
            self.begin_phase(run)

    def learn(self, run: int, arm: int, outcome: int, count: int) -> None:
        self.counts[run, arm, outcome] += count

    def recommend(self, run: int) -> int:
        """Return the best survivor by a regression on the shots of all phases."""
        keep_small()
        pulls, totals, n_arms = self.room[0], self.room[1], len(self.biases)
        self.tally_phase(run)
        for arm in range(n_arms):
            pulls[arm] += self.history[run, 0, arm] + 1.0 / n_arms  # so that every arm is spanned
            totals[arm] += self.history[run, 1, arm]
        self.designer.write_fit(pulls, totals, self.room[2])
        return self.ranked.ties.surest(run, self)

    def assured_mean(self, run: int, arm: int) -> float:
        error = math.sqrt(self.designer.variance(arm, self.room[0]))
        mean = self.room[2, arm] + self.biases[arm]
        return mean - error if self.survivors[run, arm] else -math.inf

    def tally_phase(self, run: int) -> None:
        """Leave this phase's pulls and totals in `room`."""
        keep_small()
        for arm in range(len(self.biases)):
            self.room[0, arm] = self.room[1, arm] = 0.0
            for outcome in range(self.counts.shape[2]):
                self.room[0, arm] += self.counts[run, arm, outcome]
                self.room[1, arm] += self.counts[run, arm, outcome] * self.values[arm, outcome]

    def first_short(self, run: int, phase: int, first: int) -> tuple[int, int]:
        """Return the next place whose arm lacks pulls in this phase and how many, or no pulls."""
        keep_small()
        n_arms = len(self.biases)
        confidence = math.log(n_arms * phase * (phase + 1.0)) - math.log(self.delta)
        per_share = 2.0 * self.sigma**2 * 4.0 ** float(phase) * confidence
        for place in range(first, n_arms):
            arm = self.ranked.ties.arm(run, place)
            missing = self.shares[run, arm] * per_share
            for outcome in range(self.counts.shape[2]):
                missing -= self.counts[run, arm, outcome]
            if missing > 0.0:
                return place, math.ceil(min(missing, _FOR_EVER))
        return 0, 0

    @compiled(inline=False)
    def begin_phase(self, run: int) -> None:
        keep_small()
        phase, survivors = self.phases[run], self.survivors[run]
        shares = self.shares[run] if phase else self.first_shares
        ranks = self.ranked.ranks[run] if phase else self.first_ranks
        if phase == 0:
            needs_design = shares[first_best(shares, ranks)] == 0.0
        else:  # a lab's extra shots may already be enough for the next phase's accuracy
            needs_design = self.first_short(run, phase + 1, 0)[1] > 0 and self.eliminate(run)
        if needs_design and self.designer.are_alike(survivors, ranks):
            for arm in range(len(shares)):
                shares[arm] = 0.0
            shares[first_best(survivors, ranks)] = math.inf
        elif needs_design:
            self.designer.write_shares(survivors, shares, self.slack, ranks)
        for arm in range(len(shares)):
            self.shares[run, arm] = shares[arm]
        self.phases[run], self.next_arms[run] = phase + 1, 0

    def eliminate(self, run: int) -> bool:
        """End the phase, and tell whether any arm was dropped."""
        keep_small()
        pulls, totals, means = self.room[0], self.room[1], self.room[2]
        survivors, n_arms = self.survivors[run], len(self.biases)
        self.tally_phase(run)
        for arm in range(n_arms):
            for outcome in range(self.counts.shape[2]):
                self.counts[run, arm, outcome] = 0.0
            self.history[run, 0, arm] += pulls[arm]
            self.history[run, 1, arm] += totals[arm]
        self.designer.write_fit(pulls, totals, means)
        best, has_dropped = -math.inf, False
        for arm in range(n_arms):
            if survivors[arm]:
                best = max(best, means[arm] + self.biases[arm])
        bar = best - 2.0 * 0.5 ** float(self.phases[run]) - 1e-9
        for arm in range(n_arms):
            if survivors[arm] and means[arm] + self.biases[arm] < bar:
                survivors[arm], has_dropped = 0.0, True
        return has_dropped


class PhasedElimination(Agent):
    """Explore by a G-optimal design, drop the arms that are surely worse, and repeat.

    Phase l = 1, 2, ... has accuracy ε = 2^-l. It finds weights π on the surviving arms with
    γ = max aᵀ(Σ π·aaᵀ)⁻¹a near the dimension of their span, plays each arm
    ⌈2σ²γπ·ε⁻²·log(k·l(l+1)/δ)⌉ times in one batch, fits the means by least squares on that phase
    alone, and keeps the arms within 2ε of the best. The last arm is played to the end.

    Shots of any arm that are told count in the phase under way. If they are enough for later
    phases too, those are skipped.

    Limits: none for distinct Pauli strings. Otherwise arms × dim² is at most 2^24, and
    arms × min(arms, dim²)² at most 2^26.

    Args:
        delta: δ, the chance that the best arm may be dropped. Default: 1/horizon.
        sigma: σ, the noise scale of the rewards, once they are scaled to [-1, 1].
        slack: How far γ may exceed its least possible value, as a share of it.
    """

    name = "phased-elimination"
    plans_batches = True

    @classmethod
    def objection(cls, problem: Problem) -> str | None:
        if problem.arms.orthogonal:
            return None
        if objection := needs_finite_arms(problem) or span_objection(problem):
            return objection
        n_arms = problem.arms.n_arms
        if n_arms * min(n_arms, problem.arms.feature_dim) ** 2 > MAX_DESIGN_WORK:
            return (
                f"a design for {n_arms:,} arms in dimension {problem.dim:,} is past its limit of "
                "2^26 for arms × min(arms, dim²)²"
            )
        return None

    def __init__(
        self, problem: Any, *, delta: float | None = None, sigma: float = 1.0, slack: float = 0.01
    ) -> None:
        super().__init__(problem)
        self.delta = failure_chance(delta, 1 / self.problem.horizon)
        self.sigma = real_number("sigma", sigma, 1e-3, 1e6)
        self.slack = real_number("slack", slack, 1e-4, 10)
        self._biases = np.array(readout_bias(self.problem))
        self._values = unbiased_values(self.problem)
        self._coordinates, places = span_coordinates(self.problem), np.arange(len(self._values))
        if self._coordinates is not None:
            places = places_by_content(self.problem)
        self._first_ranks = ranks_of(places)

    def new_state(self, runs: int) -> PhasedEliminationState:
        n_arms, width = self._values.shape
        rows = self._coordinates
        return PhasedEliminationState(
            counts=np.zeros((runs, n_arms, width)),
            history=np.zeros((runs, 2, n_arms)),
            survivors=padded_zeros(runs, n_arms),
            shares=padded_zeros(runs, n_arms),
            phases=np.zeros(runs, np.int64),
            next_arms=np.zeros(runs, np.int64),
            first_shares=padded_zeros(n_arms),
            designer=OrthogonalDesigner(n_arms) if rows is None else new_designer(rows),
            values=self._values,
            biases=self._biases,
            room=padded_zeros(3, n_arms),
            sigma=self.sigma,
            delta=self.delta,
            slack=self.slack,
            ranked=new_ranked_ties(runs, n_arms),
            first_ranks=self._first_ranks,
        )
