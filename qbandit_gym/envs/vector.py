"""The native Gymnasium vector environment."""

import functools
from collections.abc import Callable, Sequence
from typing import Any

import numpy as np
from gymnasium.error import ResetNeeded
from gymnasium.vector import AutoresetMode, VectorEnv
from gymnasium.vector.utils import batch_space

from qbandit_gym._compiled import by_ndim, kernel
from qbandit_gym._compiled.random import Salt, child_seeds, seed_array, stream_key
from qbandit_gym.checks import InputError, one_of, whole_number
from qbandit_gym.envs.episodes import Episodes, Rounds
from qbandit_gym.envs.ids import make_task
from qbandit_gym.envs.single import METADATA, checked_render_mode
from qbandit_gym.problems.observations import observation_slices, observation_space
from qbandit_gym.problems.task import Task


def _is_arm(action: int, n_arms: int) -> bool:
    return 0 <= action < n_arms


def _is_ket(action: np.ndarray, n_arms: int) -> bool:
    total = 0.0
    for i in range(len(action)):
        total += action[i]
    return np.isfinite(total)


_is_valid = by_ndim(scalar=_is_arm, vector=_is_ket)


@kernel
def _step(
    rounds: Rounds,
    actions: np.ndarray,
    left_at_end: int,
    rewards: np.ndarray,
    gaps: np.ndarray,
    ended: np.ndarray,
) -> int:
    """Step the runs that have not ended. Return how many end now, or -1 - (a bad action's run)."""
    for run in range(len(actions)):
        if not _is_valid(actions[run], rounds.counts.shape[1]) and rounds.left[run] > left_at_end:
            return -1 - run
    n_ended = 0
    for run in range(len(actions)):
        is_playing = rounds.left[run] > left_at_end
        rewards[run], gaps[run] = rounds.play(run, actions[run]) if is_playing else (0.0, 0.0)
        ended[run] = is_playing and rounds.left[run] == left_at_end
        n_ended += ended[run]
    return n_ended


