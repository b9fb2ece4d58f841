"""The Gymnasium environment."""

import math
from collections.abc import Callable
from typing import Any

import gymnasium
import numpy as np
from gymnasium.error import ResetNeeded

from qbandit_gym._compiled import kernel
from qbandit_gym.checks import one_of, whole_number
from qbandit_gym.envs.episodes import Episodes, Rounds
from qbandit_gym.problems.arms import FiniteArms
from qbandit_gym.problems.arms.rank1 import FLOAT32
from qbandit_gym.problems.observations import observation_slices, observation_space
from qbandit_gym.seeds import seed_array
from qbandit_gym.tasks.options import make_task
from qbandit_gym.tasks.task import Task

METADATA = {"render_modes": ["ansi", "rgb_array", "human"], "render_fps": 30}
_FIRST = np.zeros(1, np.int64)
_INTEGERS = (int, np.int64, np.int32)


@kernel
def _step(rounds: Rounds, action: Any) -> tuple[float, float, float, float]:
    reward, gap = rounds.play(0, action)
    return reward, gap, rounds.bandits.regret[0], rounds.bandits.trace_regret_of(0)


class QuantumBanditEnv(gymnasium.Env[np.ndarray, Any]):
    """Each step measures the chosen observable on a fresh copy of a hidden state.

    Make one with `gymnasium.make`. The options, observations and info are in docs/environments.md.

    Attributes:
        problem: All that an agent may know.
        observation_slices: Where each named part of an observation lies.
    """

    metadata = METADATA

    def __init__(self, name: str | Task, render_mode: str | None = None, **options: Any) -> None:
        self.render_mode = checked_render_mode(render_mode)
        self.task = make_task(name, **options)
        self.problem = problem = self.task.problem
        self._episodes = Episodes(self.task, 1, is_rendered=render_mode is not None)
        self.observation_slices = observation_slices(problem, self.task.observation)
        self.observation_space = observation_space(self.observation_slices)
        self.action_space = problem.arms.make_space()
        self._n_arms = problem.arms.n_arms if isinstance(problem.arms, FiniteArms) else 0
        self._has_trace_regret = self.task.has_trace_regret
        self._left = 0
        self._started = False
        self._renderer: Any = None

    @property
    def hidden_state(self) -> np.ndarray:
        """A copy of this episode's ket or density matrix. It is for evaluation, not for agents."""
        self._require_reset()
        return self._episodes.states[0].copy()

    def reset(
        self, *, seed: int | None = None, options: dict[str, Any] | None = None
    ) -> tuple[np.ndarray, dict[str, Any]]:
        states = self._episodes.state_from(options)
        if seed is None:
            seed = self.np_random.bit_generator.random_raw()
        else:
            super().reset(seed=whole_number("seed", seed, 0))
        self._episodes.restart(_FIRST, seed_array(seed), states)
        self._left = self.problem.horizon
        if not self._started:
            self._started = True
            self._bind()
        if self.render_mode == "human":
            self.render()
        return self._row.copy(), self._solution(final=False)

    def step(self, action: Any) -> tuple[np.ndarray, float, bool, bool, dict[str, Any]]:
        left = self._left - 1
        if left < 0:
            self._require_reset()
            raise ResetNeeded(
                f"The episode ended at its horizon of {self.problem.horizon:,} rounds. "
                "Call reset() to start another, or make the environment with a larger horizon=."
            )
        # The usual actions skip the full check, which would take longer than the round.
        if self._n_arms:
            if type(action) not in _INTEGERS or not 0 <= action < self._n_arms:
                action = self.problem.arms.check_action(action)
        else:
            if (
                type(action) is np.ndarray
                and action.dtype is FLOAT32
                and action.shape == self._shape
            ):
                is_usual = math.isfinite(sum(action.tolist())) and action.flags.c_contiguous
            else:
                is_usual = False
            if not is_usual:
                action = self.problem.arms.check_action(action)
        reward, gap, regret, trace_regret = self._step(self._rounds, action)
        self._left = left
        info = {"gap": gap, "regret": regret}
        if self._has_trace_regret:
            info["trace_regret"] = trace_regret
        if not left:
            info |= self._solution(final=True)
        if self.render_mode == "human":
            self.render()
        return self._row.copy(), reward, not left, False, info

    def render(self) -> Any:
        if self.render_mode is None:
            gymnasium.logger.warn("Nothing to render: pass render_mode= to gymnasium.make.")
            return None
        self._require_reset()
        if self._renderer is None:
            from qbandit_gym.envs.rendering.renderer import Renderer

            self._renderer = Renderer(self._episodes, 0, self.render_mode)
        return self._renderer.draw()

    def close(self) -> None:
        if self._renderer is not None:
            self._renderer.close()
            self._renderer = None

    def __getstate__(self) -> dict[str, Any]:
        return vars(self) | {"_step": None, "_row": None, "_renderer": None}

    def __setstate__(self, state: dict[str, Any]) -> None:
        vars(self).update(state)
        if self._started:
            self._bind()

    def _bind(self) -> None:
        self._rounds = self._episodes.rounds
        self._row = self._rounds.observer.rows[0]
        self._shape = self.action_space.shape
        action = self.problem.arms.empty_actions(1)[0]
        self._step: Callable[..., Any] = _step.bind(self._rounds, action)

    def _solution(self, *, final: bool) -> dict[str, Any]:
        info: dict[str, Any] = self._episodes.solution(0, final=final)
        info["optimal_value"] = float(info["optimal_value"])
        if self._n_arms:
            info["optimal_action"] = int(info["optimal_action"])
        return info

    def _require_reset(self) -> None:
        if not self._started:
            raise ResetNeeded("No episode has begun. Call reset() first.")


def checked_render_mode(mode: str | None) -> str | None:
    return None if mode is None else one_of("render_mode", mode, METADATA["render_modes"])  # type: ignore[arg-type]
