"""Measure every qubit at once, so that Pauli strings read from one shot have their joint law."""

import math
from typing import Any, NamedTuple

import numpy as np

from qbandit_gym._compiled import compiled
from qbandit_gym._compiled.random import uniform
from qbandit_gym.problems.problem import Problem

_X, _Y = 1, 2


@compiled
class Qubits(NamedTuple):
    """Letters are indices into "IXYZ", with qubit 0 last."""

    factors: np.ndarray  # (runs, rank, dim): each state is the sum of its rows' projectors
    depolarizing: float
    misreadings: tuple[float, float]
    ket: np.ndarray
    chances: np.ndarray  # of each bit string and all before it
    hits: np.ndarray  # how often each bit string came

    def measure(self, streams: np.ndarray, run: int, setting: np.ndarray, shots: int) -> None:
        dim, chances, total = len(self.ket), self.chances, 0.0
        chances[:], self.hits[:] = self.depolarizing / dim, 0
        for factor in self.factors[run]:
            self.turn(factor, setting)
            for i in range(dim):
                square = self.ket[i].real ** 2 + self.ket[i].imag ** 2
                chances[i] += (1.0 - self.depolarizing) * square
        for i in range(dim):
            total = chances[i] = total + chances[i]
        for _ in range(shots):
            draw, found, step = uniform(streams, run) * total, 0, dim >> 1
            while step:
                found += step * (draw >= chances[np.uint64(found + step - 1)])
                step >>= 1
            self.hits[found] += 1

    def turn(self, factor: np.ndarray, setting: np.ndarray) -> None:
        """Leave in `ket` the amplitudes of the setting's eigenvectors."""
        ket, scale = self.ket, math.sqrt(0.5)
        for i in range(len(ket)):
            ket[i] = factor[i]
        for qubit in range(len(setting)):
            bit, letter = 1 << qubit, setting[len(setting) - 1 - qubit]
            if letter in (_X, _Y):
                phase = -1j * scale if letter == _Y else scale + 0j
                for first in range(0, len(ket), 2 * bit):
                    for i in range(first, first + bit):
                        zero, one = scale * ket[i], phase * ket[i + bit]
                        ket[i], ket[i + bit] = zero + one, zero - one

    def ups(self, streams: np.ndarray, run: int, letters: Any, sign: int, shots: int) -> int:
        """Return how many of the last shots gave +1 for a string that their setting reads."""
        support = odd = 0
        for letter in letters:
            support = 2 * support + (letter != 0)
        for i in range(len(self.hits)):
            parity = i & support
            for shift in (16, 8, 4, 2, 1):
                parity ^= parity >> shift
            odd += self.hits[i] * (parity & 1)
        truly = ups = shots - odd if sign > 0 else odd
        if self.misreadings[0] or self.misreadings[1]:
            for shot in range(shots):
                is_up = shot < truly
                if uniform(streams, run) < self.misreadings[int(is_up)]:
                    ups += -1 if is_up else 1
        return ups


def new_qubits(problem: Problem, states: np.ndarray) -> Qubits:
    """Take a stack of kets or of density matrices."""
    factors, dim = states[:, None], problem.dim
    if states.ndim == 3:
        weights, vectors = np.linalg.eigh(states)
        factors = (vectors * np.sqrt(weights.clip(0))[:, None]).swapaxes(1, 2)[:, -problem.rank :]
    room = np.zeros(dim, np.complex128), np.zeros(dim), np.zeros(dim, np.int64)
    misreadings = float(problem.readout_error[0]), float(problem.readout_error[1])
    return Qubits(np.array(factors, order="C"), problem.depolarizing, misreadings, *room)
