"""Score a function of observations, or a trained model, on many runs at once."""

from collections.abc import Callable
from typing import Any

import numpy as np

from qbandit_gym.checks import InputError, accepts, true_or_false, whole_number
from qbandit_gym.play.batched_loop import Actor, play_in_batches
from qbandit_gym.play.trial import Trial
from qbandit_gym.tasks.task import Task

BATCH_SIZE = 128
Chooser = Callable[[np.ndarray], Any]  # a batch of observations -> a batch of actions


class Policy:
    """A contestant made of `fn`, which maps a batch of observations to a batch of actions.

    Batches always have the same size, and spare episodes fill up the last, so that a run's result
    does not depend on the number of runs. The global generators of NumPy and PyTorch are seeded
    for each batch, so `fn` may draw from them.

    Args:
        stateful: Call `fn(observations, state, episode_start)`, which returns `(actions, state)`.
            In a batch's first round `state` is None, and `episode_start` is True in every row.
        name: The label in tables and plots. Default: the name of `fn`.
        batch_size: The number of rows that `fn` gets; fewer for very large problems.

    >>> import qbandit_gym
    >>> always_x = Policy(lambda observations: np.zeros(len(observations), int))
    >>> qbandit_gym.simulate("PauliPure", always_x, state=[1, 0], horizon=10).mean()
    10.0
    """

    plays_runs_apart = False

    def __init__(
        self,
        fn: Callable[..., Any],
        *,
        stateful: bool = False,
        name: str | None = None,
        batch_size: int = BATCH_SIZE,
    ) -> None:
        if not callable(fn):
            raise InputError(
                f"Policy takes a function of a batch of observations, not {fn!r}. "
                "A model, or the path of a saved one, goes in Policy.from_model."
            )
        self.fn, self.stateful = fn, true_or_false("stateful", stateful)
        if stateful and not accepts(fn, None, None, None):
            raise InputError("With stateful=True, define fn(observations, state, episode_start).")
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
        from qbandit_gym.rl.models import Model

        return _ModelPolicy(Model(model, deterministic, vec_normalize))

    def play_trial(self, trial: Trial, workers: int = 1) -> None:
        """Fill in `trial`. It is played in this process, a batch at a time."""

        def new_actor(seeds: np.ndarray) -> Actor:
            return Actor(self._chooser(trial.task, seeds.view(np.uint64)))

        play_in_batches(trial, new_actor, self.batch_size, trial.task.observation, self.name)

    def _chooser(self, task: Task, seeds: np.ndarray) -> Chooser:
        """Return what chooses the actions in one batch of episodes."""
        return with_memory(self.fn) if self.stateful else self.fn


class _ModelPolicy(Policy):
    def __init__(self, model: Any) -> None:
        super().__init__(model.predict, name=model.name)
        self._model = model

    def _chooser(self, task: Task, seeds: np.ndarray) -> Chooser:
        return with_memory(self._model.stateful_policy(task, seeds))


def with_memory(fn: Callable[[np.ndarray, Any, np.ndarray], tuple[Any, Any]]) -> Chooser:
    """Return a function of observations that keeps the state of `fn` through one batch."""
    state, is_first = None, True

    def choose(observations: np.ndarray) -> Any:
        nonlocal state, is_first
        returned = fn(observations, state, np.full(len(observations), is_first))
        if not (isinstance(returned, tuple) and len(returned) == 2):
            raise InputError(
                f"A stateful policy returns the pair (actions, state), not a "
                f"{type(returned).__name__}. Return both, or leave out stateful=True."
            )
        (actions, state), is_first = returned, False
        return actions

    return choose
