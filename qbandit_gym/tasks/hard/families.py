"""The families of states behind the paper's lower bounds, each built for one horizon."""

import math

import numpy as np

from qbandit_gym.checks import InputError
from qbandit_gym.problems.arms import FiniteArms
from qbandit_gym.problems.arms.pauli import PauliArms
from qbandit_gym.problems.arms.projectors import ProjectorArms
from qbandit_gym.problems.problem import Problem
from qbandit_gym.quantum.eigen import top_eigenvector
from qbandit_gym.quantum.states import bloch_state
from qbandit_gym.tasks.hard.opposed_arms import rival_kets, squarest_pair
from qbandit_gym.tasks.hard.sources import (
    HardFamily,
    KetPair,
    Pair,
    PauliSpikes,
    RotatedSpike,
    SpikedPair,
)


def _theorem_10(problem: Problem) -> HardFamily:
    arms = problem.arms
    assert isinstance(arms, FiniteArms)
    kets, margin = rival_kets(arms)
    overlap = min(float(abs(np.vdot(*kets))) ** 2, 1.0)
    constants = {"margin": margin, "overlap": overlap, "dim": problem.dim}
    return _spiked_pair(10, constants, problem, kets)


def _theorem_12(problem: Problem) -> HardFamily:
    assert isinstance(problem.arms, ProjectorArms)
    if problem.dim != 2:
        raise InputError(
            f"Theorem 12 is about one qubit, not dimension {problem.dim}. "
            "ObservablesMixedHard takes projectors of any dimension, as matrices."
        )
    first, second = squarest_pair(problem.arms)
    along, across = (v / np.linalg.norm(v) for v in (first + second, first - second))
    directions = (along + across) / math.sqrt(2), (along - across) / math.sqrt(2)
    kets = np.array([top_eigenvector(bloch_state(*direction)) for direction in directions])
    return _spiked_pair(12, {"overlap": float(1 + first @ second) / 2}, problem, kets)


def _spiked_pair(
    theorem: int, constants: dict[str, float], problem: Problem, kets: np.ndarray
) -> HardFamily:
    assert isinstance(problem.arms, FiniteArms)
    delta = 0.5 / math.sqrt(problem.horizon)
    pair = Pair(
        delta * problem.arms.separation(kets),  # equal traces: I/d adds the same to every mean
        _spiked_infidelity(problem.dim, delta, abs(np.vdot(*kets)) ** 2),
    )
    return SpikedPair(theorem, "regret", constants, pair, kets, delta)


def _theorem_13(problem: Problem) -> HardFamily:
    arms = problem.arms
    assert isinstance(arms, PauliArms)
    rivals = arms.n_arms - 1
    if not rivals:
        raise InputError("One arm is always the best, so nothing is hard. Give two or more.")
    if not arms.orthogonal:
        raise InputError(
            "Theorem 13 needs distinct Pauli strings, but one is listed twice (signs aside). "
            "List each once."
        )
    if problem.horizon < 2 * rivals:
        raise InputError(
            f"horizon={problem.horizon:,} is too few rounds: with {arms.n_arms:,} arms, Theorem 13 "
            f"needs at least 2(k - 1) = {2 * rivals:,}. Raise horizon, or use fewer arms."
        )
    delta = math.sqrt(-math.expm1(-rivals / problem.horizon)) / 2
    return PauliSpikes(13, "regret", {"n_arms": arms.n_arms}, None, arms, delta)


def _theorem_14(problem: Problem) -> HardFamily:
    arms = problem.arms
    assert isinstance(arms, PauliArms)
    if problem.dim != 2 or sorted(arms.labels) != ["X", "Y", "Z"]:
        raise InputError(
            "Theorem 14 is about one qubit with exactly the arms X, Y and Z. "
            "Leave out the options that choose arms and dimension."
        )
    delta = 1 / math.sqrt(problem.horizon)
    tilts = np.array([1 + delta, 1 - delta]) / math.sqrt(2)
    kets = (np.stack([1 + tilts, tilts], axis=1) / np.hypot(1 + tilts, tilts)[:, None]) + 0j
    infidelity = 2 * delta**2 / ((2 + math.sqrt(2) - delta**2) ** 2 + 2 * delta**2)
    return KetPair(14, "regret", {}, Pair(arms.separation(kets), infidelity), kets)


def _theorem_15(problem: Problem) -> HardFamily:
    dim = problem.dim
    delta = 1 / math.sqrt(2 * (dim - 1) * problem.horizon)
    pair = Pair(delta * (1 - 1 / math.sqrt(dim)), _spiked_infidelity(dim, delta, 1 / dim))
    return RotatedSpike(15, "regret", {"dim": dim}, pair, dim, delta)


def _theorem_16(problem: Problem) -> HardFamily:
    infidelity = 1 / (problem.horizon + 1)
    kets = np.zeros((2, problem.dim), np.complex128)
    kets[:, :2] = np.sqrt([[1.0, 0.0], [1 - infidelity, infidelity]])
    return KetPair(16, "trace_regret", {}, Pair(math.sqrt(infidelity), infidelity), kets)


def _spiked_infidelity(dim: int, delta: float, overlap: float) -> float:
    """Return 1 - F for two states (1 - Δ)I/d + Δ|ψ⟩⟨ψ|, without losing digits at small Δ."""
    weight = 2 * (1 - delta) / dim + delta  # in the plane of the two kets; elsewhere they agree
    spread = delta**2 * (1 - overlap)
    root_deficit = spread / (weight + math.sqrt(weight**2 - spread))
    return float(root_deficit * (2 - root_deficit))


FAMILIES = {
    10: _theorem_10,
    12: _theorem_12,
    13: _theorem_13,
    14: _theorem_14,
    15: _theorem_15,
    16: _theorem_16,
}
