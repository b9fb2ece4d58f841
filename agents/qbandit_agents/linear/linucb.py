"""Upper confidence bounds from one linear model of all arms (the paper's Algorithm 1)."""

import math
from typing import Any, NamedTuple

import numpy as np

from qbandit_agents.base import Agent
from qbandit_agents.linear.bloch_ridge import (
    BlochRidge,
    bloch_of,
    estimated_state,
    new_bloch_ridge,
    write_bloch_action,
)
from qbandit_agents.linear.model import readout_bias, span_coordinates, span_objection
from qbandit_agents.linear.optimism import Climbers, farthest_point, highest_climber, new_climbers
from qbandit_agents.linear.ridge import (
    ArmRidge,
    KetRidge,
    checked_ridge,
    new_arm_ridge,
    new_ket_ridge,
)
from qbandit_agents.linear.rows import padded_zeros
from qbandit_agents.per_arm.tallies import Tallies, new_tallies
from qbandit_agents.per_arm.tournament import Tournament, new_tournament
from qbandit_gym._compiled import compiled
from qbandit_gym._compiled.hints import held
from qbandit_gym._compiled.lanes import WIDTH, load, plus_product, repeated, roots, store
from qbandit_gym.checks import InputError, failure_chance, real_number, whole_number
from qbandit_gym.problems.arms.rank1 import write_action
from qbandit_gym.problems.problem import Problem

MAX_DIM = 512
MAX_RANK1_DIM = 16


