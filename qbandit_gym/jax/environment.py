"""The environment: pure `reset` and `step`, on the same `Task` as every other form."""

import dataclasses
import functools
from typing import Any, NamedTuple

import jax
import jax.numpy as jnp
import numpy as np

from qbandit_gym.checks import InputError, true_or_false, whole_number
from qbandit_gym.jax.engines import FiniteEngine, Rank1Engine, Shot, Solved
from qbandit_gym.jax.spaces import space_like
from qbandit_gym.jax.states import drawer, rows_of, turned
from qbandit_gym.jax.statistics import blank_statistics
from qbandit_gym.jax.tracing import Sum, bits_of, change_if, pieces
from qbandit_gym.problems import observations
from qbandit_gym.problems.outcomes import SNAP_TOLERANCE
from qbandit_gym.tasks.motion.walk import new_walk
from qbandit_gym.tasks.options import make_task
from qbandit_gym.tasks.sources import Trajectory
from qbandit_gym.tasks.task import Task

MAX_HORIZON = 2**24  # float32 counts no further
SALTS = _MEASUREMENT, _JUMP = np.uint32(0x9E3779B9), np.uint32(0x7F4A7C15)
_method = functools.partial(jax.jit, static_argnames="self")


class Params(NamedTuple):
    """`max_steps_in_episode` is the horizon. It may be traced, and differ between environments."""

    max_steps_in_episode: Any

    def replace(self, *, max_steps_in_episode: Any) -> "Params":
        if isinstance(max_steps_in_episode, jax.Array | np.ndarray):
            return Params(max_steps_in_episode.astype(jnp.int32))
        return Params(whole_number("horizon", max_steps_in_episode, 1, MAX_HORIZON))


@jax.tree_util.register_dataclass
@dataclasses.dataclass(frozen=True)
class State:
    """An episode under way. `time` is the number of rounds played."""

    time: jax.Array
    solved: Solved
    regrets: dict[str, Sum]
    statistics: Any
    counts: Any
    place: Any  # in a trajectory: the quotient and remainder of time · states / horizon
    as_kets: bool = dataclasses.field(metadata={"static": True})

    @property
    def hidden_state(self) -> jax.Array:
        """The ket or density matrix, of a batch too. It is for evaluation, not for agents."""
        rows = self.solved.rows
        if self.as_kets:
            return rows[..., 0, :]
        return jnp.matmul(rows.mT, rows.conj(), precision="highest")


def make(
    env_id: Any, *, per_arm_info: bool = False, dtype: Any = np.float32, **options: Any
) -> tuple["Environment", Params]:
    """Return an environment and its parameters, for a general id with its options.

    Args:
        dtype: Of states, rewards and info. float64 needs JAX's 64-bit mode.
    """
    if options.get("render_mode") is not None:
        raise InputError("JAX cannot trace render_mode. Render with gymnasium.make instead.")
    env = Environment(make_task(env_id, **options), per_arm_info, np.dtype(dtype))
    return env, env.default_params


