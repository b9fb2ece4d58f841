"""Reasons that many algorithms share for not playing a problem."""

from qbandit_gym.problems.problem import Problem


def needs_finite_arms(problem: Problem) -> str | None:
    """The objection of algorithms that keep something for each arm."""
    return None if problem.arms.n_arms else "it needs a finite list of arms"


def needs_all_projectors(problem: Problem) -> str | None:
    """The objection of algorithms whose actions are kets."""
    return None if problem.arms.guess_states else "it needs every rank-1 projector as an arm"
