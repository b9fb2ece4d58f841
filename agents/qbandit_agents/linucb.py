"""Upper confidence bounds from one linear model of all arms (the paper's Algorithm 1)."""

import math
from typing import Any, NamedTuple

import numpy as np

from qbandit_agents._bloch_ridge import (
    BlochRidge,
    bloch_of,
    estimated_state,
    new_bloch_ridge,
    write_bloch_action,
)
from qbandit_agents._linear_model import (
    are_orthogonal,
    readout_bias,
    span_coordinates,
    span_objection,
    surest_best,
)
from qbandit_agents._optimism import Climbers, farthest_point, highest_climber, new_climbers
from qbandit_agents._ridge import KetRidge, Ridge, checked_ridge, new_ket_ridge, new_ridge
from qbandit_agents._rows import (
    LANES,
    combination,
    every,
    first_best,
    load,
    padded,
    padded_zeros,
    roots,
    store,
)
from qbandit_agents._tallies import Tallies, new_tallies, surest_best_arm
from qbandit_agents._tournament import Tournament, new_tournament
from qbandit_agents.base import Agent
from qbandit_gym._compiled import compiled
from qbandit_gym.checks import InputError, real_number, whole_number
from qbandit_gym.problems.arms import FiniteArms
from qbandit_gym.problems.outcomes import Outcomes
from qbandit_gym.problems.problem import Problem
from qbandit_gym.problems.rank1_arms import write_action

MAX_DIM = 512
MAX_RANK1_DIM = 16


@compiled
class LinUCBArmsState(NamedTuple):
    """Finite arms. Each one's mean and variance follow the model by rank-one updates."""

    ridge: Ridge
    means: np.ndarray  # (runs, padded arms)
    variances: np.ndarray
    rows: np.ndarray  # (arms, padded features)
    columns: np.ndarray  # (features, padded arms)
    biases: np.ndarray  # -inf for the padding
    first_variances: np.ndarray
    outcomes: Outcomes
    width: float
    bounds: np.ndarray  # room for each arm's

    def start(self, run: int, key: Any) -> None:
        self.ridge.start(run)
        for arm in range(len(self.biases)):
            self.means[run, arm] = self.biases[arm]
            self.variances[run, arm] = self.first_variances[arm]

    def choose(self, run: int, rounds_played: int) -> tuple[int, int]:
        means, variances = self.means[run], self.variances[run]
        for block in range(len(means) // LANES):
            at = block * LANES
            store(self.bounds, at, load(means, at) + every(self.width) * roots(load(variances, at)))
        return first_best(self.bounds), 1

    def learn(self, run: int, arm: int, outcome: int, count: int) -> None:
        value = self.outcomes.value(arm, outcome) - self.biases[arm]
        step, shrink = self.ridge.add(run, self.rows[arm], value, count)
        means, variances = self.means[run], self.variances[run]
        for block in range(len(means) // LANES):
            at = block * LANES
            covariances = combination(self.ridge.direction, self.columns, at)
            store(means, at, load(means, at) + every(step) * covariances)
            store(variances, at, load(variances, at) - every(shrink) * covariances * covariances)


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
        self.bounds.fill(run, self.bound(0.0, 0.0))

    def choose(self, run: int, rounds_played: int) -> tuple[int, int]:
        return self.bounds.winner(run), 1

    def learn(self, run: int, arm: int, outcome: int, count: int) -> None:
        pulls, total = self.tallies.add(run, arm, outcome, count)
        self.bounds.update(run, arm, self.bound(pulls, total))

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
    several local ascents. Data from any action can be told.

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
        is_finite = isinstance(problem.arms, FiniteArms)
        limit = MAX_DIM if is_finite else MAX_RANK1_DIM
        if problem.dim > limit:
            return f"dimension {problem.dim:,} is past its limit of {limit} for these arms"
        return span_objection(problem) if is_finite and not are_orthogonal(problem) else None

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
        self.delta = 1 / horizon
        if delta is not None:
            self.delta = real_number("delta", delta, 0, 1, strict=True)
        self.sigma = real_number("sigma", sigma, 0, 1e6)
        self.ridge = checked_ridge(ridge)
        self.norm_bound = real_number("norm_bound", norm_bound, 0, 1e6)
        self.starts = whole_number("starts", starts, 2, 1000)
        self._coordinates = None
        longest_square = float(self.problem.dim)  # of an observable whose eigenvalues are ±1
        if self._is_finite and not are_orthogonal(self.problem):
            self._coordinates = span_coordinates(self.problem)
            longest_square = float((self._coordinates**2).sum(axis=1).max())
        volume = size * math.log1p(horizon * longest_square / (size * self.ridge))
        noise = self.sigma * math.sqrt(volume - 2 * math.log(self.delta))
        self.width = self.norm_bound * math.sqrt(self.ridge) + noise
        if width is not None:
            self.width = real_number("width", width, 0, 1e6)

    def new_state(self, runs: int) -> Any:
        problem, dim, biases = self.problem, self.problem.dim, readout_bias(self.problem)
        if (rows := self._coordinates) is not None:
            return LinUCBArmsState(
                ridge=new_ridge(runs, rows.shape[1], self.ridge),
                means=padded_zeros(runs, len(rows)),
                variances=padded_zeros(runs, len(rows)),
                rows=padded(rows),
                columns=padded(rows.T),
                biases=padded(biases, -math.inf),
                first_variances=padded((rows**2).sum(axis=1) / self.ridge),
                outcomes=problem.arms.outcome_table,
                width=self.width,
                bounds=padded_zeros(len(rows)),
            )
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

    def _recommend(self, state: Any) -> Any:
        arms = self.problem.arms
        if isinstance(state, LinUCBArmsState):
            return surest_best(state.means[0], state.variances[0])
        if isinstance(state, LinUCBPauliState):
            return surest_best_arm(state.tallies)
        if isinstance(state, LinUCBQubitState):
            return arms.argmax(estimated_state(state.model))
        return arms.argmax(state.model.ridge.estimates[0, : arms.feature_dim])
