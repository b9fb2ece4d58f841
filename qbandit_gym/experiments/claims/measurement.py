"""Measure agents' regret as one size grows, beside the bounds that hold there."""

import dataclasses
import math
import zlib
from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np

from qbandit_gym import theory
from qbandit_gym.envs.single import QuantumBanditEnv
from qbandit_gym.experiments.claims.verdicts import Estimate
from qbandit_gym.experiments.contestants import player_for
from qbandit_gym.experiments.simulation import Result, play
from qbandit_gym.experiments.worst_case import in_state, worst_case
from qbandit_gym.play.contracts import Player
from qbandit_gym.problems.arms import FiniteArms
from qbandit_gym.problems.arms.pauli import PauliArms
from qbandit_gym.tasks.ids import find_id
from qbandit_gym.tasks.options import make_task
from qbandit_gym.tasks.task import Task

OPTION_OF = {"n": "horizon", "k": "n_arms", "d": "dim"}


@dataclasses.dataclass(frozen=True)
class Experiment:
    """One id at several sizes.

    Attributes:
        variable: Which size grows: "n", "k" or "d".
        runs: The agents, each with its number of runs at every size.
        on_ladder: Score each agent in its worst state of a ladder, not on the id's own states.
        paulis: The only arms left to the agents, where the id itself refuses that choice.
    """

    env: str
    variable: str
    sizes: Sequence[int]
    runs: Mapping[str, int]
    options: Mapping[str, int] = dataclasses.field(default_factory=dict)
    metric: str = "regret"
    on_ladder: bool = False
    paulis: Sequence[str] = ()

    def task_at(self, size: int) -> Task:
        task = make_task(self.env, **self.options, **{OPTION_OF[self.variable]: size})
        if not self.paulis:
            return task
        problem = dataclasses.replace(task.problem, arms=PauliArms.given(self.paulis))
        return dataclasses.replace(task, problem=problem, actual=problem)

    @property
    def setting(self) -> str:
        letters = {option: letter for letter, option in OPTION_OF.items()}
        name = f"{self.env} with {' and '.join(self.paulis)} only" if self.paulis else self.env
        return ", ".join([name, *(f"{letters[o]} = {v:,}" for o, v in self.options.items())])

    @property
    def states(self) -> str:
        if self.on_ladder:
            return "worst state of a ladder"
        return "hard family" if find_id(self.env).theorem else "Haar average"


@dataclasses.dataclass(frozen=True)
class Panel:
    """An experiment's measurements, with an entry for each size.

    Attributes:
        most_regret: What the worst action would lose in the worst state that is tried.
    """

    experiment: Experiment
    tasks: list[Task]
    regret: dict[str, list[Estimate]]
    most_regret: list[float]

    def lower_bounds(self, position: int) -> list[theory.Bound]:
        task, metric = self.tasks[position], self.experiment.metric
        if not self.experiment.on_ladder:
            return theory.lower_bounds(task, metric)
        value = theory.minimax_bound(task, metric)
        label = "lower bound on the worst of all states (minimax)"
        return [theory.Bound(label, value, "lower", "minimax")] if value else []

    def upper_bound(self, agent: str, position: int) -> float | None:
        return theory.upper_bound(self.tasks[position], agent, self.experiment.metric)

    def bites(self, agent: str, position: int) -> bool:
        """Tell whether the agent has an upper bound there that a bad agent could break."""
        return (self.upper_bound(agent, position) or math.inf) < self.most_regret[position]

    def in_regime(self, agent: str, position: int) -> bool:
        """Tell whether the size is so large that the agent's theorem beats the trivial bound."""
        trivial = theory.trivial_bound(self.tasks[position], self.experiment.metric)
        return (self.upper_bound(agent, position) or math.inf) < trivial


