"""Send jobs to other processes and machines, with the user's code that they need."""

import dataclasses
import os
import pickle
import sys
import tempfile
from collections.abc import Mapping
from pathlib import Path

import cloudpickle

import qbandit_gym
from qbandit_gym.play.source_files import digest_of_module, file_of, is_users
from qbandit_gym.sweeps.run.computing import Computed, Job, compute_piece
from qbandit_gym.sweeps.store.identity import files_of_model

_adopted: list["Codebase"] = []
_copies: list[tempfile.TemporaryDirectory[str]] = []  # removed when the worker exits


@dataclasses.dataclass(frozen=True)
class Codebase:
    """The code as it was when a sweep began: digests of it all, and the user's own files."""

    version: str
    digests: Mapping[str, str | None]
    files: Mapping[str, bytes]

    @classmethod
    def of(cls, digests: Mapping[str, str | None]) -> "Codebase":
        files = {}
        for module in filter(is_users, digests):
            path = Path(str(file_of(module)))
            folders = module.split(".")[: None if path.stem == "__init__" else -1]
            files["/".join([*folders, path.name])] = path.read_bytes()
        return cls(qbandit_gym.__version__, digests, files)

    def adopt(self) -> None:
        """Make this process run that code, from a copy where it lacks the files or has others."""
        if self in _adopted:
            return
        if self._differences() and self.files:
            # The current folder must be listed already, or finding an agent would put it first.
            sys.path[:] = [str(_written(self.files)), *sys.path, os.getcwd()]
        if differences := self._differences():
            raise RuntimeError(
                f"A worker has other code than the sweep began with, in {differences[0]}. "
                "Install the same versions on every machine, and run the sweep again."
            )
        _adopted.append(self)

    def _differences(self) -> list[str]:
        differing = [name for name, own in self.digests.items() if digest_of_module(name) != own]
        return differing if self.version == qbandit_gym.__version__ else ["qbandit_gym"]


@dataclasses.dataclass(frozen=True)
class Parcel:
    """A job, kept pickled until the code that it refers to is in place."""

    codebase: Codebase
    job: bytes
    model_files: Mapping[str, bytes]

    @classmethod
    def of(cls, job: Job, codebase: Codebase) -> "Parcel":
        contestant = job.cell.contestant
        model_files = files_of_model(contestant) if isinstance(contestant, Path) else {}
        return cls(codebase, cloudpickle.dumps(job), model_files)


def compute_parcel(parcel: Parcel) -> Computed:
    """Unpack a parcel in a worker, and compute its piece."""
    parcel.codebase.adopt()
    job = pickle.loads(parcel.job)
    if parcel.model_files:
        model = _written(parcel.model_files) / next(iter(parcel.model_files))
        job = dataclasses.replace(job, cell=dataclasses.replace(job.cell, contestant=model))
    return compute_piece(job)


def _written(files: Mapping[str, bytes]) -> Path:
    _copies.append(tempfile.TemporaryDirectory(prefix="qbandit-"))
    folder = Path(_copies[-1].name)
    for name, content in files.items():
        (folder / name).parent.mkdir(parents=True, exist_ok=True)
        (folder / name).write_bytes(content)
    return folder
