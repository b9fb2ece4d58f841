"""`compute_piece`: the one function that workers run. It reads and writes no results."""

import contextlib
import dataclasses
import functools
import importlib.metadata
import platform
import time
import traceback
from typing import Any

from qbandit_gym.experiments.contestants import Contestant, player_for
from qbandit_gym.experiments.simulation import play
from qbandit_gym.play.scores import Scores
from qbandit_gym.play.workers.identity import Code, digest_of
from qbandit_gym.sweeps.store.pieces import Piece
from qbandit_gym.sweeps.store.settings import Cell
from qbandit_gym.tasks.options import make_task
from qbandit_gym.tasks.task import Task

_LIBRARIES = ("qbandit_gym", "numpy", "numba", "scipy", "gymnasium", "torch", "stable_baselines3")


@dataclasses.dataclass(frozen=True, eq=False)
class Recipe:
    """All that playing a cell takes.

    Attributes:
        codes: What identifies the contestant, and the Python objects among the options.
        at_once: Whether the contestant trains before it plays, or plays its runs in batches.
        run_bytes: The size of one run's scores.
    """

    cell: Cell
    options: dict[str, Any]
    contestant: Contestant
    codes: list[Code]
    at_once: bool
    run_bytes: int


@dataclasses.dataclass(frozen=True, eq=False)
class Assignment:
    """Play `runs` of a cell in order, and start no more of them after about `seconds`."""

    recipe: Recipe
    runs: range
    seconds: float


@dataclasses.dataclass(frozen=True)
class Computed:
    """A piece with the pace of its last runs, or the traceback of the failure."""

    piece: Piece | None = None
    seconds_a_run: float = 0.0
    failure: str = ""


def compute_piece(assignment: Assignment) -> Computed:
    """Where a cell is cut into pieces, and by whom they are played, changes no number."""
    try:
        return _play(assignment.recipe, assignment.runs, assignment.seconds)
    except (Exception, SystemExit):
        return Computed(failure=traceback.format_exc())


def _play(recipe: Recipe, runs: range, seconds: float) -> Computed:
    cell, task = recipe.cell, _task_for(recipe)
    player, record = player_for(recipe.contestant, task.problem), cell.get("record", ())
    if recipe.at_once:
        # A run may depend on its place in a batch, so batches start where they would in one go.
        first, count = 0, runs.stop
    else:
        first, count = runs.start, 1  # the first run tells how many more fit
    parts: list[Scores] = []
    run, deadline = first, time.perf_counter() + seconds
    while count := min(count, runs.stop - run):
        began = time.perf_counter()
        parts.append(play(task, player, "", count, cell["seed"], first_run=run, record=record))
        now = time.perf_counter()
        pace = max((now - began) / count, 1e-9)
        run += count
        count = int(min(max(deadline - now, 0) / pace, runs.stop))
    modules = {name: digest for code in recipe.codes for name, digest in code.files.items()}
    about = cell | {"first_run": runs.start, "modules": modules, "libraries": _library_versions()}
    return Computed(Piece(about, Scores.joined(parts).rows(slice(runs.start - first, None))), pace)


_recent_tasks: dict[str, Task] = {}


def _task_for(recipe: Recipe) -> Task:
    """Build arms and states once for a setting, however many agents, horizons and pieces it has."""
    env, horizon = recipe.cell["env"], recipe.cell["horizon"]
    key = digest_of([env, recipe.cell["options"]])
    task = _recent_tasks.pop(key, None) or make_task(env, horizon=horizon, **recipe.options)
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
    versions = {"python": platform.python_version()}
    for name in _LIBRARIES:
        with contextlib.suppress(importlib.metadata.PackageNotFoundError):
            versions[name] = importlib.metadata.version(name)
    return versions | {"machine": platform.machine()}
