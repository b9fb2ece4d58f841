"""Hamiltonian Monte Carlo on the eigenvectors, the eigenvalues and the detector."""

import math
from typing import Any

import numpy as np

from qbandit_agents.posterior.chain import ERROR_LOGIT_MEAN, ERROR_LOGIT_SPREAD, Chain, Records
from qbandit_agents.posterior.density import log_likelihood, log_prior, predict, write_forces
from qbandit_gym._compiled import compiled, size_of
from qbandit_gym._compiled.random import exponential, normal, uniform
from qbandit_gym.quantum.vectors import squared

PATH_LENGTH = 1.2  # in posterior standard deviations
MOST_LEAPS = 12
STEP_IF_ACCEPTED, STEP_IF_REJECTED = 1.02, 0.94  # they balance when three moves in four succeed
SHORTEST_STEP, LONGEST_STEP = 1e-3, 1.5
MASS_UPDATE, ANNEALING_MASS_UPDATE = 0.2, 0.4
ANNEALING_RATIO = 1.5
MOVES_PER_STAGE = 4
FIRST_STAGE = 0.02  # shots' worth of data: so little that the chain forgets where it started
SURPRISE = 25.0  # a fall in log-likelihood that a few moves will not make up


@compiled
def start_chain(chain: Chain, key: Any) -> None:
    """Put the chain at a typical spectrum. A few moves without data then draw from the prior."""
    rank, dim = chain.rank, size_of(chain.dim)
    chain.streams[0] = key
    for i in range(dim):
        for j in range(dim):
            chain.vectors[0, i, j] = 1.0 if i == j else 0.0
    for i in range(rank - 1):  # eigenvalues in proportion to rank², ..., 4, 1
        left = rank - i
        chain.logits[0, i] = math.log(6 * left / ((left - 1) * (2 * left - 1)))
    chain.logits[0, -2] = chain.logits[0, -1] = ERROR_LOGIT_MEAN
    chain.noisy[0] = False
    chain.step[0] = 0.5
    for k in range(len(chain.masses)):
        chain.masses[k] = 2.0 * dim if k < 2 * rank - 1 else 1.0


@compiled(inline=False)
def catch_up(chain: Chain, records: Records, weight: float, rate: float, old_fit: float) -> float:
    """Prepare to move on new data, and return the log-likelihood, which was `old_fit` before.

    A chain that the data have left far behind would stall. Its position goes into the reserve,
    and it starts anew with the weight of the data raised in stages.
    """
    fit = _settle(chain, records, weight, rate)
    if weight * (old_fit - fit) < SURPRISE:
        return fit
    _copy_position(chain, 0, 2)
    start_chain(chain, chain.streams[0])
    shots = 1.0
    for m in range(records.size):
        shots += records.hits[m] + records.misses[m]
    stage = FIRST_STAGE / shots
    while stage < weight:
        stage = min(stage * ANNEALING_RATIO, weight)
        fit = _settle(chain, records, stage, ANNEALING_MASS_UPDATE)
        for _ in range(MOVES_PER_STAGE):
            fit = move(chain, records, stage, fit)
    return fit


@compiled(inline=False)
def _settle(chain: Chain, records: Records, weight: float, rate: float) -> float:
    """Move the masses by `rate` towards the Fisher information; return the log-likelihood."""
    rank, dim = chain.rank, size_of(chain.dim)
    predict(chain, records)
    write_forces(chain, records, weight, np.bool_(True))
    masses = chain.masses
    for i in range(min(rank, dim - 1)):
        information = 0.0
        for j in range(i + 1, dim):
            information += squared(chain.rotation[1, i, j]) / (2 * (dim - 1 - i))
        masses[i] += rate * (2.0 * dim + information - masses[i])
    for k in range(_moving_logits(chain)):
        masses[rank + k] += rate * (0.5 + chain.motion[1, k] ** 2 - masses[rank + k])
    return log_likelihood(chain, records)


@compiled(inline=False)
def move(chain: Chain, records: Records, weight: float, fit: float) -> float:
    """Make one move from a position of log-likelihood `fit`, and return the new one's."""
    streams = chain.streams
    if chain.doubt > 0.0 and uniform(streams, 0) < 0.25:
        fit = _switch_detector(chain, records, weight, fit)
    _copy_position(chain, 0, 1)
    energy = _draw_momenta(chain)
    leaps = int(min(PATH_LENGTH / chain.step[0] + 1.0, MOST_LEAPS))
    step = chain.step[0] * (0.5 + uniform(streams, 0))
    backwards = uniform(streams, 0) < 0.5
    before = weight * fit + log_prior(chain) - energy
    for leap in range(leaps + 1):
        if leap > 0:
            _drift(chain, step, backwards)
            predict(chain, records)
        write_forces(chain, records, weight, np.bool_(False))
        energy = _kick(chain, step if 0 < leap < leaps else 0.5 * step)
    proposed = log_likelihood(chain, records)
    if before - exponential(streams, 0) < weight * proposed + log_prior(chain) - energy:
        chain.step[0] = min(chain.step[0] * STEP_IF_ACCEPTED, LONGEST_STEP)
        return proposed
    chain.step[0] = max(chain.step[0] * STEP_IF_REJECTED, SHORTEST_STEP)
    _copy_position(chain, 1, 0)
    predict(chain, records)
    return fit


