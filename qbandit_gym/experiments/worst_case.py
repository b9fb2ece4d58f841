"""`worst_case`: search for the state in which an agent does worst (the paper's Definition 4)."""

import copy
import dataclasses
import math
from collections.abc import Iterator
from typing import Any, NamedTuple

import numpy as np

from qbandit_gym.checks import InputError, one_of, require_memory, whole_number
from qbandit_gym.experiments.contestants import Contestant, name_of, player_for
from qbandit_gym.experiments.simulation import Result, check_runs, play
from qbandit_gym.experiments.tables import with_error
from qbandit_gym.play.contracts import Player
from qbandit_gym.play.scores import METRICS, checked_record
from qbandit_gym.problems.arms import FiniteArms
from qbandit_gym.progress import progress_bar
from qbandit_gym.rl.protocols import TrainedAcrossStates
from qbandit_gym.seeds import Salt, child_seeds
from qbandit_gym.tasks.options import make_task
from qbandit_gym.tasks.sources import ListedStates, Trajectory
from qbandit_gym.tasks.task import Task

_GENERATIONS = 10
_PARENTS = 4
_PLAY_OFF_FACTOR = 4  # how many times as many runs choose among the last parents


@dataclasses.dataclass(frozen=True, eq=False, repr=False)
class WorstCase:
    """The worst state found. The true worst case is at least as bad.

    Attributes:
        state: A ket on the Pure ids, else a density matrix. `state=` takes it.
        regret, sem: The mean of `metric` there, on seeds that the search never used, and its
            standard error.
        search_regret: What the search saw there, which its luck tends to inflate.
        result: The runs behind `regret`.
    """

    state: np.ndarray
    metric: str
    regret: float
    sem: float
    search_regret: float
    result: Result

    def __repr__(self) -> str:
        return (
            f"<worst state found for {self.result.agent} on {self.result.task.name}: {self.metric} "
            f"{with_error(self.regret, self.sem)} after {self.result.horizon:,} rounds>"
        )


