"""The Born rule for a rank-1 projector."""

import numpy as np

from qbandit_gym._compiled import by_ndim, kernel
from qbandit_gym.quantum.vectors import inner, squared


def _in_ket(state: np.ndarray, ket: np.ndarray, dim: int) -> float:
    return squared(inner(ket, state, dim))


def _in_density_matrix(state: np.ndarray, ket: np.ndarray, dim: int) -> float:
    total = 0.0
    for i in range(dim):
        row = 0.5 * state[i, i].real * ket[i]
        for j in range(i):
            row += state[i, j] * ket[j]
        total += (ket[i].conjugate() * row).real
    return 2.0 * total


# overlap(state, ket, dim) is ⟨ket|ρ|ket⟩, the chance that the projector on a unit ket gives 1.
overlap = by_ndim(vector=_in_ket, matrix=_in_density_matrix)


@kernel(nogil=True)
def _fill_overlaps(states: np.ndarray, kets: np.ndarray, out: np.ndarray) -> None:
    for run in range(len(states)):
        for k in range(len(kets)):
            out[run, k] = overlap(states[run], kets[k], kets.shape[1])


def overlaps(states: np.ndarray, kets: np.ndarray) -> np.ndarray:
    """Return ⟨ket|ρ|ket⟩ for a stack of states and a stack of kets, shape (states, kets)."""
    out = np.empty((len(states), len(kets)))
    _fill_overlaps(states, kets, out)
    return out
