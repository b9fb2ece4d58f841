"""The two protocols, as calls to Stable-Baselines3."""

from collections.abc import Callable
from typing import Any

import gymnasium
import numpy as np
from stable_baselines3.common.logger import Logger
from stable_baselines3.common.vec_env.base_vec_env import VecEnvStepReturn
from tqdm.auto import tqdm

from qbandit_gym.envs.sb3_env import QuantumBanditVecEnv
from qbandit_gym.envs.single import QuantumBanditEnv
from qbandit_gym.play.batched_loop import Match
from qbandit_gym.play.isolation import isolated
from qbandit_gym.play.trial import Trial
from qbandit_gym.problems.problem import Problem
from qbandit_gym.seeds import Salt, child_seeds
from qbandit_gym.tasks.task import Task

Builder = Callable[..., Any]  # (env=, seed=) -> an untrained model


def train_across_states(
    build: Builder, task: Task, n_envs: int, steps: int, seed: int, bar: tqdm
) -> Any:
    """Return a model trained for at most `steps` steps, a new hidden state in every episode.

    A vector environment's seeds have the top bit set, and those of experiments never do.
    """

    def count_step(*_: Any) -> bool:
        bar.update(n_envs)
        return True

    with isolated(0):
        model = _new_model(build, _ScaledVecEnv(task, n_envs), seed)
        # SB3 finishes a rollout once begun, so the budget is rounded down to whole ones.
        rollout = n_envs * (model.n_steps if hasattr(model, "n_steps") else model.train_freq[0])
        bar.reset(steps - steps % rollout)
        return model.learn(steps - steps % rollout, count_step, log_interval=None)


def learn_online(build: Builder, steps: int, train_seeds: list[int], trial: Trial) -> None:
    """Fill in each run with a new model, which learns during the first `steps` rounds."""
    for run in trial.parts(1):
        seed = int(run.seeds[0]) ^ train_seeds[run.runs.start % len(train_seeds)]
        _learn_in(_ScoredEpisode(run), build, steps, seed)


def _learn_in(env: "_ScoredEpisode", build: Builder, steps: int, seed: int) -> None:
    with isolated(0):
        model = _new_model(build, env, seed)
        model.learn(steps, lambda *_: env.played < steps, log_interval=None)
        is_greedy = hasattr(model, "q_net")
        while env.played < env.problem.horizon:
            env.step(model.predict(env.observation, deterministic=is_greedy)[0])


def build_unused(build: Builder, problem: Problem, n_envs: int) -> None:
    """Build a model for `problem`, for the sake of the checks that this makes."""
    with isolated(0):
        build(env=QuantumBanditVecEnv(Task.declared_by(problem), n_envs))


def _new_model(build: Builder, env: Any, seed: int) -> Any:
    model = build(env=env, seed=int(child_seeds(seed, Salt.TRAINING, 1)[0]) % 2**32)
    if not model.verbose and model.tensorboard_log is None:
        model.set_logger(Logger(None, []))  # the default one leaves a folder behind for each model
    return model


def _scaled(rewards: Any, problem: Problem) -> Any:
    """Map rewards to [-1, 1], so that one set of hyperparameters suits any units."""
    low, high = problem.arms.reward_range
    return (rewards - (low / 2 + high / 2)) / problem.arms.outcome_table.half_range


class _ScaledVecEnv(QuantumBanditVecEnv):
    def step_wait(self) -> VecEnvStepReturn:
        observations, rewards, dones, infos = super().step_wait()
        return observations, _scaled(rewards, self.problem), dones, infos


class _ScoredEpisode(gymnasium.Env[np.ndarray, Any]):
    """The one episode of a run. Its regret goes into the trial, and not to the learner."""

    def __init__(self, trial: Trial) -> None:
        env = QuantumBanditEnv(trial.task)
        self.problem, self._rounds = env.problem, trial.scores.rounds
        self.observation_space, self.action_space = env.observation_space, env.action_space
        self.observation, _ = env.reset(seed=int(trial.seeds[0]))
        self._match = Match(env, trial)
        self.played = self._checkpoint = 0

    def reset(self, **_: Any) -> tuple[np.ndarray, dict[str, Any]]:
        """Go on with the same episode, whatever seed the learner passes."""
        return self.observation, {}

    def step(self, action: Any) -> tuple[np.ndarray, float, bool, bool, dict[str, Any]]:
        self.observation, reward, terminated, _, _ = self._match.step(action)
        self.played += 1
        if self.played == self._rounds[self._checkpoint]:
            self._match.note(self._checkpoint, action, lambda: None)
            self._checkpoint += 1
        return self.observation, _scaled(reward, self.problem), terminated, False, {}