def worst_case(
    env: Any,
    agent: Contestant,
    runs: int = 200,
    seed: int = 0,
    *,
    metric: str = "regret",
    candidates: int = 300,
    search_runs: int = 16,
    workers: int | None = None,
    progress: bool | None = False,
    **options: Any,
) -> WorstCase:
    """Search all states of the problem's class for the one with the highest mean regret.

    The search is evolutionary. It starts from the environment's own states, random ones and the
    arms' top eigenspaces, and rescores its parents in every generation so that luck wears off.

    Args:
        env, agent, seed, workers, progress, options: As for `simulate`.
        runs: Episodes that score the state found. They are those of `simulate` with this `seed`.
        candidates: About how many states to try.
        search_runs: Episodes for each of them.
    """
    task = make_task(env, **options)
    if isinstance(task.source, Trajectory):
        raise InputError("trajectory= sets every state, so there is none to search. Leave it out.")
    check_runs([task], runs, seed, workers)
    check_runs(
        [task], _PLAY_OFF_FACTOR * whole_number("search_runs", search_runs, 1), seed, workers
    )
    record = checked_record(one_of("metric", metric, METRICS), task)
    candidates = whole_number("candidates", candidates, 2 * _GENERATIONS)
    require_memory(
        16 * candidates * math.prod(task.state_class.shape),
        f"{candidates:,} candidate states",
        "Lower candidates, or use a smaller system.",
    )
    player, label = _frozen_player(agent, task, seed, progress), name_of(agent)

    def play_in(candidate: _Candidate, count: int, play_seed: int) -> Result:
        fixed = in_state(task, candidate.state(task))
        return play(fixed, player, label, count, play_seed, workers, record=record)

    rng_seed, *seeds, last_seed = child_seeds(seed, Salt.SEARCH, _GENERATIONS + 2).tolist()
    rng = np.random.default_rng(rng_seed)
    pool = list(_first_generation(task, candidates // 3, rng))
    brood = (candidates - candidates // 3) // (_GENERATIONS - 1)
    for generation_seed in progress_bar(progress, seeds, f"searching against {label}"):
        # Shared seeds make the differences between candidates less noisy than their scores.
        scores = [play_in(each, search_runs, generation_seed).mean(metric) for each in pool]
        parents = [pool[i] for i in np.argsort(scores, kind="stable")[::-1][:_PARENTS]]
        pool = parents + [parents[i % len(parents)].mutated(task, rng) for i in range(brood)]

    scores = [play_in(p, _PLAY_OFF_FACTOR * search_runs, last_seed).mean(metric) for p in parents]
    worst = parents[int(np.argmax(scores))]
    result = play_in(worst, runs, seed)
    return WorstCase(
        worst.state(task), metric, result.mean(metric), result.sem(metric), max(scores), result
    )


def in_state(task: Task, state: np.ndarray) -> Task:
    """Return `task` with one hidden state, which must have the form of its class."""
    return task.with_source(ListedStates(np.array([state], np.complex128)))


class _Candidate(NamedTuple):
    """The state (1 - s)I/d + s·GG†/Tr GG†. Hard mixed states have a small strength s."""

    factor: np.ndarray
    strength: float = 1.0

    def state(self, task: Task) -> np.ndarray:
        factor, dim = self.factor / np.linalg.norm(self.factor), task.problem.dim
        if task.state_class.as_kets:
            return factor[:, 0]
        return self.strength * factor @ factor.conj().T + (1 - self.strength) / dim * np.eye(dim)

    def mutated(self, task: Task, rng: np.random.Generator) -> "_Candidate":
        if _may_fade(task) and rng.random() < 0.4:
            return self._replace(strength=min(self.strength * math.exp(rng.normal(0, 0.4)), 1.0))
        # Gaps that matter range from 1 down to about 1/√n, so steps of every size are tried.
        step = (4 * task.problem.horizon) ** (-rng.random() / 2)
        noise = _gaussian(rng, *self.factor.shape)
        noise *= step * np.linalg.norm(self.factor) / np.linalg.norm(noise)
        return self._replace(factor=self.factor + noise)


def _first_generation(task: Task, count: int, rng: np.random.Generator) -> Iterator[_Candidate]:
    arms, dim, rank = task.problem.arms, task.problem.dim, task.problem.rank
    own_seeds = rng.integers(2**63, size=max(2, count // 10), dtype=np.uint64)
    own_states = task.source.draw(own_seeds)
    yield from (_candidate_for(state, task) for state in own_states)
    for i in range(count - len(own_states)):
        strength = min(2 * (4 * task.problem.horizon) ** (-rng.random() / 2), 1.0)
        factor = _gaussian(rng, dim, rank)
        if i % 2 and isinstance(arms, FiniteArms):
            # Lean towards one arm. Where no state may fade, the rest of the factor dilutes it.
            factor = np.eye(dim, dtype=np.complex128) if _may_fade(task) else factor
            top = arms.top_part(int(rng.integers(arms.n_arms)), factor)
            dilution = 0.0 if _may_fade(task) else 1 / strength - 1
            factor = top + dilution * np.linalg.norm(top) / np.linalg.norm(factor) * factor
        elif i % 4:
            factor[:, 1:] = 0
        yield _Candidate(factor, strength if _may_fade(task) else 1.0)


def _candidate_for(state: np.ndarray, task: Task) -> _Candidate:
    if state.ndim == 1:
        return _Candidate(state[:, None])
    values, vectors = np.linalg.eigh(state)
    background = max(values[0], 0.0) if _may_fade(task) else 0.0
    # The small constant keeps a direction in I/d, whose strength is zero.
    factor = vectors * np.sqrt(np.maximum(values - background, 1e-30))
    return _Candidate(factor[:, -task.problem.rank :], max(1 - len(state) * background, 0.0))


def _may_fade(task: Task) -> bool:
    """Tell whether the class holds mixtures with I/d."""
    return task.problem.rank == task.problem.dim


def _gaussian(rng: np.random.Generator, rows: int, columns: int) -> np.ndarray:
    return rng.standard_normal((rows, 2 * columns)).view(np.complex128)


def _frozen_player(agent: Contestant, task: Task, seed: int, progress: bool | None) -> Player:
    """Train a learner once: trained afresh for each state, it would be another agent each time."""
    player = player_for(agent, task.problem)
    if isinstance(player, TrainedAcrossStates):
        player.train(task, seed, progress)
        player = copy.copy(player)
        player.is_frozen = True
    return player
