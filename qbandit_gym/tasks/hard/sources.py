"""How the hard families draw their members."""

import dataclasses
import functools
from typing import NamedTuple

import numpy as np

from qbandit_gym._compiled import kernel
from qbandit_gym._compiled.random import integer, stream_key, uniform
from qbandit_gym.problems.arms.pauli import PauliArms
from qbandit_gym.quantum.pauli import masks_of
from qbandit_gym.quantum.states import random_kets
from qbandit_gym.seeds import Salt
from qbandit_gym.tasks.sources import ListedStates, Source

_STATE = int(Salt.STATE)


class Pair(NamedTuple):
    """What the pair floor needs to know about two states."""

    separation: float  # the least, over all actions, of the two losses added
    infidelity: float


@dataclasses.dataclass(frozen=True, eq=False)
class HardFamily(Source):
    """States whose average `metric` a theorem bounds from below.

    Attributes:
        constants: The arguments of the theorem's formula, other than the horizon.
        pair: The two states, if the family is a pair or a mixture of rotated pairs.
    """

    theorem: int
    metric: str
    constants: dict[str, float]
    pair: Pair | None


@dataclasses.dataclass(frozen=True, eq=False)
class KetPair(HardFamily):
    """Either of two kets."""

    kets: np.ndarray

    def draw(self, seeds: np.ndarray) -> np.ndarray:
        return ListedStates(self.kets).draw(seeds)


@dataclasses.dataclass(frozen=True, eq=False)
class SpikedPair(HardFamily):
    """(1 - Δ)I/d + Δ|ψ⟩⟨ψ|, with ψ either of two kets."""

    kets: np.ndarray
    delta: float

    def draw(self, seeds: np.ndarray) -> np.ndarray:
        return self._members.draw(seeds)

    @functools.cached_property
    def _members(self) -> ListedStates:
        return ListedStates(spiked(self.kets, self.delta))


@dataclasses.dataclass(frozen=True, eq=False)
class RotatedSpike(HardFamily):
    """(1 - Δ)I/d + Δ|ψ⟩⟨ψ| with ψ Haar-random: either member of a pair, Haar-rotated."""

    dim: int
    delta: float

    def draw(self, seeds: np.ndarray) -> np.ndarray:
        return spiked(random_kets(seeds, self.dim), self.delta)


@dataclasses.dataclass(frozen=True, eq=False)
class PauliSpikes(HardFamily):
    """(I + ΔP)/d or (I + ΔP + 2ΔQ)/d, equally likely, for two different random arms P and Q."""

    arms: PauliArms
    delta: float

    def draw(self, seeds: np.ndarray) -> np.ndarray:
        states = np.zeros((len(seeds), self.arms.dim, self.arms.dim), np.complex128)
        _write_pauli_spikes(seeds, *self._strings, self.delta, np.empty(1, np.uint64), states)
        return states

    @functools.cached_property
    def _strings(self) -> tuple[np.ndarray, ...]:
        """Each arm's masks and phase, and the sign that a z mask gives each basis state."""
        x, z = masks_of(self.arms.codes)
        phases = self.arms.signs * np.array([1, 1j, -1, -1j])[np.bitwise_count(x & z) % 4]
        return x, z, phases, (-1.0) ** np.bitwise_count(np.arange(self.arms.dim))


def spiked(kets: np.ndarray, delta: float) -> np.ndarray:
    """Return (1 - Δ)I/d + Δ|ψ⟩⟨ψ| for each of a stack of kets."""
    states = np.empty((*kets.shape, kets.shape[1]), np.complex128)
    _write_spiked(kets, delta, states)
    return states


@kernel(nogil=True)
def _write_spiked(kets: np.ndarray, delta: float, out: np.ndarray) -> None:
    runs, dim = kets.shape
    for run in range(runs):
        for i in range(dim):
            for j in range(dim):
                out[run, i, j] = delta * (kets[run, i] * kets[run, j].conjugate())
            out[run, i, i] += (1.0 - delta) / dim


@kernel(nogil=True)
def _write_pauli_spikes(
    seeds: np.ndarray,
    x: np.ndarray,
    z: np.ndarray,
    phases: np.ndarray,
    parities: np.ndarray,
    delta: float,
    streams: np.ndarray,
    out: np.ndarray,
) -> None:
    n_arms, dim = len(x), len(parities)
    for run in range(len(seeds)):
        streams[0] = stream_key(seeds[run], _STATE)
        decoy = integer(streams, 0, n_arms)
        better = (decoy + 1 + integer(streams, 0, n_arms - 1)) % n_arms
        lead = 2.0 * delta if uniform(streams, 0) < 0.5 else 0.0
        for i in range(dim):
            out[run, i, i] += 1.0 / dim
            for arm, weight in ((decoy, delta), (better, lead)):
                out[run, i ^ x[arm], i] += weight / dim * parities[i & z[arm]] * phases[arm]
