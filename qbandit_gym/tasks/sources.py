"""Where hidden states come from."""

from abc import ABC, abstractmethod
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

import numpy as np

from qbandit_gym._compiled.random import stream_key, uniforms
from qbandit_gym.checks import InputError
from qbandit_gym.quantum.eigen import top_eigenvector
from qbandit_gym.quantum.states import (
    as_state,
    density_matrix,
    random_density_matrices,
    random_kets,
    rank_of,
)
from qbandit_gym.seeds import Salt


class Source(ABC):
    """A law of hidden states. The state for a seed depends on that seed alone."""

    @property
    def is_fixed(self) -> bool:
        """Whether every run meets the same states."""
        return False

    @abstractmethod
    def draw(self, seeds: np.ndarray) -> np.ndarray:
        """Return a stack with the first state for each seed, or with one that serves them all."""


@dataclass(frozen=True)
class StateClass(Source):
    """All states of a dimension and rank, drawn from the induced (Haar, Hilbert–Schmidt) measure.

    The Pure ids keep their states as kets, the Mixed ids as density matrices.
    """

    dim: int
    rank: int
    as_kets: bool

    @property
    def shape(self) -> tuple[int, ...]:
        return (self.dim,) if self.as_kets else (self.dim, self.dim)

    def draw(self, seeds: np.ndarray) -> np.ndarray:
        if self.as_kets:
            return random_kets(seeds, self.dim)
        return random_density_matrices(seeds, self.dim, self.rank)

    def admit(self, value: Any, name: str = "state") -> np.ndarray:
        """Return a user's state in the form of this class, or refuse one from outside it."""
        state = as_state(value, name, self.dim)
        if self.rank < self.dim and (rank := rank_of(state)) > self.rank:
            raise InputError(
                f"{name} is a mixed state (rank {rank}), but this id hides pure states. "
                "Use the Mixed id, or pass a ket."
                if self.as_kets
                else f"{name} has rank {rank}, but rank={self.rank}. Raise rank, or leave it out."
            )
        if self.as_kets:
            return state if state.ndim == 1 else top_eigenvector(state)
        return density_matrix(state)


@dataclass(frozen=True, eq=False)
class ListedStates(Source):
    """A stack of states, all equally likely."""

    states: np.ndarray

    @property
    def is_fixed(self) -> bool:
        return len(self.states) == 1

    def draw(self, seeds: np.ndarray) -> np.ndarray:
        if self.is_fixed:
            return self.states
        return self.states[(uniforms(seeds, Salt.STATE, 1)[:, 0] * len(self.states)).astype(int)]


@dataclass(frozen=True, eq=False)
class Trajectory(Source):
    """A stack of states that every run passes through, spread evenly over the horizon."""

    states: np.ndarray
    is_fixed = True

    def draw(self, seeds: np.ndarray) -> np.ndarray:
        return self.states[:1]


@dataclass(frozen=True)
class DrawnStates(Source):
    """States from a user's function of a NumPy `Generator`."""

    function: Callable[[np.random.Generator], Any]
    state_class: StateClass

    def draw(self, seeds: np.ndarray) -> np.ndarray:
        generators = map(np.random.default_rng, stream_key(seeds, Salt.STATE).tolist())
        name = "The state that draw_from returned"
        return np.array([self.state_class.admit(self.function(rng), name) for rng in generators])
