"""The table of ids. It is imported with the package, so it imports nothing heavy."""

from typing import TYPE_CHECKING, Any

import gymnasium

from qbandit_gym.checks import InputError, suggestion

if TYPE_CHECKING:
    from qbandit_gym.problems.problem import Problem
    from qbandit_gym.tasks.task import Task

_ARMS = {
    "Pauli": "Pauli strings (reward ±1)",
    "Projectors": "a list of rank-1 projectors (reward 0 or 1)",
    "Observables": "a list of Hermitian matrices (reward: an eigenvalue)",
    "Rank1": "every rank-1 projector (continuous; reward 0 or 1)",
}
HARD_THEOREMS = {
    "ObservablesMixedHard": 10,
    "ProjectorsMixedHard": 12,
    "PauliMixedHard": 13,
    "PauliPureHard": 14,
    "Rank1MixedHard": 15,
    "Rank1PureHard": 16,
}
DESCRIPTIONS = {
    f"{arms}{states}": f"{states.lower()} state; {description}"
    for arms, description in _ARMS.items()
    for states in ("Mixed", "Pure")
} | {name: f"the hard states of Theorem {number}" for name, number in HARD_THEOREMS.items()}


def full_id(name: str) -> str:
    """Return the id that a short name is registered under."""
    return f"qbandit/{name}-v0"


def short_name(env_id: str) -> str:
    """Return the short name of an id in any form.

    >>> short_name("qbandit_gym:qbandit/PauliMixed-v0"), short_name("rank1pure")
    ('PauliMixed', 'Rank1Pure')
    """
    typed = str(env_id).strip().removeprefix("qbandit_gym:").removeprefix("qbandit/")
    for name in DESCRIPTIONS:
        if name.lower() == typed.lower().removesuffix("-v0"):
            return name
    raise InputError(f"Unknown environment {env_id!r}. {suggestion(typed, DESCRIPTIONS)}")


def register_ids() -> None:
    for name in DESCRIPTIONS:
        gymnasium.register(
            full_id(name),
            entry_point="qbandit_gym.envs.single:QuantumBanditEnv",
            vector_entry_point="qbandit_gym.envs.vector:QuantumBanditVectorEnv",
            kwargs={"name": name},
            # The environments check order and actions themselves; wrappers would slow each step.
            order_enforce=False,
            disable_env_checker=True,
        )


def make_task(env: Any, /, **options: Any) -> "Task":
    """Return the task of a made environment, of an id with its options, or of a task."""
    from qbandit_gym.tasks.task import Task, build_task, task_of

    if isinstance(env, str):
        options.pop("render_mode", None)
        return build_task(short_name(env), options)
    if options:
        raise InputError(
            f"The environment is already made, so {next(iter(options))}= cannot change it. "
            "Pass the option to gymnasium.make, or pass the id here."
        )
    return env if isinstance(env, Task) else task_of(env)


def make_problem(env_id: str, **options: Any) -> "Problem":
    """Return all that a learner may know about an id, without making an environment.

    >>> make_problem("PauliPure").arms.labels
    ['X', 'Y', 'Z']
    """
    return make_task(env_id, **options).problem
