"""A study's folder: its format, its lock, and files that appear whole or not at all."""

import contextlib
import dataclasses
import itertools
import json
import os
import uuid
from collections.abc import Iterable, Iterator, Mapping
from pathlib import Path
from typing import Any

import filelock
import numpy as np

from qbandit_gym.checks import InputError
from qbandit_gym.files import replacing
from qbandit_gym.play.scores import Scores
from qbandit_gym.sweeps.store.pieces import Piece, read_piece, runs_in
from qbandit_gym.sweeps.store.settings import Cell

FORMAT = {"format": "qbandit-study", "version": 2}
_LOCK, _UNFINISHED = ".lock", ".writing"
_NOBODYS_WORK = (_LOCK, _UNFINISHED, ".DS_Store", "Thumbs.db", "desktop.ini", "lost+found")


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
        names = sorted(os.listdir(self.path)) if self.path.is_dir() else []
        others = [name for name in names if not name.startswith(_NOBODYS_WORK)]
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
        if found.get("version") not in (1, FORMAT["version"]):
            raise InputError(
                f"{self.path} has format version {found.get('version')}, from a newer qbandit-gym; "
                f"this one reads up to version {FORMAT['version']}. Upgrade qbandit-gym."
            )
        return True

    @contextlib.contextmanager
    def writing(self) -> Iterator[None]:
        """Be the only writer, in the present format. The pieces of older ones stay as they are."""
        self.check_writable()
        self.path.mkdir(parents=True, exist_ok=True)
        with self._locked():
            with self.replacing("format.json", flush=True) as file:
                file.write(json.dumps(FORMAT))
            yield

    def _locked(self) -> contextlib.AbstractContextManager[Any]:
        """The system frees its own lock however the process ends. Some disks have none."""
        probe, path = self.path / f"{_LOCK}-{uuid.uuid4().hex}", self.path / _LOCK
        lock: filelock.BaseFileLock = filelock.FileLock(path)
        try:
            filelock.FileLock(probe).acquire(blocking=False).lock.release()
        except (OSError, NotImplementedError):
            lock = filelock.SoftFileLock(path := self.path / f"{_LOCK}-held")
        probe.unlink(missing_ok=True)
        try:
            return lock.acquire(blocking=False)
        except filelock.Timeout:
            raise InputError(
                f"Another sweep is writing to {self.path}. Wait for it, or give another folder. "
                f"If it was killed, and none is running on any machine, delete {path}."
            ) from None

    def replacing(self, name: str, mode: str = "w", flush: bool = False) -> Any:
        """Open a file that appears whole. Pieces need no `flush`: checksums expose a power cut."""
        return replacing(self.path / name, self.path / _UNFINISHED, mode, flush)

    def write_index(self, heading: Mapping[str, Any], cells: Iterable[Cell]) -> None:
        with self.replacing("cells.jsonl", flush=True) as file:
            file.writelines(f"{json.dumps(line)}\n" for line in itertools.chain([heading], cells))

    def write_arrays(self, arrays: Mapping[str, np.ndarray]) -> None:
        for name, array in arrays.items():
            with self.replacing(name, "wb") as file:
                np.save(file, array, allow_pickle=False)

    def write_piece(self, piece: Piece) -> None:
        with self.replacing(f"results/{piece.about['cell']}/{piece.file_name}", "wb") as file:
            piece.write(file)

    def write_failure(self, digest: str, text: str) -> None:
        with self.replacing(f"results/{digest}/failure.txt") as file:
            file.write(text)

    def failure_path(self, digest: str) -> Path:
        return self.path / f"results/{digest}/failure.txt"

    @property
    def has_index(self) -> bool:
        return (self.path / "cells.jsonl").exists()

    def heading(self) -> dict[str, Any]:
        """Return the title of the study, and its suite if it is one."""
        return next(self._index())

    def cells(self) -> Iterator[Cell]:
        """Yield the cells that the study asks for, skipped ones included."""
        return itertools.islice(self._index(), 1, None)

    def _index(self) -> Iterator[Cell]:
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
        """Return the digests of the cells on disk that the study no longer asks for."""
        results = self.path / "results"
        digests = set(os.listdir(results)) if results.is_dir() else set()
        digests.difference_update(cell.get("cell") for cell in self.cells())
        return sorted(filter(self.pieces_of, digests))

    def pieces_of(self, digest: str) -> list[tuple[range, str]]:
        """Return the runs and the name of each piece of a cell, in order."""
        try:
            names = os.listdir(os.path.join(self.path, "results", digest))
        except (FileNotFoundError, NotADirectoryError):
            return []
        pieces = [(runs, name) for name in names if (runs := runs_in(name))]
        return sorted(pieces, key=lambda piece: (piece[0].start, piece[0].stop))

    def piece(self, digest: str, name: str) -> Piece:
        return read_piece(self.path / f"results/{digest}/{name}")

    def missing_runs(self, digest: str, wanted: int) -> list[range]:
        gaps, covered = [], 0
        for runs, _ in self.pieces_of(digest):
            gaps.append(range(covered, min(runs.start, wanted)))
            covered = max(covered, runs.stop)
        return [gap for gap in (*gaps, range(covered, wanted)) if gap]

    def _parts(self, cell: Cell) -> Iterator[tuple[Piece, slice]]:
        """Yield pieces with the rows to take from them: each run asked for, at most once."""
        covered = 0
        for runs, name in self.pieces_of(cell["cell"]):
            start, stop = max(runs.start, covered), min(runs.stop, cell["runs"])
            if start < stop:
                yield self.piece(cell["cell"], name), slice(start - runs.start, stop - runs.start)
                covered = stop

    def stored(self, cell: Cell, curves: bool = True) -> Scores | None:
        """Read a cell, if it has any runs. Their numbers are the array "run".

        Without `curves`, only the metrics at the last checkpoint are kept.
        """
        parts = []
        for piece, rows in self._parts(cell):
            scores = (piece.scores if curves else piece.scores.finals()).rows(rows)
            arrays = {"run": np.array(piece.runs[rows]), **scores.arrays}
            parts.append(dataclasses.replace(scores, arrays=arrays))
        return Scores.joined(parts) if parts else None

    def libraries(self, cell: Cell) -> Iterator[dict[str, str]]:
        """Yield the versions that played each piece of a cell."""
        return (piece.about["libraries"] for piece, _ in self._parts(cell))
