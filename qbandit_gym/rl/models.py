"""Play anything with Stable-Baselines3's `predict`."""

import itertools
import os
from collections.abc import Callable
from pathlib import Path
from typing import Any

import numpy as np
from scipy.special import ndtri

from qbandit_gym._compiled.random import words
from qbandit_gym.checks import InputError, true_or_false
from qbandit_gym.problems.observations import OBSERVATIONS, observation_slices, observation_space
from qbandit_gym.rl.saved import (
    find_statistics,
    load_model,
    load_statistics,
    saw_changed,
    saw_normalised,
)
from qbandit_gym.seeds import Salt
from qbandit_gym.tasks.task import Task


class Model:
    """What `Policy.from_model` plays."""

    def __init__(self, model: Any, deterministic: bool, vec_normalize: Any) -> None:
        deterministic = true_or_false("deterministic", deterministic)
        path = None
        if isinstance(model, str | os.PathLike):
            path = Path(str(model).strip()).expanduser()
            model, history = load_model(path)
        elif hasattr(model, "predict"):
            history = getattr(model, "__dict__", {})
        else:
            raise InputError(
                f"Expected a model with predict() or the path of a .zip, not {model!r}. "
                "A function of observations goes in Policy(fn)."
            )
        self.name = path.name.removesuffix(".zip") if path else type(model).__name__
        self.predict = model.predict
        if vec_normalize is None:
            vec_normalize = history.get("_vec_normalize_env")
        if vec_normalize is None and saw_normalised(history):
            vec_normalize = find_statistics(self.name, path)
        self._statistics = None if vec_normalize is None else load_statistics(vec_normalize)
        self._lacks_wrapper = vec_normalize is None and saw_changed(history)
        self._model, self._deterministic = model, bool(deterministic)

    def stateful_policy(self, task: Task, seeds: np.ndarray) -> Callable[..., Any]:
        """Return what plays one batch of episodes, as `Policy(stateful=True)` takes it."""
        self._check_spaces(task)
        network = getattr(self._model, "policy", self._model)
        # Anyone else's `predict` may change the network's actions, so it does its own sampling.
        library = getattr(self._model.predict, "__module__", None) or ""
        is_sb3 = library.startswith(("stable_baselines3.", "sb3_contrib."))
        head = getattr(getattr(network, "actor", network), "action_dist", None) if is_sb3 else None
        rounds = itertools.count()

        def act(observations: np.ndarray, state: Any, episode_start: np.ndarray) -> Any:
            played = next(rounds)
            if self._statistics is not None:
                observations = self._statistics.normalize_obs(observations)
            actions, state = self._model.predict(
                observations,
                state=state,
                episode_start=episode_start,
                deterministic=self._deterministic or is_sb3,
            )
            if self._deterministic or head is None:  # DQN and TD3 have no law to sample from
                return actions, state
            return _sample(head.distribution, network.squash_output, seeds, played), state

        return act

    def _check_spaces(self, task: Task) -> None:
        problem = task.problem
        action_space = getattr(self._model, "action_space", problem.action_space)
        if action_space != problem.action_space:
            raise InputError(
                f"{self.name} acts in {action_space}, but {task.name} with these options takes "
                f"{problem.action_space}. Use the id and options that it was trained on."
            )
        shapes = {o: observation_space(observation_slices(problem, o)).shape for o in OBSERVATIONS}
        for owner in (self._model, self._statistics):
            shape = getattr(getattr(owner, "observation_space", None), "shape", None)
            if shape not in (None, shapes[task.observation]):
                fitting = [f"Pass observation={o!r}." for o in OBSERVATIONS if shapes[o] == shape]
                remedy = "Use the options it was trained with; other wrappers go in a Policy(fn)."
                raise InputError(
                    f"{self.name if owner is self._model else 'The VecNormalize'} takes "
                    f"observations of shape {shape}, but this environment gives "
                    f"{shapes[task.observation]}. {fitting[0] if fitting else remedy}"
                )
        if self._lacks_wrapper:
            raise InputError(
                f"{self.name} was trained behind a wrapper that changes observations, which would "
                "be skipped here. Apply the change and call predict in a Policy(fn), with "
                "stateful=True if the wrapper has a memory."
            )


def _sample(law: Any, is_squashed: bool, seeds: np.ndarray, played: int) -> np.ndarray:
    """Draw from the law that `predict` has just built, with a random stream for each run.

    PyTorch's own sampling would make a run depend on its place in the batch.
    """
    is_discrete = hasattr(law, "probs")
    count = 1 if is_discrete else law.loc.shape[1]
    draws = ((words(seeds, Salt.AGENT, count, played * count) >> np.uint64(12)) + 0.5) * 2.0**-52
    if is_discrete:
        below = law.probs.cpu().numpy().cumsum(axis=1, dtype=np.float64)
        return (below < draws * below[:, -1:]).sum(axis=1)
    actions = law.loc.cpu().numpy() + law.scale.detach().cpu().numpy() * ndtri(draws)
    return (np.tanh(actions) if is_squashed else actions.clip(-1, 1)).astype(np.float32)
