"""The posterior density and its gradient.

The prior is the induced measure of the problem's rank: Haar eigenvectors, and eigenvalues with
density Π λ_i^(dim - rank) Π (λ_i - λ_j)² (Życzkowski and Sommers, 2001).
"""

import math

import numpy as np

from qbandit_agents.posterior.chain import ERROR_LOGIT_MEAN, ERROR_LOGIT_SPREAD, Chain, Records
from qbandit_gym._compiled import compiled, size_of
from qbandit_gym._compiled.random import uniform
from qbandit_gym.quantum.basis import write_coordinates, write_matrix

ROUNDING = 1e-15


@compiled
def _logistic(logit: float) -> float:
    return 1.0 / (1.0 + math.exp(-logit))


@compiled
def detector(chain: Chain) -> tuple[float, float]:
    """Return `floor` and `contrast`: an event of chance p is seen with floor + contrast·p."""
    if not chain.noisy[0]:
        return 0.0, 1.0
    ceiling = _logistic(-chain.logits[0, -2])
    floor = ceiling * _logistic(chain.logits[0, -1])
    return floor, ceiling - floor


@compiled(inline=False)
def predict(chain: Chain, records: Records) -> None:
    """Bring `values` and `chances` up to date with the chain's position."""
    rank, dim = chain.rank, size_of(chain.dim)
    values, vectors, theta, chances = chain.values, chain.vectors[0], chain.theta, chain.chances
    rest = 1.0
    for i in range(rank - 1):
        values[i] = rest * _logistic(chain.logits[0, i])
        rest -= values[i]
    values[rank - 1] = rest
    for a in range(dim):
        for b in range(a + 1):
            entry = 0j
            for i in range(rank):
                entry += values[i] * vectors[i, a] * vectors[i, b].conjugate()
            chain.matrix[a, b] = entry
    write_coordinates(chain.matrix, dim, theta)
    for k in range(dim * dim, len(theta)):  # a move that diverged leaves NaN in the padding
        theta[k] = 0.0
    for m in range(records.size):
        chances[m] = 0.0
    effects = records.effects
    for k in range(0, dim * dim, 4):
        t0, t1, t2, t3 = theta[k], theta[k + 1], theta[k + 2], theta[k + 3]
        e0, e1, e2, e3 = effects[k], effects[k + 1], effects[k + 2], effects[k + 3]
        for m in range(records.size):
            chances[m] += t0 * e0[m] + t1 * e1[m] + t2 * e2[m] + t3 * e3[m]


@compiled
def _inside(chance: float) -> float:
    return min(max(chance, ROUNDING), 1.0 - ROUNDING)


@compiled(inline=False)
def log_likelihood(chain: Chain, records: Records) -> float:
    """Return the log-likelihood less that of the observed frequencies: near 0 for a good fit."""
    floor, contrast = detector(chain)
    total = 0.0
    for m in range(records.size):
        seen = _inside(floor + contrast * chain.chances[m])
        hits, misses, shots = records.hits[m], records.misses[m], records.shots[m]
        if hits > 0.0:
            total += hits * math.log(seen * shots / hits)
        if misses > 0.0:
            total += misses * math.log((1.0 - seen) * shots / misses)
    return total


@compiled
def log_prior(chain: Chain) -> float:
    """Return the log density of the logits; NaN if the eigenvalues are out of order."""
    rank, dim = chain.rank, size_of(chain.dim)
    total = 0.0
    for i in range(rank):
        total += (dim - rank + 1) * math.log(chain.values[i])  # the + 1 is the logits' Jacobian
        for j in range(i + 1, rank):
            total += 2.0 * np.log(chain.values[i] - chain.values[j])
    for k in range(rank - 1, rank + 1):
        total -= 0.5 * ((chain.logits[0, k] - ERROR_LOGIT_MEAN) / ERROR_LOGIT_SPREAD) ** 2
    return total


