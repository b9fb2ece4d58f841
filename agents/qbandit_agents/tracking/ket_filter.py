"""A belief about a state that takes O(dim) to keep: a centre, an infidelity and a shortfall.

The state is taken to be a ket ψ under noise, so that even ψ misses with some chance: the
shortfall, which is Beta. The density of ψ is a power of |⟨centre|ψ⟩|², which makes its squared
amplitudes Dirichlet. A batch moves the means of |ψ⟩⟨ψ| and of the shortfall by the best linear
rule, which for one shot is Bayes' own. The belief is then refitted to them.
"""

import math

import numpy as np

from qbandit_agents.tracking.motions import log_chance
from qbandit_gym._compiled import compiled

INFIDELITY, SHORTFALL, STRENGTH = range(3)  # two means, and the shots that the second is worth
LEAST_SHAPE = 0.2  # of the shortfall's law, or it would sink to zero and never rise
LEAST_CONTRAST = 0.3  # as a share of the hits: a lossy detector has fewer than white noise explains
TINY = 1e-15


@compiled
def drifted(infidelity: float, loss: float, dim: int) -> float:
    """Return the infidelity after a walk that would cost a known ket the fidelity `loss`."""
    most = 1.0 - 1.0 / dim
    return infidelity + (most - infidelity) * loss / (most + loss)


@compiled
def contrast_of(shortfall: float, slope: float) -> float:
    """Return how much more often ψ gives a hit than a ket orthogonal to it.

    `slope` is dim / (dim - 1) if the shortfall comes from white noise, and 1 if from lost clicks.
    """
    return max(1.0 - shortfall * slope, LEAST_CONTRAST * (1.0 - shortfall))


@compiled(inline=False)
def absorb(
    belief: np.ndarray,
    dim: int,
    aside: float,
    shots: tuple[float, float],
    noise: tuple[float, float, float],
) -> tuple[float, float]:
    """Update `belief` with the hits and misses of an action at infidelity `aside` from the centre.

    `noise` is the declared scale and offset of the chance of a hit, and the shortfall's slope.
    Return the shots' log-likelihood, and the angle by which the centre must turn to the action.
    """
    (hits, misses), (scale, offset, slope) = shots, noise
    count, along = hits + misses, 1.0 - aside
    far, shortfall = belief[INFIDELITY], belief[SHORTFALL]
    near, each = 1.0 - far, far / (dim - 1)
    share = each / (1.0 + each)  # the Dirichlet law's covariances all have this factor
    # Covariances of the fidelity with |ψ⟩⟨ψ|: on the centre, towards the action, and across.
    on_centre = share * near * (along * far - aside * each)
    on_aside = share * each * (aside * (1.0 - each) - along * near)
    across = share * near * math.sqrt(along * aside)
    spread = along * on_centre + aside * on_aside + 2.0 * math.sqrt(along * aside) * across
    infidelity = along * far + aside * (1.0 - each)
    contrast = scale * contrast_of(shortfall, slope)
    is_usual = contrast > scale * LEAST_CONTRAST * (1.0 - shortfall) * (1.0 + 1e-9)
    loss = scale * (1.0 - infidelity * (slope if is_usual else LEAST_CONTRAST))
    miss = 1.0 - offset - scale + scale * shortfall + contrast * infidelity
    miss = min(max(miss, TINY), 1.0 - TINY)
    coin = miss * (1.0 - miss)
    shortfall_variance = shortfall * (1.0 - shortfall) / (belief[STRENGTH] + 1.0)
    by_ket = contrast * contrast * spread
    variance = min(max(by_ket + loss * loss * shortfall_variance, TINY * coin), 0.999 * coin)
    flips = coin / variance - 1.0
    fit = log_chance(hits, misses, flips * (1.0 - miss), flips * miss)

    scatter = variance + (coin - variance) / count
    surprise = (miss - misses / count) / scatter
    gain = contrast * surprise
    # What a batch teaches does not depend on its luck, except that rare outcomes teach the most.
    rarity = (misses * (1.0 - miss) / miss + hits * miss / (1.0 - miss)) / count
    usual = contrast * contrast * min(rarity, 1.0 + 1.0 / (count * coin)) / scatter
    squared_gain = usual + (gain * gain - usual) * min(each / near, 1.0)
    gap = near - each + gain * (on_centre - on_aside)
    rise = math.sqrt(0.25 * gap * gap + squared_gain * across * across) - 0.5 * gap
    least = 0.5 * far / (1.0 + count * each)
    belief[INFIDELITY] = min(max(far - gain * on_centre - rise, least), 1.0 - 1.0 / dim)
    moved = shortfall - shortfall_variance * loss * surprise
    belief[SHORTFALL] = min(max(moved, 0.3 * shortfall, TINY), 0.7 + 0.3 * shortfall, 1.0 - 1e-6)
    worth = loss * loss * shortfall * (1.0 - shortfall) / (coin + count * by_ket)
    belief[STRENGTH] = max(belief[STRENGTH] + count * worth, LEAST_SHAPE / belief[SHORTFALL])
    return fit, 0.5 * math.atan2(2.0 * gain * across, gap)
