"""Play Rank1 arms: leave the posterior's centre towards a draw, as far as the horizon repays."""

import math
from typing import Any, NamedTuple

import numpy as np

from qbandit_agents.posterior.chain import Chain, new_chains
from qbandit_agents.posterior.density import ROUNDING, detector
from qbandit_agents.posterior.history import SettingHistory, new_history
from qbandit_agents.posterior.moves import MASS_UPDATE, catch_up, move, start_chain
from qbandit_gym._compiled import Size, compiled, size_of
from qbandit_gym.problems.arms.rank1 import write_action
from qbandit_gym.problems.problem import Problem

POWER_ITERATIONS = 6


@compiled
class Rank1Posterior(NamedTuple):
    chains: Chain
    history: SettingHistory
    totals: np.ndarray  # shots so far
    fits: np.ndarray  # the chain's log-likelihood at the last choice
    actions: np.ndarray  # of each run, then a recommendation
    kets: np.ndarray  # (draws, dim): the best action of each draw
    contrasts: np.ndarray  # how much more often it gives 1 than the actions orthogonal to it
    centre: np.ndarray
    ket: np.ndarray
    growth: float
    horizon: float

    def start(self, run: int, key: Any) -> None:
        start_chain(self.chains.of(run), key)
        self.history.sizes[run] = 0
        self.totals[run], self.fits[run] = 0.0, math.inf

    @compiled(inline=False)
    def choose(self, run: int, rounds_played: int) -> tuple[np.ndarray, int]:
        dim = size_of(self.chains.dim)
        self.fits[run], top, contrast, spread = self.draw_kets(self.chains.of(run), run)
        scale = self.history.noise_scale
        top = scale * top + self.history.noise_offset / math.sqrt(dim)
        noise = max(top * (1.0 - top), 0.0) / max((scale * contrast) ** 2, ROUNDING)
        rounds_left = max(self.horizon - rounds_played, 1.0)
        distance = exploration(spread, noise, dim, rounds_left)
        _step_towards(self.centre, self.kets[-1], distance, self.ket, self.chains.dim)
        write_action(self.ket, dim, self.actions[run])
        return self.actions[run], 1 + int(min(self.growth * self.totals[run], rounds_left))

    @compiled(allocates=True)  # or Numba would not let it return an array
    def recommend(self, run: int) -> np.ndarray:
        self.write_recommendation(run)
        return self.actions[-1]

    def write_recommendation(self, run: int) -> None:
        chain = self.chains.spare_copy(run)
        for _ in range(2):  # the first draws lag behind data that came since the last choice
            self.draw_kets(chain, run)
        write_action(self.centre, size_of(chain.dim), self.actions[-1])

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
        self.history.add(run, action, outcome, count)
        self.totals[run] += count


@compiled
def exploration(spread: float, noise: float, dim: int, rounds_left: float) -> float:
    """Return how far from the centre to play, as an infidelity x.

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
def _inner(bra: np.ndarray, ket: np.ndarray, size: Size) -> complex:
    total = 0j
    for a in range(size_of(size)):
        total += bra[a].conjugate() * ket[a]
    return total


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
            amplitude = weights[draw] * _inner(kets[draw], centre, size)
            total += weights[draw]
            for a in range(size_of(size)):
                image[a] += amplitude * kets[draw, a]
        fidelity = _inner(centre, image, size).real / total
        scale = 1.0 / math.sqrt(_inner(image, image, size).real)
        for a in range(size_of(size)):
            centre[a] = scale * image[a]
    return 1.0 - fidelity


@compiled
def _step_towards(
    centre: np.ndarray, ket: np.ndarray, distance: float, out: np.ndarray, size: Size
) -> None:
    """Write the unit ket at infidelity `distance` from `centre`, on the way to `ket`."""
    along = _inner(centre, ket, size)
    for a in range(size_of(size)):
        out[a] = (ket[a] - along * centre[a]) * along.conjugate()
    length = _inner(out, out, size).real
    aside = math.sqrt(distance / length) if length > ROUNDING**2 else 0.0
    for a in range(size_of(size)):
        out[a] = math.sqrt(1.0 - distance) * centre[a] + aside * out[a]


def new_rank1_posterior(
    problem: Problem, runs: int, *, growth: float, draws: int, doubt: float, capacity: int
) -> Rank1Posterior:
    """Allocate the algorithm's state."""
    dim = problem.dim
    return Rank1Posterior(
        chains=new_chains(runs, dim, problem.rank, capacity, doubt),
        history=new_history(problem, runs, capacity),
        totals=np.zeros(runs),
        fits=np.zeros(runs),
        actions=problem.arms.empty_actions(runs + 1),
        kets=np.zeros((draws, dim), np.complex128),
        contrasts=np.zeros(draws),
        centre=np.zeros(dim, np.complex128),
        ket=np.zeros(dim, np.complex128),
        growth=growth,
        horizon=float(problem.horizon),
    )
