"""G-optimal designs and least squares, in the span of whichever arms take part."""

import math
from typing import NamedTuple

import numpy as np

from qbandit_agents.linear.model import NEGLIGIBLE
from qbandit_agents.linear.rows import Rows, add_multiple, dot, first_best, padded, padded_zeros
from qbandit_gym._compiled import compiled
from qbandit_gym._compiled.hints import keep_small


@compiled
class Designer(NamedTuple):
    """The arms' coordinates and room to work. Arrays over arms are padded like `padded_zeros`."""

    columns: np.ndarray  # (features, arms)
    whitened: np.ndarray  # the same, in a basis where V = Σ weight·aaᵀ is the identity
    variances: np.ndarray  # aᵀV⁻¹a of each arm
    by_arm: np.ndarray
    by_feature: np.ndarray

    def write_shares(
        self, members: np.ndarray, weights: np.ndarray, slack: float, ranks: np.ndarray
    ) -> None:
        """Write γ·π, for a design π on the arms whose `members` entry is 1 and γ = max aᵀV⁻¹a.

        No design has γ below the dimension r of the span, and this one has γ ≤ (1 + slack)·r.
        """
        keep_small()
        rank = self.whiten(members, members)
        for arm in range(len(weights)):
            weights[arm] = 0.0
        for _ in range(rank):  # a greedy basis to start from keeps the design sparse
            arm = first_best(self.variances, ranks)
            weights[arm] = 1.0 / rank
            self.stretch(rank, arm, 0.0, 1.0)
        rank = self.whiten(members, weights)
        while self.improve(rank, weights, slack, ranks):
            pass
        gamma = self.variances[first_best(self.variances, ranks)]
        for arm in range(len(weights)):
            weights[arm] *= gamma

    def improve(self, rank: int, weights: np.ndarray, slack: float, ranks: np.ndarray) -> bool:
        """Take a Frank–Wolfe step on log det V, towards an arm or away from one, if one is due."""
        keep_small()
        arm = first_best(self.variances, ranks)
        if rank < 2 or not self.variances[arm] > (1.0 + slack) * rank:
            return False
        for other in range(len(weights)):
            self.by_arm[other] = -self.variances[other] if weights[other] > 0.0 else -math.inf
        idlest = first_best(self.by_arm, ranks)
        if rank - self.variances[idlest] > self.variances[arm] - rank + 1e-9:
            arm = idlest
        variance, change = self.variances[arm], -weights[arm]
        if variance > 1.0:
            change = max(change, (variance - rank) / ((rank - 1) * variance))
        weights[arm] += change
        for other in range(len(weights)):
            weights[other] *= 1.0 / (1.0 + change)
        self.stretch(rank, arm, 1.0 / math.sqrt(1.0 + change * variance), math.sqrt(1.0 + change))
        return True

    def write_fit(self, pulls: np.ndarray, totals: np.ndarray, means: np.ndarray) -> None:
        """Write the least-squares mean of every arm in the span of those pulled."""
        keep_small()
        for arm in range(len(means)):
            means[arm] = 1.0
        basis = Rows(self.whitened, self.whiten(means, pulls), len(means))
        basis.write_dots(totals, self.by_feature)
        basis.write_combination(self.by_feature, means)

    def variance(self, arm: int, pulls: np.ndarray) -> float:
        """Return the variance of an arm's mean in the last fit, for noise of variance 1."""
        return self.variances[arm]

    @compiled(inline=False)
    def whiten(self, members: np.ndarray, weights: np.ndarray) -> int:
        """Fill `whitened` and `variances` by pivoted Gram–Schmidt, and return the rank of V."""
        keep_small()
        rows, weighted = self.whitened, self.by_arm
        for i in range(len(rows)):
            for arm in range(len(members)):
                rows[i, arm] = members[arm] * self.columns[i, arm]
        for arm in range(len(members)):
            self.variances[arm] = 0.0
        for rank in range(len(rows)):
            pivot, longest = rank, 0.0
            for i in range(rank, len(rows)):
                for arm in range(len(weights)):
                    weighted[arm] = weights[arm] * rows[i, arm]
                square = dot(weighted, rows[i], len(weighted))
                if square > longest:
                    pivot, longest = i, square
            if longest < NEGLIGIBLE**2 / len(weights):
                return rank
            for arm in range(len(weights)):
                entry = rows[pivot, arm] * (1.0 / math.sqrt(longest))
                rows[pivot, arm] = rows[rank, arm]
                rows[rank, arm], weighted[arm] = entry, weights[arm] * entry
                self.variances[arm] += entry * entry
            for i in range(rank + 1, len(rows)):
                add_multiple(
                    rows[i], -dot(weighted, rows[i], len(weighted)), rows[rank], len(weighted)
                )
        return len(rows)

    @compiled(inline=False)
    def stretch(self, rank: int, arm: int, along: float, overall: float) -> None:
        """Scale the whitened arms by `along` in the direction of one, then all by `overall`."""
        keep_small()
        rows, products, variance = self.whitened, self.by_arm, self.variances[arm]
        for i in range(rank):
            self.by_feature[i] = rows[i, arm]
        Rows(rows, rank, len(products)).write_combination(self.by_feature, products)
        factor = (along - 1.0) / variance if variance > 0.0 else 0.0
        Rows(rows, rank, len(products)).add_outer(factor, self.by_feature, products)
        for i in range(rank):
            add_multiple(rows[i], overall - 1.0, rows[i], len(products))
        for other in range(len(products)):
            gain = factor * (along + 1.0) * products[other] ** 2
            self.variances[other] = overall**2 * (self.variances[other] + gain)

    def are_alike(self, members: np.ndarray, ranks: np.ndarray) -> bool:
        """Tell whether all the members are one and the same observable."""
        keep_small()
        first = first_best(members, ranks)
        for i in range(len(self.columns)):
            for arm in range(len(members)):
                if members[arm] * abs(self.columns[i, arm] - self.columns[i, first]) > NEGLIGIBLE:
                    return False
        return True


@compiled
class OrthogonalDesigner(NamedTuple):
    """A `Designer` for orthogonal arms: the uniform design is optimal, and means stand alone."""

    n_arms: int

    def write_shares(
        self, members: np.ndarray, weights: np.ndarray, slack: float, ranks: np.ndarray
    ) -> None:
        for arm in range(self.n_arms):
            weights[arm] = members[arm]

    def write_fit(self, pulls: np.ndarray, totals: np.ndarray, means: np.ndarray) -> None:
        for arm in range(self.n_arms):
            means[arm] = totals[arm] / max(pulls[arm], 1.0)

    def variance(self, arm: int, pulls: np.ndarray) -> float:
        return 1.0 / pulls[arm]

    def are_alike(self, members: np.ndarray, ranks: np.ndarray) -> bool:
        count = 0.0
        for arm in range(self.n_arms):
            count += members[arm]
        return count == 1.0


def new_designer(coordinates: np.ndarray) -> Designer:
    n_arms, size = coordinates.shape
    return Designer(
        columns=padded(coordinates.T),
        whitened=padded_zeros(size, n_arms),
        variances=padded_zeros(n_arms),
        by_arm=padded_zeros(n_arms),
        by_feature=np.zeros(size),
    )
