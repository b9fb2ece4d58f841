"""Agents by name: entry points in the group `qbandit_gym.agents`, or `module:Name`."""

import ast
import dataclasses
import functools
import importlib
import importlib.metadata
import inspect
import os
import re
import sys
from collections.abc import Mapping
from typing import Any

from qbandit_gym.checks import InputError, accepts, known_options, suggestion
from qbandit_gym.problems.problem import Problem

GROUP = "qbandit_gym.agents"


@dataclasses.dataclass(frozen=True)
class Named:
    """An agent's name with its options. Calling it on a problem builds the agent."""

    name: str
    options: Mapping[str, Any] = dataclasses.field(default_factory=dict)

    @classmethod
    def parse(cls, text: str) -> "Named":
        """Read a name, with or without options.

        >>> Named.parse("ucb(sigma=0.5)")
        Named(name='ucb', options={'sigma': 0.5})
        """
        name, bracket, rest = text.strip().partition("(")
        options = {}
        if bracket:
            try:
                call = ast.parse(f"agent({rest}", mode="eval").body
                if not isinstance(call, ast.Call) or call.args:
                    raise SyntaxError
                options = {str(item.arg): _literal(item.value) for item in call.keywords}
            except (SyntaxError, ValueError):
                raise InputError(
                    f"Cannot read the options in {text!r}. Write them as in 'ucb(sigma=0.5)'."
                ) from None
        return cls(name.strip(), options)

    def __call__(self, problem: Problem) -> Any:
        factory = taking_a_problem(find(self.name), self.name)
        parameters = list(inspect.signature(factory).parameters.values())[1:]
        if not any(parameter.kind is parameter.VAR_KEYWORD for parameter in parameters):
            known_options(self.name, self.options, [parameter.name for parameter in parameters])
        return factory(problem, **self.options)


def taking_a_problem(factory: Any, name: str) -> Any:
    """Return an agent's class, or refuse one that cannot be built from a problem."""
    if not accepts(factory, None):
        raise InputError(
            f"{name} cannot be built from a problem. An agent is a class with "
            "__init__(self, problem), reset(seed=), act() and update(action, reward)."
        )
    return factory


def names() -> list[str]:
    """Return the names of all installed agents and learners."""
    return sorted(_entry_points())


def bandit_agent_names() -> list[str]:
    """Return the names of the built-in bandit agents."""
    return [name for name in names() if _entry_points()[name].module == "qbandit_agents"]


def names_that_can_play(problem: Problem) -> list[str]:
    """Return the names of the built-in bandit agents that accept `problem`."""
    return [name for name in bandit_agent_names() if find(name).objection(problem) is None]


def canonical(name: str) -> str:
    """Return a name as it is registered, if it was typed with capitals, spaces or underscores."""
    return name if name in _entry_points() else re.sub(r"[_ ]", "-", name.lower())


def find(name: str) -> Any:
    """Return what a name stands for: usually a class that takes a problem."""
    if ":" in name:
        return _import_object(name)
    registered = canonical(name)
    if registered not in _entry_points():
        raise InputError(
            f"Unknown agent {name!r}. {suggestion(name, names())} "
            "Your own is written 'my_module:MyAgent'."
        )
    return _entry_points()[registered].load()


@functools.cache
def _entry_points() -> dict[str, importlib.metadata.EntryPoint]:
    return {point.name: point for point in importlib.metadata.entry_points(group=GROUP)}


def _literal(node: ast.expr) -> Any:
    return node.id if isinstance(node, ast.Name) else ast.literal_eval(node)


def module_of(name: str) -> str:
    """Return the module in "my_module:MyAgent", which may be typed as a path."""
    return name.rpartition(":")[0].removeprefix("./").removesuffix(".py").replace("/", ".")


def _import_object(name: str) -> Any:
    module_name, attribute = module_of(name), name.rpartition(":")[2]
    if not all(part.isidentifier() for part in module_name.split(".")):
        raise InputError(f"Cannot import {name!r}. Write it as 'my_module:MyAgent'.")
    if os.getcwd() not in sys.path:  # a console script, unlike `python`, leaves it out
        sys.path.insert(0, os.getcwd())
    try:
        module = importlib.import_module(module_name)
    except ModuleNotFoundError as error:
        if not f"{module_name}.".startswith(f"{error.name}."):
            raise
        raise InputError(
            f"Cannot find the module {module_name!r} for the agent {name!r}. "
            "Run from the folder that holds it, or install it."
        ) from None
    try:
        return functools.reduce(getattr, attribute.split("."), module)
    except AttributeError:
        public = [member for member, value in vars(module).items() if callable(value)]
        raise InputError(
            f"The module {module_name!r} has no {attribute!r}. {suggestion(attribute, public)}"
        ) from None
