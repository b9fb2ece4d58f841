"""The table of ids. It is imported with the package, so it imports nothing heavy."""

from typing import NamedTuple

import gymnasium

from qbandit_gym.checks import InputError, suggestion
from qbandit_gym.problems.kinds import KINDS


class Id(NamedTuple):
    """A row of the table.

    Attributes:
        kind: The kind of arms, a key of `KINDS`.
        is_pure: Whether the hidden states are kets.
        theorem: The lower bound whose hard states it draws; None for a general id.
    """

    kind: str
    is_pure: bool
    theorem: int | None = None

    @property
    def name(self) -> str:
        return self.kind + ("Pure" if self.is_pure else "Mixed") + ("Hard" if self.theorem else "")

    @property
    def general(self) -> "Id":
        """The id with the same arms that takes any state of the class."""
        return self._replace(theorem=None)

    @property
    def description(self) -> str:
        if self.theorem:
            return f"the hard states of Theorem {self.theorem}"
        return f"{'pure' if self.is_pure else 'mixed'} state; {KINDS[self.kind].description}"


HARD_IDS = (
    Id("Observables", is_pure=False, theorem=10),
    Id("Projectors", is_pure=False, theorem=12),
    Id("Pauli", is_pure=False, theorem=13),
    Id("Pauli", is_pure=True, theorem=14),
    Id("Rank1", is_pure=False, theorem=15),
    Id("Rank1", is_pure=True, theorem=16),
)


def all_ids() -> dict[str, Id]:
    """Return every row by its short name: two general ids for each kind of arms, then the hard."""
    general = [Id(kind, is_pure) for kind in KINDS for is_pure in (False, True)]
    return {row.name: row for row in (*general, *HARD_IDS)}


def full_id(name: str) -> str:
    """Return the id that a short name is registered under."""
    return f"qbandit/{name}-v0"


def find_id(env_id: str) -> Id:
    """Return the row of an id in any form.

    >>> find_id("qbandit_gym:qbandit/PauliMixed-v0").name, find_id("rank1pure").name
    ('PauliMixed', 'Rank1Pure')
    """
    typed = str(env_id).strip().removeprefix("qbandit_gym:").removeprefix("qbandit/")
    for name, row in all_ids().items():
        if name.lower() == typed.lower().removesuffix("-v0"):
            return row
    raise InputError(f"Unknown environment {env_id!r}. {suggestion(typed, all_ids())}")


def register_ids() -> None:
    for name in all_ids():
        gymnasium.register(
            full_id(name),
            entry_point="qbandit_gym.envs.single:QuantumBanditEnv",
            vector_entry_point="qbandit_gym.envs.vector:QuantumBanditVectorEnv",
            kwargs={"name": name},
            # The environments check order and actions themselves; wrappers would slow each step.
            order_enforce=False,
            disable_env_checker=True,
        )
