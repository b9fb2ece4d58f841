"""Callbacks for Stable-Baselines3's `learn`."""

import collections
import statistics

from stable_baselines3.common.callbacks import BaseCallback

from qbandit_gym.checks import whole_number
from qbandit_gym.play.scores import METRICS


class LogRegret(BaseCallback):
    """Log `rollout/ep_regret_mean` over the last `window` episodes, beside SB3's mean reward.

    It works with any `VecEnv` of quantum bandits. Rank1Pure adds `rollout/ep_trace_regret_mean`.
    """

    def __init__(self, window: int = 100) -> None:
        super().__init__()
        self._recent: collections.deque[dict[str, float]] = collections.deque(
            maxlen=whole_number("window", window, 1)
        )

    def _on_step(self) -> bool:
        infos = self.locals["infos"]
        for run in self.locals["dones"].nonzero()[0]:
            self._recent.append({name: infos[run][name] for name in METRICS if name in infos[run]})
        # The logger forgets its values at every dump, and an episode may span many.
        for metric in self._recent[-1] if self._recent else ():
            mean = statistics.fmean([episode[metric] for episode in self._recent])
            self.logger.record(f"rollout/ep_{metric}_mean", mean)
        return True
