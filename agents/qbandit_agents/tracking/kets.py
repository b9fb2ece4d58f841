"""Follow a moving state on Rank1 arms, with a filter for each account of its motion."""

import math
from typing import Any, NamedTuple

import numpy as np

from qbandit_agents.tracking.ket_filter import (
    INFIDELITY,
    SHORTFALL,
    STRENGTH,
    TINY,
    absorb,
    contrast_of,
    drifted,
)
from qbandit_agents.tracking.motions import Motions, copy_into, log_chance, new_motions
from qbandit_gym._compiled import Size, compiled, fixed_if, size_of
from qbandit_gym._compiled.random import normal
from qbandit_gym.problems.arms.rank1 import write_action, write_ket
from qbandit_gym.problems.problem import Problem
from qbandit_gym.quantum.vectors import inner

MISSES, HITS, AGE, TURNS, IS_UNEASY, BEST_FIT = range(6)
GROWTH = 0.04  # a qubit's batch, as a share of the shots that it remembers
MEMORY = 1.3  # those shots under drift, over 1/√rate
DRIFT_DISTANCE = 0.5  # how far out to measure under drift, as a share of the infidelity
PURE_SHORTFALL = (0.003, 66.0)  # the mean and strength of its prior, where none is declared


@compiled
class KetTracker(NamedTuple):
    """The arrays up to `actions` have a row for each run, and a spare one for recommendations."""

    motions: Motions
    centres: np.ndarray  # (runs, rates, dim)
    beliefs: np.ndarray  # (runs, rates, 3)
    tallies: np.ndarray  # the open batch; the shots and the choices since the last jump; and so on
    told: np.ndarray  # the open batch's action
    directions: np.ndarray
    streams: np.ndarray
    actions: np.ndarray
    ket: np.ndarray
    dim: Size
    noise: tuple[float, float, float]
    shortfall: tuple[float, float]  # its prior's mean and strength
    growth: float
    horizon: float

    def start(self, run: int, key: Any) -> None:
        self.motions.start(run)
        self.streams[run] = key
        for i in range(self.tallies.shape[1]):
            self.tallies[run, i] = 0.0
        self.draw_direction(run)
        self.forget(run, self.shortfall[0])

    @compiled(inline=False)
    def forget(self, run: int, shortfall: float) -> None:
        dim, beliefs = size_of(self.dim), self.beliefs[run]
        scale = 1.0 / math.sqrt(inner(self.directions[run], self.directions[run], self.dim).real)
        for i in range(len(beliefs)):
            beliefs[i, INFIDELITY] = 1.0 - 1.0 / dim
            beliefs[i, SHORTFALL], beliefs[i, STRENGTH] = shortfall, self.shortfall[1]
            for a in range(dim):
                self.centres[run, i, a] = scale * self.directions[run, a]
        self.tallies[run, AGE] = self.tallies[run, TURNS] = 0.0

    @compiled(inline=False)
    def draw_direction(self, run: int) -> None:
        for a in range(size_of(self.dim)):
            self.directions[run, a] = complex(normal(self.streams, run), normal(self.streams, run))

    @compiled(inline=False)
    def choose(self, run: int, rounds_played: int) -> tuple[np.ndarray, int]:
        self.close_batch(run)
        dim, leader, rate = size_of(self.dim), self.motions.leaders[run], self.motions.rate(run)
        far, shortfall = self.beliefs[run, leader, INFIDELITY], self.beliefs[run, leader, SHORTFALL]
        contrast = self.noise[0] * contrast_of(shortfall, self.noise[2])
        top = self.noise[1] + self.noise[0] * (1.0 - shortfall)
        noise = max(top * (1.0 - top), 0.0) / max(contrast * contrast, TINY)
        hazard = self.motions.hazard(run)
        left = 1.0 / (1.0 / max(self.horizon - rounds_played, 1.0) + hazard)
        memory = (dim - 1) * math.sqrt((1.0 + noise / far) / (rate + 1e-300))
        age = self.tallies[run, AGE]
        steady = DRIFT_DISTANCE * far * (1.0 + memory / min(left, age + 1.0))
        distance = min(exploration(far, noise, dim, left), steady, 0.5)
        # Each direction is used with four phases, so that errors in the level of hits cancel.
        turns = int(self.tallies[run, TURNS]) % 4
        if turns == 0:
            self.draw_direction(run)
        for a in range(dim):
            self.directions[run, a] *= -1.0 + 0j if dim == 2 and turns % 2 else 1j
        self.tallies[run, TURNS] += 1.0
        write_aside(self.centres[run, leader], self.directions[run], distance, self.ket, self.dim)
        write_action(self.ket, dim, self.actions[run])
        shots = min(self.growth * min(age, MEMORY * memory), self.motions.longest_batch(run), left)
        return self.actions[run], self.wary(run, shots)

    def wary(self, run: int, shots: float) -> int:
        """Return the length of a batch, cut short if the last one hinted at a jump."""
        return 1 + int(shots / (1.0 + 15.0 * self.tallies[run, IS_UNEASY]))

    def suspects_drift(self, run: int, ket: np.ndarray) -> bool:
        """Tell whether a drift leads, or the best `ket` of a still state is far from ours."""
        leader = self.motions.leaders[run]
        fidelity = abs(inner(self.centres[run, leader], ket, self.dim)) ** 2
        return leader > 0 or 1.0 - fidelity > 3.0 * self.beliefs[run, leader, INFIDELITY]

    def refutes_still(self, run: int, fit: float, is_pooled: bool) -> bool:
        """Tell whether a moving account foretold the shots better than a still state fits them.

        `fit` is that state's log-likelihood, less that of the observed frequencies. However wrong
        the filters are, they beat the true state by a factor e^x with chance at most e^-x.
        A fit to pooled records cannot be compared, and then the leading account decides.
        """
        motions = self.motions
        if is_pooled and motions.leaders[run] > 0:
            return True
        is_moving = motions.leaders[run] > 0 or motions.jumps[run] > 0.0
        return is_moving and motions.evidence[run] - self.tallies[run, BEST_FIT] > fit + 3.0

    def learn(self, run: int, action: np.ndarray, outcome: int, count: int) -> None:
        is_new = False
        for i in range(2 * size_of(self.dim)):
            is_new |= action[i] != self.told[run, i]
        if is_new:
            self.close_batch(run)
            copy_into(self.told[run], action)
        self.tallies[run, outcome] += count

    @compiled(allocates=True)  # or Numba would not let it return an array
    def recommend(self, run: int) -> np.ndarray:
        self.write_recommendation(run)
        return self.actions[-1]

    @compiled(inline=False)
    def write_recommendation(self, run: int) -> None:
        """Bring the spare row to the present of `run`, and leave the best action there."""
        spare: Any = np.uint64(len(self.streams) - 1)
        self.motions.copy_run(spare, run)
        copy_into(self.centres[spare], self.centres[run])
        copy_into(self.beliefs[spare], self.beliefs[run])
        copy_into(self.tallies[spare], self.tallies[run])
        copy_into(self.told[spare], self.told[run])
        copy_into(self.directions[spare], self.directions[run])
        self.close_batch(spare)
        centre = self.centres[spare, self.motions.leaders[spare]]
        write_action(centre, size_of(self.dim), self.actions[spare])

    @compiled(inline=False)
    def close_batch(self, run: int) -> None:
        """Weigh every account by the open batch, and let each learn from it."""
        motions, tallies, dim = self.motions, self.tallies[run], size_of(self.dim)
        hits, misses = tallies[HITS], tallies[MISSES]
        count, weights = hits + misses, motions.weights[run, 0]
        if count == 0.0:
            return
        tallies[HITS] = tallies[MISSES] = 0.0
        tallies[AGE] += count
        motions.clock[run] += count
        tallies[BEST_FIT] += hits * math.log(max(hits, 1.0) / count)
        tallies[BEST_FIT] += misses * math.log(max(misses, 1.0) / count)
        write_ket(self.told[run], dim, self.ket)
        # A pure state's shortfall is the detector's, and outlasts a jump.
        kept = max(self.beliefs[run, motions.leaders[run], SHORTFALL], self.shortfall[0])
        kept = kept if self.noise[2] == 1.0 else self.shortfall[0]
        chance = 1.0 - kept - contrast_of(kept, self.noise[2]) * (1.0 - 1.0 / dim)
        chance = min(max(self.noise[1] + self.noise[0] * chance, TINY), 1.0 - TINY)
        afresh = log_chance(hits, misses, dim * chance, dim * (1.0 - chance))
        motions.weigh_jump(run, count, afresh, afresh)
        before = weights[-1] - afresh
        for i in range(len(motions.rates)):
            centre, belief = self.centres[run, i], self.beliefs[run, i]
            loss = 0.5 * count * motions.rates[i]
            belief[INFIDELITY] = drifted(belief[INFIDELITY], loss, dim)
            # Early misses may have been put down to the wrong cause, so they slowly lose weight.
            belief[STRENGTH] /= 1.0 + 0.3 * count / (tallies[AGE] + self.shortfall[1])
            along = inner(centre, self.ket, self.dim)
            aside = min(max(1.0 - along.real**2 - along.imag**2, 0.0), 1.0)
            fit, angle = absorb(belief, dim, aside, (hits, misses), self.noise)
            weights[i] += fit
            _turn(centre, self.ket, along, angle, self.dim)
            belief[INFIDELITY] = drifted(belief[INFIDELITY], loss, dim)
        has_jumped = motions.settle(run)
        tallies[IS_UNEASY] = weights[-1] > before + 2.0
        leader, floor = motions.leaders[run], motions.floor(run, count)
        for i in range(len(motions.rates)):
            if weights[i] < floor:
                weights[i] = floor
                copy_into(self.centres[run, i], self.centres[run, leader])
                copy_into(self.beliefs[run, i], self.beliefs[run, leader])
        if has_jumped:
            self.forget(run, kept)


