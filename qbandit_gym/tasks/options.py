"""Check the options of an id, and build its task."""

import operator
from collections.abc import Mapping
from typing import Any

import numpy as np

from qbandit_gym.checks import (
    InputError,
    accepts,
    known_options,
    one_of,
    real_number,
    true_or_false,
    whole_number,
)
from qbandit_gym.problems.arms import Arms
from qbandit_gym.problems.arms.pauli import MAX_ARMS, MAX_LAB_QUBITS
from qbandit_gym.problems.kinds import KINDS, arms_class, listing_options
from qbandit_gym.problems.observations import OBSERVATIONS
from qbandit_gym.problems.problem import Problem, checked_noise, require_fixed_means
from qbandit_gym.quantum.convert import MAX_KET_DIM, MAX_MATRIX_DIM, as_list
from qbandit_gym.quantum.states import as_state
from qbandit_gym.seeds import seed_array
from qbandit_gym.tasks.ids import Id, find_id
from qbandit_gym.tasks.sources import DrawnStates, ListedStates, Source, StateClass, Trajectory
from qbandit_gym.tasks.task import MAX_HORIZON, Task, hard_source, task_of

MAX_DRIFT = 0.1
MAX_TRAJECTORY = 2**23  # times the longest horizon, it fits 63 bits


def make_task(env: Any, /, **options: Any) -> Task:
    """Return the task of a made environment, of an id with its options, or of a task."""
    if isinstance(env, str):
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
    holds_states = options.keys() & {"state", "draw_from", "trajectory"}
    if isinstance(env_id, str) and options.get("paulis") is not None and not holds_states:
        row = find_id(env_id)  # a lab's strings may be longer than any that can be simulated
        return _build_task(row, options, None if row.theorem else 2**MAX_LAB_QUBITS).problem
    return make_task(env_id, **options).problem


def _build_task(row: Id, options: Mapping[str, Any], max_dim: int | None = None) -> Task:
    kind, as_kets = arms_class(row.kind), row.is_pure
    max_dim = max_dim or (MAX_KET_DIM if as_kets else MAX_MATRIX_DIM)
    options = {k: v for k, v in options.items() if k not in ("render_mode", "per_arm_info")}
    _check_option_names(row, options)
    options = {key: value for key, value in options.items() if value is not None}
    horizon = whole_number("horizon", options.get("horizon", 1000), 1, MAX_HORIZON)
    observation = one_of("observation", options.get("observation", "statistics"), OBSERVATIONS)

    rates = _checked_rates(options)

    dim = _stated_dim(options, max_dim)
    arms = _given_arms(kind, options, dim)
    dim = arms.dim if arms else dim
    states = _given_states(options, dim)
    dim = len(next(iter(states.values()))[0]) if states else dim or 2
    _check_dim(dim, max_dim)
    rank = 1 if as_kets else whole_number("rank", options.get("rank", dim), 1, dim)
    arms = arms or _default_arms(kind, options, dim)
    noise = checked_noise(arms, options.get("depolarizing", 0), options.get("readout_error", 0))
    goal = one_of("goal", options.get("goal", "regret"), ("regret", "identify"))
    actual = Problem(
        arms, horizon, rank, **noise, drift=rates["drift"], jumps=rates["jumps"], goal=goal
    )
    is_declared = true_or_false("declare", options.get("declare", True))
    problem = actual if is_declared else Problem(arms, horizon, rank, goal=goal)
    if goal == "identify":
        require_fixed_means(problem)

    state_class = StateClass(dim, rank, as_kets)
    sources = {name: _source(name, options, each, state_class) for name, each in states.items()}
    jump_source = sources.get("draw_from", state_class)
    source = sources.get("trajectory") or sources.get("state") or jump_source
    if row.theorem:
        source = hard_source(row, problem)
    return Task(row, problem, actual, state_class, source, jump_source, observation)


def _check_option_names(row: Id, options: Mapping[str, Any]) -> None:
    name, known = row.name, ["horizon", "n_qubits", "dim", "arm_seed", "observation", "goal"]
    if listing := KINDS[row.kind].option:
        known += [listing, "n_arms"]
    general = ["state", "draw_from", "depolarizing", "readout_error"]
    general += ["drift", "jumps", "trajectory", "declare", "rank"]
    if not row.theorem:
        known += general[:-1] if row.is_pure else general
    elsewhere = {option: f"the {kind} ids" for option, kind in listing_options().items()}
    elsewhere |= dict.fromkeys(general, "the ids that do not end in Hard")
    elsewhere |= {"rank": "the Mixed ids that do not end in Hard", "n_arms": "ids with finite arms"}
    for option in options:
        if option in elsewhere and option not in known:
            raise InputError(f"{name} has no option {option!r}: it belongs to {elsewhere[option]}.")
    known_options(name, options, known)


