"""Draw a state afresh in the middle of a kernel, from any of the sources that ids have."""

import functools
import math
from typing import Any, NamedTuple

import numpy as np

from qbandit_gym._compiled import by_ndim, compiled
from qbandit_gym._compiled.callback import Callback, call_back
from qbandit_gym._compiled.random import bits, integer
from qbandit_gym.quantum.vectors import write_gaussian
from qbandit_gym.tasks.sources import ListedStates, Source, StateClass


def _draw_ket(state: np.ndarray, rank: int, streams: np.ndarray, run: int, work: Any) -> None:
    scale = 1.0 / math.sqrt(write_gaussian(streams, run, state))
    for i in range(len(state)):
        state[i] *= scale


def _draw_matrix(state: np.ndarray, rank: int, streams: np.ndarray, run: int, work: Any) -> None:
    state[:] = 0.0
    trace = 0.0
    for _ in range(rank):
        trace += write_gaussian(streams, run, work)
        for i, j in np.ndindex(state.shape):
            state[i, j] += work[i] * work[j].conjugate()
    for i, j in np.ndindex(state.shape):
        state[i, j] *= 1.0 / trace


_draw = by_ndim(vector=_draw_ket, matrix=_draw_matrix)


@compiled
def copy_state(source: np.ndarray, out: np.ndarray) -> None:
    for i in range(out.size):
        out.flat[i] = source.flat[i]


@compiled
class FromClass(NamedTuple):
    rank: int

    def draw(self, streams: np.ndarray, run: int, state: np.ndarray, work: np.ndarray) -> None:
        _draw(state, self.rank, streams, run, work)


@compiled
class FromList(NamedTuple):
    states: np.ndarray

    def draw(self, streams: np.ndarray, run: int, state: np.ndarray, work: np.ndarray) -> None:
        copy_state(self.states[integer(streams, run, len(self.states))], state)


@compiled
class FromPython(NamedTuple):
    address: np.ndarray

    def draw(self, streams: np.ndarray, run: int, state: np.ndarray, work: np.ndarray) -> None:
        call_back(self.address[0], run, bits(streams, run))


Redraw = FromClass | FromList | FromPython


def new_redraw(source: Source, states: np.ndarray) -> tuple[Redraw, Callback | None]:
    """Return what draws from `source` into `states`, and a callback that must outlive it."""
    if isinstance(source, StateClass):
        return FromClass(source.rank), None
    if isinstance(source, ListedStates):
        return FromList(source.states), None
    callback = Callback(functools.partial(_draw_into, source, states))
    return FromPython(callback.address), callback


def _draw_into(source: Source, states: np.ndarray, run: int, seed: int) -> None:
    states[run] = source.draw(np.array([seed], np.uint64))[0]
