"""Play from Python: the episodes of a vector environment in step, or of a single one."""

import contextlib
import functools
from collections.abc import Callable
from typing import Any, NamedTuple

import numpy as np

from qbandit_gym._compiled import kernel
from qbandit_gym._compiled.random import stream_key
from qbandit_gym.checks import InputError
from qbandit_gym.envs.single import QuantumBanditEnv
from qbandit_gym.envs.vector import QuantumBanditVectorEnv
from qbandit_gym.play.isolation import isolated
from qbandit_gym.play.scorer import Scorer, Tape, new_scorer, new_tape
from qbandit_gym.play.trial import Trial
from qbandit_gym.problems.outcomes import Outcomes
from qbandit_gym.seeds import Salt, child_seeds
from qbandit_gym.tasks.engines.bandits import Bandits
from qbandit_gym.tasks.engines.engine import Engine

_BATCH_BYTES = 2**27


class Actor(NamedTuple):
    """What plays a match. Without a recommendation, its latest actions are judged."""

    act: Callable[[np.ndarray], Any]  # observations -> actions
    update: Callable[[Any, Any], Any] = lambda actions, rewards: None
    recommend: Callable[[], Any] = lambda: None


@kernel
def _note_round(
    tape: Tape, outcomes: Outcomes, played: int, actions: np.ndarray, rewards: np.ndarray
) -> None:
    for run in range(len(rewards)):
        action = actions[run]
        tape.note(run, played, action, outcomes.outcome_of_reward(action, rewards[run]))


@kernel
def _judge(scorer: Scorer, checkpoint: int, engine: Engine, recommended: np.ndarray) -> None:
    for run in range(len(scorer.played)):
        scorer.judge(run, checkpoint, engine, recommended[run])


@kernel
def _note_checkpoint(scorer: Scorer, checkpoint: int) -> None:
    for run in range(len(scorer.played)):
        scorer.note(run, checkpoint)


class Match:
    """Scores the episodes of `env` into the rows of `trial`. Episodes past those are spare.

    Attributes:
        step: The environment's own, unless rounds are recorded.
    """

    def __init__(self, env: QuantumBanditEnv | QuantumBanditVectorEnv, trial: Trial) -> None:
        self._env, self._trial, self._arms = env, trial, trial.task.problem.arms
        self._scorer, self._tape = new_scorer(trial, env.bandits), new_tape(trial, env.bandits)
        self._note = _note_checkpoint.bind(self._scorer, 0)
        self._played = 0
        self.step: Callable[[Any], Any] = env.step if self._tape is None else self._taped_step

    def play(self, actor: Actor, observations: np.ndarray) -> None:
        """Play to the horizon, from the first `observations`."""
        act, step, update, played = actor.act, self.step, actor.update, 0
        for checkpoint, goal in enumerate(self._trial.scores.rounds.tolist()):
            for _ in range(played, goal):
                actions = act(observations)
                observations, rewards, _, _, _ = step(actions)
                update(actions, rewards)
            played = goal
            self.note(checkpoint, actions, actor.recommend)

    def note(self, checkpoint: int, latest: Any, recommend: Callable[[], Any]) -> None:
        """Record a checkpoint that has just been reached."""
        self._note(self._scorer, checkpoint)
        if len(self._scorer.simple_regret):
            recommended = recommend()
            actions = self._checked(latest if recommended is None else recommended)
            _judge(self._scorer, checkpoint, self._env.bandits.engine, actions)

    def _taped_step(self, actions: Any) -> Any:
        stepped = self._env.step(actions)
        rewards = np.atleast_1d(stepped[1])[: len(self._trial.runs)]
        outcomes = self._arms.outcome_table
        _note_round(self._tape, outcomes, self._played, self._checked(actions), rewards)
        self._played += 1
        return stepped

    def _checked(self, actions: Any) -> np.ndarray:
        if isinstance(self._env, QuantumBanditVectorEnv):
            return self._env.checked_actions(actions)
        return np.array([self._arms.check_action(actions)])


def play_in_batches(
    trial: Trial, new_actor: Callable[[np.ndarray], Actor], size: int, observation: str, name: str
) -> None:
    """Fill in `trial`, with a new actor for the seeds of each batch.

    The experiment's next runs fill up the last batch, so that no run depends on their number.
    """
    size = max(1, min(size, _BATCH_BYTES // Bandits.bytes_per_run(trial.task)))
    envs = QuantumBanditVectorEnv(trial.task.with_observation(observation), size)
    for part in trial.parts(size):
        step = part.runs.step
        seeds = child_seeds(trial.seed, Salt.RUNS, size * step, part.runs.start)[::step].copy()
        with isolated(int(stream_key(seeds, Salt.AGENT)[0])):
            match = Match(envs, part)
            match.step = functools.partial(_blaming, name, match.step)
            match.play(_in_numpy(new_actor(seeds.astype(np.int64))), envs.reset(seed=seeds)[0])


def _blaming(name: str, step: Callable[[Any], Any], actions: Any) -> Any:
    try:
        return step(actions)
    except InputError as error:
        raise InputError(f"{name} returned bad actions. {error}") from None


def _in_numpy(actor: Actor) -> Actor:
    def array_of(actions: Any) -> Any:
        if type(actions) is np.ndarray or actions is None:
            return actions
        if hasattr(actions, "detach"):  # a PyTorch tensor
            return actions.detach().cpu().numpy()
        with contextlib.suppress(ValueError):  # the environment says what is wrong with them
            return np.asarray(actions)
        return actions

    act, update, recommend = actor
    return Actor(lambda rows: array_of(act(rows)), update, lambda: array_of(recommend()))