@compiled(inline=False)
def write_forces(chain: Chain, records: Records, weight: float, probe: np.bool_) -> None:
    """Write the gradient of the log prior plus `weight` times the log-likelihood.

    With `probe`, write a random vector instead, whose variances are the Fisher information.
    """
    floor, contrast = detector(chain)
    pulls = chain.pulls
    for m in range(records.size):
        seen = _inside(floor + contrast * chain.chances[m])
        excess = records.hits[m] * (1.0 - seen) - records.misses[m] * seen
        pulls[m] = weight * (records.shots[m] if probe else excess) / (seen * (1.0 - seen))
    if probe:
        for m in range(records.size):
            pulls[m] = _random_root(pulls[m], chain.streams)
    _sum_effects(records, pulls, size_of(chain.dim), chain.theta)
    _force_on_eigenvectors(chain, contrast)
    _force_on_eigenvalues(chain, probe)
    force = chain.motion[1]
    for k in range(len(force) - 2, len(force)):
        force[k] = 0.0 if probe else (ERROR_LOGIT_MEAN - chain.logits[0, k]) / ERROR_LOGIT_SPREAD**2
    if chain.noisy[0]:
        on_floor = on_contrast = 0.0
        for m in range(records.size):
            on_floor += pulls[m]
            on_contrast += pulls[m] * chain.chances[m]
        ceiling = floor + contrast
        force[-2] -= (1.0 - ceiling) * (floor * on_floor + contrast * on_contrast)
        force[-1] += floor * _logistic(-chain.logits[0, -1]) * (on_floor - on_contrast)


@compiled
def _random_root(variance: float, streams: np.ndarray) -> float:
    return math.copysign(math.sqrt(variance), uniform(streams, 0) - 0.5)


@compiled
def _sum_effects(records: Records, weights: np.ndarray, dim: int, out: np.ndarray) -> None:
    effects = records.effects
    for k in range(0, dim * dim, 4):  # four sums at once hide the latency of each addition
        s0 = s1 = s2 = s3 = 0.0
        e0, e1, e2, e3 = effects[k], effects[k + 1], effects[k + 2], effects[k + 3]
        for m in range(records.size):
            weight = weights[m]
            s0 += weight * e0[m]
            s1 += weight * e1[m]
            s2 += weight * e2[m]
            s3 += weight * e3[m]
        out[k], out[k + 1], out[k + 2], out[k + 3] = s0, s1, s2, s3


@compiled
def _force_on_eigenvectors(chain: Chain, contrast: float) -> None:
    """Turn the gradient in ρ, held in `theta`, into the eigenbasis.

    The diagonal, which is the gradient in the eigenvalues, is left in the forces on the logits.
    """
    rank, dim = chain.rank, size_of(chain.dim)
    vectors, force = chain.vectors[0], chain.rotation[1]
    write_matrix(chain.theta, dim, chain.matrix)
    for i in range(rank):
        for j in range(i, dim):
            force[i, j] = 0j
        for a in range(dim):
            image = 0j
            for b in range(dim):
                image += chain.matrix[a, b] * vectors[i, b]
            for j in range(i, dim):
                force[i, j] += vectors[j, a].conjugate() * image
        chain.motion[1, i] = contrast * force[i, i].real
        for j in range(i + 1, dim):
            force[i, j] *= 2.0 * contrast * (chain.values[i] - chain.values[j])


@compiled
def _force_on_eigenvalues(chain: Chain, probe: np.bool_) -> None:
    """Add the prior's gradient in the eigenvalues, and carry the sum over to their logits."""
    rank, dim = chain.rank, size_of(chain.dim)
    values, force = chain.values, chain.motion[1]
    power = dim - rank + 1.0
    for i in range(rank):
        force[i] += (_random_root(power, chain.streams) if probe else power) / values[i]
        for j in range(i + 1, rank):
            push = (_random_root(2.0, chain.streams) if probe else 2.0) / (values[i] - values[j])
            force[i] += push
            force[j] -= push
    rest = on_rest = 0.0
    for i in range(rank - 1, -1, -1):
        on_value = force[i] * values[i]
        rest += values[i]
        on_rest += on_value
        force[i] = on_value - on_rest * values[i] / rest
