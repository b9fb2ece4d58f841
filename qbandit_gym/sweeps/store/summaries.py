"""A row of figures for each cell, and CSV files that spreadsheets read as text."""

import csv
from collections.abc import Iterable, Iterator, Mapping, Sequence
from typing import IO, Any

from qbandit_gym.experiments.simulation import METRICS, final_statistics
from qbandit_gym.sweeps.store.folder import Folder, Stored
from qbandit_gym.sweeps.store.settings import Record, columns_of

_FIGURES = [f"{metric}_{figure}" for metric in METRICS for figure in ("mean", "sem", "p99")]


def playable(records: Iterable[Record]) -> Iterator[Record]:
    return (record for record in records if "skipped" not in record)


def skipped(records: Iterable[Record]) -> Iterator[tuple[Record, str]]:
    return ((record, record["skipped"]) for record in records if "skipped" in record)


def status_of(folder: Folder, record: Record, stored: Stored | None) -> str:
    """Return "done", "unfinished" or "failed"."""
    if stored is not None and len(stored.runs) == record["runs"]:
        return "done"
    return "failed" if folder.failure_path(record["cell"]).exists() else "unfinished"


def summary_of(folder: Folder, record: Record) -> dict[str, Any]:
    """Return a cell's row of summary.csv."""
    stored = folder.stored(record, curves=False)
    figures = final_statistics(stored.regret, stored.trace_regret) if stored else {"runs": 0}
    status = status_of(folder, record, stored)
    return columns_of(record) | figures | {"status": status, "cell": record["cell"]}


def summary_columns(records: Iterable[Record]) -> list[str]:
    columns = dict.fromkeys(["env", "agent", "horizon", "runs", *_FIGURES])
    for record in records:
        columns |= dict.fromkeys(columns_of(record))
    return [*columns, "status", "cell"]


def write_csv(file: IO[str], columns: Sequence[str], rows: Iterable[Mapping[str, Any]]) -> None:
    writer = csv.writer(file)
    writer.writerow(map(_as_text, columns))
    writer.writerows([_as_text(row.get(column)) for column in columns] for row in rows)


def _as_text(value: Any) -> Any:
    """Keep a spreadsheet from taking a name for a formula, and leave NaN empty."""
    if isinstance(value, str) and value.lstrip().startswith(("=", "+", "-", "@")):
        return f"'{value}"
    return None if value != value else value
