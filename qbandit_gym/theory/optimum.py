"""The least mean regret of any learner on a qubit's Pauli arms, by backward induction.

All that a learner knows is each arm's wins and losses. Each such history has an *evidence*, the
prior mean of its likelihood, and a *worth*, its evidence times the wins that the best play still
expects. Both are sums over a pull's two outcomes, so only the last round needs an integral.
"""

import functools
import math
from collections.abc import Iterator
from typing import Any, NamedTuple

import numpy as np

from qbandit_gym.checks import InputError
from qbandit_gym.problems.arms.pauli import PauliArms
from qbandit_gym.problems.problem import Problem
from qbandit_gym.tasks.sources import StateClass
from qbandit_gym.tasks.task import Task, task_of

MAX_HORIZON = 150

# The prior treats the arms alike, so only falling numbers of pulls are kept. Each has a block: the
# evidence and the worth, indexed by the three arms' wins.
Pulls = tuple[int, ...]
Layer = dict[Pulls, tuple[np.ndarray, np.ndarray]]


class _Game(NamedTuple):
    n_arms: int
    horizon: int
    is_pure: bool
    even_chance: float  # of a win, where the state's Bloch vector is 0 along the arm
    slope: float


def optimal_regret(env: Any, *, progress: bool | None = None) -> float | None:
    """Return the least regret that any learner can have, averaged over the states that `env` draws.

    It is known for PauliPure and PauliMixed on one qubit, with each axis at most once among the
    arms, any declared noise, and a still state from the id's own prior. Elsewhere it is None.
    Time grows as the sixth power of the horizon, which may be at most 150.

    Args:
        progress: Whether to show a bar. By default, one appears after a second in a terminal.
    """
    if isinstance(env, Problem):
        raise InputError(
            "A problem does not say which states are drawn, and the optimum depends on them. "
            "Pass the environment."
        )
    task = env if isinstance(env, Task) else task_of(env)
    told, actual, arms = task.problem, task.actual, task.problem.arms
    if (
        not (isinstance(arms, PauliArms) and arms.dim == 2 and arms.orthogonal)
        or not isinstance(task.source, StateClass)
        or task.moves
        or (told.depolarizing, told.readout_error) != (actual.depolarizing, actual.readout_error)
    ):
        return None
    if told.horizon > MAX_HORIZON:
        raise InputError(
            f"horizon={told.horizon:,} is past the limit of {MAX_HORIZON} for the exact optimum, "
            "whose time grows as its sixth power. Make the environment with a shorter horizon."
        )
    slope, is_pure = told.noise_scale / 2, task.source.rank == 1
    game = _Game(arms.n_arms, told.horizon, is_pure, slope + told.noise_offsets[0, 1], slope)
    # A direction's largest coordinate has the mean of the largest normal, over that of the length.
    best_coordinate = (arms.n_arms > 1) * arms.n_arms / math.sqrt(32) * (1 if is_pure else 3 / 4)
    best_chance = game.even_chance + slope * best_coordinate
    return max(0.0, float(2 * (game.horizon * best_chance - _most_wins(game, progress))))


def _most_wins(game: _Game, progress: bool | None) -> float:
    from qbandit_gym.progress import progress_bar

    sizes = [sum(map(_size, _splits(total, game.n_arms))) for total in range(game.horizon + 1)]
    style = {"unit": " histories", "unit_scale": True, "delay": not progress}
    with progress_bar(progress, None, "backward induction", sum(sizes), **style) as bar:
        layer: Layer = {}
        for pulls, evidence in _last_evidence(game):
            layer[pulls] = evidence, np.broadcast_to(0.0, evidence.shape)
            bar.update(evidence.size)
        for total in reversed(range(game.horizon)):
            layer = _round_before(layer, total, game.n_arms)
            bar.update(sizes[total])
    return layer[0, 0, 0][1].item()


def _round_before(later: Layer, total: int, n_arms: int) -> Layer:
    """Return the layer of histories with `total` pulls, using up that with one more."""
    layer: Layer = {}
    for pulls in _splits(total, n_arms):
        for arm in range(n_arms):
            after = [count + (other == arm) for other, count in enumerate(pulls)]
            order = sorted(range(3), key=after.__getitem__, reverse=True)
            axes = [order.index(other) for other in range(3)]
            evidence, worth = (x.transpose(axes) for x in later[tuple(after[i] for i in order)])
            won, lost = ((slice(None),) * arm + (cut,) for cut in (slice(1, None), slice(-1)))
            value = evidence[won] + worth[won]
            value += worth[lost]
            if arm == 0:
                layer[pulls] = evidence[won] + evidence[lost], value
            else:
                np.maximum(layer[pulls][1], value, out=layer[pulls][1])
        del later[pulls[0] + 1, *pulls[1:]]  # its other parents came earlier
    return layer


def _splits(total: int, n_arms: int) -> list[Pulls]:
    """Return the ways to share pulls in falling order, starting with the most uneven."""
    return [
        (first, second, total - first - second)
        for first in range(total, -1, -1)
        for second in range(min(first, total - first), (total - first - 1) // 2, -1)
        if not any((second, total - first - second)[n_arms - 1 :])
    ]


def _size(pulls: Pulls) -> int:
    return math.prod(count + 1 for count in pulls)


def _last_evidence(game: _Game) -> Iterator[tuple[Pulls, np.ndarray]]:
    """Yield the evidence of every whole history. Gauss's rule is exact for these polynomials.

    The Bloch vector is uniform on the sphere or in the ball. The nodes run over z, over y within
    the slice at z, and over x within the chord at y.
    """
    from scipy.special import roots_gegenbauer

    def rule(power: float) -> tuple[np.ndarray, np.ndarray]:
        """Nodes and weights for the density (1 - t²)^power, which at -1 is the two ends."""
        if power == -1:
            return np.array([-1.0, 1.0]), np.array([0.5, 0.5])
        nodes, weights = roots_gegenbauer(game.horizon // 2 + 1, power + 0.5)
        return nodes, weights / weights.sum()

    def likelihoods(coordinate: np.ndarray, pulls: int) -> np.ndarray:
        chance, wins = game.even_chance + game.slope * coordinate[..., None], np.arange(pulls + 1)
        return chance**wins * (1 - chance) ** wins[::-1]

    (u, u_weights), (v, v_weights), (z, z_weights) = (
        rule(step / 2 - game.is_pure) for step in range(3)
    )
    y = np.outer(np.sqrt(1 - z**2), v)
    half_chords = np.outer(np.sqrt(1 - z**2), np.sqrt(1 - v**2))
    of_x: Any = sum(w * likelihoods(half_chords * t, game.horizon) for t, w in zip(u, u_weights))
    of_y = functools.cache(lambda pulls: v_weights[:, None] * likelihoods(y, pulls))
    for pulls in _splits(game.horizon, game.n_arms):
        if of_x.shape[-1] > pulls[0] + 1:
            of_x = of_x[..., 1:] + of_x[..., :-1]  # one pull fewer, whatever it would have given
        by_slice = of_x.swapaxes(1, 2) @ of_y(pulls[1])
        yield pulls, np.tensordot(by_slice, z_weights[:, None] * likelihoods(z, pulls[2]), (0, 0))
