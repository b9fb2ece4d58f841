"""`load`: a study's folder as a pandas frame."""

import os
import warnings
from collections.abc import Iterator, Mapping
from typing import TYPE_CHECKING, Any

import numpy as np

from qbandit_gym.checks import InputError, known_options, one_of, require_memory
from qbandit_gym.experiments.simulation import METRICS, Result
from qbandit_gym.play.trial import N_CHECKPOINTS
from qbandit_gym.sweeps.outcome import Outcome, SweepWarning
from qbandit_gym.sweeps.store.folder import Folder, Stored
from qbandit_gym.sweeps.store.settings import Record, columns_of
from qbandit_gym.sweeps.store.summaries import playable, summary_columns, summary_of
from qbandit_gym.tasks.ids import find_id
from qbandit_gym.tasks.task import Task

if TYPE_CHECKING:
    import pandas


def load(
    folder: str | os.PathLike[str], per: str = "run", *, earlier: bool = False, **only: Any
) -> "pandas.DataFrame":
    """Read what `sweep` or `qbandit run --out` wrote, even while it is still being written.

    Args:
        per: What a row is. "run" has the final `regret`, and the arrays `rounds` and
            `regret_curve`; "round" has a checkpoint of a run; "cell" is as in summary.csv.
        earlier: Add the cells that other settings or code left in the folder, and the columns
            `current` and `code` to tell them apart.
        only: Keep the cells with this value in a column, or with one of a list: `agent="ucb"`.
    """
    import pandas

    one_of("per", per, ("run", "round", "cell"))
    study = Folder.existing(folder)
    cells = _chosen(list(_cells(study, earlier)), only)
    if per == "cell":
        rows = [summary_of(study, record) | columns for record, columns in cells]
        frame = pandas.DataFrame(rows)
        order = dict.fromkeys([*summary_columns(record for record, _ in cells), *frame.columns])
        return frame[[column for column in order if column in frame]]

    _check_size(cells, per)
    found = [(record, columns, study.stored(record)) for record, columns in cells]
    if short := sum(len(s.runs if s else ()) < record["runs"] for record, _, s in found):
        warnings.warn(
            f"{short:,} of the {len(cells):,} cells lack runs: the sweep is unfinished, or an "
            'agent failed. load(folder, per="cell") shows which.',
            SweepWarning,
            stacklevel=2,
        )
    layout = _per_run if per == "run" else _per_round
    parts = [layout(stored) for *_, stored in found if stored]
    if not parts:
        raise InputError(f"{folder} has no finished runs of these cells. Run the sweep first.")
    settings = pandas.DataFrame([c | {"cell": r["cell"]} for r, c, stored in found if stored])
    if per == "round":  # text that is repeated for every checkpoint would take most of the memory
        text = settings.select_dtypes(exclude=["number", "bool"]).columns
        settings = settings.astype(dict.fromkeys(text, "category"))
    sizes = [len(part["run"]) for part in parts]
    frame = settings.loc[settings.index.repeat(sizes)].reset_index(drop=True)
    for name in dict.fromkeys(name for part in parts for name in part):
        blank = None if name.endswith("_curve") else np.nan
        frame[name] = np.concatenate(
            [part[name] if name in part else np.full(n, blank) for part, n in zip(parts, sizes)]
        )
    return frame


def latest_results(outcome: Outcome, task: Task) -> list[Result]:
    """Return the finished cells of a sweep that has just played the one `task`."""
    study = Folder(outcome.folder)
    return [
        Result(record["agent"], task, own.rounds, own.regret, own.trace_regret, own.seeds)
        for record in list(playable(study.records()))[-outcome.cells :]
        if (own := study.stored(record)) and len(own.runs) == record["runs"]
    ]


def _cells(study: Folder, earlier: bool) -> Iterator[tuple[Record, dict[str, Any]]]:
    def with_columns(record: Record, current: bool) -> tuple[Record, dict[str, Any]]:
        more = {"current": current, "code": record["code"]} if earlier else {}
        return record, columns_of(record) | more

    yield from (with_columns(record, True) for record in playable(study.records()))
    for cell in study.earlier_cells() if earlier else ():
        runs, name = study.pieces_of(cell)[-1]
        yield with_columns(study.piece(cell, name).about | {"runs": runs.stop}, False)


def _chosen(
    cells: list[tuple[Record, dict[str, Any]]], only: Mapping[str, Any]
) -> list[tuple[Record, dict[str, Any]]]:
    known_options("load", only, dict.fromkeys(name for _, columns in cells for name in columns))
    for name, wanted in only.items():
        values = [*wanted] if np.iterable(wanted) and not isinstance(wanted, str) else [wanted]
        values = [find_id(str(value)).name for value in values] if name == "env" else values
        present = list(dict.fromkeys(columns.get(name) for _, columns in cells))
        cells = [cell for cell in cells if cell[1].get(name) in values]
        if not cells:
            raise InputError(f"No cell has {name}={wanted!r}. Choose from: {present[:20]}.")
    return cells


def _check_size(cells: list[tuple[Record, dict[str, Any]]], per: str) -> None:
    n_bytes = sum(
        record["runs"]
        * min(record["horizon"], N_CHECKPOINTS)
        * (12 if per == "run" else 8 * len(columns) + 48)
        for record, columns in cells
    )
    require_memory(
        n_bytes, "These curves", 'Choose some, as in load(folder, agent="ucb"), or pass per="cell".'
    )


def _curves_in(stored: Stored) -> dict[str, np.ndarray]:
    return {name: curves for name in METRICS if (curves := getattr(stored, name)) is not None}


def _per_run(stored: Stored) -> dict[str, np.ndarray]:
    def one_in_each_row(arrays: Any) -> np.ndarray:
        return np.fromiter(arrays, object, len(stored.runs))

    curves = _curves_in(stored)
    return (
        {"run": stored.runs, "seed": stored.seeds}
        | {name: each[:, -1] for name, each in curves.items()}
        | {"rounds": one_in_each_row([stored.rounds] * len(stored.runs))}
        | {f"{name}_curve": one_in_each_row(each) for name, each in curves.items()}
    )


def _per_round(stored: Stored) -> dict[str, np.ndarray]:
    return {
        "run": stored.runs.repeat(len(stored.rounds)),
        "seed": stored.seeds.repeat(len(stored.rounds)),
        "round": np.tile(stored.rounds, len(stored.runs)),
    } | {name: curves.ravel() for name, curves in _curves_in(stored).items()}