@dataclasses.dataclass(frozen=True)
class Bench:
    """Plays experiments.

    Attributes:
        stand_ins: Contestants that play in place of the named agents, and face their bounds.
    """

    quick: bool = False
    seed: int = 0
    workers: int | None = None
    stand_ins: Mapping[str, Any] = dataclasses.field(default_factory=dict)
    _played: dict[tuple[Any, ...], Result] = dataclasses.field(default_factory=dict)

    def pick(self, *, full: Any, quick: Any) -> Any:
        return quick if self.quick else full

    def measure(self, experiment: Experiment) -> Panel:
        tasks = [experiment.task_at(size) for size in experiment.sizes]
        regret = {
            agent: [self._point(experiment, task, agent) for task in tasks]
            for agent in experiment.runs
        }
        most = [
            _most_regret_on_ladder(task)
            if experiment.on_ladder
            else theory.trivial_bound(task, experiment.metric)
            for task in tasks
        ]
        return Panel(experiment, tasks, regret, most)

    def worst_state(self, task: Task, agent: str, metric: str, runs: int) -> Estimate:
        contestant = self.stand_ins.get(agent, agent)
        found = worst_case(task, contestant, runs, self.seed, metric=metric, workers=self.workers)
        return Estimate(found.regret, found.sem, runs)

    def _point(self, experiment: Experiment, task: Task, agent: str) -> Estimate:
        runs, metric = experiment.runs[agent], experiment.metric
        sizes = task.problem.horizon, task.problem.dim, task.problem.arms.n_arms
        key = experiment.setting, experiment.states, sizes, agent, runs
        if key not in self._played:
            # Fits and comparisons need independent points, so each has a seed of its own.
            seed = self.seed * 2**33 + 2 * zlib.crc32(repr(key).encode())
            player = player_for(self.stand_ins.get(agent, agent), task.problem)
            if experiment.on_ladder:
                task = self._worst_rung(task, player, min(max(2, runs // 4), 64), seed + 1)
            self._played[key] = play(task, player, agent, runs, seed, self.workers)
        result = self._played[key]
        return Estimate(result.mean(metric), result.sem(metric), runs)

    def _worst_rung(self, task: Task, player: Player, runs: int, seed: int) -> Task:
        """Return the worst of the states (1 - Δ)I/d + Δσ, for Δ falling from 1 in small steps.

        On a hard family every agent, however bad, has regret of order √n, because the gaps shrink
        with n. An upper bound is only tested by states with gaps of every size.
        """
        dim, horizon, spike = task.problem.dim, task.problem.horizon, _top_rung(task)
        regrets: dict[float, float] = {}

        def rung(delta: float) -> Task:
            return in_state(task, delta * spike + (1 - delta) / dim * np.eye(dim))

        def climb_to(delta: float) -> float:
            """Score one more rung, and return the worst so far."""
            regrets[delta] = play(rung(delta), player, "", runs, seed, self.workers).mean()
            return max(regrets, key=regrets.__getitem__)

        worst, delta = climb_to(1.0), math.sqrt(0.5)
        # The arms have equal traces, so no agent's regret passes Δ times the trivial bound.
        while delta * theory.trivial_bound(task) > regrets[worst] and delta**2 * horizon > 1:
            worst, delta = climb_to(delta), delta * math.sqrt(0.5)
        for step in 2**0.25, 2**0.125:  # Phased Elimination's peaks are narrower than a rung
            for delta in worst / step, worst * step:
                worst = climb_to(delta) if delta < 1 else worst
        return rung(worst)


def _top_rung(task: Task) -> np.ndarray:
    arms, dim = task.problem.arms, task.problem.dim
    if isinstance(arms, FiniteArms):
        basis = arms.eigenspace(arms.n_arms - 1)
    else:
        basis = np.exp(1j * np.arange(dim))[None] / math.sqrt(dim)
    return basis.T @ basis.conj() / len(basis)


def _most_regret_on_ladder(task: Task) -> float:
    _, info = QuantumBanditEnv(in_state(task, _top_rung(task)), per_arm_info=True).reset()
    return task.problem.horizon * float(np.max(info.get("gaps", info["optimal_value"])))
