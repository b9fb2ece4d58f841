"""Measure every qubit at once, so that Pauli strings read from one shot have their joint law."""

import math
from typing import Any, NamedTuple

import numpy as np

from qbandit_gym._compiled import compiled
from qbandit_gym._compiled.random import uniform
from qbandit_gym.problems.problem import Problem

_X, _Y = 1, 2


@compiled
def _butterflies(values: np.ndarray, qubit: int, zero_factor: Any, one_factor: Any) -> None:
    """Replace the entries a and b that differ in one bit by their weighted sum and difference."""
    bit = np.uint64(1 << qubit)
    for pair in range(np.uint64(len(values) // 2)):
        i = pair + (pair & ~(bit - np.uint64(1)))
        zero, one = zero_factor * values[i], one_factor * values[i + bit]
        values[i], values[i + bit] = zero + one, zero - one


@compiled
class Qubits(NamedTuple):
    """Letters are indices into "IXYZ", with qubit 0 last."""

    factors: np.ndarray  # (runs, rank, dim): each state is the sum of its rows' projectors
    depolarizing: float
    misreadings: tuple[float, float]
    ket: np.ndarray
    chances: np.ndarray  # of each bit string and all before it
    sums: np.ndarray  # for each set of qubits, over the last shots, of the product of their ±1
    draws: np.ndarray
    found: np.ndarray

    def measure(self, streams: np.ndarray, run: int, setting: np.ndarray, shots: int) -> None:
        dim, chances, total = len(self.ket), self.chances, 0.0
        chances[:], self.sums[:] = self.depolarizing / dim, 0
        for factor in self.factors[run]:
            self.turn(factor, setting)
            for i in range(dim):
                square = self.ket[i].real ** 2 + self.ket[i].imag ** 2
                chances[i] += (1.0 - self.depolarizing) * square
        for i in range(dim):
            total = chances[i] = total + chances[i]
        for first in range(0, shots, len(self.draws)):  # many searches at a time overlap
            some, step = range(np.uint64(min(len(self.draws), shots - first))), dim >> 1
            for shot in some:
                self.draws[shot], self.found[shot] = uniform(streams, run) * total, 0
            while step:
                for shot in some:
                    edge = chances[np.uint64(self.found[shot] + step - 1)]
                    self.found[shot] += step * (self.draws[shot] >= edge)
                step >>= 1
            for shot in some:
                self.sums[np.uint64(self.found[shot])] += 1
        for qubit in range(len(setting)):  # the Walsh–Hadamard transform of those counts
            _butterflies(self.sums, qubit, 1, 1)

    def turn(self, factor: np.ndarray, setting: np.ndarray) -> None:
        """Leave in `ket` the amplitudes of the setting's eigenvectors."""
        ket, scale = self.ket, math.sqrt(0.5)
        for i in range(len(ket)):
            ket[i] = factor[i]
        for qubit in range(len(setting)):
            letter = setting[len(setting) - 1 - qubit]
            if letter in (_X, _Y):
                _butterflies(ket, qubit, scale, -1j * scale if letter == _Y else scale + 0j)

    def ups(self, streams: np.ndarray, run: int, letters: Any, sign: int) -> int:
        """Return how many of the last shots gave +1 for a string that their setting reads."""
        support, shots = 0, self.sums[0]
        for letter in letters:
            support = 2 * support + (letter != 0)
        truly = ups = (shots + sign * self.sums[support]) // 2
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
    searches = np.zeros(256), np.zeros(256, np.int64)
    misreadings = float(problem.readout_error[0]), float(problem.readout_error[1])
    return Qubits(np.array(factors, order="C"), problem.depolarizing, misreadings, *room, *searches)
