"""The bounds as bare formulas of n rounds, k arms and dimension d. They check no conditions.

Lower bounds limit the average over a family of states, and so its worst member. Upper bounds
hold in every state, for rewards in [-1, 1].
"""

import itertools
import math

from scipy import special


def theorem_10(n: int, margin: float, overlap: float, dim: int) -> float:
    """Return (c/16)·exp(-c_f/8)·√n, for margin c and kets whose squared overlap is `overlap`.

    >>> round(theorem_10(1, margin=1, overlap=0.5, dim=2), 6)  # the arms X, Y and Z
    0.040074
    """
    curvature = (1 - overlap) * max(2 * dim, 8 - 8 / (dim + 1) ** 2)
    return margin / 16 * math.exp(-curvature / 8) * math.sqrt(n)


def theorem_12(n: int, overlap: float) -> float:
    """Return (√(1-c) - (1-c))/30·√n, for two projectors on a qubit with Tr(Π_a Π_b) = c."""
    return (math.sqrt(1 - overlap) - (1 - overlap)) / 30 * math.sqrt(n)


def theorem_13(n: int, n_arms: int) -> float:
    """Return 0.03·√((k-1)n), for k distinct Pauli strings and n ≥ 2(k-1)."""
    return 0.03 * math.sqrt((n_arms - 1) * n)


def theorem_14(n: int) -> float:
    """Return 0.015·√n, for a pure qubit and the arms X, Y and Z."""
    return 0.015 * math.sqrt(n)


def theorem_15(n: int, dim: int) -> float:
    """Return (d-1)/(16d)·nΔ·exp(-n·D(ρ‖ρ′)) at Δ = 1/√(2(d-1)n), for all rank-1 projectors."""
    delta = 1 / math.sqrt(2 * (dim - 1) * n)
    divergence = delta * (1 - 1 / dim) * math.log1p(dim * delta / (1 - delta))
    return (dim - 1) / (16 * dim) * n * delta * math.exp(-n * divergence)


def theorem_16(n: int) -> float:
    """Return (3/160)·√n, for the trace-distance regret of Equation 25 on pure states."""
    return 3 / 160 * math.sqrt(n)


def pair_floor(n: int, separation: float, infidelity: float) -> float:
    """Return (g/4)·Σ F^t over t < n, for two equally likely states of fidelity F.

    `separation` is g: the least, over all actions, of the losses in the two states added.

    >>> pair_floor(2, separation=4, infidelity=0.5)
    1.5
    """
    if infidelity <= 0:
        return separation / 4 * n
    return float(separation / 4 * -special.expm1(n * special.log1p(-infidelity)) / infidelity)


def haar_floor(n: int, dim: int) -> float:
    """Return Σ (d-1)/(t+d) over t < n, for Haar-random pure states and all rank-1 projectors.

    >>> round(haar_floor(1000, 2), 6)
    6.48647
    """
    return float((dim - 1) * (special.digamma(n + dim) - special.digamma(dim)))


def haar_trace_floor(n: int, dim: int) -> float:
    """Return the Haar floor for trace-distance regret, which tends to √(πn) on a qubit.

    The best guess from t copies has an infidelity with the law Beta(d-1, t+1). This is the sum of
    the means of its root, which telescopes.
    """
    growth = special.poch(n + dim - 0.5, 0.5) - special.poch(dim - 0.5, 0.5)
    return float(2 * special.poch(dim - 1, 0.5) * growth)


def ucb(n: int, n_arms: int) -> float:
    """Return Theorem 21's 8·√(nk·log n) + 3·Σ gaps, with each gap but the best arm's at 2."""
    return 8 * math.sqrt(n * n_arms * math.log(n)) + 6 * (n_arms - 1)


def linucb(n: int, feature_dim: int, arm_norm: float) -> float:
    """Return Theorem 20 with its constant, for λ = 1, δ = 1/n and arms of Frobenius norm ≤ L."""
    capacity = feature_dim * math.log1p(n * arm_norm**2 / feature_dim)
    radius = 1 + math.sqrt(2 * math.log(n) + capacity)
    return radius * math.sqrt(8 * n * capacity) + 2


def phased_elimination(n: int, n_arms: int, rank: int) -> float:
    """Return Theorem 22 with its constant, for δ = 1/n: each phase's length times its worst gap."""
    total, left = 2.0, n
    for phase in itertools.count(1):
        confidence = math.log(n_arms * phase * (phase + 1) * n)
        length = min(left, math.ceil(2.02 * rank * 4**phase * confidence) + n_arms)
        total += length * min(2, 8 / 2**phase)
        if not (left := left - length):
            break
    return total


def pls(n: int, shots_per_axis: int) -> float:
    """Return 3N + 2n/N: Bandit PLS's regret on a pure qubit, with N shots along each axis."""
    return 3 * shots_per_axis + 2 * n / shots_per_axis


def pls_trace(n: int, shots_per_axis: int) -> float:
    """Return 3N + n·√(2/N): Theorem 24 with its constant."""
    return 3 * shots_per_axis + n * math.sqrt(2 / shots_per_axis)
