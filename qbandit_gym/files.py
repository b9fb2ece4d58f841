"""Files that appear whole or not at all, and ZIP archives of a JSON header and `.npy` arrays."""

import contextlib
import io
import json
import os
import zipfile
import zlib
from collections.abc import Iterator, Mapping
from pathlib import Path
from typing import IO, Any

import numpy as np

from qbandit_gym.checks import require_memory

# What ZIP, deflate, JSON and .npy readers raise on bytes that are not what they expect.
DAMAGE = (
    *(zipfile.BadZipFile, zlib.error, EOFError, OSError),
    *(RuntimeError, LookupError, ValueError, OverflowError),
)


@contextlib.contextmanager
def replacing(path: Path, draft: Path, mode: str = "w", flush: bool = False) -> Iterator[IO[Any]]:
    """Write a file as `draft`, and give it the name `path` only when it is whole.

    Args:
        flush: Wait for the disk, so that a power cut leaves the old file or the new.
    """
    text: dict[str, Any] = {"encoding": "utf-8", "errors": "replace", "newline": ""}
    path.parent.mkdir(parents=True, exist_ok=True)
    try:
        with open(draft, mode, **({} if "b" in mode else text)) as file:
            yield file
            if flush:
                file.flush()
                os.fsync(file.fileno())
        os.replace(draft, path)
    except BaseException:
        draft.unlink(missing_ok=True)
        raise


def write_archive(
    file: IO[bytes], name: str, header: Any, arrays: Mapping[str, np.ndarray], compress: bool
) -> None:
    """Write an archive that `numpy.load` reads, with `header` in the member `name`."""
    method = zipfile.ZIP_DEFLATED if compress else zipfile.ZIP_STORED
    with zipfile.ZipFile(file, "w", method, compresslevel=1) as archive:
        archive.writestr(name, json.dumps(header, indent=1 if compress else None))
        for key, array in arrays.items():
            with archive.open(f"{key}.npy", "w", force_zip64=True) as member:
                np.save(member, array, allow_pickle=False)


def read_archive(file: IO[bytes], name: str) -> tuple[Any, dict[str, np.ndarray]]:
    """Return the header and the arrays, or raise one of `DAMAGE`."""
    with zipfile.ZipFile(file) as archive:
        size = sum(member.file_size for member in archive.infolist())
        require_memory(size, f"Loading {file.name}", "The file may be damaged.")
        # Reading a member to its end is what checks its CRC.
        return json.loads(archive.read(name)), {
            member.removesuffix(".npy"): np.load(io.BytesIO(archive.read(member)))
            for member in archive.namelist()
            if member.endswith(".npy")
        }
