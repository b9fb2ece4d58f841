"""Score a function of observations, or a trained model, on many runs at once."""

import os
from collections.abc import Callable
from typing import Any

import numpy as np

from qbandit_gym._compiled.random import stream_key
from qbandit_gym.checks import InputError, whole_number
from qbandit_gym.envs.vector import QuantumBanditVectorEnv
from qbandit_gym.play.trial import Trial
from qbandit_gym.rl.isolation import isolated
from qbandit_gym.seeds import Salt
from qbandit_gym.tasks.engines.bandits import Bandits
from qbandit_gym.tasks.task import Task

Actor = Callable[[np.ndarray], Any]  # a batch of observations -> a batch of actions

BATCH_SIZE = 128
_BATCH_BYTES = 2**27


class Policy:
    """A contestant made of `fn`, which maps a batch of observations to a batch of actions.

    Batches always have the same size, and spare episodes fill up the last, so that a run's result
    does not depend on the number of runs. The global generators of NumPy and PyTorch are seeded
    for each batch, so `fn` may draw from them.

    Args:
        name: The label in tables and plots. Default: the name of `fn`.
        batch_size: The number of rows that `fn` gets; fewer for very large problems.

    >>> import qbandit_gym
    >>> always_x = Policy(lambda observations: np.zeros(len(observations), int))
    >>> qbandit_gym.simulate("PauliPure", always_x, state=[1, 0], horizon=10).mean()
    10.0
    """

    def __init__(self, fn: Actor, *, name: str | None = None, batch_size: int = BATCH_SIZE) -> None:
        if not callable(fn):
            raise InputError(
                f"Policy takes a function of a batch of observations, not {fn!r}. "
                "A model, or the path of a saved one, goes in Policy.from_model."
            )
        self.fn = fn
        self.name = name or getattr(fn, "__name__", type(fn).__name__).replace("<lambda>", "policy")
        self.batch_size = whole_number("batch_size", batch_size, 1, 2**20)

    @staticmethod
    def from_model(
        model: Any, *, deterministic: bool = False, vec_normalize: Any = None
    ) -> "Policy":
        """Return a contestant for anything with Stable-Baselines3's `predict`, or a saved `.zip`.

        Args:
            deterministic: Play the likeliest action, instead of sampling as in training.
            vec_normalize: The `VecNormalize` it was trained with, or the path of its pickle.
                Default: the model's own, or the pickle beside the `.zip`. It is never updated.
        """
        from qbandit_gym.rl.models import ModelPolicy

        return ModelPolicy(model, deterministic, vec_normalize)

    def play_trial(self, trial: Trial, workers: int = 1) -> None:
        """Fill in `trial`. It is played in this process, a batch at a time."""
        size = max(1, min(self.batch_size, _BATCH_BYTES // Bandits.bytes_per_run(trial.task)))
        envs = QuantumBanditVectorEnv(trial.task, size)
        for start in range(0, len(trial.seeds), size):
            part = trial.part(start, start + size)
            seeds = np.resize(part.seeds, size)
            with isolated(int(stream_key(seeds, Salt.AGENT)[0])):
                self._play_batch(self._actor(trial.task, seeds), envs, seeds, part)

    def _actor(self, task: Task, seeds: np.ndarray) -> Actor:
        """Return what chooses the actions in one batch of episodes."""
        return self.fn

    def _play_batch(
        self, act: Actor, envs: QuantumBanditVectorEnv, seeds: np.ndarray, trial: Trial
    ) -> None:
        observations, _ = envs.reset(seed=seeds)
        runs, played = len(trial.seeds), 0
        for checkpoint, goal in enumerate(trial.rounds.tolist()):
            for _ in range(played, goal):
                if trial.stop[0]:
                    return
                actions = act(observations)
                if hasattr(actions, "detach"):  # a PyTorch tensor
                    actions = actions.detach().cpu().numpy()
                try:
                    observations, _, _, _, info = envs.step(actions)
                except InputError as error:
                    raise InputError(f"{self.name} returned bad actions. {error}") from None
            trial.played[:] = played = goal
            trial.regret[:, checkpoint] = info["regret"][:runs]
            if "trace_regret" in info:
                trial.trace_regret[:, checkpoint] = info["trace_regret"][:runs]


def as_policy(model: Any | str | os.PathLike[str]) -> Policy:
    """Return the contestant for a model, or for the path of a saved one."""
    return model if isinstance(model, Policy) else Policy.from_model(model)
