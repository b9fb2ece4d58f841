"""`sweep`: play what a study's folder still lacks."""

import contextlib
import math
import os
import warnings
from collections.abc import Callable, Iterator
from pathlib import Path
from typing import IO, Any

from qbandit_gym.checks import InputError
from qbandit_gym.experiments.simulation import core_count
from qbandit_gym.play.workers.parcels import Codebase
from qbandit_gym.progress import progress_bar
from qbandit_gym.sweeps import leaderboard
from qbandit_gym.sweeps.account import Account, SweepWarning, error_in, grouped
from qbandit_gym.sweeps.run import pools
from qbandit_gym.sweeps.run.planning import Plan, slot_of
from qbandit_gym.sweeps.run.scheduling import Scheduler, Work
from qbandit_gym.sweeps.store.folder import Folder
from qbandit_gym.sweeps.store.pieces import DamagedPiece
from qbandit_gym.sweeps.store.settings import Cell, problem_name
from qbandit_gym.sweeps.store.summaries import (
    playable,
    skipped,
    summary_columns,
    summary_of,
    write_csv,
)
from qbandit_gym.sweeps.study.parsing import read_grid


def sweep(
    study: Any,
    out: str | os.PathLike[str],
    *,
    agents: Any = None,
    runs: int | None = None,
    workers: int | None = None,
    ray: str | None = None,
    progress: bool | None = None,
    keep: bool = False,
) -> Account:
    """Play a grid of problems and agents into the folder `out`, doing only what is missing there.

    An agent that raises does not stop the others: it gets a warning and a place in `failed`.

    Args:
        study: The path of a TOML file, the same as a dict, "standard" or "short-horizon".
        agents: More contestants for every problem: a list, or a dict that gives each a label.
        runs: Replaces the study's number of runs.
        workers: How many processes to use; None for one a core. It never changes the result.
        ray: The address of a running Ray cluster, to use instead of this machine.
        progress: Whether to show a bar; None shows one on a terminal.
        keep: Add to the study that the folder shows, instead of taking its place.
    """
    folder = Folder(out)
    folder.check_writable()
    cores = core_count(workers)
    if ray is not None and workers is not None:
        raise InputError("workers clashes with ray, which uses all of a cluster. Give only one.")
    grid = read_grid(study, agents, runs)
    if ray is not None:
        pools.check_ray(ray)
    plan = Plan(grid, folder)
    codebase = Codebase.of(plan.codes)

    def open_pool(missing_runs: int) -> pools.Pool:
        if ray is not None:
            return pools.RayCluster(codebase, ray)
        if cores == 1:
            return pools.ThisProcess()
        return pools.ThisMachine(codebase, min(cores, missing_runs))

    with folder.writing():
        _write_index(folder, plan, keep)
        account = _complete(folder, plan, open_pool, progress)
    if account.failed:
        warnings.warn("\n".join(account.failures()), SweepWarning, stacklevel=2)
    return account


def _write_index(folder: Folder, plan: Plan, keep: bool) -> None:
    heading = {"title": plan.grid.title or folder.path.resolve().name, "suite": plan.grid.suite}
    cells = {slot: recipe.cell for slot, recipe in plan.recipes.items()}
    if keep and folder.has_index:
        heading, kept = folder.heading() | {"suite": None}, {}
        for old in folder.cells():
            new = cells.get(slot_of(old))
            if new is None:
                kept[slot_of(old)] = old
            elif old.get("cell") == new.get("cell") and old["runs"] > new["runs"]:
                cells[slot_of(old)] = new | {"runs": old["runs"]}
        cells = kept | cells
    folder.write_arrays(plan.describer.arrays)
    folder.write_index(heading, cells.values())
    with contextlib.suppress(PermissionError):
        (folder.path / leaderboard.FILE_NAME).unlink(missing_ok=True)


def _complete(
    folder: Folder, plan: Plan, open_pool: Callable[[int], pools.Pool], progress: bool | None
) -> Account:
    damaged: list[Path] = []
    held = _write_tables(folder, damaged)
    missing = list(_missing_work(folder, plan))
    counts = [(sum(map(len, work.gaps)), work.recipe.cell["horizon"]) for work in missing]
    failures: list[tuple[Cell, str]] = []
    new_runs = 0
    if missing:
        pool, unfinished = open_pool(sum(runs for runs, _ in counts)), True
        style = {"unit": " rounds", "unit_scale": True, "smoothing": 0, "miniters": 1}
        try:
            with progress_bar(progress, total=sum(map(math.prod, counts)), **style) as bar:
                for recipe, computed in Scheduler(pool, iter(missing)):
                    if computed.piece is None:
                        folder.write_failure(recipe.cell["cell"], computed.failure)
                        failures.append((recipe.cell, error_in(computed.failure)))
                        bar.set_postfix_str(f"{len(failures):,} failed")
                    else:
                        folder.write_piece(computed.piece)
                        new_runs += len(computed.piece.runs)
                        bar.update(len(computed.piece.runs) * recipe.cell["horizon"])
            unfinished = False
        finally:
            pool.close(unfinished)
        held = _write_tables(folder, None)
    if plan.grid.suite:
        with _unless_held(folder, leaderboard.FILE_NAME, held) as file:
            file.write(leaderboard.markdown(folder))
    runs = [cell["runs"] for cell in playable(plan.cells())]
    notes = grouped(skipped(plan.cells())), grouped(failures), damaged, held
    return Account(folder.path, len(runs), sum(runs), new_runs, *notes, len(folder.earlier_cells()))


def _missing_work(folder: Folder, plan: Plan) -> Iterator[Work]:
    """Yield the cells that lack runs. One agent under two labels is played once."""
    handed_out: dict[str, int] = {}
    for recipe in (recipe for recipe in plan.recipes.values() if "cell" in recipe.cell):
        name, wanted = recipe.cell["cell"], recipe.cell["runs"]
        start = handed_out.get(name, 0)
        gaps = [range(max(gap.start, start), gap.stop) for gap in folder.missing_runs(name, wanted)]
        if any(gaps):
            handed_out[name] = wanted
            folder.failure_path(name).unlink(missing_ok=True)
            yield Work(recipe, [gap for gap in gaps if gap])


def _write_tables(folder: Folder, damaged: list[Path] | None) -> list[Path]:
    """Write the CSV files, and return those that could not be renewed.

    That reads every piece, so with a list for them, `damaged` ones are set aside here.
    """

    def row_of(cell: Cell) -> dict[str, Any]:
        while True:
            try:
                return summary_of(folder, cell)
            except DamagedPiece as error:
                if damaged is None:
                    raise
                error.path.replace(error.path.with_suffix(".damaged"))
                damaged.append(error.path)

    held: list[Path] = []
    with _unless_held(folder, "summary.csv", held) as file:
        columns = summary_columns(playable(folder.cells()))
        write_csv(file, columns, map(row_of, playable(folder.cells())))
    with _unless_held(folder, "skipped.csv", held) as file:
        columns = ["problem", "agent", "reason"]
        reasons = ((problem_name(c), c["agent"], why) for c, why in skipped(folder.cells()))
        write_csv(file, columns, (dict(zip(columns, row)) for row in reasons))
    return held


@contextlib.contextmanager
def _unless_held(folder: Folder, name: str, held: list[Path]) -> Iterator[IO[str]]:
    """On Windows a file that a spreadsheet has open cannot be replaced. No result is in these."""
    try:
        with folder.replacing(name) as file:
            yield file
    except PermissionError:
        held.append(folder.path / name)
