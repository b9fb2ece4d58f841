"""`load`: a study's folder as a pandas frame."""

import os
import warnings
from collections.abc import Iterator, Mapping
from typing import TYPE_CHECKING, Any

import numpy as np

from qbandit_gym.checks import InputError, known_options, one_of, require_memory
from qbandit_gym.experiments.simulation import Result
from qbandit_gym.play.scores import METRICS, N_CHECKPOINTS, SCORES, Scores
from qbandit_gym.sweeps.account import Account, SweepWarning
from qbandit_gym.sweeps.store.folder import Folder
from qbandit_gym.sweeps.store.settings import Cell, columns_of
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
        rows = [summary_of(study, cell) | columns for cell, columns in cells]
        frame = pandas.DataFrame(rows)
        order = dict.fromkeys([*summary_columns(cell for cell, _ in cells), *frame.columns])
        return frame[[column for column in order if column in frame]]

    _check_size(cells, per)
    found = [(cell, columns, study.stored(cell)) for cell, columns in cells]
    if short := sum(len(s.seeds if s else ()) < cell["runs"] for cell, _, s in found):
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
        blank = np.nan if name in METRICS else None
        frame[name] = np.concatenate(
            [part[name] if name in part else np.full(n, blank) for part, n in zip(parts, sizes)]
        )
    return frame


def latest_results(account: Account, task: Task) -> list[Result]:
    """Return the finished cells of a sweep that has just played the one `task`."""
    study = Folder(account.folder)
    return [
        Result.of(own, cell["agent"], task)
        for cell in list(playable(study.cells()))[-account.cells :]
        if (own := study.stored(cell)) and len(own.seeds) == cell["runs"]
    ]


def _cells(study: Folder, earlier: bool) -> Iterator[tuple[Cell, dict[str, Any]]]:
    def with_columns(cell: Cell, current: bool) -> tuple[Cell, dict[str, Any]]:
        more = {"current": current, "code": cell["code"]} if earlier else {}
        return cell, columns_of(cell) | more

    yield from (with_columns(cell, True) for cell in playable(study.cells()))
    for digest in study.earlier_cells() if earlier else ():
        runs, name = study.pieces_of(digest)[-1]
        yield with_columns(study.piece(digest, name).about | {"runs": runs.stop}, False)


def _chosen(
    cells: list[tuple[Cell, dict[str, Any]]], only: Mapping[str, Any]
) -> list[tuple[Cell, dict[str, Any]]]:
    known_options("load", only, dict.fromkeys(name for _, columns in cells for name in columns))
    for name, wanted in only.items():
        values = [*wanted] if np.iterable(wanted) and not isinstance(wanted, str) else [wanted]
        values = [find_id(str(value)).name for value in values] if name == "env" else values
        present = list(dict.fromkeys(columns.get(name) for _, columns in cells))
        cells = [cell for cell in cells if cell[1].get(name) in values]
        if not cells:
            raise InputError(f"No cell has {name}={wanted!r}. Choose from: {present[:20]}.")
    return cells


def _check_size(cells: list[tuple[Cell, dict[str, Any]]], per: str) -> None:
    n_bytes = sum(
        cell["runs"]
        * (
            min(cell["horizon"], N_CHECKPOINTS) * (20 if per == "run" else 8 * len(columns) + 56)
            + 8 * (cell["n_arms"] or 0) * ("counts" in cell.get("record", ()))
        )
        for cell, columns in cells
    )
    require_memory(
        n_bytes, "These curves", 'Choose some, as in load(folder, agent="ucb"), or pass per="cell".'
    )


def _per_run(stored: Scores) -> dict[str, np.ndarray]:
    def one_in_each_row(arrays: Any) -> np.ndarray:
        return np.fromiter(arrays, object, len(stored.seeds))

    columns = _labels(stored)
    columns |= {metric: stored.arrays[metric][:, -1] for metric in stored.metrics}
    columns["rounds"] = one_in_each_row([stored.rounds] * len(stored.seeds))
    for name in filter(SCORES.__contains__, stored.arrays):
        columns[f"{name}_curve" if name in METRICS else name] = one_in_each_row(stored.arrays[name])
    return columns


def _per_round(stored: Scores) -> dict[str, np.ndarray]:
    columns = {name: each.repeat(len(stored.rounds)) for name, each in _labels(stored).items()}
    columns["round"] = np.tile(stored.rounds, len(stored.seeds))
    return columns | {metric: stored.arrays[metric].ravel() for metric in stored.metrics}


def _labels(stored: Scores) -> dict[str, np.ndarray]:
    labels = {"run": stored.arrays["run"], "seed": stored.seeds, "train_seed": stored.train_seeds}
    return {name: each for name, each in labels.items() if each is not None}
