"""The native Gymnasium vector environment."""

import functools
from collections.abc import Callable, Sequence
from typing import Any

import numpy as np
from gymnasium.error import ResetNeeded
from gymnasium.vector import AutoresetMode, VectorEnv
from gymnasium.vector.utils import batch_space

from qbandit_gym._compiled.pinned import bound
from qbandit_gym.checks import InputError, one_of, whole_number
from qbandit_gym.envs.episodes import Episodes
from qbandit_gym.envs.rendering import METADATA, checked_render_mode
from qbandit_gym.envs.single import checked_task
from qbandit_gym.envs.vector_kernels import TOP_BIT, action_bounds, advance_seeds, step_all
from qbandit_gym.problems.observations import observation_slices, observation_space
from qbandit_gym.quantum.convert import to_numpy
from qbandit_gym.seeds import Salt, child_seeds, seed_array
from qbandit_gym.tasks.task import Task

_cast_in_range = np.errstate(all="raise")(np.ndarray.astype)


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
        per_arm_info: bool = False,
        **options: Any,
    ) -> None:
        self.num_envs = whole_number("num_envs", num_envs, 1)
        self.autoreset_mode = _checked_autoreset_mode(autoreset_mode)
        self.metadata = METADATA | {"autoreset_mode": self.autoreset_mode}
        self.render_mode = checked_render_mode(render_mode)
        self.task = checked_task(name, options)
        self.problem = problem = self.task.problem
        self._left_at_end = 0
        if max_episode_steps not in (None, -1):
            limit = whole_number("max_episode_steps", max_episode_steps, 1)
            self._left_at_end = max(problem.horizon - limit, 0)
        self._episodes = Episodes(self.task, self.num_envs, render_mode is not None, per_arm_info)
        self.bandits = self._episodes.bandits  # for whoever evaluates
        self.observation_slices = observation_slices(problem, self.task.observation)
        self.single_observation_space = observation_space(self.observation_slices)
        self.single_action_space = problem.arms.make_space()
        self.observation_space = batch_space(self.single_observation_space, self.num_envs)
        self.action_space = batch_space(self.single_action_space, self.num_envs)
        self._actions = problem.arms.empty_actions(self.num_envs)
        self._bounds = action_bounds(problem.arms)
        self._everyone = np.ones(self.num_envs, np.bool_)
        self._nobody = ~self._everyone
        self._waiting: np.ndarray | None = None  # the runs that have ended, if there are any
        self._next_seeds = np.zeros(self.num_envs, np.uint64)
        self._started = False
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
        """Begin new episodes.

        `options` may hold `reset_mask`, which picks the environments to reset, and either `state`,
        one hidden state for all of them, or `states`, a state or None for each environment.
        """
        states = self._episodes.state_from(options, "states", "reset_mask")
        options = options or {}
        mask = self._checked_mask(options.get("reset_mask"))
        seeds = self._seeds_for(seed)
        if options.get("states") is not None:
            if states is not None:
                raise InputError("reset takes either 'state' or 'states', not both.")
            states = self._listed_states(options["states"], seeds)[mask]
        self._restart(mask, seeds, states)
        self._started = True
        if seed is not None and not np.iterable(seed):
            super().reset(seed=int(seed))
        if self._waiting is not None:
            still_waiting = self._waiting & ~mask
            self._waiting = still_waiting if still_waiting.any() else None
        return self._observe(), self._info_of(mask)

    def step(
        self, actions: Any
    ) -> tuple[np.ndarray, np.ndarray, np.ndarray, np.ndarray, dict[str, Any]]:
        waiting, nobody = self._waiting, self._nobody
        if not self._started:
            self._require_reset()
        if waiting is not None and self.autoreset_mode is not AutoresetMode.NEXT_STEP:
            raise ResetNeeded(
                f"Environment {waiting.argmax()} has ended and was not reset. "
                "Call reset(options={'reset_mask': terminated | truncated}) first."
            )
        usual = self._actions
        is_usual = type(actions) is np.ndarray and actions.dtype is usual.dtype
        if not (is_usual and actions.shape == usual.shape and actions.flags.c_contiguous):
            actions = self._cast(actions, waiting)
        rewards, ended, never = np.empty(self.num_envs), nobody.copy(), nobody.copy()
        n_ended = self._step(actions, rewards, ended)
        if n_ended < 0:  # the check raises, unless only ended environments got bad actions
            return self.step(self.checked_actions(actions, waiting))
        if waiting is None and not n_ended:
            info = self._info()
        else:
            final = self._at_episode_boundary(ended, n_ended)
            info = self._info() | final
        if self._left_at_end:
            return self._observe(), rewards, never, ended, info
        return self._observe(), rewards, ended, never, info

    def render(self) -> tuple[Any, ...] | None:
        if self.render_mode is None:
            return None
        self._require_reset()
        if not self._renderers:
            from qbandit_gym.envs.rendering.renderer import Renderer

            shown = range(1 if self.render_mode == "human" else self.num_envs)
            self._renderers = [Renderer(self._episodes, run, self.render_mode) for run in shown]
        frames = tuple(renderer.draw() for renderer in self._renderers)
        return None if self.render_mode == "human" else frames

    def close_extras(self, **kwargs: Any) -> None:
        while getattr(self, "_renderers", None):  # absent if the options were refused
            self._renderers.pop().close()

    def __getstate__(self) -> dict[str, Any]:
        state: dict[str, Any] = vars(self) | {"_renderers": []}
        state.pop("_step", None)
        return state

    @functools.cached_property
    def _step(self) -> Callable[..., int]:
        state = self._episodes.rounds, self._bounds, self._left_at_end
        return bound(step_all, state, self._actions, np.empty(0), self._everyone)

    def _observe(self) -> np.ndarray:
        if self.render_mode == "human":
            self.render()
        return self._episodes.rounds.observer.rows.copy()

    def _info(self) -> dict[str, Any]:
        """Return Gymnasium's masked info. Copies of the mask, or a loop, would slow each step."""
        shown, mask = self._episodes.shown, self._everyone.copy()
        info = {
            "gap": shown["gap"].copy(),
            "_gap": mask,
            "regret": shown["regret"].copy(),
            "_regret": mask,
            "optimal_value": shown["optimal_value"].copy(),
            "_optimal_value": mask,
            "optimal_action": shown["optimal_action"].copy(),
            "_optimal_action": mask,
        }
        if "trace_regret" in shown:
            info["trace_regret"], info["_trace_regret"] = shown["trace_regret"].copy(), mask
        if self._episodes.shows_arms:
            info |= self._episodes.per_arm_info(slice(None)) | {"_gaps": mask, "_counts": mask}
        return info

    def _info_of(self, mask: np.ndarray) -> dict[str, Any]:
        """Return the info of the environments in `mask`, with zeros for the others."""
        info = self._info()
        if not mask.all():
            for rows in info.values():
                rows[~mask] = 0
        return info

    def _at_episode_boundary(self, ended: np.ndarray, n_ended: int) -> dict[str, Any]:
        """Do the resets that the autoreset mode asks for, and return the info that they add."""
        waiting, final = self._waiting, {}
        # Noted first, so that no ended episode is played on should drawing a state fail.
        if n_ended:
            self._waiting = ended.copy() if waiting is None else ended | waiting
        if self.autoreset_mode is AutoresetMode.SAME_STEP:
            rows = self._episodes.rounds.observer.rows.compress(ended, axis=0)
            final_obs = np.full(self.num_envs, None, object)
            final_obs[ended] = np.fromiter(rows, object, n_ended)
            final = {"final_obs": final_obs, "final_info": self._info_of(ended)}
            final |= {"_final_obs": ended.copy(), "_final_info": ended.copy()}
            self._restart(ended, self._next_seeds, None)
            self._waiting = None
        elif waiting is not None:
            self._restart(waiting, self._next_seeds, None)
            self._waiting = ended.copy() if n_ended else None
        return final

    def _restart(self, mask: np.ndarray, seeds: np.ndarray, states: Any) -> None:
        runs = mask.nonzero()[0]
        if len(runs):
            seeds = seeds.take(runs)
            self._episodes.restart(runs, seeds, states)
            advance_seeds(runs, seeds, self._next_seeds)

    def _seeds_for(self, seed: Any) -> np.ndarray:
        if seed is not None and not np.iterable(seed):
            return seeds_of_batch(seed, self.num_envs)
        if self._started:
            seeds = self._next_seeds.copy()
        else:
            seeds = self.np_random.bit_generator.random_raw(self.num_envs) | TOP_BIT
        if seed is not None:
            for run, own_seed in enumerate(self._one_each(seed, "seeds")):
                if own_seed is not None:
                    seeds[run] = seed_array(own_seed)[0]
        return seeds

    def _listed_states(self, listed: Any, seeds: np.ndarray) -> np.ndarray:
        shape = self._episodes.states.shape
        states = np.broadcast_to(self.task.source.draw(seeds), shape).copy()
        if isinstance(listed, np.ndarray) and listed.ndim == 2 and len(listed) == listed.shape[1]:
            raise InputError(
                "A square array as 'states' could be kets in rows, kets in columns or one matrix. "
                "Pass a list."
            )
        for run, state in enumerate(self._one_each(listed, "states")):
            if state is not None:
                states[run] = self.task.admit_start(state, f"states[{run}]")
        return states

    def _one_each(self, values: Any, name: str) -> list[Any]:
        values = list(values) if np.iterable(values) and not isinstance(values, str) else [values]
        if len(values) != self.num_envs:
            raise InputError(
                f"Got {len(values)} {name} for {self.num_envs} environments. "
                "Pass a list with one for each; None leaves an environment's to chance."
            )
        return values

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

    def _cast(self, actions: Any, ignored: np.ndarray | None) -> np.ndarray:
        """Spare int32 arms and float64 kets the full check, which takes longer than a step."""
        usual = self._actions
        is_like = type(actions) is np.ndarray and actions.dtype.kind == usual.dtype.kind
        if is_like and actions.shape == usual.shape:
            try:
                return _cast_in_range(actions, usual.dtype, "C")
            except FloatingPointError:  # float32 cannot hold them
                pass
        return self.checked_actions(actions, ignored)

    def checked_actions(self, actions: Any, ignored: np.ndarray | None = None) -> np.ndarray:
        """Return the actions as kernels take them, with zeros where the mask `ignored` is set."""
        usual, arms = self._actions, self.problem.arms
        try:
            array = to_numpy(actions).copy()
        except ValueError:  # rows of different lengths
            array = np.array(None)
        if array.shape != usual.shape or array.dtype.kind not in "fiu":
            got = repr(actions)[:60] if not array.ndim else f"{array.dtype} of shape {array.shape}"
            each = "an arm's number" if usual.ndim == 1 else "a ket's real, then imaginary parts"
            raise InputError(
                f"Expected actions of shape {usual.shape}, with {each} for each environment, "
                f"but got {got}."
            )
        if ignored is not None:
            array[ignored] = 0
        if usual.ndim == 2:
            is_valid = np.isfinite(array).all(axis=1)
        else:
            is_valid = (array >= 0) & (array <= self._bounds[1])
            if array.dtype.kind == "f":
                is_valid &= array == np.floor(array)
        if not is_valid.all():
            run = int(is_valid.argmin())
            try:
                arms.check_action(array[run].tolist())
            except InputError as error:
                raise InputError(f"Environment {run}: {error}") from None
        if usual.ndim == 2:
            return arms.check_action(array, (self.num_envs,))  # type: ignore[call-arg]
        return array.astype(np.int64)

    def _require_reset(self) -> None:
        if not self._started:
            raise ResetNeeded("No episodes have begun. Call reset() on all environments first.")


def seeds_of_batch(seed: Any, size: int) -> np.ndarray:
    """Hash one seed into one for each environment."""
    return child_seeds(seed, Salt.VECTOR, size) | TOP_BIT


def _checked_autoreset_mode(mode: AutoresetMode | str) -> AutoresetMode:
    if isinstance(mode, AutoresetMode):
        return mode
    modes = {known.value.lower(): known for known in AutoresetMode}
    return modes[one_of("autoreset_mode", str(mode).lower().replace("_", ""), modes)]
