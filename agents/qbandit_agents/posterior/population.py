"""Many draws from the posterior, made on copies so that the agent's own chain never moves."""

import copy

import numpy as np

from qbandit_agents.posterior.chain import PER_RUN, Chain, Records
from qbandit_agents.posterior.moves import MASS_UPDATE, SURPRISE, catch_up, move
from qbandit_gym._compiled import kernel
from qbandit_gym._compiled.random import uniforms, words
from qbandit_gym.quantum.states import random_density_matrices
from qbandit_gym.seeds import Salt

N_COPIES = 8
N_PARTICLES = 128
N_SWEEPS = 8
MOVES_PER_SWEEP = 3
MOST_SWEEPS_PER_STAGE = 12
KEPT_SHARE = 0.7  # of the effective particles, each time the data's weight is raised


@kernel(nogil=True)
def _advance_all(
    chains: Chain,
    records: Records,
    weight: float,
    rate: float,
    old_fit: float,
    moves: int,
    fits: np.ndarray,
) -> None:
    for run in range(len(fits)):
        chain = chains.of(run)
        fits[run] = catch_up(chain, records, weight, rate, old_fit)
        for _ in range(moves):
            fits[run] = move(chain, records, weight, fits[run])


class _Population:
    """Copies of run 0 of `source`, each with a random stream of its own."""

    def __init__(self, source: Chain, records: Records, size: int) -> None:
        self.chains, self._records = copy.deepcopy(source), records
        self._seed = source.streams[0].copy()
        self._select(np.zeros(size, np.int64))
        self.fits = np.zeros(size)

    def states(self) -> np.ndarray:
        vectors = self.chains.vectors[:, 0]
        return (vectors.transpose(0, 2, 1) * self.chains.values[:, None]) @ vectors.conj()

    def advance(
        self, weight: float, moves: int, rate: float = 0.0, old_fit: float = -np.inf
    ) -> None:
        _advance_all(self.chains, self._records, weight, rate, old_fit, moves, self.fits)

    def draw_from_prior(self) -> None:
        chains, rank, dim = self.chains, self.chains.rank, len(self.chains.matrix)
        seeds = chains.streams[:, 0]
        values, vectors = np.linalg.eigh(random_density_matrices(seeds, dim, rank))
        chains.vectors[:, 0] = vectors.transpose(0, 2, 1)[:, ::-1]
        rising = values[:, dim - rank :]
        logits = np.log(rising[:, 1:] / np.cumsum(rising[:, :-1], axis=1))
        chains.logits[:, 0, : rank - 1] = logits[:, ::-1]
        chains.noisy[:], chains.step[:], chains.masses[:] = False, 0.5, 1.0
        self.retune(0.0)
        self.advance(0.0, N_SWEEPS * MOVES_PER_SWEEP)  # this brings in the detector's prior

    def retune(self, weight: float) -> None:
        """Give all chains one mass and one step. Sizes of a chain's own choosing would bias it."""
        self.advance(weight, 0, rate=1.0)
        masses, noisy = self.chains.masses, self.chains.noisy[:, 0]
        if noisy.any():
            masses[:, -2:] = masses[noisy, -2:].mean(axis=0)
        masses[:] = masses.mean(axis=0)
        self.chains.step[:] = np.median(self.chains.step)

    def resample(self, weights: np.ndarray) -> None:
        marks = (np.arange(len(weights)) + uniforms(self._seed, Salt.SEARCH, 1)[0]) / len(weights)
        self._select(np.searchsorted(np.cumsum(weights)[:-1], marks * weights.sum()))

    def scatter(self, weight: float) -> None:
        """Move until the chains have half forgotten where they were, or effort runs out."""
        before = self.states()
        for _ in range(MOST_SWEEPS_PER_STAGE):
            self.advance(weight, MOVES_PER_SWEEP)
            states = self.states()
            if np.linalg.norm(states - before) > np.linalg.norm(states - states.mean(axis=0)):
                return

    def collect(self) -> tuple[np.ndarray, float]:
        """Return draws from the posterior, and the share of them with a noisy detector."""
        states, noisy = [], []
        for _ in range(N_SWEEPS):
            self.advance(1.0, MOVES_PER_SWEEP)
            states.append(self.states())
            noisy.append(self.chains.noisy[:, 0].mean())
        return np.concatenate(states), float(np.mean(noisy))

    def _select(self, parents: np.ndarray) -> None:
        copies = {name: getattr(self.chains, name)[parents] for name in PER_RUN}
        keys = words(self._seed, Salt.AGENT, len(parents) + 1)[0]
        copies["streams"], self._seed = keys[1:, None].copy(), keys[:1]
        self.chains = self.chains._replace(**copies)


def draw_near_chain(source: Chain, records: Records, old_fit: float) -> tuple[np.ndarray, float]:
    """Return a few quick draws from copies of a chain whose log-likelihood was `old_fit`.

    With them comes the chance that the detector is noisy.
    """
    population = _Population(source, records, N_COPIES)
    population.advance(1.0, N_SWEEPS * MOVES_PER_SWEEP, MASS_UPDATE, old_fit)
    population.resample(population.fits >= population.fits.max() - SURPRISE)  # drop the stranded
    return population.collect()


def draw_afresh(source: Chain, records: Records, old_fit: float) -> tuple[np.ndarray, float]:
    """Return draws from the whole posterior, and the chance that the detector is noisy.

    One chain would report only the mode it sits in. Sequential Monte Carlo starts from the prior
    and raises the weight of the data in stages, so it keeps every mode that the data allow.
    """
    if source.doubt < 1 / N_PARTICLES and draw_near_chain(source, records, old_fit)[1] > 0.5:
        # The chain has found noise that is too unlikely beforehand for any particle to hold it.
        source = source._replace(doubt=1 - 1 / N_PARTICLES)
    population = _Population(source, records, N_PARTICLES)
    population.draw_from_prior()
    weight = 0.0
    while weight < 1.0:
        fits = population.fits - population.fits.max()
        rise = _largest_rise(fits, 1.0 - weight)
        weight = 1.0 if rise == 1.0 - weight else weight + rise
        population.resample(np.exp(rise * fits))
        population.retune(weight)
        population.scatter(weight)
    return population.collect()


def _largest_rise(fits: np.ndarray, rise: float) -> float:
    """Shrink `rise` until weights of exp(rise·fit) leave enough effective particles."""
    while np.exp(rise * fits).mean() ** 2 < KEPT_SHARE * np.exp(2 * rise * fits).mean():
        rise *= 0.7
    return rise