def _stated_dim(options: Mapping[str, Any], max_dim: int) -> int | None:
    dim = whole_number("dim", options["dim"], 2) if "dim" in options else None
    if "n_qubits" in options:
        limit = max_dim.bit_length() - 1
        implied = 2 ** whole_number("n_qubits", options["n_qubits"], 1, limit)
        if dim not in (None, implied):
            raise InputError(
                f"n_qubits={options['n_qubits']} means dimension {implied}, which clashes with "
                f"dim={dim}. Give only one of them."
            )
        dim = implied
    if dim:
        _check_dim(dim, max_dim)
    return dim


def _check_dim(dim: int, max_dim: int) -> None:
    if dim > max_dim:
        raise InputError(
            f"Dimension {dim:,} is past the limit of {MAX_MATRIX_DIM:,} for the Mixed ids and "
            f"{MAX_KET_DIM:,} for the Pure ids. Use a smaller system. For a lab, make_problem "
            f"takes listed Pauli strings of up to {MAX_LAB_QUBITS} qubits."
        )


def _given_arms(kind: Any, options: Mapping[str, Any], dim: int | None) -> Arms | None:
    option = KINDS[kind.kind].option
    if option is None or option not in options:
        return None
    if "n_arms" in options:
        raise InputError(f"{option}= lists the arms, which clashes with n_arms=. Give only one.")
    arms = kind.given(options[option], dim)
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


def _checked_rates(options: Mapping[str, Any]) -> dict[str, float]:
    """Return the rates of motion, and refuse options that disagree on where the state goes."""
    rates = {
        "drift": real_number("drift", options.get("drift", 0), 0, MAX_DRIFT),
        "jumps": real_number("jumps", options.get("jumps", 0), 0, 1),
    }
    if "trajectory" in options:
        for other in ("state", "draw_from", *rates):
            if rates.get(other, other in options):
                raise InputError(
                    f"trajectory= sets the state of every round, which clashes with {other}=. "
                    "Give one of them."
                )
    if "state" in options and "draw_from" in options and "jumps" not in options:
        raise InputError(
            "state= fixes the hidden state, which clashes with draw_from=. Give one, or add "
            "jumps= to start in the first and jump to the second."
        )
    return rates


def _given_states(options: Mapping[str, Any], dim: int | None) -> dict[str, list[np.ndarray]]:
    """Return the states that each option gives, all of one dimension."""
    states: dict[str, list[np.ndarray]] = {}
    for option in ("state", "draw_from", "trajectory"):
        if option in options:
            states[option] = []
            for i, value in enumerate(_values_in(option, options[option])):
                states[option].append(as_state(value, _name_of(option, options, i), dim))
                dim = len(states[option][-1])
    return states


def _values_in(option: str, given: Any) -> list[Any]:
    if option == "state":
        return [given]
    if option == "draw_from" and _is_function(given):
        if not accepts(given, None):
            raise InputError(
                "The function in draw_from must take a NumPy Generator, and draw from it so "
                "that seeds work. Write it as lambda rng: ..."
            )
        # A trial draw tells the dimension, and shows mistakes before the first reset.
        return [given(np.random.default_rng(0))]
    if option == "trajectory" and operator.length_hint(given) > MAX_TRAJECTORY:
        raise InputError(
            f"The trajectory is past the limit of {MAX_TRAJECTORY:,} states. "
            "Thin it out, as trajectory[::10] does."
        )
    return as_list(given, option)


def _name_of(option: str, options: Mapping[str, Any], position: int) -> str:
    """Return what errors call one of an option's states."""
    if option == "state":
        return option
    is_drawn = _is_function(options[option])
    return "The state that draw_from returned" if is_drawn else f"{option}[{position}]"


def _source(
    option: str, options: Mapping[str, Any], states: list[np.ndarray], state_class: StateClass
) -> Source:
    admitted = [state_class.admit(s, _name_of(option, options, i)) for i, s in enumerate(states)]
    if option == "draw_from" and _is_function(options[option]):
        return DrawnStates(options[option], state_class)
    return (Trajectory if option == "trajectory" else ListedStates)(np.array(admitted))


def _is_function(value: Any) -> bool:
    return callable(value) and not hasattr(value, "dims")  # a QuTiP object is callable too
