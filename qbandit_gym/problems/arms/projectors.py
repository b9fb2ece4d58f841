"""Arms that are a list of rank-1 projectors, with rewards 0 and 1."""

from typing import Any, NamedTuple, Self

import numpy as np

from qbandit_gym._compiled import compiled
from qbandit_gym._compiled.random import complex_normals
from qbandit_gym.checks import InputError, require_memory
from qbandit_gym.problems.arms.finite import FiniteArms, read_only
from qbandit_gym.problems.outcomes import tabulate_outcomes
from qbandit_gym.quantum.born import overlap
from qbandit_gym.quantum.convert import as_array, as_list, common_dim
from qbandit_gym.quantum.eigen import top_eigenvector
from qbandit_gym.quantum.states import as_state, density_matrix, rank_of, unit_rows
from qbandit_gym.seeds import Salt


@compiled
class _KetRule(NamedTuple):
    kets: np.ndarray

    def write_chances(self, state: np.ndarray, out: np.ndarray) -> None:
        for arm in range(len(out)):
            out[arm, 0] = 1.0 - overlap(state, self.kets[arm], len(state))


class ProjectorArms(FiniteArms):
    """The projectors on the rows of `kets`."""

    kind = "Projectors"
    arrays = ("kets",)
    are_projectors = True

    def __init__(self, kets: np.ndarray) -> None:
        self.kets = read_only(kets)
        self.n_arms, self.dim = kets.shape
        self.outcome_table = tabulate_outcomes([np.array([0.0, 1.0])])

    @classmethod
    def given(cls, projectors: Any, dim: int | None = None) -> Self:
        """Read a user's list of kets or rank-1 matrices."""
        items = as_list(projectors, "projectors")
        kets = [_as_ket(item, f"projectors[{i}]") for i, item in enumerate(items)]
        common_dim([len(ket) for ket in kets], "projectors")
        return cls(np.array(kets))

    @classmethod
    def default(cls, dim: int, n_arms: int | None, seed: np.ndarray) -> Self:
        """Return Haar-random projectors."""
        count = n_arms or 10
        require_memory(
            16 * count * dim, f"{count:,} kets of dimension {dim:,}", "Use fewer or smaller arms."
        )
        return cls(unit_rows(complex_normals(seed, Salt.ARMS, count, dim)[0]))

    def ket(self, action: Any) -> np.ndarray:
        return self.kets[self.check_action(action)].copy()

    def eigenspace(self, arm: int, outcome: int = -1) -> np.ndarray:
        return self.kets[[arm]] if outcome else super().eigenspace(arm, outcome)

    def new_born_rule(self) -> _KetRule:
        return _KetRule(self.kets)

    def uniform_chances(self) -> np.ndarray:
        return np.array([[1 - 1 / self.dim, 1 / self.dim]])

    def _matrix(self, arm: int) -> np.ndarray:
        return density_matrix(self.kets[arm])


def _as_ket(value: Any, name: str) -> np.ndarray:
    array = as_array(value, name)
    if array.ndim == 1:
        return as_state(array, name)
    if abs(array.trace() - 1) > 0.05 or rank_of(matrix := as_state(array, name)) > 1:
        raise InputError(
            f"{name} is not a rank-1 projector. Pass a ket, or use an Observables id, "
            "which takes any Hermitian matrix."
        )
    return top_eigenvector(matrix)
