"""`sweep`: play what a study's folder still lacks."""

import itertools
import os
import tempfile
import warnings
from collections.abc import Callable, Iterator
from pathlib import Path
from typing import Any

from tqdm.auto import tqdm

from qbandit_gym.checks import InputError
from qbandit_gym.experiments.simulation import core_count
from qbandit_gym.sweeps import leaderboard
from qbandit_gym.sweeps.outcome import Outcome, SweepWarning, error_in, grouped
from qbandit_gym.sweeps.run import pools
from qbandit_gym.sweeps.run.parcels import Codebase
from qbandit_gym.sweeps.run.planning import Plan, slot_of
from qbandit_gym.sweeps.run.scheduling import Scheduler, Work
from qbandit_gym.sweeps.store.folder import Folder
from qbandit_gym.sweeps.store.pieces import DamagedPiece
from qbandit_gym.sweeps.store.settings import Record, problem_name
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
) -> Outcome:
    """Play a grid of problems and agents into the folder `out`, doing only what is missing there.

    An agent that raises does not stop the others: it gets a warning and a place in `failed`.

    Args:
        study: The path of a TOML file, the same as a dict, or "standard" for the standard suite.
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
    with tempfile.TemporaryFile("w+", encoding="utf-8") as spool:
        plan = Plan(grid, folder, spool)
        codebase = Codebase.of(plan.modules)

        def open_pool(missing_runs: int) -> pools.Pool:
            if ray is not None:
                return pools.RayCluster(codebase, ray)
            if cores == 1:
                return pools.ThisProcess()
            return pools.Processes(codebase, min(cores, missing_runs))

        with folder.writing():
            _write_index(folder, plan, keep)
            outcome = _complete(folder, plan, open_pool, progress)
    if outcome.failed:
        warnings.warn("\n".join(outcome.failures()), SweepWarning, stacklevel=2)
    return outcome


def _write_index(folder: Folder, plan: Plan, keep: bool) -> None:
    heading = {"title": plan.grid.title or folder.path.resolve().name, "suite": plan.grid.suite}
    records = plan.records()
    if keep and folder.has_index:
        heading = folder.heading() | {"suite": None}
        replaced = set(map(slot_of, plan.records()))
        kept = (record for record in folder.records() if slot_of(record) not in replaced)
        asked = {(slot_of(old), old.get("cell")): old.get("runs", 0) for old in folder.records()}

        def at_full_size(record: Record) -> Record:
            earlier = asked.get((slot_of(record), record.get("cell")), 0)
            return record | {"runs": earlier} if earlier > record.get("runs", earlier) else record

        records = itertools.chain(kept, map(at_full_size, plan.records()))
    folder.write_arrays(plan.describer.arrays)
    folder.write_index(heading, records)
    with folder.replacing("skipped.csv") as file:
        rows = (
            {"problem": problem_name(record), "agent": record["agent"], "reason": reason}
            for record, reason in skipped(folder.records())
        )
        write_csv(file, ["problem", "agent", "reason"], rows)
    (folder.path / leaderboard.FILE_NAME).unlink(missing_ok=True)


def _complete(
    folder: Folder, plan: Plan, open_pool: Callable[[int], pools.Pool], progress: bool | None
) -> Outcome:
    damaged = _write_summary(folder, mend=True)
    missing_runs = missing_rounds = new_runs = 0
    for work in _missing_work(folder, plan):
        missing_runs += (count := sum(map(len, work.gaps)))
        missing_rounds += count * work.cell.record["horizon"]
    failures: list[tuple[Record, str]] = []
    if missing_runs:
        pool, unfinished = open_pool(missing_runs), True
        hidden = None if progress is None else not progress
        style = {"unit": " rounds", "unit_scale": True, "smoothing": 0, "miniters": 1}
        try:
            with tqdm(total=missing_rounds, leave=False, disable=hidden, **style) as bar:
                for cell, computed in Scheduler(pool, _missing_work(folder, plan)):
                    if computed.piece is None:
                        folder.write_failure(cell.record["cell"], computed.failure)
                        failures.append((cell.record, error_in(computed.failure)))
                        bar.set_postfix_str(f"{len(failures):,} failed")
                    else:
                        folder.write_piece(computed.piece)
                        new_runs += len(computed.piece.runs)
                        bar.update(len(computed.piece.runs) * cell.record["horizon"])
            unfinished = False
        finally:
            pool.close(unfinished)
        _write_summary(folder, mend=False)
    if plan.grid.suite:
        with folder.replacing(leaderboard.FILE_NAME) as file:
            file.write(leaderboard.markdown(folder))
    cells = runs = 0
    for record in playable(plan.records()):
        cells, runs = cells + 1, runs + record["runs"]
    unable, earlier = grouped(skipped(plan.records())), len(folder.earlier_cells())
    return Outcome(folder.path, cells, runs, new_runs, unable, grouped(failures), damaged, earlier)


def _missing_work(folder: Folder, plan: Plan) -> Iterator[Work]:
    """Yield the cells that lack runs. One agent under two labels is played once."""
    handed_out: dict[int, int] = {}
    for cell in plan.cells():
        name, wanted = cell.record["cell"], cell.record["runs"]
        start = handed_out.get(hash(name), 0)
        gaps = [range(max(gap.start, start), gap.stop) for gap in folder.missing_runs(name, wanted)]
        if any(gaps):
            handed_out[hash(name)] = wanted
            folder.failure_path(name).unlink(missing_ok=True)
            yield Work(cell, [gap for gap in gaps if gap])


def _write_summary(folder: Folder, mend: bool) -> list[Path]:
    """Write summary.csv. That reads every piece, so `mend` sets damaged ones aside here."""
    damaged = []

    def row_of(record: Record) -> dict[str, Any]:
        while True:
            try:
                return summary_of(folder, record)
            except DamagedPiece as error:
                if not mend:
                    raise
                error.path.replace(error.path.with_suffix(".damaged"))
                damaged.append(error.path)

    columns = summary_columns(playable(folder.records()))
    with folder.replacing("summary.csv") as file:
        write_csv(file, columns, map(row_of, playable(folder.records())))
    return damaged
