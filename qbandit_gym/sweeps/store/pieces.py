"""A piece: consecutive finished runs of one cell, as a .npz file."""

import dataclasses
import functools
import json
import re
import zipfile
import zlib
from io import BytesIO
from pathlib import Path
from typing import IO, Any

import numpy as np

from qbandit_gym.checks import InputError

_NAME = re.compile(r"runs-(\d+)-(\d+)\.npz")
_FROM_BROKEN_HEADERS = (ValueError, LookupError, EOFError, RuntimeError, OverflowError, OSError)


class DamagedPiece(InputError):
    """A file that is named like a piece, but is not the piece that it was."""

    def __init__(self, path: Path, reason: Any) -> None:
        super().__init__(
            f"The piece {path} is damaged ({reason}). Run the sweep again to replace it."
        )
        self.path = path


@dataclasses.dataclass(frozen=True, eq=False)
class Piece:
    """The arrays of a `Result`. `about` has the cell's record, `first_run` and library versions."""

    about: dict[str, Any]
    rounds: np.ndarray
    seeds: np.ndarray
    regret: np.ndarray
    trace_regret: np.ndarray | None

    @property
    def runs(self) -> range:
        return range(self.about["first_run"], self.about["first_run"] + len(self.seeds))

    @property
    def file_name(self) -> str:
        return f"runs-{self.runs[0]}-{self.runs[-1]}.npz"

    def write(self, file: IO[bytes]) -> None:
        with zipfile.ZipFile(file, "w") as archive:
            archive.writestr("about.json", json.dumps(self.about))
            for name in ("rounds", "seeds", "regret", "trace_regret"):
                if (array := getattr(self, name)) is not None:
                    with archive.open(f"{name}.npy", "w", force_zip64=True) as member:
                        np.save(member, array, allow_pickle=False)


def runs_in(file_name: str) -> range | None:
    """Return the runs that a file's name says it holds, or None if it is not named like a piece.

    >>> runs_in("runs-0-99.npz"), runs_in("notes.txt")
    (range(0, 100), None)
    """
    match = _NAME.fullmatch(file_name)
    return range(int(match[1]), int(match[2]) + 1) if match else None


def read_piece(path: Path) -> Piece:
    """Read a piece, and test its checksums and that it lies where it belongs."""
    content = path.read_bytes()
    try:
        with zipfile.ZipFile(BytesIO(content)) as archive:
            members = {name: archive.read(name) for name in archive.namelist()}
        about = json.loads(members.pop("about.json"))
        arrays = {name.removesuffix(".npy"): _array_in(data) for name, data in members.items()}
        trace_regret = arrays["trace_regret"] if about["has_trace_regret"] else None
        piece = Piece(about, arrays["rounds"], arrays["seeds"], arrays["regret"], trace_regret)
        if (about["cell"], piece.file_name) != (path.parent.name, path.name):
            raise ValueError("it holds other runs than its name and folder say")
    except (zipfile.BadZipFile, zlib.error, *_FROM_BROKEN_HEADERS) as error:
        raise DamagedPiece(path, error) from None
    return piece


def _array_in(npy: bytes) -> np.ndarray:
    """Return a read-only view of the array in a .npy file of version 1."""
    start = 10 + int.from_bytes(npy[8:10], "little")
    shape, is_fortran, dtype = _header(npy[8:start])
    return np.frombuffer(npy, dtype, offset=start).reshape(shape, order="F" if is_fortran else "C")


@functools.lru_cache(maxsize=256)
def _header(text: bytes) -> Any:
    """Parsing a header costs more than reading a small piece, and most pieces have the same."""
    return np.lib.format.read_array_header_1_0(BytesIO(text))