@compiled
class LinUCBArmsState(NamedTuple):
    """Finite arms. Each one's mean and variance follow the model by rank-one updates."""

    model: ArmRidge
    tables: np.ndarray  # (runs, 3, padded arms): means, variances and bounds
    first_table: np.ndarray
    width: float

    def start(self, run: int, key: Any) -> None:
        self.model.start(run, key)
        for block in range(self.first_table.size // WIDTH):
            store(self.tables[run], block * WIDTH, load(self.first_table, block * WIDTH))

    def choose(self, run: int, rounds_played: int) -> tuple[int, int]:
        return self.model.best(run, self.tables[run, 2]), 1

    def learn(self, run: int, arm: int, outcome: int, count: int) -> None:
        step, shrink = self.model.add(run, arm, outcome, count)
        direction = held(self.model.ridge.direction, self.model.ridge.size)
        means, variances, bounds = self.tables[run, 0], self.tables[run, 1], self.tables[run, 2]
        for block in range(len(means) // WIDTH):
            at = block * WIDTH
            covariance = self.model.products(direction, block)
            mean = plus_product(load(means, at), repeated(step), covariance)
            variance = plus_product(load(variances, at), repeated(-shrink), covariance * covariance)
            store(means, at, mean)
            store(variances, at, variance)
            store(bounds, at, plus_product(mean, repeated(self.width), roots(variance)))

    def recommend(self, run: int) -> int:
        return self.model.recommend(run)


@compiled
class LinUCBPauliState(NamedTuple):
    """Distinct Pauli strings: V is diagonal, so a shot changes one bound."""

    tallies: Tallies
    bounds: Tournament
    prior_pulls: float  # λ/dim
    bias: float
    width: float

    def start(self, run: int, key: Any) -> None:
        self.tallies.clear(run)
        self.bounds.start(run, key, self.bound(0.0, 0.0))

    def choose(self, run: int, rounds_played: int) -> tuple[int, int]:
        return self.bounds.winner(run), 1

    def learn(self, run: int, arm: int, outcome: int, count: int) -> None:
        pulls, total = self.tallies.add(run, arm, outcome, count)
        self.bounds.update(run, arm, self.bound(pulls, total))

    def recommend(self, run: int) -> int:
        return self.bounds.ties.surest(run, self.tallies)

    def bound(self, pulls: float, total: float) -> float:
        weight = pulls + self.prior_pulls
        return 3.0 + (total - self.bias * pulls + self.width * math.sqrt(weight)) / weight


@compiled
class LinUCBQubitState(NamedTuple):
    """All projectors of a qubit. Their features are √2 times their Bloch vectors."""

    model: BlochRidge
    beta: float
    action: np.ndarray

    def start(self, run: int, key: Any) -> None:
        self.model.start(run)

    def choose(self, run: int, rounds_played: int) -> tuple[np.ndarray, int]:
        values, centre = self.model.solve(run)
        squares = self.beta / values[0], self.beta / values[1], self.beta / values[2]
        write_bloch_action(self.model.from_axes(run, farthest_point(centre, squares)), self.action)
        return self.action, 1

    def learn(self, run: int, action: np.ndarray, outcome: int, count: int) -> None:
        self.model.add(run, bloch_of(action), outcome, float(count))


@compiled
class LinUCBKetState(NamedTuple):
    """All projectors in dimension 3 or more."""

    model: KetRidge
    climbers: Climbers
    width: float
    action: np.ndarray

    def start(self, run: int, key: Any) -> None:
        self.model.ridge.start(run)
        self.climbers.start(run, key)

    def choose(self, run: int, rounds_played: int) -> tuple[np.ndarray, int]:
        ket = self.climbers.kets[run, highest_climber(self.climbers, self.model, run, self.width)]
        write_action(ket, len(ket), self.action)
        return self.action, 1

    def learn(self, run: int, action: np.ndarray, outcome: int, count: int) -> None:
        self.model.add(run, action, outcome, count)


class LinUCB(Agent):
    """Fit the state by ridge regression, and play the largest θ̂·a + √β·√(aᵀV⁻¹a).

    Here a holds the features of an observable scaled to [-1, 1], V = λI + Σ aaᵀ, and
    √β = m√λ + σ·√(2·log(1/δ) + D·log(1 + nL²/(Dλ))), with D = dim², n the horizon and L the
    largest ‖a‖. On Rank1 the maximum is exact for a qubit. In larger dimensions it is the best of
    several local ascents, so it may fall a little short. Data from any action can be told.

    Limits: dimension 512 for finite arms and 16 for Rank1. Unless the arms are distinct Pauli
    strings, arms × dim² is at most 2^24, and either arms or dim² is at most 1,024.

    Args:
        delta: δ, the chance that the confidence set may fail. Default: 1/horizon.
        sigma: σ, the noise scale of the scaled rewards.
        ridge: λ.
        norm_bound: m, a bound on ‖θ‖ = √Tr ρ².
        width: √β itself, in place of the formula. Values near 1 explore far less.
        starts: How many local ascents Rank1 makes each round in dimension 3 or more.
    """

    name = "linucb"

    @classmethod
    def objection(cls, problem: Problem) -> str | None:
        limit = MAX_DIM if problem.arms.n_arms else MAX_RANK1_DIM
        if problem.dim > limit:
            return f"dimension {problem.dim:,} is past its limit of {limit} for these arms"
        return span_objection(problem)

    def __init__(
        self,
        problem: Any,
        *,
        delta: float | None = None,
        sigma: float = 1.0,
        ridge: float = 1.0,
        norm_bound: float = 1.0,
        width: float | None = None,
        starts: int = 9,
    ) -> None:
        super().__init__(problem)
        if width is not None and (delta, sigma, norm_bound) != (None, 1, 1):
            raise InputError("width replaces delta, sigma and norm_bound. Pass it or them.")
        horizon, size = self.problem.horizon, self.problem.arms.feature_dim
        self.delta = failure_chance(delta, 1 / horizon)
        self.sigma = real_number("sigma", sigma, 0, 1e6)
        self.ridge = checked_ridge(ridge)
        self.norm_bound = real_number("norm_bound", norm_bound, 0, 1e6)
        self.starts = whole_number("starts", starts, 2, 1000)
        self._coordinates = span_coordinates(self.problem)
        longest_square = float(self.problem.dim)  # of an observable whose eigenvalues are ±1
        if self._coordinates is not None:
            longest_square = float((self._coordinates**2).sum(axis=1).max())
        volume = size * math.log1p(horizon * longest_square / (size * self.ridge))
        noise = self.sigma * math.sqrt(volume - 2 * math.log(self.delta))
        self.width = self.norm_bound * math.sqrt(self.ridge) + noise
        if width is not None:
            self.width = real_number("width", width, 0, 1e6)

    def new_state(self, runs: int) -> Any:
        problem, dim, biases = self.problem, self.problem.dim, readout_bias(self.problem)
        if (rows := self._coordinates) is not None:
            arms = new_arm_ridge(runs, problem, rows, self.ridge)
            variances = (arms.tiles**2).sum(axis=1).ravel() / self.ridge
            first = np.array([arms.biases, variances, arms.biases + self.width * variances**0.5])
            return LinUCBArmsState(arms, padded_zeros(runs, *first.shape), first, self.width)
        bias = float(biases[0])
        if self._is_finite:
            tallies, bounds = new_tallies(problem, runs), new_tournament(runs, len(biases))
            return LinUCBPauliState(tallies, bounds, self.ridge / dim, bias, self.width)
        action = problem.arms.empty_actions(1)[0]
        if dim == 2:
            model = new_bloch_ridge(runs, self.ridge / 2, bias)
            return LinUCBQubitState(model, self.width**2, action)
        climbers = new_climbers(runs, self.starts, dim)
        return LinUCBKetState(
            new_ket_ridge(runs, dim, self.ridge, bias), climbers, self.width, action
        )

    def best_action(self) -> Any:
        if self._is_finite:
            return super().best_action()
        arms, state = self.problem.arms, self.state
        if isinstance(state, LinUCBQubitState):
            return arms.argmax(estimated_state(state.model))
        return arms.argmax(state.model.ridge.estimates[0, : arms.feature_dim])