class Environment:
    """A quantum bandit with gymnax's interface. Make one with `make`.

    Attributes:
        problem: All that an agent may know.
        observation_slices: Where each named part of an observation lies.
    """

    def __init__(self, task: Task, per_arm_info: bool, dtype: np.dtype) -> None:
        _check(task, dtype)
        self.task, self.problem, self.name = task, task.problem, task.name
        problem, n_arms = task.problem, task.problem.arms.n_arms
        self.num_actions = n_arms or 2 * problem.dim
        self.default_params = Params(1).replace(max_steps_in_episode=problem.horizon)
        self.observation_slices = observations.observation_slices(problem, task.observation)
        self._shows_arms = true_or_false("per_arm_info", per_arm_info) and bool(n_arms)
        self._dtype, complex_dtype = dtype, np.result_type(dtype, np.complex64)
        self._engine = (FiniteEngine if n_arms else Rank1Engine)(task.actual, dtype)
        self._draw = drawer(task.source, problem.rank, complex_dtype)
        self._redraw = drawer(task.jump_source, problem.rank, complex_dtype)
        self._path = None
        if isinstance(task.source, Trajectory):
            self._path = rows_of(task.source.states, problem.rank, complex_dtype)

    def __reduce__(self) -> tuple[Any, ...]:
        return Environment, (self.task, self._shows_arms, self._dtype)

    def action_space(self, params: Params | None = None) -> Any:
        return space_like(self.problem.action_space)

    def observation_space(self, params: Params | None = None) -> Any:
        return space_like(observations.observation_space(self.observation_slices))

    def reset_env(self, key: jax.Array, params: Params | None = None) -> tuple[jax.Array, State]:
        """Return the first observation and state of an episode."""
        solved = self._engine.solve(self._draw(key))
        task, zero = self.task, jnp.zeros((), jnp.int32)
        names = task.totals
        regrets = dict.fromkeys(names, Sum.of(jnp.zeros((), self._dtype)))
        has_statistics = task.observation == "statistics"
        statistics = blank_statistics(self.problem, self._dtype) if has_statistics else None
        counts = jnp.zeros(self.num_actions, jnp.int32) if self._shows_arms else None
        place = None if self._path is None else (zero, zero)
        state = State(zero, solved, regrets, statistics, counts, place, task.state_class.as_kets)
        no_action = [jnp.zeros(self.observation_slices["last_action"].stop)]
        return self._observe(no_action, 0, 1, statistics), state

    reset = _method(reset_env)

    @_method
    def step(self, key: jax.Array, state: State, action: Any, params: Params | None = None) -> Any:
        """Return observation, state, reward, terminated, truncated and info.

        At the end of an episode the first two belong to the next, and info to the one that ended.
        """
        seen, state, reward, done, info = self.step_env(key, state, action, params)
        observation, state = change_if(done, lambda key, _: self.reset_env(key), key, (seen, state))
        never = jnp.zeros_like(done)
        info |= {"terminated": done, "truncated": never, "final_observation": seen}
        return observation, state, reward, done, never, info

    def step_env(self, key: jax.Array, state: State, action: Any, params: Params | None) -> Any:
        """Return observation, state, reward, terminated and info, and never reset."""
        horizon = (params or self.default_params).max_steps_in_episode
        state, action = jax.lax.stop_gradient((state, jnp.asarray(action)))
        solved, place = self._moved(key, state, horizon)
        digits = min(np.finfo(self._dtype).nmant, 32)
        draw = ((bits_of(key, _MEASUREMENT) >> 32 - digits).astype(self._dtype) + 0.5) / 2.0**digits
        shot = self._engine.fire(solved, action, draw)
        outcomes, time = self.problem.arms.outcome_table, state.time + 1
        value = jnp.where(shot.is_valid, self._look_up(outcomes.scaled, shot), 0)
        spoilt = jnp.where(shot.is_valid, 0, jnp.nan).astype(self._dtype)
        losses = {"regret": shot.gap, "trace_regret": shot.distance}
        regrets = {name: old.plus(losses[name] + spoilt) for name, old in state.regrets.items()}
        statistics = state.statistics and self._learn(state.statistics, shot, value, time)
        info = {name: so_far.value for name, so_far in regrets.items()}
        info |= {"gap": shot.gap + spoilt, "optimal_value": solved.optimal_value}
        info["optimal_action"], counts = solved.optimal_action, None
        if self._shows_arms:
            counts = state.counts + (jnp.arange(self.num_actions) == shot.setting)
            info |= {"gaps": solved.table[:, 0], "counts": counts}
        time_left = (horizon - time).astype(self._dtype) / horizon
        seen = self._observe(self._shown_action(shot), value, time_left, statistics)
        state = State(time, solved, regrets, statistics, counts, place, state.as_kets)
        return seen, state, self._look_up(outcomes.rewards, shot) + spoilt, time >= horizon, info

    def _moved(self, key: jax.Array, state: State, horizon: Any) -> tuple[Solved, Any]:
        """Return the state that this round measures, and the next round's place."""
        actual, solved, solve = self.task.actual, state.solved, self._engine.solve
        if self._path is not None:
            (number, remainder), path = state.place, self._path
            is_new = (state.time > 0) & (remainder < len(path))
            solved = change_if(is_new, lambda at, _: solve(jnp.asarray(path)[at]), number, solved)
            whole, remainder = jnp.divmod(remainder + len(path), horizon)
            return solved, (number + whole, remainder)
        if actual.drift:
            walk = new_walk(actual.drift, actual.dim, state.as_kets)

            def turn(key: jax.Array, old: Solved) -> Solved:
                return solve(turned(walk, state.as_kets, jax.random.fold_in(key, 2), old.rows))

            is_due = (state.time > 0) & (state.time % min(walk.tick, MAX_HORIZON) == 0)
            solved = change_if(is_due, turn, key, solved)
        if actual.jumps:

            def jump(key: jax.Array, _: Solved) -> Solved:
                return solve(self._redraw(jax.random.fold_in(key, 3)))

            limit = np.uint32(max(round(actual.jumps * 2**32) - 1, 0))
            is_due = (state.time > 0) & (bits_of(key, _JUMP) <= limit)
            solved = change_if(is_due, jump, key, solved)
        return solved, None

    def _learn(self, statistics: Any, shot: Shot, value: jax.Array, time: jax.Array) -> Any:
        statistics = statistics.add(shot.setting, value)
        if not self.problem.change_rate:
            return statistics
        fading = observations.new_forgetting(self.problem, 1)
        is_due = time % min(fading.period, MAX_HORIZON + 1) == 0
        shrink, doubt = jnp.where(is_due, fading.shrink, 1), jnp.where(is_due, fading.doubt, 0)
        return statistics.fade(shrink.astype(self._dtype), doubt.astype(self._dtype))

    def _look_up(self, table: np.ndarray, shot: Shot) -> jax.Array:
        row = jnp.asarray(table, self._dtype)[shot.setting if len(table) > 1 else 0]
        return row[shot.outcome] if len(row) > 2 else jnp.where(shot.outcome, row[1], row[0])

    def _shown_action(self, shot: Shot) -> list[jax.Array]:
        if not self.problem.arms.n_arms:
            return [k.real for k in shot.setting] + [k.imag for k in shot.setting]
        places = pieces(np.arange(self.observation_slices["last_action"].stop))
        return [(2 * (shot.setting >> place & 1) - 1) * shot.is_valid for place in places]

    def _observe(self, action: Any, value: Any, time_left: Any, statistics: Any) -> jax.Array:
        parts = [*action, value, time_left, *(statistics.shown() if statistics else ())]
        return jnp.hstack([jnp.asarray(part, jnp.float32) for part in parts])


def _check(task: Task, dtype: np.dtype) -> None:
    if task.id.theorem:
        raise InputError(
            f"{task.name} has no JAX form. Use {task.id.general.name}, with a list in draw_from."
        )
    if dtype not in (np.float32, np.float64) or jax.dtypes.canonicalize_dtype(dtype) != dtype:
        raise InputError(
            f"dtype must be float32, or float64 with jax_enable_x64 turned on, not {dtype}."
        )
    outcomes = task.problem.arms.outcome_table
    with np.errstate(over="ignore"):
        error = np.abs((4 * outcomes.rewards).astype(dtype) / 4 - outcomes.rewards).max()
    if (
        error > SNAP_TOLERANCE * outcomes.half_range
        or outcomes.half_range < 1e9 * np.finfo(dtype).tiny
    ):
        raise InputError(
            f"{dtype} cannot tell these rewards apart. Shift and scale the observables towards "
            "[-1, 1], or pass dtype='float64'."
        )