@compiled
def exploration(spread: float, noise: float, dim: int, rounds_left: float) -> float:
    """Return how far from the centre to play on a still state, as an infidelity x.

    A round costs `spread` + x and teaches in proportion to x / (x + `spread` + `noise`). The
    schedule of least total cost has x² = (spread + noise)(spread - goal), where the goal is the
    spread at which one more round of exploring no longer pays for itself. The factors on `spread`
    and `noise` below were tuned: few misses tell more than this Gaussian account allows, and no
    action is further than orthogonal.
    """
    reach = (dim - 1) ** 2 / rounds_left
    goal = 0.5 * reach + math.sqrt(0.25 * reach * reach + 1.5 * reach * noise)
    blur = min(0.2 * (dim - 1), 1.2) * spread + noise / (1.0 + noise)
    return min(math.sqrt(blur * max(spread - goal, 0.0)), 1.0 - 1.0 / dim)


@compiled
def write_aside(
    centre: np.ndarray, direction: np.ndarray, distance: float, out: np.ndarray, size: Size
) -> None:
    """Write the unit ket at infidelity `distance` from `centre`, in the given direction."""
    along = inner(centre, direction, size)
    for a in range(size_of(size)):
        out[a] = direction[a] - along * centre[a]
    length = inner(out, out, size).real
    aside = math.sqrt(distance / length) if length > TINY**2 else 0.0
    for a in range(size_of(size)):
        out[a] = math.sqrt(1.0 - distance) * centre[a] + aside * out[a]


