"""A bound with its meaning, and what a bound can be asked about."""

from typing import Any, Literal, NamedTuple

from qbandit_gym.checks import one_of
from qbandit_gym.problems.problem import Problem, problem_of
from qbandit_gym.tasks.task import Task


class Bound(NamedTuple):
    """A limit on mean regret at one horizon. The label says whose regret, and on which states."""

    label: str
    value: float
    kind: Literal["lower", "upper"]
    source: str  # such as "Theorem 13" or "pair floor"
    agent: str | None = None  # whose upper bound it is


def problem_in(subject: Any) -> Problem:
    """Return the problem of an environment, a task or a problem."""
    return subject.problem if isinstance(subject, Task) else problem_of(subject)


def has_metric(problem: Problem, metric: str) -> bool:
    """Tell whether `metric` is defined: trace distance needs a pure state and a pure guess."""
    one_of("metric", metric, ("regret", "trace_regret"))
    return metric == "regret" or (problem.arms.guess_states and problem.rank == 1)
