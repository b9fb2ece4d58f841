"""One shot serves many strings: a letter on each qubit reads every Pauli string that agrees."""

import reprlib
from collections.abc import Mapping
from typing import Any, NamedTuple

import numpy as np

from qbandit_gym._compiled import compiled, kernel
from qbandit_gym.checks import InputError, whole_number
from qbandit_gym.problems.arms import Arms
from qbandit_gym.problems.arms.pauli import PauliArms
from qbandit_gym.problems.confidence import Certificate
from qbandit_gym.quantum.pauli import LETTERS

# The chance that a qubit's letter (row; drawn at random if I) reads a string's letter (column).
_READS = np.array([[1, 1 / 3, 1 / 3, 1 / 3], [1, 1, 0, 0], [1, 0, 1, 0], [1, 0, 0, 1]])
_SETTLES = _READS / _READS[0]


@compiled
class Planner(NamedTuple):
    """Chooses settings. Letters are indices into "IXYZ", with qubit 0 last."""

    letters: np.ndarray  # (arms, qubits)
    signs: np.ndarray
    setting: np.ndarray
    worths: np.ndarray  # of reading each arm, times its chance to be read: 0 if it is not
    ceilings: np.ndarray  # (arms, 2): an arm's shots, and its upper bound after them

    def plan(self, certificate: Certificate, leader: int, asked: int) -> None:
        """Leave in `setting` the letters of `asked`, and on its idle qubits the most useful.

        An arm is worth as much as its upper bound is too high. Each idle qubit in turn takes the
        letter with the most expected worth, if the later ones were to be drawn at random.
        """
        letters, worths, bar, most = self.letters, self.worths, certificate.bar(leader), 1e-6
        for arm in range(len(letters)):
            worths[arm] = 1.0
        for qubit in range(letters.shape[1]):
            self.weigh(qubit, _READS[letters[asked, qubit]])
        for arm in range(np.uint64(len(letters))):
            excess = max(self.ceiling(certificate, arm) - bar, 1e-6)
            most = max(most, excess * (arm != leader) * (worths[arm] > 0.0))
            worths[arm] *= excess if arm != leader else 1.0
        worths[leader] *= most
        for qubit in range(letters.shape[1]):
            self.setting[qubit] = letters[asked, qubit] or self.elect(qubit)

    def ceiling(self, certificate: Certificate, arm: int) -> float:
        shots = certificate.evidence.tally(0, arm)[0]
        if shots != self.ceilings[arm, 0]:
            self.ceilings[arm, 0], self.ceilings[arm, 1] = shots, certificate.ceiling(arm)
        return self.ceilings[arm, 1]

    def elect(self, qubit: int) -> int:
        x = y = z = 0.0
        for arm in range(np.uint64(len(self.worths))):
            letter, worth = self.letters[arm, qubit], self.worths[arm]
            x, y, z = (
                x + worth * (letter == 1),
                y + worth * (letter == 2),
                z + worth * (letter == 3),
            )
        winner = 3 if z >= max(x, y) else 1 if x >= y else 2
        self.weigh(qubit, _SETTLES[winner])
        return winner

    def weigh(self, qubit: int, factors: np.ndarray) -> None:
        for arm in range(np.uint64(len(self.worths))):
            self.worths[arm] *= factors[self.letters[arm, qubit]]


_plan = kernel(Planner.plan)


def _pauli_arms(arms: Arms) -> PauliArms:
    if not isinstance(arms, PauliArms):
        raise InputError(
            f"Shots are shared among Pauli strings, not among {arms.kind} arms. Use a Pauli id, "
            "or measure one arm a shot."
        )
    return arms


def new_planner(arms: Arms) -> Planner:
    arms = _pauli_arms(arms)
    room = np.zeros(arms.n_qubits, np.uint8), np.zeros(arms.n_arms)
    return Planner(arms.letters, arms.signs, *room, np.full((arms.n_arms, 2), -1.0))


def planned_setting(arms: Arms, certificate: Certificate, leader: int, asked: int) -> str:
    planner = new_planner(arms)
    _plan(planner, certificate, leader, asked)
    return "".join(LETTERS[letter] for letter in planner.setting)


def checked_bits(bits: Any, n_qubits: int) -> dict[str, int]:
    """Return a user's {bit string: count}. Spaces, which Qiskit puts between registers, go."""
    remedy = (
        f"Expected {{bit string: count}}, with a 0 or 1 for each of the {n_qubits} qubits and "
        "qubit 0 rightmost"
    )
    if not (isinstance(bits, Mapping) or hasattr(bits, "items")):
        raise InputError(f"{remedy}, not {reprlib.repr(bits)}. None of these shots were used.")
    counts: dict[str, int] = {}
    for key, count in bits.items():
        text = key.replace(" ", "") if isinstance(key, str) else ""
        if len(text) != n_qubits or text.strip("01"):
            raise InputError(f"{remedy}, but one key is {key!r}. None of these shots were used.")
        counts[text] = counts.get(text, 0) + whole_number(f"The count of {key!r}", count, 0, 2**53)
    return counts


def read_strings(arms: Arms, setting: Any, bits: Any) -> tuple[np.ndarray, np.ndarray]:
    """Return the arms that `setting` reads, and how often each gave -1 and +1.

    >>> arms = PauliArms.given(["XZ", "-IZ", "ZZ"])
    >>> [part.tolist() for part in read_strings(arms, "XZ", {"00": 5, "10": 2})]
    [[0, 1], [[2, 5], [7, 0]]]
    """
    arms = _pauli_arms(arms)
    text = setting.strip().upper() if isinstance(setting, str) else ""
    if len(text) != arms.n_qubits or text.strip(LETTERS):
        raise InputError(
            f"A setting has a letter X, Y or Z for each of the {arms.n_qubits} qubits, or I for "
            f"one that is not read, with qubit 0 rightmost. {setting!r} is none."
        )
    counts = checked_bits(bits, arms.n_qubits)
    wanted = [LETTERS.index(letter) for letter in text]
    read = np.flatnonzero(((arms.letters == wanted) | (arms.letters == 0)).all(axis=1))
    if not len(read):
        raise InputError(f"The setting {text} reads none of the arms. Qubit 0 is rightmost.")
    ones = np.frombuffer("".join(counts).encode(), np.uint8).reshape(-1, arms.n_qubits) & 1
    odd = (ones.astype(np.float32) @ (arms.letters[read] > 0).T.astype(np.float32)) % 2 == 1
    shots = np.array(list(counts.values()), np.int64)
    minus = shots @ (odd ^ (arms.signs[read] < 0))
    return read, np.stack([minus, shots.sum() - minus], axis=1)