@compiled(inline=False)
def try_reserve(
    chain: Chain, records: Records, weight: float, fit: float, handicap: float
) -> float:
    """Trade places with the reserve if it fits clearly better; return the log-likelihood.

    The margin is `handicap` plus twice the scatter of the log-likelihood among draws. With none,
    one lucky position would be played for ever.
    """
    margin = handicap + 2.0 * math.sqrt(size_of(chain.dim) * chain.rank)
    for is_proposal in (True, False):
        for source, target in ((0, 1), (2, 0), (1, 2)):
            _copy_position(chain, source, target)
        predict(chain, records)
        if is_proposal:
            proposed = log_likelihood(chain, records)
            if weight * (proposed - fit) > margin:
                return proposed
    return fit


@compiled(inline=False)
def _switch_detector(chain: Chain, records: Records, weight: float, fit: float) -> float:
    """Propose to drop the undeclared errors, or to bring in new ones from their prior."""
    log_odds = math.log(chain.doubt / (1.0 - chain.doubt))
    if chain.noisy[0]:
        log_odds = -log_odds
    else:
        for k in range(-2, 0):
            chain.logits[0, k] = ERROR_LOGIT_MEAN + ERROR_LOGIT_SPREAD * normal(chain.streams, 0)
    chain.noisy[0] = not chain.noisy[0]
    proposed = log_likelihood(chain, records)
    if -exponential(chain.streams, 0) < weight * (proposed - fit) + log_odds:
        return proposed
    chain.noisy[0] = not chain.noisy[0]
    return fit


@compiled
def _moving_logits(chain: Chain) -> int:
    return chain.logits.shape[1] - (0 if chain.noisy[0] else 2)


@compiled
def _copy_position(chain: Chain, source: int, target: int) -> None:
    dim = size_of(chain.dim)
    for i in range(dim):
        for j in range(dim):
            chain.vectors[target, i, j] = chain.vectors[source, i, j]
    for k in range(chain.logits.shape[1]):
        chain.logits[target, k] = chain.logits[source, k]
    chain.noisy[target] = chain.noisy[source]


@compiled
def _draw_momenta(chain: Chain) -> float:
    """Draw fresh momenta and return their kinetic energy."""
    rank, dim = chain.rank, size_of(chain.dim)
    energy = 0.0
    for i in range(rank):
        for j in range(i + 1, dim):
            draw = complex(normal(chain.streams, 0), normal(chain.streams, 0))
            chain.rotation[0, i, j] = math.sqrt(chain.masses[i]) * draw
            energy += squared(draw)
    for k in range(_moving_logits(chain)):
        speed = normal(chain.streams, 0)
        chain.motion[0, k] = math.sqrt(chain.masses[rank + k]) * speed
        energy += speed * speed
    return 0.5 * energy


@compiled
def _kick(chain: Chain, time: float) -> float:
    """Let the forces act for `time`, and return the kinetic energy."""
    rank, dim = chain.rank, size_of(chain.dim)
    energy = 0.0
    for i in range(rank):
        for j in range(i + 1, dim):
            chain.rotation[0, i, j] += time * chain.rotation[1, i, j]
            energy += squared(chain.rotation[0, i, j]) / chain.masses[i]
    for k in range(_moving_logits(chain)):
        chain.motion[0, k] += time * chain.motion[1, k]
        energy += chain.motion[0, k] ** 2 / chain.masses[rank + k]
    return 0.5 * energy


@compiled
def _drift(chain: Chain, time: float, backwards: bool) -> None:
    """Rotate each pair of eigenvectors in turn, and shift the logits.

    Rotations keep the Haar measure. One order of the pairs undoes the other, so a move that picks
    its order by a coin is reversible.
    """
    rank, dim = chain.rank, size_of(chain.dim)
    vectors = chain.vectors[0]
    for row in range(rank):
        i = rank - 1 - row if backwards else row
        for column in range(i + 1, dim):
            j = dim + i - column if backwards else column
            angle = chain.rotation[0, i, j] * (time / chain.masses[i])
            shrink = 1.0 / (1.0 + 0.25 * squared(angle))  # Cayley's form needs no sine
            sine, cosine = angle * shrink, 2.0 * shrink - 1.0
            for a in range(dim):
                first, second = vectors[i, a], vectors[j, a]
                vectors[i, a] = cosine * first + sine * second
                vectors[j, a] = cosine * second - sine.conjugate() * first
    for k in range(_moving_logits(chain)):
        chain.logits[0, k] += time * chain.motion[0, k] / chain.masses[rank + k]
