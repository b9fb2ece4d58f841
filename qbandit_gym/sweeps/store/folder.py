"""A study's folder: its format, its lock, and files that appear whole or not at all."""

import contextlib
import dataclasses
import itertools
import json
import os
from collections.abc import Iterable, Iterator, Mapping
from pathlib import Path
from typing import IO, Any

import filelock
import numpy as np

from qbandit_gym.checks import InputError
from qbandit_gym.sweeps.store.pieces import Piece, read_piece, runs_in
from qbandit_gym.sweeps.store.settings import Record

FORMAT = {"format": "qbandit-study", "version": 1}
_LOCK, _UNFINISHED = ".lock", ".writing"
_NOBODYS_WORK = {_LOCK, _UNFINISHED, ".DS_Store", "Thumbs.db", "desktop.ini", "lost+found"}


@dataclasses.dataclass(frozen=True, eq=False)
class Stored:
    """The runs of a cell that are on disk, in order. `runs` has their numbers."""

    runs: np.ndarray
    seeds: np.ndarray
    rounds: np.ndarray
    regret: np.ndarray
    trace_regret: np.ndarray | None
    libraries: list[dict[str, str]]


class Folder:
    """Reading needs no lock. Writing is for the one process inside `writing()`."""

    def __init__(self, path: str | os.PathLike[str]) -> None:
        self.path = Path(path).expanduser()

    @classmethod
    def existing(cls, path: str | os.PathLike[str]) -> "Folder":
        folder = cls(path)
        if not folder._is_study():
            raise InputError(
                f"There is no study in {path}. Give the folder that `qbandit sweep` or "
                "`qbandit run` wrote with --out."
            )
        return folder

    def check_writable(self) -> None:
        """Refuse a file, a newer format, or a folder that holds something else."""
        if self.path.exists() and not self.path.is_dir():
            raise InputError(f"{self.path} is a file. Give a new or empty folder for the results.")
        others = sorted({*os.listdir(self.path)} - _NOBODYS_WORK) if self.path.is_dir() else []
        if others and not self._is_study():
            raise InputError(
                f"{self.path} holds other files, such as {others[0]}, and no study. "
                "Give a new or empty folder for the results."
            )

    def _is_study(self) -> bool:
        marker = self.path / "format.json"
        if not marker.is_file():
            return False
        try:
            found = json.loads(marker.read_bytes())
        except ValueError:
            raise InputError(
                f"{marker} is damaged. If this folder holds a study, write {json.dumps(FORMAT)} "
                "into that file."
            ) from None
        if not isinstance(found, dict) or found.get("format") != FORMAT["format"]:
            return False
        if found.get("version") != FORMAT["version"]:
            raise InputError(
                f"{self.path} has format version {found.get('version')}, from a newer qbandit-gym; "
                f"this one knows version {FORMAT['version']}. Upgrade qbandit-gym."
            )
        return True

    @contextlib.contextmanager
    def writing(self) -> Iterator[None]:
        """Be the only writer. The system frees the lock however the process ends."""
        self.check_writable()
        self.path.mkdir(parents=True, exist_ok=True)
        try:
            held = filelock.FileLock(self.path / _LOCK).acquire(blocking=False)
        except filelock.Timeout:
            raise InputError(
                f"Another sweep is writing to {self.path}. Wait for it, or give another folder."
            ) from None
        with held:
            if not self._is_study():
                with self.replacing("format.json", flush=True) as file:
                    file.write(json.dumps(FORMAT))
            yield

    @contextlib.contextmanager
    def replacing(self, name: str, mode: str = "w", flush: bool = False) -> Iterator[IO[Any]]:
        """Write a file under a passing name, and give it its own only when it is whole.

        Args:
            flush: Wait for the disk. Pieces need not: their checksums expose a power cut.
        """
        unfinished, final = self.path / _UNFINISHED, self.path / name
        text: dict[str, Any] = {"encoding": "utf-8", "errors": "replace", "newline": ""}
        try:
            with open(unfinished, mode, **({} if "b" in mode else text)) as file:
                yield file
                if flush:
                    file.flush()
                    os.fsync(file.fileno())
            final.parent.mkdir(parents=True, exist_ok=True)
            os.replace(unfinished, final)
        except BaseException:
            unfinished.unlink(missing_ok=True)
            raise

    def write_index(self, heading: Mapping[str, Any], records: Iterable[Record]) -> None:
        with self.replacing("cells.jsonl", flush=True) as file:
            file.writelines(f"{json.dumps(line)}\n" for line in itertools.chain([heading], records))

    def write_arrays(self, arrays: Mapping[str, np.ndarray]) -> None:
        for name, array in arrays.items():
            with self.replacing(name, "wb") as file:
                np.save(file, array, allow_pickle=False)

    def write_piece(self, piece: Piece) -> None:
        with self.replacing(f"results/{piece.about['cell']}/{piece.file_name}", "wb") as file:
            piece.write(file)

    def write_failure(self, cell: str, text: str) -> None:
        with self.replacing(f"results/{cell}/failure.txt") as file:
            file.write(text)

    def failure_path(self, cell: str) -> Path:
        return self.path / f"results/{cell}/failure.txt"

    @property
    def has_index(self) -> bool:
        return (self.path / "cells.jsonl").exists()

    def heading(self) -> dict[str, Any]:
        """Return the title of the study, and its suite if it is one."""
        return next(self._index())

    def records(self) -> Iterator[Record]:
        """Yield the cells that the study asks for, skipped ones included."""
        return itertools.islice(self._index(), 1, None)

    def _index(self) -> Iterator[Record]:
        path = self.path / "cells.jsonl"
        try:
            with path.open("rb") as file:
                yield json.loads(file.readline())
                yield from map(json.loads, file)
        except (FileNotFoundError, ValueError):
            raise InputError(
                f"{path} is missing or damaged. Run the sweep again to write it; no result is lost."
            ) from None

    def earlier_cells(self) -> list[str]:
        """Return the cells on disk that the study no longer asks for."""
        results = self.path / "results"
        cells = set(os.listdir(results)) if results.is_dir() else set()
        cells.difference_update(record.get("cell") for record in self.records())
        return sorted(cell for cell in cells if self.pieces_of(cell))

    def pieces_of(self, cell: str) -> list[tuple[range, str]]:
        """Return the runs and the name of each piece of a cell, in order."""
        try:
            names = os.listdir(os.path.join(self.path, "results", cell))
        except (FileNotFoundError, NotADirectoryError):
            return []
        pieces = [(runs, name) for name in names if (runs := runs_in(name))]
        return sorted(pieces, key=lambda piece: (piece[0].start, piece[0].stop))

    def piece(self, cell: str, name: str) -> Piece:
        return read_piece(self.path / f"results/{cell}/{name}")

    def missing_runs(self, cell: str, wanted: int) -> list[range]:
        gaps, covered = [], 0
        for runs, _ in self.pieces_of(cell):
            gaps.append(range(covered, min(runs.start, wanted)))
            covered = max(covered, runs.stop)
        return [gap for gap in (*gaps, range(covered, wanted)) if gap]

    def parts(self, record: Record) -> Iterator[tuple[Piece, slice]]:
        """Yield pieces with the rows to take from them: each run asked for, at most once."""
        covered = 0
        for runs, name in self.pieces_of(record["cell"]):
            start, stop = max(runs.start, covered), min(runs.stop, record["runs"])
            if start < stop:
                yield self.piece(record["cell"], name), slice(start - runs.start, stop - runs.start)
                covered = stop

    def stored(self, record: Record, curves: bool = True) -> Stored | None:
        """Read a cell, if it has any runs. Without `curves`, only the last checkpoint is kept."""
        columns = slice(None) if curves else slice(-1, None)
        runs, seeds, regret, trace_regret, libraries = [], [], [], [], []
        for piece, rows in self.parts(record):
            runs.append(np.arange(rows.start, rows.stop) + piece.runs.start)
            seeds.append(piece.seeds[rows])
            regret.append(piece.regret[rows, columns].copy())
            if piece.trace_regret is not None:
                trace_regret.append(piece.trace_regret[rows, columns].copy())
            if piece.about["libraries"] not in libraries:
                libraries.append(piece.about["libraries"])
        if not runs:
            return None
        return Stored(
            np.concatenate(runs),
            np.concatenate(seeds),
            piece.rounds[columns],
            np.concatenate(regret),
            np.concatenate(trace_regret) if trace_regret else None,
            libraries,
        )
