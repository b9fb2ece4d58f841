"""The means of many Pauli strings in a state, without their matrices.

The mean of the string (x, z) is i^y · Σ_i (-1)^popcount(z & i) · ρ[i, i ^ x], with y its Ys.
The sum is real if y is even and imaginary if not, so adding each entry's real and imaginary
parts loses nothing, and one real Walsh–Hadamard transform over i gives every z at once.
"""

from typing import NamedTuple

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
        self._arms = np.zeros(0, np.int64)
        if self._by_transform:
            self._arms = np.argsort((self._x // WIDTH).astype(np.uint16), kind="stable")
            self._x, self._z = self._x[self._arms], self._z[self._arms]

    def __call__(self, states: np.ndarray) -> np.ndarray:
        out = np.empty((len(states), len(self._x)))
        if self._by_transform:
            work = np.empty(WIDTH * self._dim)
            _by_transform(states, StringMeans(self._x, self._z, self._arms, work), out)
        elif states.ndim == 2:
            _of_kets(states.view(np.float64), self._x, self._z, np.empty(WIDTH), out)
        else:
            _of_matrices(states, self._x, self._z, out)
        return out

    def for_kernels(self) -> "StringMeans":
        """Return the same map for one state at a time, with room of its own."""
        work = np.empty(WIDTH * self._dim if self._by_transform and self._dim > 4 else 0)
        arms = self._arms if self._by_transform else np.arange(len(self._x))
        return StringMeans(self._x, self._z, arms, work)


@compiled
class StringMeans(NamedTuple):
    xs: np.ndarray
    zs: np.ndarray
    arms: np.ndarray  # where the mean of each string belongs
    work: np.ndarray  # empty if the strings are summed one by one

    def write(self, state: np.ndarray, out: np.ndarray) -> None:
        if len(self.work):
            _write_by_transform(state, self.xs, self.zs, self.arms, self.work, out)
        else:
            for k in range(len(self.xs)):
                out[self.arms[k]] = _mean(state, self.xs[k], self.zs[k])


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


@compiled
def _write_by_transform(
    state: np.ndarray,
    xs: np.ndarray,
    zs: np.ndarray,
    arms: np.ndarray,
    work: np.ndarray,
    out: np.ndarray,
) -> None:
    dim, held = len(state), -1
    for k in range(len(xs)):
        column = xs[k] & (WIDTH - 1)
        if xs[k] - column != held:
            held = xs[k] - column
            for i in range(dim):
                for j in range(WIDTH):
                    work[i * WIDTH + j] = _folded(state, i, (held + j) & (dim - 1))
            _transform(work)
        out[arms[k]] = _sign_of_ys(xs[k], zs[k]) * work[zs[k] * WIDTH + column]


@compiled
def _mean(state: np.ndarray, x: int, z: int) -> float:
    total = 0.0
    for i in range(len(state)):
        total += _parity_sign(z & i) * _folded(state, i, x)
    return _sign_of_ys(x, z) * total


@kernel(nogil=True)
def _by_transform(states: np.ndarray, means: StringMeans, out: np.ndarray) -> None:
    for run in range(len(states)):
        _write_by_transform(states[run], means.xs, means.zs, means.arms, means.work, out[run])


@kernel(nogil=True)
def _of_matrices(states: np.ndarray, xs: np.ndarray, zs: np.ndarray, out: np.ndarray) -> None:
    for run in range(len(states)):
        for k in range(len(xs)):
            out[run, k] = _mean(states[run], xs[k], zs[k])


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
