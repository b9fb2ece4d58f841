"""The means of many Pauli strings in a state, without their matrices.

The mean of the string (x, z) is i^y · Σ_i (-1)^popcount(z & i) · ρ[i, i ^ x], with y its Ys.
The sum is real if y is even and imaginary if not, so adding each entry's real and imaginary
parts loses nothing, and one real Walsh–Hadamard transform over i gives every z at once.
"""

import numpy as np

from qbandit_gym._compiled import compiled, kernel
from qbandit_gym._compiled.lanes import WIDTH, count_bits, load, repeated, store, swapped
from qbandit_gym.quantum.basis import entry
from qbandit_gym.quantum.pauli import masks_of

_TILE = 2**11  # floats of a ket that stay in the nearest cache while every string visits them
_SIGNS = np.array([1.0, -1.0])


class PauliMeans:
    """Maps a stack of kets or density matrices to the means of fixed strings in each."""

    def __init__(self, codes: np.ndarray, n_qubits: int) -> None:
        self._dim = dim = 2**n_qubits
        self._x, self._z = np.empty((2, len(codes)), np.int32)
        _fill_masks(codes, self._x, self._z)
        # A transform serves WIDTH values of x, and costs about as much as 4·WIDTH single strings.
        self._by_transform = dim <= WIDTH or len(codes) > 2 * dim
        if self._by_transform:
            self._arms = np.argsort((self._x // WIDTH).astype(np.uint16), kind="stable")
            self._x, self._z = self._x[self._arms], self._z[self._arms]

    def __call__(self, states: np.ndarray) -> np.ndarray:
        out = np.empty((len(states), len(self._x)))
        if self._by_transform:
            _by_transform(states, self._x, self._z, self._arms, np.empty(WIDTH * self._dim), out)
        elif states.ndim == 2:
            _of_kets(states.view(np.float64), self._x, self._z, np.empty(WIDTH), out)
        else:
            _of_matrices(states, self._x, self._z, out)
        return out


@kernel
def _fill_masks(codes: np.ndarray, xs: np.ndarray, zs: np.ndarray) -> None:
    for k in range(len(codes)):
        xs[k], zs[k] = masks_of(codes[k])


@compiled
def _sign_of_ys(x: int, z: int) -> float:
    return 1.0 - (count_bits(x & z) + 1 & 2)


@compiled
def _parity_sign(word: int) -> float:
    return _SIGNS[count_bits(word) & 1]


@compiled
def _folded(state: np.ndarray, i: int, x: int) -> float:
    value = entry(state, np.uint64(i), np.uint64(i ^ x))
    return value.real + value.imag


@compiled
def _transform(work: np.ndarray) -> None:
    """Apply the Walsh–Hadamard transform to each of the WIDTH columns of `work`."""
    half = WIDTH
    while half < len(work):
        for pair in range(0, len(work) // 2, WIDTH):
            low = pair + (pair & -half)
            first, second = load(work, low), load(work, low + half)
            store(work, low, first + second)
            store(work, low + half, first - second)
        half *= 2


@kernel(nogil=True)
def _by_transform(
    states: np.ndarray,
    xs: np.ndarray,
    zs: np.ndarray,
    arms: np.ndarray,
    work: np.ndarray,
    out: np.ndarray,
) -> None:
    dim = states.shape[1]
    for run in range(len(states)):
        held = -1
        for k in range(len(xs)):
            column = xs[k] & (WIDTH - 1)
            if xs[k] - column != held:
                held = xs[k] - column
                for i in range(dim):
                    for j in range(WIDTH):
                        work[i * WIDTH + j] = _folded(states[run], i, (held + j) & (dim - 1))
                _transform(work)
            out[run, arms[k]] = _sign_of_ys(xs[k], zs[k]) * work[zs[k] * WIDTH + column]


@kernel(nogil=True)
def _of_matrices(states: np.ndarray, xs: np.ndarray, zs: np.ndarray, out: np.ndarray) -> None:
    for run in range(len(states)):
        for k in range(len(xs)):
            total = 0.0
            for i in range(states.shape[1]):
                total += _parity_sign(zs[k] & i) * _folded(states[run], i, xs[k])
            out[run, k] = _sign_of_ys(xs[k], zs[k]) * total


@kernel(nogil=True)
def _of_kets(
    kets: np.ndarray, xs: np.ndarray, zs: np.ndarray, sums: np.ndarray, out: np.ndarray
) -> None:
    """`kets` holds real and imaginary parts in turn, so bit 0 of a position tells which."""
    size = kets.shape[1]
    tile_size = min(size, _TILE)
    for run in range(len(kets)):
        ket = kets[run]
        out[run, :] = 0.0
        for tile in range(0, size, tile_size):
            for k in range(len(xs)):
                # An odd number of Ys needs the imaginary part: pair real with imaginary parts.
                is_odd = count_bits(xs[k] & zs[k]) & 1
                x, z = 2 * xs[k] + is_odd, 2 * zs[k] + is_odd
                partner = (tile ^ x) & -tile_size
                if partner < tile:  # the pair of tiles gives the same sum from either side
                    continue
                even = odd = repeated(0.0)
                for i in range(tile, tile + tile_size, 2 * WIDTH):
                    sign = repeated(_parity_sign(z & i))
                    even = even + sign * _products(ket, i, x)
                    odd = odd + sign * _products(ket, i + WIDTH, x)
                store(sums, 0, even + repeated(_parity_sign(z & WIDTH)) * odd)
                total = 0.0
                for lane in range(WIDTH):
                    total += _parity_sign(z & lane) * sums[lane]
                copies = 1.0 if partner == tile else 2.0
                out[run, k] += copies * (1 - 2 * is_odd) * _sign_of_ys(xs[k], zs[k]) * total


@compiled
def _products(ket: np.ndarray, start: int, x: int) -> object:
    return load(ket, start) * swapped(load(ket, (start ^ x) & -WIDTH), x & (WIDTH - 1))
