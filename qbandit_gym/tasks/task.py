"""A problem together with its source of hidden states."""

import dataclasses
from typing import Any

import numpy as np

from qbandit_gym.checks import InputError, whole_number
from qbandit_gym.problems.problem import Problem, wrappers_of
from qbandit_gym.tasks.ids import Id
from qbandit_gym.tasks.sources import Source, StateClass, Trajectory

MAX_HORIZON = 10**12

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
        problem: What agents are told.
        actual: The same with all noise and motion, whether or not they are declared.
        state_class: The states that `problem` allows.
        source, jump_source: Where a run's first state comes from, and each state after a jump.
    """

    id: Id
    problem: Problem
    actual: Problem
    state_class: StateClass
    source: Source
    jump_source: Source
    observation: str

    @classmethod
    def declared_by(cls, problem: Problem) -> "Task":
        """Return the task that `problem` describes in full: any state of its class may come."""
        row = Id(problem.arms.kind, is_pure=problem.rank == 1)
        states = StateClass(problem.dim, problem.rank, row.is_pure)
        return cls(row, problem, problem, states, states, states, "last")

    @property
    def name(self) -> str:
        """The short id, such as "PauliMixed"."""
        return self.id.name

    @property
    def totals(self) -> tuple[str, ...]:
        """The running sums that its engine keeps, and that info and `Scores` have by name."""
        guesses_a_ket = self.problem.arms.guess_states and self.id.is_pure
        return ("regret", "trace_regret") if guesses_a_ket else ("regret",)

    @property
    def sources(self) -> tuple[Source, Source]:
        """The parts that may hold a user's code."""
        return self.source, self.jump_source

    @property
    def moves(self) -> bool:
        """Whether the hidden state may change within a run."""
        return self.actual.change_rate > 0 or isinstance(self.source, Trajectory)

    def admit_start(self, value: Any, name: str = "state") -> np.ndarray:
        """Return a user's state for one run to start in."""
        if isinstance(self.source, Trajectory):
            raise InputError(
                f"trajectory= sets the state of every round, which clashes with {name}. "
                "Leave one of them out."
            )
        return self.state_class.admit(value, name)

    def with_horizon(self, horizon: int) -> "Task":
        """Return the same task for another number of rounds."""
        horizon = whole_number("horizon", horizon, 1, MAX_HORIZON)
        problem = dataclasses.replace(self.problem, horizon=horizon)
        actual = dataclasses.replace(self.actual, horizon=horizon)
        source = hard_source(self.id, problem) if self.id.theorem else self.source
        return dataclasses.replace(self, problem=problem, actual=actual, source=source)

    def with_observation(self, observation: str) -> "Task":
        return dataclasses.replace(self, observation=observation)

    def with_source(self, source: Source) -> "Task":
        """Return the same problem with other hidden states to start from."""
        return dataclasses.replace(self, id=self.id.general, source=source)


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


def hard_source(row: Id, problem: Problem) -> Source:
    """Return the states of a hard id, or refuse what its theorem leaves out."""
    from qbandit_gym.tasks.hard.families import FAMILIES

    assert row.theorem
    try:
        return FAMILIES[row.theorem](problem)
    except InputError as reason:
        raise InputError(f"{row.name}: {reason} {row.general.name} has no such limit.") from None
