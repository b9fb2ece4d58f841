"""All that a learner may know."""

import dataclasses
import functools
from typing import Any

import gymnasium
import numpy as np

from qbandit_gym.checks import InputError, real_number
from qbandit_gym.problems.arms import Arms

# Least squares costs dim⁴ a round. Beyond this, Rank1 shows one running ket instead.
MAX_LEAST_SQUARES_DIM = 8


@dataclasses.dataclass(frozen=True, eq=False)
class Problem:
    """The arms, the horizon, the class of states and the declared noise and motion.

    Attributes:
        rank: The largest rank of a hidden state: 1 if it is pure.
        depolarizing: The state ρ is measured as (1 - p)ρ + p·I/dim.
        readout_error: The chances that the lower and the upper outcome are misread.
        drift: The fidelity that a pure state loses in a round, by a random unitary walk.
        jumps: The chance in each round that the state is drawn afresh.
        goal: "regret", or "identify" to find the best arm in few shots. Rewards are the same.
    """

    arms: Arms
    horizon: int
    rank: int
    depolarizing: float = 0.0
    readout_error: tuple[float, float] = (0.0, 0.0)
    drift: float = 0.0
    jumps: float = 0.0
    goal: str = "regret"

    @property
    def dim(self) -> int:
        return self.arms.dim

    @functools.cached_property
    def action_space(self) -> gymnasium.Space[Any]:
        return self.arms.make_space()

    @property
    def observation_slices(self) -> dict[str, slice]:
        """Where each part of an observation lies. `observation="last"` has the first three."""
        n_arms, dim = self.arms.n_arms, self.dim
        if n_arms:
            action, estimate, uncertainty = max(1, (n_arms - 1).bit_length()), n_arms, n_arms
        elif dim <= MAX_LEAST_SQUARES_DIM:
            action, estimate, uncertainty = 2 * dim, dim**2 - 1, dim**2 - 1
        else:
            action, estimate, uncertainty = 2 * dim, 2 * dim, 1
        names = "last_action", "last_reward", "time_left", "estimate", "uncertainty"
        edges = np.cumsum([0, action, 1, 1, estimate, uncertainty]).tolist()
        return dict(zip(names, map(slice, edges, edges[1:])))

    @property
    def is_noisy(self) -> bool:
        return self.depolarizing > 0 or any(self.readout_error)

    @property
    def change_rate(self) -> float:
        """The share of its Bloch vector that a state loses in a round, on average."""
        walk = self.drift * self.dim / (self.dim - 1)
        return walk + self.jumps - walk * self.jumps

    @property
    def noise_scale(self) -> float:
        """Noise turns an outcome's Born chance q into `noise_scale` · q + `noise_offsets`."""
        return (1 - self.depolarizing) * (1 - sum(self.readout_error))

    @functools.cached_property
    def noise_offsets(self) -> np.ndarray:
        """The constant part of the noise, laid out like `arms.outcome_table`."""
        offsets = self.depolarizing * (1 - sum(self.readout_error)) * self.arms.uniform_chances()
        offsets[:, :2] += self.readout_error[::-1]
        return offsets


def checked_noise(arms: Arms, depolarizing: Any, readout_error: Any) -> dict[str, Any]:
    """Return a user's noise options as fields of a `Problem`."""
    pair = tuple(readout_error) if np.iterable(readout_error) else (readout_error, readout_error)
    if len(pair) != 2:
        raise InputError(f"readout_error is one chance or a pair (e0, e1), not {readout_error!r}.")
    errors = tuple(real_number("readout_error", error, 0, 1) for error in pair)
    if sum(errors) >= 1:
        raise InputError(
            f"readout_error={readout_error!r} leaves a reading no better than a guess. "
            "The two chances must add up to less than 1; write 0.01 for 1%."
        )
    sizes = arms.outcome_table.sizes
    if any(errors) and (sizes != 2).any():
        arm = int(np.argmax(sizes != 2))
        raise InputError(
            f"readout_error needs arms with two outcomes, but arm {arm} has {sizes[arm]}. "
            "depolarizing= works with any arms."
        )
    return {
        "depolarizing": real_number("depolarizing", depolarizing, 0, 1),
        "readout_error": errors,
    }


def require_fixed_means(problem: Problem) -> None:
    """Refuse a problem in which no arm can be certified."""
    if not problem.arms.n_arms:
        raise InputError(
            "Intervals and certificates need a finite list of arms, and Rank1 has infinitely many. "
            "List some with a Projectors id, or use estimate() for the state and its error bar."
        )
    if problem.change_rate:
        raise InputError(
            "The problem declares that its state moves, so an arm has no one mean to be sure of. "
            "Leave out drift= and jumps= if the state is still for as long as you measure."
        )


def problem_of(subject: Any) -> Problem:
    """Return the problem of an environment, a vector environment or a problem."""
    if isinstance(subject, Problem):
        return subject
    for wrapper in wrappers_of(subject):
        if isinstance(wrapper, _CHANGE_THE_PROBLEM):
            raise InputError(
                f"{type(wrapper).__name__} changes actions or rewards, so the environment is not "
                "the problem that it declares. Remove that wrapper."
            )
    if hasattr(subject, "env_is_wrapped"):  # a Stable-Baselines3 VecEnv
        return problem_of(subject.get_attr("unwrapped", [0])[0])
    inner = getattr(subject, "unwrapped", None)
    if isinstance(inner, gymnasium.vector.SyncVectorEnv):
        return problem_of(inner.envs[0])
    if isinstance(inner, gymnasium.vector.AsyncVectorEnv):
        with inner.env_fns[0]() as one:  # a new one shows its wrappers, which a worker's would not
            return problem_of(one)
    problem = getattr(inner, "problem", None)
    if not isinstance(problem, Problem):
        raise InputError(
            f"Expected a quantum bandit, not {subject!r}. Pass an environment from "
            "gymnasium.make('qbandit_gym:qbandit/...') or qbandit_gym.make_problem(...)."
        )
    return problem


def wrappers_of(env: Any) -> list[Any]:
    """Return the Gymnasium wrappers around an environment, outermost first."""
    is_wrapper = isinstance(env, gymnasium.Wrapper | gymnasium.vector.VectorWrapper)
    return [env, *wrappers_of(env.env)] if is_wrapper else []


_CHANGE_THE_PROBLEM = (
    gymnasium.ActionWrapper,
    gymnasium.RewardWrapper,
    gymnasium.vector.VectorActionWrapper,
    gymnasium.vector.VectorRewardWrapper,
)
