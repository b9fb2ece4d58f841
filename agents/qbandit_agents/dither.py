"""The feedback loop that labs use: probe beside the present setting, and back off from a miss."""

import math
from typing import Any, NamedTuple

import numpy as np

from qbandit_agents.base import Agent, needs_all_projectors
from qbandit_gym._compiled import Size, compiled, fixed_if, size_of
from qbandit_gym._compiled.random import normal
from qbandit_gym.checks import real_number
from qbandit_gym.problems.arms.rank1 import write_action, write_ket
from qbandit_gym.problems.problem import Problem
from qbandit_gym.quantum.vectors import inner, write_gaussian

_WIDEST = 1.0  # the tangent of half a Bloch angle of 90°
_SETTLING = 3.0


@compiled
def _to_direction(centre: np.ndarray, ket: np.ndarray, dim: int) -> None:
    """Replace `ket` by the unit ket that points from `centre` towards it, or 0 if none does."""
    along = inner(centre, ket, dim)
    for i in range(dim):
        ket[i] = (ket[i] - along * centre[i]) * along.conjugate()
    length = math.sqrt(inner(ket, ket, dim).real)
    for i in range(dim):
        ket[i] *= 1.0 / length if length > 1e-12 else 0.0


@compiled
def _lean(centre: np.ndarray, away: np.ndarray, factor: float, dim: int, out: np.ndarray) -> None:
    for i in range(dim):
        out[i] = centre[i] + factor * away[i]
    scale = 1.0 / math.sqrt(inner(out, out, dim).real)
    for i in range(dim):
        out[i] *= scale


@compiled
class DitherState(NamedTuple):
    streams: np.ndarray
    centres: np.ndarray  # (runs, dim)
    pushes: np.ndarray  # (runs, dim): the directions of the misses since the last choice, added
    shots: np.ndarray  # (runs, 2): those that counted up to the last choice; all since
    probe: float  # these two are tangents of half the Bloch angles
    step: float
    settling: float
    dim: Size
    ket: np.ndarray
    actions: np.ndarray  # room for a choice, and for a recommendation

    def start(self, run: int, key: Any) -> None:
        self.streams[run] = key
        self.pushes[run, :] = self.shots[run, :] = 0
        for i in range(self.actions.shape[1]):
            self.actions[0, i] = normal(self.streams, run)
        write_ket(self.actions[0], size_of(self.dim), self.centres[run])

    def widening(self, run: int) -> float:
        """Return the factor on both angles, which falls to 1 as the loop locks."""
        factor = math.sqrt(1.0 + self.settling / (1 + self.shots[run, 0]))
        return max(1.0, min(factor, _WIDEST / self.probe))

    def share(self, run: int) -> float:
        """Return how much each of the latest shots counts, so that a batch does not overshoot."""
        gain = 4.0 * self.widening(run) ** 2 * self.probe * self.step
        return 1.0 / (1.0 + gain * (self.shots[run, 1] - 1)) if self.shots[run, 1] > 1 else 1.0

    def write_centre(self, run: int, out: np.ndarray) -> None:
        """Write the centre after the latest misses."""
        dim, widening = size_of(self.dim), self.widening(run)
        probe, step = widening * self.probe, widening * self.step
        factor = step * self.share(run)
        length = math.sqrt(inner(self.pushes[run], self.pushes[run], dim).real)
        limit = max(probe, step) / max(length, 1.0)
        _lean(self.centres[run], self.pushes[run], -min(factor, limit), dim, out)

    def choose(self, run: int, rounds_played: int) -> tuple[np.ndarray, int]:
        dim, ket, centre = size_of(self.dim), self.ket, self.centres[run]
        if inner(self.pushes[run], self.pushes[run], dim).real:
            self.write_centre(run, centre)
            self.pushes[run, :] = 0.0
        self.shots[run, 0] += self.share(run) * self.shots[run, 1]
        self.shots[run, 1] = 0
        write_gaussian(self.streams, run, ket)
        _to_direction(centre, ket, dim)
        _lean(centre, ket, self.widening(run) * self.probe, dim, ket)
        write_action(ket, dim, self.actions[0])
        return self.actions[0], 1

    def learn(self, run: int, action: np.ndarray, outcome: int, count: int) -> None:
        self.shots[run, 1] += count
        if outcome == 0:
            dim = size_of(self.dim)
            write_ket(action, dim, self.ket)
            _to_direction(self.centres[run], self.ket, dim)
            for i in range(dim):
                self.pushes[run, i] += count * self.ket[i]

    @compiled(allocates=True)  # or it could not return an array
    def recommend(self, run: int) -> np.ndarray:
        self.write_centre(run, self.ket)
        write_action(self.ket, size_of(self.dim), self.actions[1])
        return self.actions[1]


