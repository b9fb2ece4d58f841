"""The native Stable-Baselines3 `VecEnv`: the vector environment in SB3's conventions."""

import os
import tempfile
import time
from collections.abc import Sequence
from typing import Any

import numpy as np
from gymnasium.vector import AutoresetMode
from stable_baselines3.common.monitor import Monitor, ResultsWriter
from stable_baselines3.common.vec_env.base_vec_env import VecEnv, VecEnvIndices, VecEnvStepReturn

from qbandit_gym.checks import InputError, known_options, whole_number
from qbandit_gym.envs.vector import QuantumBanditVectorEnv, seeds_of_batch
from qbandit_gym.tasks.ids import full_id


class _Vector(QuantumBanditVectorEnv):
    def _info(self) -> dict[str, Any]:
        """Return the arrays themselves, since they are read at once."""
        shown, episodes = self._episodes.shown, self._episodes
        return shown | episodes.per_arm_info(slice(None)) if episodes.shows_arms else shown


class QuantumBanditVecEnv(VecEnv):
    """Many quantum bandits for Stable-Baselines3. Make one with `qbandit_gym.make_sb3_vec`.

    It is its own monitor: the last step's `info["episode"]` has `r`, `l` and `t` as `Monitor`
    gives them, and the episode's `regret`, all added in float64.
    """

    def __init__(
        self,
        env_id: Any,
        n_envs: int,
        seed: int | None = None,
        monitor_dir: str | os.PathLike[str] | None = None,
        **options: Any,
    ) -> None:
        if "autoreset_mode" in options:
            raise InputError("A VecEnv always resets in the same step. Leave out autoreset_mode.")
        n_envs = whole_number("n_envs", n_envs, 1)
        self._envs = envs = _Vector(env_id, n_envs, AutoresetMode.DISABLED, **options)
        self.problem, self.observation_slices = envs.problem, envs.observation_slices
        super().__init__(n_envs, envs.single_observation_space, envs.single_action_space)
        self.metadata = {key: envs.metadata[key] for key in ("render_modes", "render_fps")}
        if seed is not None:
            self.seed(seed)
        self._metrics = envs.task.totals
        self._actions: Any = None
        self._best = b"", b""
        self._templates: list[dict[str, Any]] = []
        self._returns = np.zeros(n_envs)
        self._length = 0  # a VecEnv has no partial reset, so its episodes stay in step
        self._start_time = time.time()
        self._monitor = None if monitor_dir is None else self._open_monitor(monitor_dir)

    def seed(self, seed: int | None = None) -> Sequence[int | None]:
        """Seed the next `reset`, and return the seeds that replay it in single environments.

        They are hashed from `seed`. With `seed + i`, seeds 0 and 1 would share most states.
        """
        self._seeds = seeds_of_batch(seed, self.num_envs).tolist()
        return list(self._seeds)

    def reset(self) -> np.ndarray:
        options = self._options
        if len(options) != self.num_envs:
            raise InputError(
                f"Got {len(options)} sets of options for {self.num_envs} environments. "
                "Pass set_options one dict, or a dict for each."
            )
        for own in options:
            known_options("reset", own or (), ["state"])
        listed = {"states": [(own or {}).get("state") for own in options]} if any(options) else None
        observations, info = self._envs.reset(seed=self._seeds, options=listed)
        self._begin(info)
        self._reset_seeds()
        self._reset_options()
        return observations

    def step_async(self, actions: np.ndarray) -> None:
        self._actions = actions

    def step_wait(self) -> VecEnvStepReturn:
        observations, rewards, terminated, truncated, info = self._envs.step(self._actions)
        self._returns += rewards
        self._length += 1
        dones = terminated | truncated
        infos = self._by_environment(info)
        if dones[0]:
            self._finish(observations, infos, bool(truncated[0]))
            observations, info = self._envs.reset()
            self._begin(info)
        # Float64, since float32 cannot tell apart the outcomes of an arm with a large offset.
        return observations, rewards, dones, infos

    def close(self) -> None:
        self._envs.close()
        if self._monitor is not None:
            self._monitor.close()

    def get_images(self) -> Sequence[np.ndarray | None]:
        frames = self._envs.render() if self.render_mode == "rgb_array" else None
        return list(frames or [None] * self.num_envs)

    def get_attr(self, attr_name: str, indices: VecEnvIndices = None) -> list[Any]:
        runs = list(self._get_indices(indices))
        if attr_name == "hidden_state":
            return list(self._envs.hidden_states[runs])
        is_space = attr_name in ("action_space", "observation_space")
        return [getattr(self._envs, f"single_{attr_name}" if is_space else attr_name)] * len(runs)

    def set_attr(self, attr_name: str, value: Any, indices: VecEnvIndices = None) -> None:
        raise InputError(
            f"Setting {attr_name} would not change these environments. Pass options to "
            "make_sb3_vec, or choose the next hidden state with set_options({'state': ...})."
        )

    def env_method(
        self, method_name: str, *args: Any, indices: VecEnvIndices = None, **keywords: Any
    ) -> list[Any]:
        if method_name == "get_wrapper_attr":
            return self.get_attr(args[0], indices)
        if method_name != "render":
            raise AttributeError(
                f"These environments are stepped together, and have no {method_name}() of their "
                "own. Stable-Baselines3's make_vec_env gives separate ones."
            )
        frames = self._envs.render() or [None] * self.num_envs
        return [frames[run] for run in self._get_indices(indices)]

    def env_is_wrapped(self, wrapper_class: type, indices: VecEnvIndices = None) -> list[bool]:
        return [wrapper_class is Monitor for _ in self._get_indices(indices)]

    def __getstate__(self) -> dict[str, Any]:
        return vars(self) | {"_monitor": None}  # a copy's episodes are not this file's

    def _by_environment(self, info: dict[str, np.ndarray]) -> list[dict[str, Any]]:
        """Turn a dict of arrays into a dict for each environment, redoing only what changed."""
        values, actions = info["optimal_value"], info["optimal_action"]
        if (best := (values.tobytes(), actions.tobytes())) != self._best:
            blank = dict.fromkeys(info) | {"TimeLimit.truncated": False}
            # Steps share a best ket, and one made of bytes is read-only.
            kets = np.frombuffer(best[1], actions.dtype).reshape(actions.shape)
            self._best = best
            self._templates = [
                blank | {"optimal_value": value, "optimal_action": action}
                for value, action in zip(values.tolist(), _listed(kets))
            ]
        infos = list(map(dict.copy, self._templates))
        for own, gap, regret in zip(infos, info["gap"].tolist(), info["regret"].tolist()):
            own["gap"] = gap
            own["regret"] = regret
        for key in (*self._metrics[1:], "gaps", "counts"):
            if key in info:
                for own, value in zip(infos, _listed(info[key])):
                    own[key] = value
        return infos

    def _begin(self, info: dict[str, np.ndarray]) -> None:
        self.reset_infos = self._by_environment(info)
        for own in self.reset_infos:
            del own["TimeLimit.truncated"]
        self._returns[:] = self._length = 0

    def _finish(
        self, observations: np.ndarray, infos: list[dict[str, Any]], truncated: bool
    ) -> None:
        seconds = round(time.time() - self._start_time, 6)
        for own, observation, total in zip(infos, observations, self._returns.tolist()):
            own["TimeLimit.truncated"], own["terminal_observation"] = truncated, observation
            own["episode"] = episode = {"r": total, "l": self._length, "t": seconds}
            for metric in self._metrics:
                episode[metric] = own[metric]
            if self._monitor is not None:
                self._monitor.write_row(episode)

    def _open_monitor(self, folder: str | os.PathLike[str]) -> ResultsWriter:
        os.makedirs(folder, exist_ok=True)
        # A name of its own, so that an earlier training's file is never overwritten.
        handle, path = tempfile.mkstemp(f".{Monitor.EXT}", time.strftime("%Y%m%d-%H%M%S-"), folder)
        os.close(handle)
        header: Any = {"t_start": self._start_time, "env_id": full_id(self._envs.task.name)}
        return ResultsWriter(path, header, self._metrics)


def _listed(column: np.ndarray) -> Any:
    return column.tolist() if column.ndim == 1 else column
