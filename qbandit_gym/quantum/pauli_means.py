"""The means of many Pauli strings in a state, without their matrices."""

import numpy as np

from qbandit_gym._compiled import compiled, kernel
from qbandit_gym.quantum.basis import entry
from qbandit_gym.quantum.pauli import masks_of


class PauliMeans:
    """Maps a stack of kets or density matrices to the means of fixed strings in each."""

    def __init__(self, codes: np.ndarray, n_qubits: int) -> None:
        self._dim = 2**n_qubits
        x, z = masks_of(codes)
        self._order = np.argsort(x, kind="stable")
        self._x, self._z = x[self._order], z[self._order]

    def __call__(self, states: np.ndarray) -> np.ndarray:
        out = np.empty((len(states), len(self._order)))
        _fill(states, self._x, self._z, self._order, np.empty(self._dim), out)
        return out


@compiled
def _count_bits(word: int) -> int:
    count = 0
    while word:
        word &= word - 1
        count += 1
    return count


@kernel(nogil=True)
def _fill(
    states: np.ndarray,
    x: np.ndarray,
    z: np.ndarray,
    order: np.ndarray,
    work: np.ndarray,
    out: np.ndarray,
) -> None:
    dim = len(work)
    for run in range(len(states)):
        for k in range(len(x)):
            if k == 0 or x[k] != x[k - 1]:
                for i in range(dim):
                    value = entry(states[run], i, i ^ x[k])
                    work[i] = value.real + value.imag
                half = 1
                while half < dim:
                    for start in range(0, dim, 2 * half):
                        for i in range(start, start + half):
                            a, b = work[i], work[i + half]
                            work[i], work[i + half] = a + b, a - b
                    half *= 2
            sign = 1 - ((_count_bits(x[k] & z[k]) + 1) & 2)
            out[run, order[k]] = sign * work[z[k]]
