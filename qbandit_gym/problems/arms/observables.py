"""Arms that are any Hermitian matrices, with their eigenvalues as rewards."""

from collections.abc import Mapping
from typing import Any, Self

import numpy as np

from qbandit_gym.checks import InputError, require_memory
from qbandit_gym.problems.arms.finite import FiniteArms, read_only
from qbandit_gym.quantum.convert import MAX_MATRIX_DIM, as_list, common_dim
from qbandit_gym.quantum.observables import (
    as_observable,
    check_resolved,
    is_term,
    random_observables,
    sharpened,
)


class ObservableArms(FiniteArms):
    """Any observables, held as `matrices`.

    Attributes:
        unsharpened: The matrices as they were passed, if their precision split eigenvalues.
    """

    kind = "Observables"
    arrays = ("matrices",)
    unsharpened: np.ndarray | None = None

    def __init__(self, matrices: np.ndarray, names: Mapping[int, str] | None = None) -> None:
        self.matrices, self._names = read_only(matrices), dict(names or {})
        self.n_arms, self.dim = matrices.shape[:2]

    @classmethod
    def restored(cls, dim: int, stored: Mapping[str, Any]) -> Self:
        return cls(stored["matrices"], dict(enumerate(stored["labels"])))

    def stored(self) -> dict[str, Any]:
        return super().stored() | {"labels": self.labels}

    @classmethod
    def given(cls, observables: Any, dim: int | None = None) -> Self:
        """Read a user's list of matrices, Pauli labels or Pauli sums."""
        items = as_list(observables, "observables")
        if len(items) > 1 and all(map(is_term, items)):
            raise InputError(
                "observables is a list of pairs, which could be one sum or an arm each. Write "
                "observables=[pairs] for the first, or [[pair] for pair in pairs] for the second."
            )
        passed, matrices = [], []
        for i, item in enumerate(items):
            matrix, precision = as_observable(item, f"observables[{i}]", dim)
            _require_room(len(items), len(matrix))
            passed.append(matrix)
            matrices.append(sharpened(matrix, precision, f"observables[{i}]"))
        common_dim([len(matrix) for matrix in matrices], "observables")
        labels = [item.to_label() if type(item).__name__ == "Pauli" else item for item in items]
        names = {i: text.strip().upper() for i, text in enumerate(labels) if isinstance(text, str)}
        arms = cls(np.array(matrices), names)
        check_resolved(arms.matrices, arms.outcome_table.rewards)
        if any(matrix is not original for matrix, original in zip(matrices, passed)):
            arms.unsharpened = np.array(passed)
        return arms

    @classmethod
    def default(cls, dim: int, n_arms: int | None, seed: np.ndarray) -> Self:
        """Return random traceless observables of norm 1."""
        _require_room(n_arms or 10, dim)
        return cls(random_observables(seed, n_arms or 10, dim))

    def label(self, arm: int) -> str:
        return self._names.get(arm, str(arm))

    def _matrix(self, arm: int) -> np.ndarray:
        return self.matrices[arm].copy()


def _require_room(count: int, dim: int) -> None:
    if dim > MAX_MATRIX_DIM:
        raise InputError(
            f"Observables of dimension {dim:,} are past the limit of {MAX_MATRIX_DIM:,}. "
            "The Pauli, Projectors and Rank1 ids take larger pure states."
        )
    what = f"{count:,} observables of dimension {dim:,}"
    require_memory(count * (64 * dim**2 + 10_000), what, "Use fewer or smaller arms.")
