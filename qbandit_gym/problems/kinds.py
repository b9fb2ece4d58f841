"""The table of the kinds of arms. It is imported with the package, so it holds only text."""

import pkgutil
from typing import Any, NamedTuple


class Kind(NamedTuple):
    class_path: str
    description: str


_FOLDER = "qbandit_gym.problems.arms"
KINDS = {
    "Pauli": Kind(f"{_FOLDER}.pauli:PauliArms", "Pauli strings (reward ±1)"),
    "Projectors": Kind(
        f"{_FOLDER}.projectors:ProjectorArms", "a list of rank-1 projectors (reward 0 or 1)"
    ),
    "Observables": Kind(
        f"{_FOLDER}.observables:ObservableArms",
        "a list of Hermitian matrices (reward: an eigenvalue)",
    ),
    "Rank1": Kind(
        f"{_FOLDER}.rank1:Rank1Arms", "every rank-1 projector (continuous; reward 0 or 1)"
    ),
}


def arms_class(kind: str) -> Any:
    """Return the subclass of `Arms` for a key of `KINDS`."""
    return pkgutil.resolve_name(KINDS[kind].class_path)
