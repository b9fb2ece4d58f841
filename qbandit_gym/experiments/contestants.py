"""Turn whatever a user enters in an experiment into a `Player`."""

import copy
import functools
import os
from collections.abc import Callable
from typing import TypeVar

from qbandit_gym.checks import InputError, accepts
from qbandit_gym.play.batch_agent import BatchAgent, BatchPlayer
from qbandit_gym.play.compiled_loop import CompiledPlayer
from qbandit_gym.play.contracts import CompiledAgent, PlainAgent, Player, Predictor
from qbandit_gym.play.plain_loop import PlainPlayer
from qbandit_gym.problems.problem import Problem
from qbandit_gym.registry import Named, taking_a_problem
from qbandit_gym.rl.policy import Policy

Built = PlainAgent | BatchAgent | Player | Predictor
Factory = Callable[[Problem], Built]
_Agent = TypeVar("_Agent")
Contestant = str | os.PathLike[str] | Built | Factory


def player_for(contestant: Contestant, problem: Problem) -> Player:
    """Build a contestant for `problem`, so that its mistakes show before any run is played."""
    factory, name = _factory_for(contestant), name_of(contestant)
    built = factory(problem)
    if isinstance(built, CompiledAgent) and built.plays_compiled():
        return CompiledPlayer(built, PlainPlayer(functools.partial(_copy_of, built)))
    if isinstance(built, Player):
        return built
    if isinstance(built, PlainAgent | BatchAgent):
        # A function may hand out one object again and again; each run must get its own.
        new_agent: Callable = factory
        if factory(problem) is built:
            new_agent = functools.partial(_copy_of, built)
        if isinstance(built, BatchAgent):
            return BatchPlayer(new_agent, built.batch_size, name)
        if not accepts(built.reset, seed=0):
            raise InputError(
                f"The reset of {name} takes no seed. Define it as reset(self, seed=None), and "
                "draw all its random numbers from that seed. An agent with reset(seeds), for "
                "many runs at once, is a subclass of qbandit_gym.BatchAgent."
            )
        return PlainPlayer(new_agent)
    if isinstance(built, Predictor):
        return Policy.from_model(built)
    missing = ", ".join(each for each in ("reset", "act", "update") if not hasattr(built, each))
    raise InputError(
        f"{name} gave a {type(built).__name__}, which lacks {missing}. An agent has "
        "reset(seed=), act() and update(action, reward); a function of observations goes in "
        "qbandit_gym.Policy(fn)."
    )


def name_of(contestant: object) -> str:
    """Return a label for a contestant that the user gave none."""
    if isinstance(contestant, str | os.PathLike):
        return str(contestant).strip()
    if isinstance(contestant, functools.partial):
        return _with_options(name_of(contestant.func), contestant.keywords)
    names = (getattr(contestant, "name", None), getattr(contestant, "__name__", None))
    name = next((name for name in names if isinstance(name, str)), type(contestant).__name__)
    if isinstance(contestant, type):
        return name if "name" in vars(contestant) else contestant.__name__
    if isinstance(contestant, Named | CompiledAgent):
        return _with_options(name, dict(contestant.options))
    return name


def _with_options(name: str, options: dict[str, object]) -> str:
    listed = ", ".join(f"{key}={value!r}" for key, value in options.items())
    return f"{name}({listed})" if listed else name


def _factory_for(contestant: Contestant) -> Factory:
    if isinstance(contestant, str | os.PathLike):
        if str(contestant).strip().lower().endswith(".zip"):
            return lambda problem: Policy.from_model(contestant)
        return Named.parse(str(contestant))
    if isinstance(contestant, type):
        return taking_a_problem(contestant, contestant.__name__)
    if isinstance(contestant, CompiledAgent) and contestant.plays_compiled():
        return contestant.on_problem
    if isinstance(contestant, PlainAgent | BatchAgent):
        return functools.partial(_copy_of, contestant)
    if isinstance(contestant, Player | Predictor):
        return lambda problem: contestant
    if callable(contestant):
        return contestant
    raise InputError(
        f"{contestant!r} is no contestant. Pass a name such as 'ucb', a class that takes the "
        "problem, a model with predict(), or qbandit_gym.Policy(fn)."
    )


def _copy_of(agent: _Agent, problem: Problem) -> _Agent:
    """Return a copy that shares the problem, which may be large and never changes."""
    return copy.deepcopy(agent, {id(problem): problem})
