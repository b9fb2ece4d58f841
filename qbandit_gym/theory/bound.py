"""A bound with its meaning, and what a bound can be asked about."""

import contextlib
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
    """Return the problem of an environment, a task or a problem, with any undeclared noise."""
    task = _task_in(subject)
    return task.actual if task else problem_of(subject)


def is_still(subject: Any) -> bool:
    """Tell whether the state stays put, as every theorem here assumes."""
    task = _task_in(subject)
    return not (task.moves if task else problem_of(subject).change_rate)


def _task_in(subject: Any) -> Task | None:
    if isinstance(subject, Task):
        return subject
    problem_of(subject)  # refuses what is no bandit, or is changed by a wrapper
    inner = getattr(subject, "unwrapped", subject)
    if hasattr(inner, "get_attr"):  # a vector of Gymnasium's, or of Stable-Baselines3's
        with contextlib.suppress(AttributeError):  # a lab has no task
            return inner.get_attr("task")[0]
    return getattr(inner, "task", None)


def has_metric(problem: Problem, metric: str) -> bool:
    """Tell whether `metric` is defined: trace distance needs a pure state and a pure guess."""
    one_of("metric", metric, ("regret", "trace_regret"))
    return metric == "regret" or (problem.arms.guess_states and problem.rank == 1)
