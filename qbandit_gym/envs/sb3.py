"""`make_sb3_vec`. This module imports without Stable-Baselines3, so that it can say so."""

import os
from typing import TYPE_CHECKING, Any

from qbandit_gym.checks import require_module

if TYPE_CHECKING:
    from qbandit_gym.envs.sb3_env import QuantumBanditVecEnv


def make_sb3_vec(
    env_id: Any,
    n_envs: int = 1,
    seed: int | None = None,
    monitor_dir: str | os.PathLike[str] | None = None,
    **options: Any,
) -> "QuantumBanditVecEnv":
    """Return a native, monitored Stable-Baselines3 `VecEnv`.

    Args:
        env_id: An id (full or short) with its `options`, or a made environment.
        seed: Seeds the first `reset`. A model's own `seed=` replaces it.
        monitor_dir: A folder for a monitor file with each episode's return, length and regret.
    """
    require_sb3("make_sb3_vec")
    from qbandit_gym.envs.sb3_env import QuantumBanditVecEnv

    return QuantumBanditVecEnv(env_id, n_envs, seed, monitor_dir, **options)


def require_sb3(user: str, module: str = "stable_baselines3") -> None:
    require_module(user, module, extra="sb3")
