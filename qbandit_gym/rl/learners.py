"""The RL learners that experiments know by name, with their tuned defaults."""

import functools
import operator
from typing import Any

from qbandit_gym.rl.protocols import LearningOnline, TrainedAcrossStates


class PPO(TrainedAcrossStates):
    """PPO, trained across hidden states and scored on unseen ones."""

    name = "ppo"
    algorithm = "stable_baselines3:PPO"
    default_steps = 1_000_000
    default_envs = 128

    def defaults(self) -> dict[str, Any]:
        # About 80 updates, in rollouts of at most 12,800 steps.
        n_steps = max(min(self.steps // 78, 12_800) // (8 * self.n_envs), 1) * 8
        rollout = n_steps * self.n_envs
        n_batches = next(n for n in (8, 4, 2, 1) if rollout >= 64 * n or n == 1)
        settings = {
            "n_steps": n_steps,
            "batch_size": rollout // n_batches,
            "n_epochs": 4,
            "learning_rate": _falling_from(3e-3),
            "gamma": 0.95,
            "gae_lambda": 0.5,
        }
        if self.problem.arms.n_arms:
            return settings
        # The usual spread of 1 drowns a ket whose entries are clipped to [-1, 1].
        spread = {"log_std_init": -0.7}
        return settings | {"gamma": 0.9, "learning_rate": 2e-3, "policy_kwargs": spread}


class RecurrentPPO(PPO):
    """PPO with an LSTM, trained across hidden states and scored on unseen ones."""

    name = "recurrent-ppo"
    algorithm = "sb3_contrib:RecurrentPPO"
    network = "MlpLstmPolicy"
    default_steps = 200_000

    def defaults(self) -> dict[str, Any]:
        settings = super().defaults()
        network = settings.get("policy_kwargs", {}) | {"lstm_hidden_size": 32, "net_arch": [32]}
        return settings | {"policy_kwargs": network}


class DQN(TrainedAcrossStates):
    """DQN, trained across hidden states and scored on unseen ones."""

    name = "dqn"
    algorithm = "stable_baselines3:DQN"
    plays_rank1 = False
    default_steps = 500_000
    default_envs = 64

    def defaults(self) -> dict[str, Any]:
        return {
            "buffer_size": max(min(self.steps, 200_000), self.n_envs),
            "learning_starts": self.steps // 50,
            "train_freq": 1,
            "batch_size": 256,
            "learning_rate": _falling_from(2e-3),
            "gamma": 0.8,
            "target_update_interval": 50 * self.n_envs,
            "exploration_fraction": 0.3,
        }


class SAC(TrainedAcrossStates):
    """SAC, trained across hidden states and scored on unseen ones."""

    name = "sac"
    algorithm = "stable_baselines3:SAC"
    plays_finite_arms = False
    default_steps = 200_000
    default_envs = 64

    def defaults(self) -> dict[str, Any]:
        return {
            "buffer_size": max(min(self.steps, 200_000), self.n_envs),
            "learning_starts": self.steps // 50,
            "batch_size": 256,
            "learning_rate": _falling_from(3e-3),
            "gamma": 0.5,
            "tau": 0.02,
            "ent_coef": 0.02,
            "policy_kwargs": {"net_arch": [64, 64]},
        }


class OnlinePPO(LearningOnline):
    """PPO, learning on one hidden state while every step counts as regret."""

    name = "ppo-online"
    algorithm = "stable_baselines3:PPO"

    def defaults(self) -> dict[str, Any]:
        n_steps = min(max(round(self.steps**0.5), 8), 512)
        return {
            "n_steps": n_steps,
            "batch_size": n_steps,
            "n_epochs": 4,
            "learning_rate": min(0.6 / n_steps, 0.06),
            "gamma": 0.0,
            "policy_kwargs": {"net_arch": [32], "log_std_init": -0.7},
        }


class OnlineDQN(LearningOnline):
    """DQN, learning on one hidden state while every step counts as regret."""

    name = "dqn-online"
    algorithm = "stable_baselines3:DQN"
    plays_rank1 = False

    def defaults(self) -> dict[str, Any]:
        return {
            "buffer_size": max(min(self.steps, 100_000), 1),
            "learning_starts": 4,
            "learning_rate": 1e-2,
            "gamma": 0.0,
            "exploration_fraction": 0.2,
            "exploration_final_eps": 0.02,
            "policy_kwargs": {"net_arch": [32]},
        }


class OnlineSAC(LearningOnline):
    """SAC, learning on one hidden state while every step counts as regret."""

    name = "sac-online"
    algorithm = "stable_baselines3:SAC"
    plays_finite_arms = False

    def defaults(self) -> dict[str, Any]:
        return {
            "buffer_size": max(min(self.steps, 100_000), 1),
            "learning_starts": 12,
            "train_freq": 2 if self.steps <= 300 else 4,
            "batch_size": 64,
            "learning_rate": 3e-2 if self.steps <= 300 else 1e-2,
            "gamma": 0.0,
            "ent_coef": 0.05,
            "policy_kwargs": {"net_arch": [32], "n_critics": 1},
        }


def _falling_from(rate: float) -> Any:
    """Return the rate as a function of the share of training left. A lambda would not pickle."""
    return functools.partial(operator.mul, rate)
