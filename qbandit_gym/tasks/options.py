"""Check the options of an id, and build its task."""

from collections.abc import Mapping
from typing import Any

import numpy as np

from qbandit_gym.checks import InputError, accepts, known_options, one_of, whole_number
from qbandit_gym.problems.arms import Arms
from qbandit_gym.problems.arms.pauli import MAX_ARMS
from qbandit_gym.problems.kinds import KINDS, arms_class
from qbandit_gym.problems.observations import OBSERVATIONS
from qbandit_gym.problems.problem import Problem, checked_noise
from qbandit_gym.quantum.convert import MAX_KET_DIM, MAX_MATRIX_DIM, as_list
from qbandit_gym.quantum.states import as_state
from qbandit_gym.seeds import seed_array
from qbandit_gym.tasks.ids import Id, find_id
from qbandit_gym.tasks.sources import DrawnStates, ListedStates, Source, StateClass
from qbandit_gym.tasks.task import MAX_HORIZON, Task, hard_source, task_of


def make_task(env: Any, /, **options: Any) -> Task:
    """Return the task of a made environment, of an id with its options, or of a task."""
    if isinstance(env, str):
        options = {k: v for k, v in options.items() if k not in ("render_mode", "per_arm_info")}
        return _build_task(find_id(env), options)
    if options:
        raise InputError(
            f"The environment is already made, so {next(iter(options))}= cannot change it. "
            "Pass the option to gymnasium.make, or pass the id here."
        )
    return env if isinstance(env, Task) else task_of(env)


def make_problem(env_id: str, **options: Any) -> Problem:
    """Return all that a learner may know about an id, without making an environment.

    >>> make_problem("PauliPure").arms.labels
    ['X', 'Y', 'Z']
    """
    return make_task(env_id, **options).problem


def _build_task(row: Id, options: Mapping[str, Any]) -> Task:
    kind, as_kets = arms_class(row.kind), row.is_pure
    _check_option_names(row, options)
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
    if row.theorem:
        source = hard_source(row, problem)
    elif _is_function(options.get("draw_from")):
        source = DrawnStates(options["draw_from"], state_class)
    elif admitted:
        source = ListedStates(np.array(admitted))
    return Task(row, problem, state_class, source, observation)


def _check_option_names(row: Id, options: Mapping[str, Any]) -> None:
    name, known = row.name, ["horizon", "n_qubits", "dim", "arm_seed", "observation"]
    if listing := arms_class(row.kind).option:
        known += [listing, "n_arms"]
    general = ["state", "draw_from", "depolarizing", "readout_error", "rank"]
    if not row.theorem:
        known += general[:-1] if row.is_pure else general
    elsewhere = {arms_class(kind).option: f"the {kind} ids" for kind in KINDS}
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


def _given_arms(kind: Any, options: Mapping[str, Any], dim: int | None) -> Arms | None:
    option = kind.option
    if option not in options:
        return None
    if "n_arms" in options:
        raise InputError(f"{option}= lists the arms, which clashes with n_arms=. Give only one.")
    arms = kind.given(options[option])
    if dim not in (None, arms.dim):
        raise InputError(
            f"The {option} have dimension {arms.dim}, which clashes with the dimension {dim} "
            "that dim or n_qubits sets. Leave that option out, or pass arms of that size."
        )
    return arms


def _default_arms(kind: type[Arms], options: Mapping[str, Any], dim: int) -> Arms:
    seed = seed_array(options.get("arm_seed", 0), "arm_seed")
    count = whole_number("n_arms", options["n_arms"], 1, MAX_ARMS) if "n_arms" in options else None
    return kind.default(dim, count, seed)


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
