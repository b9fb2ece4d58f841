"""Arms that are any Hermitian matrices, with their eigenvalues as rewards."""

from collections.abc import Mapping
from typing import Any, Self

import numpy as np

from qbandit_gym.checks import InputError, require_memory
from qbandit_gym.problems.arms.base import FiniteArms, read_only
from qbandit_gym.problems.outcomes import tabulate_outcomes
from qbandit_gym.quantum.born import overlaps
from qbandit_gym.quantum.convert import MAX_MATRIX_DIM, as_list, common_dim
from qbandit_gym.quantum.observables import as_observable, random_observables, spectrum_of


class ObservableArms(FiniteArms):
    """Observables, held by their spectra.

    Attributes:
        eigenvectors: (arms, dim, dim), a row for each eigenvector, by rising eigenvalue.
        outcome_of: (arms, dim), the index of the outcome that each eigenvector gives.
    """

    kind = "Observables"
    option = "observables"

    def __init__(self, matrices: np.ndarray, names: Mapping[int, str] | None = None) -> None:
        self.matrices, self._names = read_only(matrices), dict(names or {})
        self.n_arms, self.dim = matrices.shape[:2]
        spectra = [spectrum_of(matrix) for matrix in matrices]
        self.outcome_table = tabulate_outcomes([spectrum.outcomes for spectrum in spectra])
        self.eigenvectors = read_only(np.array([spectrum.eigenvectors for spectrum in spectra]))
        self.outcome_of = read_only(
            np.array([np.repeat(np.arange(len(s.outcomes)), s.multiplicities) for s in spectra])
        )

    @classmethod
    def given(cls, observables: Any) -> Self:
        """Read a user's list of matrices, Pauli labels or Pauli sums."""
        items = as_list(observables, "observables")
        matrices = []
        for i, item in enumerate(items):
            matrices.append(as_observable(item, f"observables[{i}]"))
            _require_room(len(items), len(matrices[-1]))
        common_dim([len(matrix) for matrix in matrices], "observables")
        names = {i: item.strip().upper() for i, item in enumerate(items) if isinstance(item, str)}
        return cls(np.array(matrices), names)

    @classmethod
    def default(cls, dim: int, n_arms: int | None, seed: np.ndarray) -> Self:
        """Return random traceless observables of norm 1."""
        _require_room(n_arms or 10, dim)
        return cls(random_observables(seed, n_arms or 10, dim))

    def label(self, arm: int) -> str:
        return self._names.get(arm, str(arm))

    def chances(self, states: np.ndarray) -> np.ndarray:
        weights = overlaps(states, self.eigenvectors.reshape(-1, self.dim))
        return self._by_outcome(weights)[:, :, :-1].copy()

    def uniform_chances(self) -> np.ndarray:
        return self._by_outcome(np.full((1, self.n_arms * self.dim), 1 / self.dim))[0]

    def _by_outcome(self, weights: np.ndarray) -> np.ndarray:
        """Add the weights of eigenvectors that share an outcome."""
        width = self.outcome_table.rewards.shape[1]
        rows = np.arange(len(weights) * self.n_arms).reshape(-1, self.n_arms, 1)
        cells = (rows * width + self.outcome_of).ravel()
        return np.bincount(cells, weights.ravel(), rows.size * width).reshape(len(rows), -1, width)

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
