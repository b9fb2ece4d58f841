"""Turn whatever a user enters in an experiment into something that plays a trial."""

import copy
import functools
import os
from collections.abc import Callable
from typing import Any

from qbandit_gym.checks import InputError, accepts
from qbandit_gym.play.compiled_loop import has_compiled_play, play_compiled
from qbandit_gym.play.plain_loop import play_plain
from qbandit_gym.play.threads import play_in_threads
from qbandit_gym.play.trial import Trial
from qbandit_gym.problems.problem import Problem
from qbandit_gym.registry import Named, taking_a_problem

Player = Callable[[Trial, int], None]  # fills in a trial, with so many workers
_AGENT_METHODS = ("reset", "act", "update")


def player_for(contestant: Any, problem: Problem) -> Player:
    """Build a contestant for `problem`, so that its mistakes show before any run is played."""
    factory = _factory_for(contestant)
    built = factory(problem)
    if has_compiled_play(built):
        return functools.partial(play_in_threads, functools.partial(play_compiled, built))
    if hasattr(built, "play_trial"):  # learners and policies, which own their loop
        return built.play_trial
    if _is_agent(built):
        if not accepts(built.reset, seed=0):
            raise InputError(
                f"The reset of {name_of(contestant)} takes no seed. Define it as "
                "reset(self, seed=None), and draw all its random numbers from that seed."
            )
        # A function may hand out one object again and again; each run must get its own.
        is_shared = factory(problem) is built
        return functools.partial(play_plain, _copier(built) if is_shared else factory)
    if hasattr(built, "predict"):
        from qbandit_gym.rl.policy import as_policy

        return as_policy(built).play_trial
    missing = ", ".join(name for name in _AGENT_METHODS if not hasattr(built, name))
    raise InputError(
        f"{name_of(contestant)} gave a {type(built).__name__}, which lacks {missing}. An agent has "
        "reset(seed=), act() and update(action, reward); a function of observations goes in "
        "qbandit_gym.Policy(fn)."
    )


def name_of(contestant: Any) -> str:
    """Return a label for a contestant that the user gave none."""
    if isinstance(contestant, str | os.PathLike):
        return str(contestant).strip()
    if isinstance(contestant, functools.partial):
        return _with_options(name_of(contestant.func), contestant.keywords)
    names = (getattr(contestant, "name", None), getattr(contestant, "__name__", None))
    name = next((name for name in names if isinstance(name, str)), type(contestant).__name__)
    if isinstance(contestant, type):
        return name if "name" in vars(contestant) else contestant.__name__
    is_ours = isinstance(contestant, Named) or has_compiled_play(contestant)
    return _with_options(name, contestant.options) if is_ours else name


def _with_options(name: str, options: Any) -> str:
    listed = ", ".join(f"{key}={value!r}" for key, value in options.items())
    return f"{name}({listed})" if listed else name


def _factory_for(contestant: Any) -> Callable[[Problem], Any]:
    if isinstance(contestant, str | os.PathLike):
        if str(contestant).strip().lower().endswith(".zip"):
            from qbandit_gym.rl.policy import as_policy

            return lambda problem: as_policy(contestant)
        return Named.parse(str(contestant))
    if isinstance(contestant, type):
        return taking_a_problem(contestant, contestant.__name__)
    if has_compiled_play(contestant):
        return contestant.on_problem
    if _is_agent(contestant):
        return _copier(contestant)
    if hasattr(contestant, "play_trial") or hasattr(contestant, "predict"):
        return lambda problem: contestant
    if callable(contestant):
        return contestant
    raise InputError(
        f"{contestant!r} is no contestant. Pass a name such as 'ucb', a class that takes the "
        "problem, a model with predict(), or qbandit_gym.Policy(fn)."
    )


def _is_agent(candidate: Any) -> bool:
    return all(hasattr(candidate, name) for name in _AGENT_METHODS)


def _copier(agent: Any) -> Callable[[Problem], Any]:
    return lambda problem: copy.deepcopy(agent)
