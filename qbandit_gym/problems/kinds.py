"""The table of the kinds of arms. It is imported with the package, so it holds only text."""

import pkgutil
from typing import Any, NamedTuple


class Kind(NamedTuple):
    class_path: str
    description: str
    option: str | None = None  # the option of its ids that lists the arms


_FOLDER = "qbandit_gym.problems.arms"
KINDS = {
    "Pauli": Kind(f"{_FOLDER}.pauli:PauliArms", "Pauli strings (reward ±1)", "paulis"),
    "Projectors": Kind(
        f"{_FOLDER}.projectors:ProjectorArms",
        "a list of rank-1 projectors (reward 0 or 1)",
        "projectors",
    ),
    "Observables": Kind(
        f"{_FOLDER}.observables:ObservableArms",
        "a list of Hermitian matrices (reward: an eigenvalue)",
        "observables",
    ),
    "Rank1": Kind(
        f"{_FOLDER}.rank1:Rank1Arms", "every rank-1 projector (continuous; reward 0 or 1)"
    ),
}


def listing_options() -> dict[str, str]:
    """Return the options that list arms, each with its kind."""
    return {row.option: kind for kind, row in KINDS.items() if row.option}


def arms_class(kind: str) -> Any:
    """Return the subclass of `Arms` for a key of `KINDS`."""
    return pkgutil.resolve_name(KINDS[kind].class_path)
