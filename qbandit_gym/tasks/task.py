"""A problem together with its source of hidden states, built from an id's options."""

import dataclasses
from collections.abc import Mapping
from typing import Any

import numpy as np

from qbandit_gym._compiled.random import seed_array
from qbandit_gym.checks import InputError, accepts, known_options, one_of, whole_number
from qbandit_gym.problems.arms import Arms
from qbandit_gym.problems.arms.observables import ObservableArms
from qbandit_gym.problems.arms.pauli import MAX_ARMS, PauliArms
from qbandit_gym.problems.arms.projectors import ProjectorArms
from qbandit_gym.problems.arms.rank1 import Rank1Arms
from qbandit_gym.problems.observations import OBSERVATIONS
from qbandit_gym.problems.problem import Problem, checked_noise, wrappers_of
from qbandit_gym.quantum.convert import MAX_KET_DIM, MAX_MATRIX_DIM, as_list
from qbandit_gym.quantum.states import as_state
from qbandit_gym.tasks.sources import DrawnStates, ListedStates, Source, StateClass

MAX_HORIZON = 10**12

# Each finite kind of arms, with the option that lists them.
FINITE_ARMS: dict[str, tuple[Any, str]] = {
    "Pauli": (PauliArms, "paulis"),
    "Projectors": (ProjectorArms, "projectors"),
    "Observables": (ObservableArms, "observables"),
}

# Wrappers that only watch, so that playing the bare task gives the same result.
_WATCHING_WRAPPERS = {
    "HumanRendering",
    "Monitor",
    "OrderEnforcing",
    "PassiveEnvChecker",
    "RecordEpisodeStatistics",
    "RecordVideo",
    "RenderCollection",
}


@dataclasses.dataclass(frozen=True, eq=False)
class Task:
    """What environments, experiments and bounds work on. Agents never see it.

    Attributes:
        name: The short id, such as "PauliMixed".
        state_class: The states that `problem` allows; `source` draws from among them.
    """

    name: str
    problem: Problem
    state_class: StateClass
    source: Source
    observation: str

    @property
    def has_trace_regret(self) -> bool:
        return isinstance(self.problem.arms, Rank1Arms) and self.state_class.as_kets

    def with_horizon(self, horizon: int) -> "Task":
        """Return the same task for another number of rounds."""
        horizon = whole_number("horizon", horizon, 1, MAX_HORIZON)
        problem = dataclasses.replace(self.problem, horizon=horizon)
        source = _hard_source(self.name, problem) if self.name.endswith("Hard") else self.source
        return dataclasses.replace(self, problem=problem, source=source)

    def with_observation(self, observation: str) -> "Task":
        return dataclasses.replace(self, observation=observation)

    def with_source(self, source: Source) -> "Task":
        """Return the same problem with other hidden states."""
        return dataclasses.replace(self, name=self.name.removesuffix("Hard"), source=source)


def build_task(name: str, options: Mapping[str, Any]) -> Task:
    """Check the options of the id with this short name, and return its task."""
    is_hard, as_kets = name.endswith("Hard"), "Pure" in name
    kind = name.partition("Pure" if as_kets else "Mixed")[0]
    _check_option_names(name, kind, options)
    options = {key: value for key, value in options.items() if value is not None}
    horizon = whole_number("horizon", options.get("horizon", 1000), 1, MAX_HORIZON)
    observation = one_of("observation", options.get("observation", "statistics"), OBSERVATIONS)

    dim = _stated_dim(options, as_kets)
    arms = _given_arms(kind, options, dim)
    dim = arms.dim if arms else dim
    states = _given_states(options, dim)
    dim = len(next(iter(states.values()))) if states else dim or 2
    _check_dim(dim, as_kets)
    rank = 1 if as_kets else whole_number("rank", options.get("rank", dim), 1, dim)
    arms = arms or _default_arms(kind, options, dim)
    noise = checked_noise(arms, options.get("depolarizing", 0), options.get("readout_error", 0))
    problem = Problem(arms, horizon, rank, **noise)

    state_class = StateClass(dim, rank, as_kets)
    admitted = [state_class.admit(state, key) for key, state in states.items()]
    source: Source = state_class
    if is_hard:
        source = _hard_source(name, problem)
    elif _is_function(options.get("draw_from")):
        source = DrawnStates(options["draw_from"], state_class)
    elif admitted:
        source = ListedStates(np.array(admitted))
    return Task(name, problem, state_class, source, observation)


