"""LinUCB for vanishing noise (Lumbreras and Tomamichel, arXiv:2402.12042)."""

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
from qbandit_agents.linear.model import readout_bias
from qbandit_gym._compiled import compiled
from qbandit_gym._compiled.random import normal
from qbandit_gym.checks import InputError, failure_chance, one_of, real_number
from qbandit_gym.problems.problem import Problem

TUNED_WEIGHT = 0.5  # the best power of two at horizon 10^5, and level with the best at 10^3
_BATCH = 4


@compiled
class LinUCBVNState(NamedTuple):
    model: BlochRidge
    streams: np.ndarray
    batches: np.ndarray  # (runs, 4, 4): the actions of the batch under way
    chosen: np.ndarray  # how many actions have been handed out
    centres: np.ndarray  # (runs, 3): w
    weights: np.ndarray  # ω
    reaches: np.ndarray  # the squared distance from w up to which a shot earns ω
    factor: float  # ω/√λ_max, or 0 for the printed formula
    log_confidence: float  # 2·log(1/δ)

    def start(self, run: int, key: Any) -> None:
        self.model.start(run)
        self.streams[run], self.chosen[run] = key, 0
        self.weights[run], self.reaches[run] = 1.0, 0.0

    def choose(self, run: int, rounds_played: int) -> tuple[np.ndarray, int]:
        place = self.chosen[run] % _BATCH
        if place == 0:
            self.plan(run)
        self.chosen[run] += 1
        return self.batches[run, place], 1

    def learn(self, run: int, action: np.ndarray, outcome: int, count: int) -> None:
        bloch, weight, distance = bloch_of(action), self.weights[run], 0.0
        for i in range(3):
            distance += (bloch[i] - self.centres[run, i]) ** 2
        if distance > self.reaches[run]:  # not the batch's action, so its noise need not be small
            weight = min(weight, 1.0)
        self.model.add(run, bloch, outcome, weight * count)

    @compiled(inline=False)
    def plan(self, run: int) -> None:
        values, estimate = self.model.solve(run)
        x, y, z = self.model.from_axes(run, estimate)
        if x * x + y * y + z * z < 1e-20:
            x, y, z = (
                normal(self.streams, run),
                normal(self.streams, run),
                normal(self.streams, run),
            )
        scale = 1.0 / math.sqrt(x * x + y * y + z * z)
        x, y, z = x * scale, y * scale, z * scale
        self.centres[run, 0], self.centres[run, 1], self.centres[run, 2] = x, y, z
        least, greatest = min(values), max(values)
        self.reaches[run] = 4.0 / least
        longest = 2 if values[2] == greatest else int(values[1] == greatest)
        for place in range(_BATCH):
            axis = self.model.axes[run, (longest + 1 + place // 2) % 3]
            step = (1.0 - 2.0 * (place % 2)) / math.sqrt(least)
            tip = x + step * axis[0], y + step * axis[1], z + step * axis[2]
            write_bloch_action(tip, self.batches[run, place])
        if self.chosen[run] and self.factor:
            self.weights[run] = self.factor * math.sqrt(greatest)
        elif self.chosen[run]:
            ridge = self.model.ridge
            volume = math.log(values[0] * values[1] * values[2] / ridge**3)
            beta = (math.sqrt(ridge) + math.sqrt(max(self.log_confidence + volume, 0.0))) ** 2
            self.weights[run] = math.sqrt(greatest / 2.0) / (12.0 * beta)


class LinUCBVN(Agent):
    """Play four directions around the estimate, and trust shots more as they close in on it.

    With Bloch vectors a and rewards x = ±1, V = λ₀I + Σ ω·aaᵀ and w is the unit vector along
    V⁻¹ Σ ω·x·a. A batch plays w ± v/√λ_min for the eigenvectors v of V's two smallest eigenvalues.
    Its weight ω is 1 in the first batch, and grows like √λ_max.

    The authors' theorem assumes sub-Gaussian noise that vanishes at the optimum, which Born
    outcomes are not, so there is no guarantee here. On mixed states or with declared noise the
    weights overstate what a shot tells. Data from any action can be told; far from w it gets
    weight at most 1. Limit: one qubit.

    Args:
        weight: The number c in ω = c·√λ_max. The default is tuned on Haar-random pure states, and
            is not the authors'. "printed" is their ω = √λ_max / (12·√2·β), with
            β = (√λ₀ + √(2·log(1/δ) + log(det V / λ₀³)))², which learns far more slowly.
        ridge: λ₀, at least 2.
        delta: δ, for the printed weight only. Default: 1/horizon.
    """

    name = "linucb-vn"

    @classmethod
    def objection(cls, problem: Problem) -> str | None:
        if problem.arms.ket_size != 2:
            return "it needs every rank-1 projector of one qubit as an arm"
        return None

    def __init__(
        self,
        problem: Any,
        *,
        weight: float | str = TUNED_WEIGHT,
        ridge: float = 2.0,
        delta: float | None = None,
    ) -> None:
        super().__init__(problem)
        if isinstance(weight, str):
            self.weight: float | str = one_of("weight", weight, ("printed",))
        elif delta is not None:
            raise InputError("delta only enters the printed weight. Pass weight='printed' too.")
        else:
            self.weight = real_number("weight", weight, 0, 100, strict=True)
        self.ridge = real_number("ridge", ridge, 2, 1e9)
        self.delta = failure_chance(delta, 1 / self.problem.horizon)

    def new_state(self, runs: int) -> LinUCBVNState:
        return LinUCBVNState(
            model=new_bloch_ridge(runs, self.ridge, float(readout_bias(self.problem)[0])),
            streams=np.zeros(runs, np.uint64),
            batches=self.problem.arms.empty_actions(runs * _BATCH).reshape(runs, _BATCH, -1),
            chosen=np.zeros(runs, np.int64),
            centres=np.zeros((runs, 3)),
            weights=np.zeros(runs),
            reaches=np.zeros(runs),
            factor=0.0 if isinstance(self.weight, str) else self.weight,
            log_confidence=-2 * math.log(self.delta),
        )

    def best_action(self) -> np.ndarray:
        return self.problem.arms.argmax(estimated_state(self.state.model))
