"""Arms that are Pauli strings, with rewards -1 and +1."""

import functools
from collections.abc import Mapping
from typing import Any, NamedTuple, Self

import numpy as np

from qbandit_gym._compiled import compiled, kernel
from qbandit_gym._compiled.random import words
from qbandit_gym.checks import InputError, whole_number
from qbandit_gym.problems.arms.finite import FiniteArms, read_only
from qbandit_gym.problems.outcomes import tabulate_outcomes
from qbandit_gym.quantum.convert import as_list, common_dim
from qbandit_gym.quantum.pauli import MAX_QUBITS, label_of, masks_of, parse_label, pauli_matrix
from qbandit_gym.quantum.pauli_means import PauliMeans, StringMeans
from qbandit_gym.seeds import Salt

MAX_ARMS = 4**11
MAX_LAB_QUBITS = 256  # in a problem that holds no state


@compiled
class _StringRule(NamedTuple):
    means: StringMeans
    signs: np.ndarray

    def write_chances(self, state: np.ndarray, out: np.ndarray) -> None:
        self.means.write(state, out[:, 0])
        _to_chances_of_minus_one(out[:, 0], self.signs)


class PauliArms(FiniteArms):
    """Signed Pauli strings, held as `codes` and `signs` and never as matrices.

    The codes of strings that are too long to simulate are Python integers.
    """

    kind = "Pauli"
    arrays: tuple[str, ...] = ("codes", "signs")

    def __init__(self, codes: np.ndarray, signs: np.ndarray, n_qubits: int) -> None:
        self.codes, self.signs, self.n_qubits = read_only(codes), read_only(signs), n_qubits
        self.n_arms, self.dim = len(codes), 2**n_qubits
        self.outcome_table = tabulate_outcomes([np.array([-1.0, 1.0])])
        if codes.dtype == object:
            self.arrays = ("letters", "signs")
        self.orthogonal = bool(np.diff(np.sort(codes, kind="stable")).all())

    @classmethod
    def given(cls, paulis: Any, dim: int | None = None) -> Self:
        """Read a user's list of labels."""
        labels = as_list(paulis, "paulis")
        signs, numbers, lengths = zip(
            *(parse_label(s, f"paulis[{i}]", dim, MAX_LAB_QUBITS) for i, s in enumerate(labels))
        )
        common_dim([2**length for length in lengths], "paulis")
        codes = np.array(numbers, np.int64 if lengths[0] <= MAX_QUBITS else object)
        if not codes.all():
            raise InputError(
                f"paulis[{np.argmin(codes)}] is the identity, which gives the same reward in "
                "every state. Leave it out, or use an Observables id."
            )
        return cls(codes, np.array(signs, np.int8), lengths[0])

    @classmethod
    def default(cls, dim: int, n_arms: int | None, seed: np.ndarray) -> Self:
        """Return all strings but the identity, or a random `n_arms` of them, in order."""
        n_qubits, total = dim.bit_length() - 1, dim**2 - 1
        if dim != 2**n_qubits:
            raise InputError(
                f"Pauli strings act on qubits, so the dimension must be a power of 2, not {dim}. "
                "The Observables, Projectors and Rank1 ids take any dimension."
            )
        if n_arms is None and total > MAX_ARMS:
            raise InputError(
                f"{n_qubits} qubits have {total:,} Pauli strings, past the limit of "
                f"{MAX_ARMS:,} arms. Choose some with paulis= or n_arms=."
            )
        count = total if n_arms is None else whole_number("n_arms", n_arms, 1, min(total, MAX_ARMS))
        codes = np.arange(1, total + 1) if count == total else _random_codes(total, count, seed)
        return cls(codes, np.ones(count, np.int8), n_qubits)

    @classmethod
    def restored(cls, dim: int, stored: Mapping[str, Any]) -> Self:
        signs, codes = stored["signs"], stored.get("codes")
        if "letters" in stored:
            codes = np.array([int("".join(map(str, row)), 4) for row in stored["letters"]], object)
        if (
            codes is None
            or codes.shape != signs.shape
            or not ((codes > 0) & (codes < dim**2)).all()
        ):
            raise KeyError("a valid list of Pauli codes")
        return cls(codes, signs, dim.bit_length() - 1)

    @functools.cached_property
    def letters(self) -> np.ndarray:
        """(arms, qubits): indices into "IXYZ", with qubit 0 last, as in a label."""
        columns = [(self.codes >> 2 * q & 3).astype(np.uint8) for q in range(self.n_qubits)]
        return read_only(np.stack(columns[::-1], axis=1))

    def label(self, arm: int) -> str:
        sign = "-" if self.signs[arm] < 0 else ""
        return sign + label_of(int(self.codes[arm]), self.n_qubits)

    def top_part(self, arm: int, columns: np.ndarray) -> np.ndarray:
        x, z = masks_of(int(self.codes[arm]))
        rows = np.arange(self.dim) ^ x
        phases = self.signs[arm] * 1j ** (x & z).bit_count() * (-1.0) ** np.bitwise_count(rows & z)
        return (columns + phases[:, None] * columns[rows]) / 2

    def new_born_rule(self) -> _StringRule:
        return _StringRule(self._means.for_kernels(), self.signs)

    def chances(self, states: np.ndarray) -> np.ndarray:
        means = self._means(states)
        _all_to_chances(means, self.signs)
        return means[:, :, None]

    def uniform_chances(self) -> np.ndarray:
        return np.array([[0.5, 0.5]])

    def _matrix(self, arm: int) -> np.ndarray:
        return self.signs[arm] * pauli_matrix(self.codes[arm], self.n_qubits)

    @functools.cached_property
    def _means(self) -> PauliMeans:
        return PauliMeans(self.codes, self.n_qubits)


@compiled
def _to_chances_of_minus_one(means: np.ndarray, signs: np.ndarray) -> None:
    for arm in range(len(signs)):
        means[arm] = 0.5 - 0.5 * signs[arm] * means[arm]


@kernel
def _all_to_chances(means: np.ndarray, signs: np.ndarray) -> None:
    for run in range(len(means)):
        _to_chances_of_minus_one(means[run], signs)


def _random_codes(total: int, count: int, seed: np.ndarray) -> np.ndarray:
    """Return `count` distinct codes from 1 to `total`, sorted."""
    if total <= 4 * count + 1024:
        return np.sort(np.argsort(words(seed, Salt.ARMS, total)[0])[:count]) + 1
    # Three quarters of the draws or more are new, so twice as many as needed are plenty.
    draws = (words(seed, Salt.ARMS, 2 * count + 64)[0] % np.uint64(total)).astype(np.int64)
    first_seen = np.sort(np.unique(draws, return_index=True)[1])
    return np.sort(draws[first_seen[:count]]) + 1
