"""The bounds that belong beside a plot or a table of mean regret."""

from collections.abc import Iterable

from qbandit_gym.tasks.task import Task
from qbandit_gym.theory.bound import Bound
from qbandit_gym.theory.lower import lower_bounds
from qbandit_gym.theory.upper import THEOREMS, trivial_bound, upper_bound


def bounds_to_show(task: Task, agent_labels: Iterable[str], metric: str = "regret") -> list[Bound]:
    """Return the bounds that hold for means measured on `task`, at its horizon alone.

    An agent has its upper bound only if its label is exactly its name, which vouches for default
    constants. Vacuous bounds are left out, and so is the minimax bound: no mean need respect it.
    """
    bounds = lower_bounds(task, metric)
    for label in dict.fromkeys(agent_labels):
        value = upper_bound(task, label, metric) if label in THEOREMS else None
        if value is not None and value < trivial_bound(task, metric):
            source = f"Theorem {THEOREMS[label]}"
            text = f"upper bound for {label} in any state ({source})"
            bounds.append(Bound(text, value, "upper", source, label))
    return bounds
