"""Thompson sampling from the Gaussian posterior of one linear model of all arms."""

import math
from typing import Any, NamedTuple

import numpy as np

from qbandit_agents.base import Agent
from qbandit_agents.base.ties import Ties, new_ties
from qbandit_agents.linear.model import readout_bias, span_coordinates, span_objection
from qbandit_agents.linear.ridge import (
    ArmRidge,
    KetRidge,
    Ridge,
    checked_ridge,
    new_arm_ridge,
    new_ket_ridge,
)
from qbandit_agents.linear.rows import add_multiple, padded_zeros
from qbandit_agents.per_arm.tallies import Tallies, new_tallies
from qbandit_gym._compiled import compiled, size_of
from qbandit_gym._compiled.hints import held
from qbandit_gym._compiled.lanes import WIDTH, load, store
from qbandit_gym._compiled.random import normal
from qbandit_gym.checks import real_number
from qbandit_gym.problems.arms.rank1 import write_action
from qbandit_gym.problems.problem import Problem
from qbandit_gym.quantum.basis import write_matrix
from qbandit_gym.quantum.eigen import write_top_eigenvector

MAX_RANK1_DIM = 32


@compiled
def _draw(ridge: Ridge, streams: np.ndarray, run: int, scale: float) -> None:
    """Leave a draw from N(θ̂, scale²·V⁻¹) in `ridge.direction`."""
    for i in range(size_of(ridge.size)):
        ridge.whitened[i] = scale * normal(streams, run)
    ridge.root(run).write_combination(ridge.whitened, ridge.direction)
    add_multiple(ridge.direction, 1.0, ridge.estimates[run], ridge.size)


@compiled
class LinearThompsonArmsState(NamedTuple):
    model: ArmRidge
    streams: np.ndarray
    scale: float
    means: np.ndarray  # room for each arm's, under the draw

    def start(self, run: int, key: Any) -> None:
        self.streams[run] = key
        self.model.start(run, key)

    def choose(self, run: int, rounds_played: int) -> tuple[int, int]:
        model = self.model
        _draw(model.ridge, self.streams, run, self.scale)
        theta = held(model.ridge.direction, model.ridge.size)
        for block in range(len(self.means) // WIDTH):
            at = block * WIDTH
            store(self.means, at, model.products(theta, block) + load(model.biases, at))
        return model.best(run, self.means), 1

    def learn(self, run: int, arm: int, outcome: int, count: int) -> None:
        self.model.add(run, arm, outcome, count)

    def recommend(self, run: int) -> int:
        return self.model.recommend(run)


@compiled
class LinearThompsonPauliState(NamedTuple):
    """Distinct Pauli strings: V is diagonal, so the arms' means are independent."""

    tallies: Tallies
    beliefs: np.ndarray  # (runs, arms, 2): mean and standard deviation
    streams: np.ndarray
    prior_pulls: float  # λ/dim
    bias: float
    scale: float
    ties: Ties

    def start(self, run: int, key: Any) -> None:
        self.streams[run] = key
        self.tallies.clear(run)
        self.ties.shuffle(run, key)
        for arm in range(self.beliefs.shape[1]):
            self.believe(run, arm, 0.0, 0.0)

    def choose(self, run: int, rounds_played: int) -> tuple[int, int]:
        beliefs, first, best = self.beliefs[run], 0, -math.inf
        for place in range(len(beliefs)):
            arm = np.uint64(self.ties.arm(run, place))
            mean = beliefs[arm, 0] + beliefs[arm, 1] * normal(self.streams, run)
            if mean > best:
                first, best = place, mean
        return self.ties.arm(run, first), 1

    def learn(self, run: int, arm: int, outcome: int, count: int) -> None:
        pulls, total = self.tallies.add(run, arm, outcome, count)
        self.believe(run, arm, pulls, total)

    def recommend(self, run: int) -> int:
        return self.ties.surest(run, self.tallies)

    def believe(self, run: int, arm: int, pulls: float, total: float) -> None:
        variance = 1.0 / (pulls + self.prior_pulls)
        self.beliefs[run, arm, 0] = (total - self.bias * pulls) * variance
        self.beliefs[run, arm, 1] = self.scale * math.sqrt(variance)


@compiled
class LinearThompsonKetState(NamedTuple):
    model: KetRidge
    streams: np.ndarray
    scale: float
    matrix: np.ndarray  # room for the draw
    action: np.ndarray

    def start(self, run: int, key: Any) -> None:
        self.streams[run] = key
        self.model.ridge.start(run)

    def choose(self, run: int, rounds_played: int) -> tuple[np.ndarray, int]:
        model = self.model
        _draw(model.ridge, self.streams, run, self.scale)
        write_matrix(model.ridge.direction, size_of(model.dim), self.matrix)
        write_top_eigenvector(self.matrix, model.dim, model.ket)
        write_action(model.ket, size_of(model.dim), self.action)
        return self.action, 1

    def learn(self, run: int, action: np.ndarray, outcome: int, count: int) -> None:
        self.model.add(run, action, outcome, count)


class LinearThompson(Agent):
    """Draw θ from N(θ̂, σ²V⁻¹) around the ridge estimate, and play its best action.

    V = λI + Σ aaᵀ, where a holds the features of an observable scaled to [-1, 1]. The draw need
    not be a state; `Posterior` draws states. Data from any action can be told.

    Limits: dimension 32 for Rank1, and none for distinct Pauli strings. For other arms,
    arms × dim² is at most 2^24, and either arms or dim² is at most 1,024.

    Args:
        sigma: σ, the noise scale of the scaled rewards. With 1 the draw is from the posterior
            for noise of the largest possible variance. Regret proofs inflate it by about dim.
        ridge: λ.
    """

    name = "linear-thompson"

    @classmethod
    def objection(cls, problem: Problem) -> str | None:
        if problem.arms.ket_size > MAX_RANK1_DIM:
            return f"dimension {problem.dim:,} is past its limit of {MAX_RANK1_DIM} for Rank1"
        return span_objection(problem)

    def __init__(self, problem: Any, *, sigma: float = 1.0, ridge: float = 1.0) -> None:
        super().__init__(problem)
        self.sigma = real_number("sigma", sigma, 0, 1e6)
        self.ridge = checked_ridge(ridge)
        self._coordinates = span_coordinates(self.problem)

    def new_state(self, runs: int) -> Any:
        problem, dim, biases = self.problem, self.problem.dim, readout_bias(self.problem)
        streams, bias = np.zeros(runs, np.uint64), float(biases[0])
        if self._coordinates is not None:
            arms = new_arm_ridge(runs, problem, self._coordinates, self.ridge)
            return LinearThompsonArmsState(arms, streams, self.sigma, padded_zeros(len(biases)))
        if self._is_finite:
            beliefs, ties = np.zeros((runs, len(biases), 2)), new_ties(runs, len(biases))
            tallies = new_tallies(problem, runs)
            return LinearThompsonPauliState(
                tallies, beliefs, streams, self.ridge / dim, bias, self.sigma, ties
            )
        matrix, action = np.zeros((dim, dim), np.complex128), problem.arms.empty_actions(1)[0]
        model = new_ket_ridge(runs, dim, self.ridge, bias)
        return LinearThompsonKetState(model, streams, self.sigma, matrix, action)

    def best_action(self) -> Any:
        if self._is_finite:
            return super().best_action()
        return self.problem.arms.argmax(self.state.model.ridge.estimates[0, : self.problem.dim**2])
