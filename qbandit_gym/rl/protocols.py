"""What RL learners share: their options, and the two ways to score them."""

import functools
import importlib
import inspect
from abc import ABC, abstractmethod
from collections.abc import Sequence
from typing import Any, ClassVar

import numpy as np

from qbandit_gym.checks import (
    CannotPlay,
    InputError,
    known_options,
    one_of,
    require_memory,
    whole_number,
)
from qbandit_gym.envs.sb3 import require_sb3
from qbandit_gym.play.trial import Trial
from qbandit_gym.play.workers.processes import code_behind, play_in_processes
from qbandit_gym.problems.arms import FiniteArms
from qbandit_gym.problems.observations import observation_size, observation_slices
from qbandit_gym.problems.problem import Problem, problem_of
from qbandit_gym.progress import progress_bar
from qbandit_gym.rl.policy import Policy
from qbandit_gym.tasks.task import MAX_HORIZON, Task

MAX_OBSERVATION_SIZE = 2**13
MAX_TRAININGS = 1000
_OURS_TO_SET = ("policy", "env", "seed", "_init_setup_model")
_COUNTS = {"n_steps", "batch_size", "buffer_size", "n_epochs"}  # which users may write as 1e5
# A process takes as long to import PyTorch as these many rounds take to learn from.
_ROUNDS_WORTH_PROCESSES = 20_000


class Learner(ABC):
    """A Stable-Baselines3 algorithm with defaults for quantum bandits.

    Attributes:
        algorithm: Where its class is, as "module:Class".
        settings: The keyword arguments for that class: the defaults, then the user's.
        train_seeds: Those that the user gave. Run i takes number i modulo their count.
    """

    name: ClassVar[str]
    algorithm: ClassVar[str]
    network: ClassVar[str] = "MlpPolicy"
    plays_finite_arms: ClassVar[bool] = True
    plays_rank1: ClassVar[bool] = True
    plays_runs_apart = False

    def __init__(self, problem: Any, train_seed: int | Sequence[int] | None) -> None:
        self.problem: Problem = problem_of(problem)
        self.train_seeds = _checked_seeds(train_seed)
        if objection := self.objection(self.problem):
            raise CannotPlay(f"{self.name} cannot play this problem: {objection}.")
        module, _, class_name = self.algorithm.partition(":")
        require_sb3(self.name, module)
        self._class = getattr(importlib.import_module(module), class_name)

    @classmethod
    def objection(cls, problem: Problem) -> str | None:
        """Return why the learner cannot play `problem`, or None."""
        online = "-online" * cls.name.endswith("-online")
        if not isinstance(problem.arms, FiniteArms) and not cls.plays_rank1:
            return f"it needs a finite list of arms; use ppo{online} or sac{online}"
        if isinstance(problem.arms, FiniteArms) and not cls.plays_finite_arms:
            return f"it needs the continuous actions of Rank1; use ppo{online} or dqn{online}"
        if (size := _observation_size(problem)) > MAX_OBSERVATION_SIZE:
            return (
                f"its statistics have {size:,} entries, past the limit of "
                f"{MAX_OBSERVATION_SIZE:,} for a network; use fewer arms or a smaller system"
            )
        return None

    @abstractmethod
    def defaults(self) -> dict[str, Any]:
        """Return the tuned keyword arguments for the algorithm's class."""

    @abstractmethod
    def play_trial(self, trial: Trial, workers: int = 1) -> None:
        """Fill in `trial`."""

    def _configure(self, settings: dict[str, Any], n_envs: int) -> None:
        own = [name for name in inspect.signature(type(self)).parameters if name != "settings"]
        theirs = [n for n in inspect.signature(self._class).parameters if n not in _OURS_TO_SET]
        known_options(self.name, settings, own[1:] + theirs)
        self.settings: dict[str, Any] = {"device": "cpu"} | self.defaults() | settings
        for name in self.settings.keys() & _COUNTS:
            self.settings[name] = whole_number(name, self.settings[name], 1)
        rows = self.settings.get("buffer_size") or n_envs * self.settings["n_steps"]
        require_memory(
            12 * rows * _observation_size(self.problem),
            f"A buffer of {rows:,} steps for {self.name}",
            "Lower n_envs, n_steps or buffer_size.",
        )
        self._build = functools.partial(self._class, self.network, **self.settings)
        if settings:
            self._try_settings(n_envs)

    def _try_settings(self, n_envs: int) -> None:
        """Build a model and drop it, so that a bad value shows before anyone has played."""
        from qbandit_gym.rl.training import build_unused

        try:
            build_unused(self._build, self.problem, n_envs)
        except (AssertionError, TypeError, ValueError) as error:
            raise InputError(
                f"Stable-Baselines3 refuses the options of {self.name}: {error}"
            ) from error


