"""A row of figures for each cell, and CSV files that spreadsheets read as text."""

import csv
from collections.abc import Iterable, Iterator, Mapping, Sequence
from typing import IO, Any

from qbandit_gym.play.scores import METRICS, SCORES, Scores
from qbandit_gym.sweeps.store.folder import Folder
from qbandit_gym.sweeps.store.settings import Cell, columns_of


def playable(cells: Iterable[Cell]) -> Iterator[Cell]:
    return (cell for cell in cells if "skipped" not in cell)


def skipped(cells: Iterable[Cell]) -> Iterator[tuple[Cell, str]]:
    return ((cell, cell["skipped"]) for cell in cells if "skipped" in cell)


def status_of(folder: Folder, cell: Cell, stored: Scores | None) -> str:
    """Return "done", "unfinished" or "failed"."""
    if stored is not None and len(stored.seeds) == cell["runs"]:
        return "done"
    return "failed" if folder.failure_path(cell["cell"]).exists() else "unfinished"


def summary_of(folder: Folder, cell: Cell) -> dict[str, Any]:
    """Return a cell's row of summary.csv."""
    stored = folder.stored(cell, curves=False)
    figures = stored.statistics() if stored else {"runs": 0}
    status = status_of(folder, cell, stored)
    return columns_of(cell) | figures | {"status": status, "cell": cell["cell"]}


def summary_columns(cells: Iterable[Cell]) -> list[str]:
    settings, recorded = dict[str, Any](), set()
    for cell in cells:
        settings |= columns_of(cell)
        recorded.update(cell.get("record", ()))
    metrics = [metric for metric in METRICS if SCORES[metric].is_total or metric in recorded]
    figures = [f"{metric}_{figure}" for metric in metrics for figure in ("mean", "sem", "p99")]
    first = ["env", "agent", "horizon", "runs"]
    return list(dict.fromkeys([*first, *figures, *settings, "status", "cell"]))


def write_csv(file: IO[str], columns: Sequence[str], rows: Iterable[Mapping[str, Any]]) -> None:
    writer = csv.writer(file)
    writer.writerow(map(_as_text, columns))
    writer.writerows([_as_text(row.get(column)) for column in columns] for row in rows)


def _as_text(value: Any) -> Any:
    """Keep a spreadsheet from taking a name for a formula, and leave NaN empty."""
    if isinstance(value, str) and value.lstrip().startswith(("=", "+", "-", "@")):
        return f"'{value}"
    return None if value != value else value
