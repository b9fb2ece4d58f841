"""The Gymnasium environment."""

import math
from operator import index
from typing import Any

import gymnasium
import numpy as np
from gymnasium.error import ResetNeeded

from qbandit_gym._compiled import by_ndim, kernel
from qbandit_gym._compiled.pinned import Pinned, pin, unpinned
from qbandit_gym.checks import UnknownOption, whole_number
from qbandit_gym.envs.episodes import Episodes, prepare
from qbandit_gym.envs.rendering import METADATA, checked_render_mode
from qbandit_gym.problems.arms.rank1 import FLOAT32
from qbandit_gym.problems.observations import observation_slices, observation_space
from qbandit_gym.seeds import seed_array
from qbandit_gym.tasks.options import make_task
from qbandit_gym.tasks.task import Task

_FIRST = np.zeros(1, np.int64)
_INTEGERS = (int, np.int64, np.int32)


def _is_finite_ket(action: np.ndarray) -> bool:
    total = 0.0
    for part in action:
        total += part
    return math.isfinite(total)


_is_finite = by_ndim(scalar=lambda action: True, vector=_is_finite_ket)


@kernel
def _step(pinned: Pinned, action: Any) -> float:
    """Return the reward, or NaN if the action is not finite and nothing was played."""
    if not _is_finite(action):
        return math.nan
    rounds = unpinned(pinned)
    prepare(rounds, 0, action)
    return rounds.play(0, action)


class QuantumBanditEnv(gymnasium.Env[np.ndarray, Any]):
    """Each step measures the chosen observable on a fresh copy of a hidden state.

    Make one with `gymnasium.make`. The options, observations and info are in docs/environments.md.

    Attributes:
        problem: All that an agent may know.
        observation_slices: Where each named part of an observation lies.
    """

    metadata = METADATA

    def __init__(
        self,
        name: str | Task,
        render_mode: str | None = None,
        per_arm_info: bool = False,
        **options: Any,
    ) -> None:
        self.render_mode = checked_render_mode(render_mode)
        self.task = checked_task(name, options)
        self.problem = problem = self.task.problem
        self._episodes = Episodes(self.task, 1, render_mode is not None, per_arm_info)
        self.bandits = self._episodes.bandits  # for whoever evaluates
        self.observation_slices = observation_slices(problem, self.task.observation)
        self.observation_space = observation_space(self.observation_slices)
        self.action_space = problem.arms.make_space()
        self._n_arms = problem.arms.n_arms
        self._has_extras = self._episodes.shows_arms or render_mode == "human"
        self._left = 0
        self._started = False
        self._renderer: Any = None

    @property
    def hidden_state(self) -> np.ndarray:
        """A copy of the state that the last round measured. It is for evaluation, not agents."""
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
        info = {key: column[0] for key, column in self._episodes.shown.items()}
        if not self._n_arms:
            info["optimal_action"] = info["optimal_action"].copy()
        return self._episodes.rounds.observer.rows[0].copy(), info | self._extras()

    def step(self, action: Any) -> tuple[np.ndarray, float, bool, bool, dict[str, Any]]:
        left = self._left - 1
        if left < 0:
            self._require_reset()
            raise ResetNeeded(
                f"The episode ended at its horizon of {self.problem.horizon:,} rounds. "
                "Call reset() to start another, or make the environment with a larger horizon=."
            )
        # The usual actions skip the full check, which would take longer than the round.
        if n_arms := self._n_arms:
            if type(action) not in _INTEGERS or not 0 <= index(action) < n_arms:
                action = self.problem.arms.check_action(action)
        elif not (
            type(action) is np.ndarray
            and action.dtype is FLOAT32
            and action.shape == self._shape
            and action.flags.c_contiguous
        ):
            action = self.problem.arms.check_action(action)
        play, pinned, row, gap, regret, value, best = self._bound
        reward = play(pinned, action)
        # Spelt out, since a loop would make the step a fifth slower. The numbers stay NumPy's,
        # because TorchRL asks each for its dtype.
        info = {
            "gap": gap[0],
            "regret": regret[0],
            "optimal_value": value[0],
            "optimal_action": best[0] if n_arms else best.copy(),
        }
        if not n_arms:
            if reward != reward:  # NaN: nothing was played, and the check raises
                self.problem.arms.check_action(action)
            if self._trace_regret is not None:
                info["trace_regret"] = self._trace_regret[0]
        self._left = left
        if self._has_extras:
            info |= self._extras()
        return row.copy(), reward, not left, False, info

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
        return vars(self) | {"_bound": None, "_renderer": None}

    def __setstate__(self, state: dict[str, Any]) -> None:
        vars(self).update(state)
        if self._started:
            self._bind()

    def _bind(self) -> None:
        rounds, shown = self._episodes.rounds, self._episodes.shown
        best = shown["optimal_action"] if self._n_arms else shown["optimal_action"][0]
        numbers = shown["gap"], shown["regret"], shown["optimal_value"]
        self._trace_regret: Any = shown.get("trace_regret")
        self._shape = self.action_space.shape
        pinned = pin(rounds)
        play = _step.bind(pinned, self.problem.arms.empty_actions(1)[0])
        self._bound: Any = play, pinned, rounds.observer.rows[0], *numbers, best

    def _extras(self) -> dict[str, Any]:
        """Render for a human, and return the info on each arm, if these were asked for."""
        if self.render_mode == "human":
            self.render()
        return self._episodes.per_arm_info(0) if self._episodes.shows_arms else {}

    def _require_reset(self) -> None:
        if not self._started:
            raise ResetNeeded("No episode has begun. Call reset() first.")


def checked_task(name: str | Task, options: dict[str, Any]) -> Task:
    try:
        return make_task(name, **options)
    except UnknownOption as error:  # TorchRL tries options out, and looks for Python's own words
        words = f"Got an unexpected keyword argument {error.option!r}"
        raise UnknownOption(f"{words}: {error}") from None