class Dither(Agent):
    """Measure at the angle `probe` from a centre, in a new random direction for every shot.

    A reward of 0 moves the centre by the angle `step` the other way. Both are angles on the Bloch
    sphere, in radians. By default they are the best for the declared noise and motion, in a model
    of the locked loop; on a pure qubit, about 2·drift^¼ and drift^¼.

    It needs many settings, and makes poor use of data that it did not ask for.

    Args:
        settling: At round t both angles are √(1 + settling / t) times as wide, so that the loop
            locks quickly. Default: a few times the rounds in which it corrects an error.
    """

    name = "dither"
    objection = staticmethod(needs_all_projectors)

    def __init__(
        self,
        problem: Any,
        *,
        probe: float | None = None,
        step: float | None = None,
        settling: float | None = None,
    ) -> None:
        super().__init__(problem)
        best_probe, best_step = _best_angles(self.problem)
        probe, step = best_probe if probe is None else probe, best_step if step is None else step
        self.probe = real_number("probe", probe, 1e-6, math.pi / 2)
        self.step = real_number("step", step, 1e-12, math.pi / 2)
        if settling is None:
            settling = _SETTLING / _pull(self.problem, self.probe / 2, self.step / 2)
        self.settling = real_number("settling", settling, 0)

    def new_state(self, runs: int) -> DitherState:
        dim = self.problem.dim
        return DitherState(
            streams=np.zeros(runs, np.uint64),
            centres=np.zeros((runs, dim), np.complex128),
            pushes=np.zeros((runs, dim), np.complex128),
            shots=np.zeros((runs, 2)),
            probe=math.tan(self.probe / 2),
            step=math.tan(self.step / 2),
            settling=self.settling,
            dim=fixed_if(dim, 2),
            ket=np.zeros(dim, np.complex128),
            actions=self.problem.arms.empty_actions(2),
        )


def _contrast(problem: Problem) -> float:
    """Return how much more often the best projector pays than one orthogonal to it, roughly."""
    return max(problem.noise_scale, 0.01) * (1.0 if problem.rank == 1 else 0.5)


def _pull(problem: Problem, probe: Any, step: Any) -> Any:
    """Return the share of the centre's infidelity that a round removes, for angles between kets."""
    return 2 * _contrast(problem) * probe * step / (problem.dim - 1)


def _best_angles(problem: Problem) -> tuple[float, float]:
    """Return the Bloch angles with the least regret, where pulling balances motion and misses."""
    contrast = _contrast(problem)
    floor = 1 - problem.noise_offsets[0, 1] - contrast - (problem.rank > 1) / (2 * problem.dim)
    motion = problem.drift + problem.jumps or 1 / problem.horizon
    probe, step = np.meshgrid(np.geomspace(1e-4, 0.7, 150), np.geomspace(1e-9, 0.7, 300))
    pull = np.maximum(_pull(problem, probe, step) - contrast * step**2, 1e-300)
    infidelity = (motion + step**2 * (max(floor, 0) + contrast * probe**2)) / pull
    best = np.argmin(probe**2 + infidelity)
    return 2 * float(probe.flat[best]), 2 * float(step.flat[best])