def task_of(env: Any) -> Task:
    """Return the task of a made environment, refusing wrappers that playing it would drop."""
    task = getattr(getattr(env, "unwrapped", None), "task", None)
    if not isinstance(task, Task):
        raise InputError(
            f"Expected a simulated quantum bandit, not {env!r}. Pass an id such as 'PauliMixed', "
            "or an environment from gymnasium.make('qbandit_gym:qbandit/...')."
        )
    for wrapper in wrappers_of(env):
        name = type(wrapper).__name__
        never_cuts = name == "TimeLimit" and wrapper._max_episode_steps >= task.problem.horizon
        if name not in _WATCHING_WRAPPERS and not never_cuts:
            raise InputError(
                f"The wrapper {name} may change observations, actions, rewards or the end of an "
                "episode, and would be skipped here. Pass the environment without it, and apply "
                "the change in your agent or Policy (horizon= sets the number of rounds)."
            )
    return task


def _check_option_names(name: str, kind: str, options: Mapping[str, Any]) -> None:
    known = ["horizon", "n_qubits", "dim", "arm_seed", "observation"]
    if kind in FINITE_ARMS:
        known += [FINITE_ARMS[kind][1], "n_arms"]
    general = ["state", "draw_from", "depolarizing", "readout_error", "rank"]
    if not name.endswith("Hard"):
        known += general[:-1] if "Pure" in name else general
    elsewhere = {option: f"the {kind} ids" for kind, (_, option) in FINITE_ARMS.items()}
    elsewhere |= dict.fromkeys(general, "the ids that do not end in Hard")
    elsewhere |= {"rank": "the Mixed ids that do not end in Hard", "n_arms": "ids with finite arms"}
    for option in options:
        if option in elsewhere and option not in known:
            raise InputError(f"{name} has no option {option!r}: it belongs to {elsewhere[option]}.")
    known_options(name, options, known)


def _stated_dim(options: Mapping[str, Any], as_kets: bool) -> int | None:
    dim = whole_number("dim", options["dim"], 2) if "dim" in options else None
    if "n_qubits" in options:
        limit = (MAX_KET_DIM if as_kets else MAX_MATRIX_DIM).bit_length() - 1
        implied = 2 ** whole_number("n_qubits", options["n_qubits"], 1, limit)
        if dim not in (None, implied):
            raise InputError(
                f"n_qubits={options['n_qubits']} means dimension {implied}, which clashes with "
                f"dim={dim}. Give only one of them."
            )
        dim = implied
    if dim:
        _check_dim(dim, as_kets)
    return dim


def _check_dim(dim: int, as_kets: bool) -> None:
    if dim > (MAX_KET_DIM if as_kets else MAX_MATRIX_DIM):
        raise InputError(
            f"Dimension {dim:,} is past the limit of {MAX_MATRIX_DIM:,} for the Mixed ids and "
            f"{MAX_KET_DIM:,} for the Pure ids. Use a smaller system."
        )


def _given_arms(kind: str, options: Mapping[str, Any], dim: int | None) -> Arms | None:
    arms_class, option = FINITE_ARMS.get(kind, (None, ""))
    if option not in options:
        return None
    if "n_arms" in options:
        raise InputError(f"{option}= lists the arms, which clashes with n_arms=. Give only one.")
    arms = arms_class.given(options[option])
    if dim not in (None, arms.dim):
        raise InputError(
            f"The {option} have dimension {arms.dim}, which clashes with the dimension {dim} "
            "that dim or n_qubits sets. Leave that option out, or pass arms of that size."
        )
    return arms


def _default_arms(kind: str, options: Mapping[str, Any], dim: int) -> Arms:
    seed = seed_array(options.get("arm_seed", 0), "arm_seed")
    if kind not in FINITE_ARMS:
        return Rank1Arms(dim)
    count = whole_number("n_arms", options["n_arms"], 1, MAX_ARMS) if "n_arms" in options else None
    return FINITE_ARMS[kind][0].default(dim, count, seed)


def _given_states(options: Mapping[str, Any], dim: int | None) -> dict[str, np.ndarray]:
    """Return the states that the options give, by the names that errors should use."""
    if "state" in options and "draw_from" in options:
        raise InputError("state= fixes the hidden state, which clashes with draw_from=. Give one.")
    given = {"state": options["state"]} if "state" in options else {}
    if (draw_from := options.get("draw_from")) is not None:
        if _is_function(draw_from):
            if not accepts(draw_from, None):
                raise InputError(
                    "The function in draw_from must take a NumPy Generator, and draw from it so "
                    "that seeds work. Write it as lambda rng: ..."
                )
            # A trial draw tells the dimension, and shows mistakes before the first reset.
            given = {"The state that draw_from returned": draw_from(np.random.default_rng(0))}
        else:
            given = {f"draw_from[{i}]": s for i, s in enumerate(as_list(draw_from, "draw_from"))}
    states = {}
    for name, value in given.items():
        states[name] = as_state(value, name, dim)
        dim = len(states[name])
    return states


def _is_function(value: Any) -> bool:
    return callable(value) and not hasattr(value, "dims")  # a QuTiP object is callable too


def _hard_source(name: str, problem: Problem) -> Source:
    from qbandit_gym.tasks.hard.families import hard_family

    return hard_family(name, problem)
