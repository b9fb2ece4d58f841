"""How far apart two states are. Each takes kets or density matrices, from any supported library.

`dim=3` says that three real numbers are a ket, which could otherwise be a Bloch vector.
"""

import math
from typing import Any

import numpy as np

from qbandit_gym.checks import InputError
from qbandit_gym.quantum.observables import EPSILON
from qbandit_gym.quantum.states import as_state, density_matrix


def fidelity(rho: Any, sigma: Any, *, dim: int | None = None) -> float:
    """Return F = (Tr|√ρ √σ|)², as in the paper and Qiskit. QuTiP's `fidelity` is its root.

    >>> round(fidelity([1, 0], [1, 1]), 12)
    0.5
    """
    (p, u), (q, v) = map(_support, _read(rho, sigma, dim))
    product = np.sqrt(p)[:, None] * (u.conj().T @ v) * np.sqrt(q)
    return min(float(np.linalg.norm(product, "nuc")) ** 2, 1.0)


def trace_distance(rho: Any, sigma: Any, *, dim: int | None = None) -> float:
    """Return ½‖ρ - σ‖₁, which is √(1 - F) for pure states."""
    first, second = _read(rho, sigma, dim)
    if first.ndim == second.ndim == 1:
        distance = np.linalg.norm(second - np.vdot(first, second) * first)
    else:
        difference = density_matrix(first) - density_matrix(second)
        distance = np.abs(np.linalg.eigvalsh(difference)).sum() / 2
    return min(float(distance), 1.0)


def relative_entropy(rho: Any, sigma: Any, *, dim: int | None = None) -> float:
    """Return D(ρ‖σ) = Tr ρ(log ρ - log σ) in nats: infinite if ρ has weight where σ has none."""
    (p, u), (q, v) = map(_support, _read(rho, sigma, dim))
    weights = p @ np.abs(u.conj().T @ v) ** 2  # of ρ on the eigenvectors of σ
    if p.sum() - weights.sum() > 1e-12:
        return math.inf
    return max(float(p @ np.log(p) - weights @ np.log(q)), 0.0)


def renyi_half(rho: Any, sigma: Any, *, dim: int | None = None) -> float:
    """Return the sandwiched Rényi divergence of order ½, which is -log F."""
    overlap = fidelity(rho, sigma, dim=dim)
    return abs(math.log(overlap)) if overlap > EPSILON**2 else math.inf


def _read(rho: Any, sigma: Any, dim: int | None) -> tuple[np.ndarray, np.ndarray]:
    first, second = as_state(rho, "rho", dim), as_state(sigma, "sigma", dim)
    if len(first) != len(second):
        raise InputError(
            f"rho has dimension {len(first)} and sigma has dimension {len(second)}. "
            "Pass two states of the same system."
        )
    return first, second


def _support(state: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Return the eigenvalues that rounding does not explain, and their eigenvectors as columns."""
    if state.ndim == 1:
        return np.ones(1), state[:, None]
    values, vectors = np.linalg.eigh(state)
    kept = values > 4 * len(state) * EPSILON * values[-1]
    return values[kept], vectors[:, kept]
