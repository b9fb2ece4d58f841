"""A back end as a Gymnasium environment."""

from collections import deque
from typing import Any

import gymnasium
import numpy as np
from gymnasium.envs.registration import EnvSpec
from gymnasium.error import ResetNeeded

from qbandit_gym._compiled import kernel
from qbandit_gym.checks import known_options, one_of, require_memory, true_or_false, whole_number
from qbandit_gym.lab.backend import Backend, checked_backend, checked_job_sizes, take_shots
from qbandit_gym.lab.reference import Reference
from qbandit_gym.problems import observations
from qbandit_gym.problems.arms.rank1 import write_any_ket
from qbandit_gym.problems.outcomes import Outcomes
from qbandit_gym.problems.problem import problem_of

_clear = kernel(observations.Observer.clear)


@kernel
def _observe(
    observer: Any, outcomes: Outcomes, action: Any, ket: np.ndarray, outcome: int, time_left: float
) -> float:
    write_any_ket(action, len(ket), ket)
    observer.record(0, action, ket, outcomes.value(action, outcome), time_left)
    return outcomes.reward(action, outcome)


class _Stock:
    """One action's outcomes that no step has used yet, and how many have been used."""

    def __init__(self) -> None:
        self.outcomes: deque[int] = deque()
        self.used = 0


class LabEnv(gymnasium.Env[np.ndarray, Any]):
    """Each step is one shot on a back end. Spaces and observations are the simulated id's.

    A job asks for as many shots as its action has used so far, and later steps use up the rest,
    so jobs are few and at most half of the shots go unused. Rank1 keeps shots only while the
    action stays the same. `max_shots=1` takes every shot at its own step.

    Args:
        problem: From `make_problem`.
        backend: A function `measure(observable, shots)`, or a `QiskitBackend`.
        min_shots, max_shots: Bounds on the shots asked for in one job.
        reference_state: The state that the source is known to emit. Without it, info has no
            `gap`, `regret`, `optimal_value` or `optimal_action`.
        observation: "statistics" or "last".
        per_arm_info: Add the pulls of each finite arm to info, as `counts`.

    Attributes:
        n_jobs, shots_taken: What the back end has done in all episodes, unused shots included.
    """

    def __init__(
        self,
        problem: Any,
        backend: Backend,
        *,
        min_shots: int = 1,
        max_shots: int | None = None,
        reference_state: Any = None,
        observation: str = "statistics",
        per_arm_info: bool = False,
    ) -> None:
        self.problem = problem = problem_of(problem)
        self.backend = checked_backend(backend)
        self.min_shots, self.max_shots = checked_job_sizes(min_shots, max_shots)
        self._reference = None if reference_state is None else Reference(problem, reference_state)
        one_of("observation", observation, observations.OBSERVATIONS)
        self.observation_slices = observations.observation_slices(problem, observation)
        self.observation_space = observations.observation_space(self.observation_slices)
        self.action_space = problem.arms.make_space()
        self.n_jobs = self.shots_taken = 0
        self._observer = observations.make_observer(problem, observation, 1)
        self._ket = np.zeros(problem.arms.ket_size, np.complex128)
        self._shows_arms = true_or_false("per_arm_info", per_arm_info) and not len(self._ket)
        self._stocks: dict[int | bytes, _Stock] = {}
        self._left, self._regret = 0, 0.0

        def make_again(**changes: Any) -> Any:
            options: Any = {
                "min_shots": min_shots,
                "max_shots": max_shots,
                "observation": observation,
                "per_arm_info": per_arm_info,
            }
            return LabEnv(problem, backend, reference_state=reference_state, **options | changes)

        # Gymnasium deep-copies a spec's kwargs, which a live back end would not survive.
        self.spec = EnvSpec("qbandit/Lab-v0", make_again, nondeterministic=True)

    def reset(
        self, *, seed: int | None = None, options: dict[str, Any] | None = None
    ) -> tuple[np.ndarray, dict[str, Any]]:
        """Begin an episode, dropping unused shots. The seed cannot reach the back end."""
        known_options("LabEnv.reset", options or (), [])
        super().reset(seed=None if seed is None else whole_number("seed", seed, 0))
        _clear(self._observer, 0)
        self._stocks.clear()
        self._left, self._regret = self.problem.horizon, 0.0
        return self._observer.rows[0].copy(), self._info(0.0)

    def step(self, action: Any) -> tuple[np.ndarray, float, bool, bool, dict[str, Any]]:
        """Take one shot. If the back end raises, the episode is as it was: step again."""
        if not self._left:
            raise ResetNeeded("No episode is under way: it ended, or never began. Call reset().")
        arms = self.problem.arms
        action = arms.check_action(action)
        outcome = self._next_outcome(action)
        self._left -= 1
        time_left = self._left / self.problem.horizon
        reward = _observe(self._observer, arms.outcome_table, action, self._ket, outcome, time_left)
        gap = self._reference.gap(action) if self._reference else 0.0
        self._regret += gap
        return self._observer.rows[0].copy(), reward, not self._left, False, self._info(gap)

    def _info(self, gap: float) -> dict[str, Any]:
        info: dict[str, Any] = {}
        if self._reference:
            info = {"gap": np.float64(gap), "regret": np.float64(self._regret)}
            info |= self._reference.solution()
        if self._shows_arms:
            info["counts"] = observations.pulls_of(self._observer, 0)
        return info

    def _next_outcome(self, action: Any) -> int:
        key = action if isinstance(action, int) else action.tobytes()
        stock = self._stocks.get(key) or _Stock()
        if not stock.outcomes:
            shots = min(max(stock.used, self.min_shots), self.max_shots or self._left, self._left)
            stock.outcomes.extend(self._run_job(action, shots)[: self._left].tolist())
            if isinstance(key, bytes):
                self._stocks.clear()
            self._stocks[key] = stock
        stock.used += 1
        return stock.outcomes.popleft()

    def _run_job(self, action: Any, shots: int) -> np.ndarray:
        totals, order = take_shots(self.backend, self.problem.arms, action, shots)
        self.n_jobs += 1
        self.shots_taken += int(totals.sum())
        if order is not None:
            return order
        # Shots are independent, so given their totals every order is as likely as any other.
        require_memory(8 * totals.sum(), "Stepping through that job", "Use a Driver instead.")
        order = np.repeat(np.arange(len(totals)), totals)
        self.np_random.shuffle(order)
        return order
