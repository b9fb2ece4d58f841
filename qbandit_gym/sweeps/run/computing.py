"""`compute_piece`: the one function that workers run. It reads and writes no results."""

import contextlib
import dataclasses
import functools
import importlib.metadata
import platform
import time
import traceback
from typing import Any

import numpy as np

import qbandit_gym
from qbandit_gym.experiments.contestants import Player, player_for
from qbandit_gym.experiments.simulation import Result, play
from qbandit_gym.sweeps.store.identity import digest_of
from qbandit_gym.sweeps.store.pieces import Piece
from qbandit_gym.sweeps.store.settings import Record
from qbandit_gym.tasks.options import make_task
from qbandit_gym.tasks.task import Task

_LIBRARIES = ("numpy", "numba", "scipy", "gymnasium", "torch", "stable_baselines3")


def plays_all_at_once(player: Player) -> bool:
    """Tell whether a contestant trains before it plays, or plays its runs as one batch."""
    owner = getattr(player, "__self__", None)
    return owner is not None and not getattr(owner, "plays_runs_apart", False)


@dataclasses.dataclass(frozen=True, eq=False)
class Cell:
    """All that playing a cell takes. `modules` has the digests of the files that it rests on."""

    record: Record
    options: dict[str, Any]
    contestant: Any
    modules: dict[str, str | None]
    at_once: bool


@dataclasses.dataclass(frozen=True, eq=False)
class Job:
    """Play `runs` of a cell in order, and start no more of them after about `seconds`."""

    cell: Cell
    runs: range
    seconds: float


@dataclasses.dataclass(frozen=True)
class Computed:
    """A piece with the pace of its last runs, or the traceback of the failure."""

    piece: Piece | None = None
    seconds_a_run: float = 0.0
    failure: str = ""


def compute_piece(job: Job) -> Computed:
    """Play a job. Where it is cut into pieces, and by whom they are played, changes no number."""
    try:
        return _play(job)
    except (Exception, SystemExit):
        return Computed(failure=traceback.format_exc())


def _play(job: Job) -> Computed:
    record = job.cell.record
    task = _task_for(job.cell)
    player = player_for(job.cell.contestant, task.problem)
    if job.cell.at_once:
        # A run may depend on its place in a batch, so batches start where they would in one go.
        first, count = 0, job.runs.stop
    else:
        first, count = job.runs.start, 1  # the first run tells how many more fit
    results: list[Result] = []
    run, deadline = first, time.perf_counter() + job.seconds
    while count := min(count, job.runs.stop - run):
        began = time.perf_counter()
        results.append(play(task, player, "", count, record["seed"], first_run=run))
        now = time.perf_counter()
        pace = max((now - began) / count, 1e-9)
        run += count
        count = int(min(max(deadline - now, 0) / pace, job.runs.stop))

    def joined(name: str) -> np.ndarray:
        return np.concatenate([getattr(result, name) for result in results])[
            job.runs.start - first :
        ]

    about = record | {
        "first_run": job.runs.start,
        "has_trace_regret": task.has_trace_regret,
        "modules": job.cell.modules,
        "libraries": _library_versions(),
    }
    trace_regret = joined("trace_regret") if task.has_trace_regret else None
    piece = Piece(about, results[0].rounds, joined("seeds"), joined("regret"), trace_regret)
    return Computed(piece, pace)


_recent_tasks: dict[str, Task] = {}


def _task_for(cell: Cell) -> Task:
    """Build arms and states once for a setting, however many agents, horizons and pieces it has."""
    env, horizon = cell.record["env"], cell.record["horizon"]
    key = digest_of([env, cell.record["options"]])
    task = _recent_tasks.pop(key, None) or make_task(env, horizon=horizon, **cell.options)
    if task.problem.horizon != horizon:
        task = task.with_horizon(horizon)
    _recent_tasks[key] = task
    if len(_recent_tasks) > 2:
        del _recent_tasks[next(iter(_recent_tasks))]
    return task


def forget_tasks() -> None:
    _recent_tasks.clear()


@functools.cache
def _library_versions() -> dict[str, str]:
    versions = {"qbandit_gym": qbandit_gym.__version__, "python": platform.python_version()}
    for name in _LIBRARIES:
        with contextlib.suppress(importlib.metadata.PackageNotFoundError):
            versions[name] = importlib.metadata.version(name)
    return versions | {"machine": platform.machine()}