@compiled
def _turn(centre: np.ndarray, ket: np.ndarray, along: complex, angle: float, size: Size) -> None:
    """Turn `centre` by `angle` towards `ket`, whose inner product with it is `along`."""
    length = math.sqrt(along.real**2 + along.imag**2)
    aside = math.sqrt(max(1.0 - length * length, 0.0))
    if aside > 1e-7:
        step = math.sin(angle) / aside
        kept, added = math.cos(angle) - step * length, step + 0j
        if length > 0.0:
            added = along.conjugate() * (step / length)
        for a in range(size_of(size)):
            centre[a] = kept * centre[a] + added * ket[a]
        scale = 1.0 / math.sqrt(inner(centre, centre, size).real)
        for a in range(size_of(size)):
            centre[a] *= scale


def new_ket_tracker(problem: Problem, runs: int) -> KetTracker:
    """Allocate the algorithm's state."""
    dim, rank, rows = problem.dim, problem.rank, runs + 1
    motions = new_motions(problem, rows)
    top = min(0.6 * (rank**-0.5 + dim**-0.5) ** 2, 0.5 + 0.75 / rank)  # of a random state, roughly
    slope = 1.0 if rank == 1 else dim / (dim - 1)
    return KetTracker(
        motions=motions,
        centres=np.zeros((rows, len(motions.rates), dim), np.complex128),
        beliefs=np.zeros((rows, len(motions.rates), 3)),
        tallies=np.zeros((rows, 6)),
        told=problem.arms.empty_actions(rows),
        directions=np.zeros((rows, dim), np.complex128),
        streams=np.zeros(rows, np.uint64),
        actions=problem.arms.empty_actions(rows),
        ket=np.zeros(dim, np.complex128),
        dim=fixed_if(dim, 2),
        noise=(float(problem.noise_scale), float(problem.noise_offsets[0, 1]), slope),
        shortfall=PURE_SHORTFALL if rank == 1 else (1 - top, 3.0),
        # One number stands for the spread in all directions, so a batch must teach little of any.
        growth=GROWTH / (1 + 4 * (dim - 2)),
        horizon=float(problem.horizon),
    )