class TrainedAcrossStates(Learner):
    """Train once on many hidden states, then score the frozen model on unseen ones.

    Args:
        steps: The training budget, which is never exceeded. Training costs no regret.
        train_seed: The seed of the training; by default the experiment's. A list trains a model
            for each, and they take the runs in turn, so that errors cover the luck of training.
        train_horizon: The rounds of a training episode. Default: the horizon, but at most 100 or
            10 for each arm (each feature of Rank1), whichever is more. Long episodes spend the
            budget on few states, and observations give the time left as a share anyway.
        n_envs: How many environments it trains in at once.
        deterministic: Whether to score its likeliest actions instead of sampled ones.
        train_on: "class" draws training states from the problem's class, which is all that
            the bandit agents know. "env" draws them as the environment does, from `draw_from=` or
            a hard family, though never from a fixed `state=`.
        settings: Keyword arguments for the Stable-Baselines3 class.
    """

    default_steps: ClassVar[int]
    default_envs: ClassVar[int]
    is_frozen = False  # whether it keeps its latest models, whatever it is asked to play

    def __init__(
        self,
        problem: Any,
        *,
        steps: int | None = None,
        train_seed: int | Sequence[int] | None = None,
        train_horizon: int | None = None,
        n_envs: int | None = None,
        deterministic: bool = False,
        train_on: str = "class",
        **settings: Any,
    ) -> None:
        super().__init__(problem, train_seed)
        self.steps = whole_number("steps", self.default_steps if steps is None else steps, 0)
        if train_horizon is None:
            arms = self.problem.arms
            unknowns = arms.n_arms or arms.feature_dim
            rate = self.problem.change_rate  # a tracker remembers about 1/√rate rounds
            settled = 10 * max(10, unknowns, int(rate**-0.5) if rate else 0)
            train_horizon = min(self.problem.horizon, settled)
        self.train_horizon = whole_number("train_horizon", train_horizon, 1, MAX_HORIZON)
        if n_envs is None:  # a small budget goes to a few whole episodes, not to many beginnings
            n_envs = min(max(self.steps // (8 * self.train_horizon), 8), self.default_envs)
        self.n_envs = whole_number("n_envs", n_envs, 1)
        if not isinstance(deterministic, bool):
            raise InputError(f"deterministic must be True or False, not {deterministic!r}.")
        self.deterministic = deterministic
        self.train_on = one_of("train_on", train_on, ("class", "env"))
        self._configure(settings, self.n_envs)
        self._is_several = np.ndim(train_seed) > 0  # type: ignore[arg-type]
        self._trained: tuple[Any, list[Any]] = None, []  # what they were trained on, and the models

    def train(self, task: Task, seed: int, progress: bool | None = False) -> Any:
        """Return `model` for an experiment. It is kept until it needs other training."""
        from qbandit_gym.rl.training import train_across_states

        if self.train_on == "class":
            task = Task.declared_by(task.problem).with_observation(task.observation)
        elif task.source.is_fixed:
            task = task.with_source(task.state_class)
        seeds = self.train_seeds or [seed]
        key = (task.problem, task.observation, task.source, seeds)
        if self._trained[0] != key:
            lessons = task.with_source(task.source).with_horizon(self.train_horizon)
            style = {"desc": f"training {self.name}", "unit": " steps", "unit_scale": True}
            with progress_bar(progress, **style) as bar:
                budget = self._build, lessons, self.n_envs, self.steps
                self._trained = key, [train_across_states(*budget, each, bar) for each in seeds]
        return self.model

    @property
    def model(self) -> Any:
        """The latest model, or a list if `train_seed` was one."""
        return self._trained[1] if self._is_several else self._trained[1][0]

    def play_trial(self, trial: Trial, workers: int = 1) -> None:
        if not self.is_frozen:
            self.train(trial.task, trial.seed, trial.progress)
        models = self._trained[1]
        for turn, model in enumerate(models):
            own = trial.part((turn - trial.runs.start) % len(models), len(trial.runs), len(models))
            Policy.from_model(model, deterministic=self.deterministic).play_trial(own)
        if self.train_seeds:
            seeds = np.take(self.train_seeds, trial.runs, mode="wrap")
            trial.scores.arrays["train_seeds"] = seeds


class LearningOnline(Learner):
    """Learn from scratch within each run, where every training step counts as regret.

    Args:
        steps: Stop learning after so many rounds, and play on. Default: the horizon.
        train_seed: Other networks on the same states. Each run trains its own in any case.
        settings: Keyword arguments for the Stable-Baselines3 class.
    """

    plays_runs_apart = True  # so a sweep may save and spread them one by one

    def __init__(
        self,
        problem: Any,
        *,
        steps: int | None = None,
        train_seed: int | Sequence[int] | None = None,
        **settings: Any,
    ) -> None:
        super().__init__(problem, train_seed)
        horizon = self.problem.horizon
        self.steps = horizon if steps is None else min(whole_number("steps", steps, 0), horizon)
        self._never_stops = steps is None
        self._configure(settings, 1)

    def play_trial(self, trial: Trial, workers: int = 1) -> None:
        from qbandit_gym.rl.training import learn_online

        runs, horizon = len(trial.runs), trial.task.problem.horizon
        steps = horizon if self._never_stops else min(self.steps, horizon)
        play = functools.partial(learn_online, self._build, steps, self.train_seeds or [0])
        is_long = min(workers, runs) > 1 and runs * steps >= _ROUNDS_WORTH_PROCESSES
        # Processes, since Stable-Baselines3 draws from global generators that threads would share.
        if is_long and (code := code_behind(play, trial.task.sources)):
            play_in_processes(play, code, trial, 0, 1, min(workers, runs))
        else:
            play(trial)


def _checked_seeds(train_seed: Any) -> list[int]:
    if train_seed is None:
        return []
    listed = train_seed if isinstance(train_seed, list | tuple | range) else np.ravel(train_seed)
    whole_number("the number of seeds in train_seed", len(listed), 1, MAX_TRAININGS)
    seeds = [whole_number("train_seed", seed, 0, 2**63 - 1) for seed in listed]
    if len(set(seeds)) < len(seeds):
        raise InputError(f"train_seed={seeds} repeats a seed, and so a model. List each once.")
    return seeds


def _observation_size(problem: Problem) -> int:
    return observation_size(observation_slices(problem, "statistics"))
