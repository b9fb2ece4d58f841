"""Play Rank1 arms: leave the posterior's centre towards a draw, as far as the horizon repays."""

import math
from typing import Any, NamedTuple

import numpy as np

from qbandit_agents.posterior.chain import Chain, new_chains
from qbandit_agents.posterior.density import ROUNDING, detector
from qbandit_agents.posterior.history import SettingHistory, new_history
from qbandit_agents.posterior.moves import MASS_UPDATE, catch_up, move, start_chain
from qbandit_agents.tracking.kets import (
    KetTracker,
    exploration,
    new_ket_tracker,
    write_aside,
)
from qbandit_gym._compiled import Size, compiled, size_of
from qbandit_gym._compiled.random import mix
from qbandit_gym.problems.arms.rank1 import write_action
from qbandit_gym.problems.problem import Problem
from qbandit_gym.quantum.vectors import inner

POWER_ITERATIONS = 6
REST = 0.04  # of the shots so far: how long the chain waits while the tracker's short batches play


@compiled
class Rank1Posterior(NamedTuple):
    """The tracker plays while it suspects drift, and for good once no still state fits."""

    tracker: KetTracker
    has_moved: np.ndarray
    rests_until: np.ndarray
    chains: Chain
    history: SettingHistory
    totals: np.ndarray  # shots so far
    fits: np.ndarray  # the chain's log-likelihood at the last choice
    kets: np.ndarray  # (draws, dim): the best action of each draw
    contrasts: np.ndarray  # how much more often it gives 1 than the actions orthogonal to it
    centre: np.ndarray
    ket: np.ndarray
    growth: float
    horizon: float

    def start(self, run: int, key: Any) -> None:
        start_chain(self.chains.of(run), key)
        self.tracker.start(run, mix(key))
        motions = self.tracker.motions
        self.has_moved[run] = motions.rate(run) + motions.hazard(run) > 0.0
        self.history.sizes[run] = self.rests_until[run] = 0
        self.totals[run], self.fits[run] = 0.0, math.inf

    def choose(self, run: int, rounds_played: int) -> tuple[np.ndarray, int]:
        tracker = self.tracker
        if not self.has_moved[run] and self.totals[run] >= self.rests_until[run]:
            tracker.close_batch(run)
            choice = self.choose_by_chain(run, rounds_played)
            self.has_moved[run] = tracker.refutes_still(run, self.fits[run], self.is_pooled(run))
            if not (self.has_moved[run] or tracker.suspects_drift(run, self.centre)):
                return choice
            self.rests_until[run] = (1.0 + REST) * self.totals[run]
        return tracker.choose(run, rounds_played)

    def is_pooled(self, run: int) -> bool:
        return self.history.sizes[run] == len(self.history.distances)

    @compiled(inline=False)
    def choose_by_chain(self, run: int, rounds_played: int) -> tuple[np.ndarray, int]:
        dim = size_of(self.chains.dim)
        self.fits[run], top, contrast, spread = self.draw_kets(self.chains.of(run), run)
        scale = self.history.noise_scale
        top = scale * top + self.history.noise_offset / math.sqrt(dim)
        noise = max(top * (1.0 - top), 0.0) / max((scale * contrast) ** 2, ROUNDING)
        rounds_left = max(self.horizon - rounds_played, 1.0)
        distance = exploration(spread, noise, dim, rounds_left)
        phase = inner(self.kets[-1], self.centre, self.chains.dim)
        for a in range(dim):
            self.kets[-1, a] *= phase
        write_aside(self.centre, self.kets[-1], distance, self.ket, self.chains.dim)
        write_action(self.ket, dim, self.tracker.actions[run])
        shots = min(self.growth * self.totals[run], rounds_left)
        return self.tracker.actions[run], self.tracker.wary(run, shots)

    @compiled(allocates=True)  # or Numba would not let it return an array
    def recommend(self, run: int) -> np.ndarray:
        self.write_recommendation(run)
        return self.tracker.actions[-1]

    def write_recommendation(self, run: int) -> None:
        self.tracker.write_recommendation(run)
        if not self.has_moved[run]:
            chain, fit = self.chains.spare_copy(run), 0.0
            for _ in range(2):  # the first draws lag behind data that came since the last choice
                fit = self.draw_kets(chain, run)[0]
            spare: Any = np.uint64(len(self.fits))
            if not self.tracker.refutes_still(spare, fit, self.is_pooled(run)):
                write_action(self.centre, size_of(chain.dim), self.tracker.actions[-1])

    @compiled(inline=False)
    def draw_kets(self, chain: Chain, run: int) -> tuple[float, float, float, float]:
        """Fill `kets` and `centre`; return the fit, the mean top chance, contrast and spread."""
        dim, records = size_of(chain.dim), self.history.records(run)
        fit = catch_up(chain, records, 1.0, MASS_UPDATE, self.fits[run])
        top = contrast = 0.0
        for draw in range(len(self.kets)):
            fit = move(chain, records, 1.0, fit)
            floor, gain = detector(chain)
            for a in range(dim):
                self.kets[draw, a] = chain.vectors[0, 0, a]
            self.contrasts[draw] = max(gain * (dim * chain.values[0] - 1.0) / (dim - 1), ROUNDING)
            top += (floor + gain * chain.values[0]) / len(self.kets)
            contrast += self.contrasts[draw] / len(self.kets)
        spread = _write_centre(self.kets, self.contrasts, self.centre, self.ket, chain.dim)
        return fit, top, contrast, spread

    def learn(self, run: int, action: np.ndarray, outcome: int, count: int) -> None:
        self.tracker.learn(run, action, outcome, count)
        if not self.has_moved[run]:
            self.history.add(run, action, outcome, count)
        self.totals[run] += count


@compiled
def _write_centre(
    kets: np.ndarray, weights: np.ndarray, centre: np.ndarray, image: np.ndarray, size: Size
) -> float:
    """Write the top eigenvector of Σ weight·|ket⟩⟨ket|; return the mean infidelity with it."""
    for a in range(size_of(size)):
        centre[a] = kets[-1, a]
    fidelity = 0.0
    for _ in range(POWER_ITERATIONS):
        total = 0.0
        for a in range(size_of(size)):
            image[a] = 0j
        for draw in range(len(kets)):
            amplitude = weights[draw] * inner(kets[draw], centre, size)
            total += weights[draw]
            for a in range(size_of(size)):
                image[a] += amplitude * kets[draw, a]
        fidelity = inner(centre, image, size).real / total
        scale = 1.0 / math.sqrt(inner(image, image, size).real)
        for a in range(size_of(size)):
            centre[a] = scale * image[a]
    return 1.0 - fidelity


def new_rank1_posterior(
    problem: Problem, runs: int, *, growth: float, draws: int, doubt: float, capacity: int
) -> Rank1Posterior:
    """Allocate the algorithm's state."""
    dim, tracker = problem.dim, new_ket_tracker(problem, runs)
    return Rank1Posterior(
        tracker=tracker,
        has_moved=np.zeros(runs, np.bool_),
        rests_until=np.zeros(runs),
        chains=new_chains(runs, dim, problem.rank, capacity, doubt),
        history=new_history(problem, runs, capacity),
        totals=np.zeros(runs),
        fits=np.zeros(runs),
        kets=np.zeros((draws, dim), np.complex128),
        contrasts=np.zeros(draws),
        centre=np.zeros(dim, np.complex128),
        ket=np.zeros(dim, np.complex128),
        growth=growth,
        horizon=float(problem.horizon),
    )