class QuantumBanditVectorEnv(VectorEnv[np.ndarray, np.ndarray, np.ndarray]):
    """Many quantum bandits, stepped by one kernel call. Make one with `gymnasium.make_vec`.

    `reset(seed=[a, b, ...])` plays the episodes of single environments with those seeds. One
    integer is hashed into a seed for each, so that seeds 0 and 1 share no hidden state.
    """

    def __init__(
        self,
        name: str | Task,
        num_envs: int = 1,
        autoreset_mode: AutoresetMode | str = AutoresetMode.NEXT_STEP,
        render_mode: str | None = None,
        max_episode_steps: int | None = None,
        disable_env_checker: bool | None = None,
        **options: Any,
    ) -> None:
        self.num_envs = whole_number("num_envs", num_envs, 1)
        self.autoreset_mode = _checked_autoreset_mode(autoreset_mode)
        self.metadata = METADATA | {"autoreset_mode": self.autoreset_mode}
        self.render_mode = checked_render_mode(render_mode)
        self.task = make_task(name, **options)
        self.problem = problem = self.task.problem
        self._left_at_end = 0
        if max_episode_steps not in (None, -1):
            limit = whole_number("max_episode_steps", max_episode_steps, 1)
            self._left_at_end = max(problem.horizon - limit, 0)
        self._episodes = Episodes(self.task, self.num_envs)
        self.observation_slices = observation_slices(problem, self.task.observation)
        self.single_observation_space = observation_space(self.observation_slices)
        self.single_action_space = problem.arms.make_space()
        self.observation_space = batch_space(self.single_observation_space, self.num_envs)
        self.action_space = batch_space(self.single_action_space, self.num_envs)
        self._actions = problem.arms.empty_actions(self.num_envs)
        self._has_trace_regret = self.task.has_trace_regret
        self._everyone = np.ones(self.num_envs, np.bool_)
        self._waiting: np.ndarray | None = None  # the runs that have ended, if there are any
        self._next_seeds: np.ndarray | None = None
        self._renderers: list[Any] = []

    @property
    def hidden_states(self) -> np.ndarray:
        """A copy of every episode's hidden state. It is for evaluation, not for agents."""
        self._require_reset()
        return self._episodes.states.copy()

    def reset(
        self,
        *,
        seed: int | Sequence[int | None] | np.ndarray | None = None,
        options: dict[str, Any] | None = None,
    ) -> tuple[np.ndarray, dict[str, Any]]:
        states = self._episodes.state_from(options, "reset_mask")
        mask = self._checked_mask((options or {}).get("reset_mask"))
        seeds = self._seeds_for(seed)
        if isinstance(seed, int | np.integer):
            super().reset(seed=int(seed))
        info = self._restart(mask, seeds, states)
        if self._waiting is not None:
            still_waiting = self._waiting & ~mask
            self._waiting = still_waiting if still_waiting.any() else None
        return self._observe(), info

    def step(
        self, actions: Any
    ) -> tuple[np.ndarray, np.ndarray, np.ndarray, np.ndarray, dict[str, Any]]:
        waiting, size, rounds = self._waiting, self.num_envs, self._episodes.rounds
        self._require_reset()
        if waiting is not None and self.autoreset_mode is AutoresetMode.DISABLED:
            raise ResetNeeded(
                f"Environment {waiting.argmax()} has ended and autoreset is disabled. "
                "Call reset(options={'reset_mask': terminated | truncated}) first."
            )
        actions = self._checked_actions(actions)
        rewards, gaps, ended = np.empty(size), np.empty(size), np.empty(size, np.bool_)
        n_ended = self._step(rounds, actions, self._left_at_end, rewards, gaps, ended)
        if n_ended < 0:
            self._refuse(actions, -1 - n_ended)

        info = {"gap": gaps, "regret": rounds.bandits.regret.copy()}
        if self._has_trace_regret:
            info["trace_regret"] = rounds.bandits.trace_regret.copy()
        if waiting is None and not n_ended:
            for key in tuple(info):
                info[f"_{key}"] = self._everyone.copy()
        else:
            info = self._at_episode_boundary(info, ended, n_ended)
        never = np.zeros(size, np.bool_)
        terminated, truncated = (never, ended) if self._left_at_end else (ended, never)
        return self._observe(), rewards, terminated, truncated, info

    def render(self) -> tuple[Any, ...] | None:
        if self.render_mode is None:
            return None
        self._require_reset()
        if not self._renderers:
            from qbandit_gym.envs.rendering import Renderer

            shown = range(1 if self.render_mode == "human" else self.num_envs)
            self._renderers = [Renderer(self._episodes, run, self.render_mode) for run in shown]
        frames = tuple(renderer.draw() for renderer in self._renderers)
        return None if self.render_mode == "human" else frames

    def close_extras(self, **kwargs: Any) -> None:
        while getattr(self, "_renderers", None):  # absent if the options were refused
            self._renderers.pop().close()

    def __getstate__(self) -> dict[str, Any]:
        state = vars(self) | {"_renderers": []}
        state.pop("_step", None)
        return state

    @functools.cached_property
    def _step(self) -> Callable[..., int]:
        floats = np.empty(0)
        return _step.bind(self._episodes.rounds, self._actions, 0, floats, floats, self._everyone)

    def _observe(self) -> np.ndarray:
        if self.render_mode == "human":
            self.render()
        return self._episodes.rounds.observer.rows.copy()

    def _at_episode_boundary(
        self, step_info: dict[str, np.ndarray], ended: np.ndarray, n_ended: int
    ) -> dict[str, Any]:
        """Do the resets that the autoreset mode asks for, and return the step's info."""
        waiting, episodes = self._waiting, self._episodes
        is_same_step = self.autoreset_mode is AutoresetMode.SAME_STEP
        final = {}
        if n_ended and not self._left_at_end:
            final = _spread(episodes.solution(np.flatnonzero(ended), final=True), ended)
        if is_same_step:
            final_obs = np.full(self.num_envs, None, object)
            final_obs[ended] = np.fromiter(episodes.rounds.observer.rows[ended], object, n_ended)
            info = {"final_obs": final_obs, "final_info": _only(step_info, ended) | final}
            info |= {"_final_obs": ended.copy(), "_final_info": ended.copy()}
            return info | _only(step_info, ~ended) | self._restart(ended, self._next_seeds, None)
        self._waiting = ended.copy() if n_ended else None
        if waiting is None:
            return _only(step_info, self._everyone) | final
        fresh = self._restart(waiting, self._next_seeds, None)
        for key in fresh.keys() & final.keys():
            fresh[key][ended] = final[key][ended]
        return _only(step_info, ~waiting) | final | fresh

    def _restart(self, mask: np.ndarray, seeds: Any, states: np.ndarray | None) -> dict[str, Any]:
        runs = np.flatnonzero(mask)
        if not len(runs):
            return {}
        self._episodes.restart(runs, seeds[runs], states)
        if self._next_seeds is None:
            self._next_seeds = np.zeros(self.num_envs, np.uint64)
        # Each environment follows its own chain of seeds, whatever the others do. The top bit
        # keeps later episodes off the seeds that `simulate` evaluates on.
        self._next_seeds[runs] = stream_key(seeds[runs], Salt.NEXT_EPISODE) | np.uint64(2**63)
        return _spread(self._episodes.solution(runs, final=False), mask)

    def _seeds_for(self, seed: Any) -> np.ndarray:
        if seed is not None and not np.iterable(seed):
            return child_seeds(seed, Salt.VECTOR, self.num_envs) | np.uint64(2**63)
        if self._next_seeds is None:
            seeds = self.np_random.bit_generator.random_raw(self.num_envs)
        else:
            seeds = self._next_seeds.copy()
        if seed is not None:
            if len(seed) != self.num_envs:
                raise InputError(
                    f"Got {len(seed)} seeds for {self.num_envs} environments. "
                    "Pass one integer, or a seed for each."
                )
            for run, own_seed in enumerate(seed):
                if own_seed is not None:
                    seeds[run] = seed_array(own_seed)[0]
        return seeds

    def _checked_mask(self, mask: Any) -> np.ndarray:
        if mask is None:
            return self._everyone
        mask = np.asarray(mask)
        if mask.shape != (self.num_envs,) or mask.dtype != np.bool_:
            raise InputError(
                f"reset_mask must be a boolean array of shape ({self.num_envs},), "
                f"not {mask.dtype} of shape {mask.shape}."
            )
        if not mask.all():
            self._require_reset()
        return mask

    def _checked_actions(self, actions: Any) -> np.ndarray:
        usual = self._actions
        if type(actions) is np.ndarray and actions.dtype == usual.dtype:
            if actions.shape == usual.shape:
                return np.ascontiguousarray(actions)
        if usual.ndim == 2:
            return self.problem.arms.check_action(actions, (self.num_envs,))  # type: ignore[call-arg]
        array = np.asarray(actions)
        if array.shape != usual.shape or array.dtype.kind not in "fiu":
            raise InputError(
                f"Expected an arm for each environment, as whole numbers of shape {usual.shape}, "
                f"but got shape {array.shape} and dtype {array.dtype}."
            )
        if array.dtype.kind == "f":
            is_whole = (np.abs(array) < 2**31) & (array == np.floor(array))
            if not is_whole.all():
                self._refuse(array, int(is_whole.argmin()))
        return array.astype(np.int64)

    def _refuse(self, actions: np.ndarray, run: int) -> None:
        try:
            self.problem.arms.check_action(actions[run].tolist())
        except InputError as error:
            raise InputError(f"Environment {run}: {error}") from None

    def _require_reset(self) -> None:
        if self._next_seeds is None:
            raise ResetNeeded("No episodes have begun. Call reset() on all environments first.")


def _checked_autoreset_mode(mode: AutoresetMode | str) -> AutoresetMode:
    if isinstance(mode, AutoresetMode):
        return mode
    modes = {known.value.lower(): known for known in AutoresetMode}
    return modes[one_of("autoreset_mode", str(mode).lower().replace("_", ""), modes)]


def _spread(values: dict[str, np.ndarray], mask: np.ndarray) -> dict[str, Any]:
    """Return Gymnasium's masked info for values that belong to the environments in `mask`."""
    info = {}
    for key, rows in values.items():
        if len(rows) == len(mask):
            info[key] = rows
        else:
            info[key] = np.zeros((len(mask), *rows.shape[1:]), rows.dtype)
            info[key][mask] = rows
        info[f"_{key}"] = mask.copy()
    return info


def _only(values: dict[str, np.ndarray], mask: np.ndarray) -> dict[str, Any]:
    return _spread({key: rows[mask] for key, rows in values.items()}, mask) if mask.any() else {}
