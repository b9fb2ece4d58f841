"""Send a function to other processes and machines, with the user's code that it needs."""

import dataclasses
import os
import pickle
import sys
import tempfile
import uuid
import warnings
from collections.abc import Callable, Collection, Mapping
from pathlib import Path
from typing import Any

import cloudpickle

from qbandit_gym.play.workers.identity import Code
from qbandit_gym.play.workers.source_files import digest_of_module, file_of, is_users, our_digest

_adopted: dict[uuid.UUID, set[str]] = {}  # the codebase that this worker runs, and what differs
_OUR_IMPORTS = {name.partition(".")[0] for name in sys.modules}  # which must not load twice
_copies: list[tempfile.TemporaryDirectory[str]] = []  # removed when the worker exits


@dataclasses.dataclass(frozen=True)
class OtherValues:
    """The answer of a worker that would not play as the sender does."""

    name: str

    def warn(self) -> None:
        warnings.warn(
            f"{self.name} is different in a new process, so the agent plays in this one. To use "
            "more cores, make what you have changed an option of the agent.",
            stacklevel=1,
        )


@dataclasses.dataclass(frozen=True)
class Codebase:
    """The code as it was when an experiment began: digests of it all, and the user's own files."""

    ours: str
    codes: Collection[Code]
    files: Mapping[str, bytes]
    token: uuid.UUID = dataclasses.field(default_factory=uuid.uuid4)

    @classmethod
    def of(cls, codes: Collection[Code]) -> "Codebase":
        files = {}
        for module in filter(is_users, {module for code in codes for module in code.files}):
            path = Path(str(file_of(module)))
            folders = module.split(".")[: None if path.stem == "__init__" else -1]
            files["/".join([*folders, path.name])] = path.read_bytes()
        return cls(our_digest(), list({code.digest: code for code in codes}.values()), files)

    def adopt(self) -> set[str]:
        """Make this process run that code, and return the values that still differ."""
        if self.token in _adopted:
            return _adopted[self.token]
        # A worker may have served an earlier experiment, and holds its imports.
        packages = {name.partition("/")[0].partition(".")[0] for name in self.files}
        packages -= _OUR_IMPORTS
        for module in [name for name in sys.modules if name.partition(".")[0] in packages]:
            del sys.modules[module]
        if self._other_files() and self.files:
            # The current folder must be listed already, or finding an agent would put it first.
            sys.path[:] = [str(written(self.files)), *sys.path, os.getcwd()]
        if others := self._other_files() if our_digest() == self.ours else ["qbandit-gym"]:
            raise RuntimeError(
                f"A worker has other code than the experiment began with, in {others[0]}. "
                "Install the same versions on every machine, and run it again."
            )
        _adopted.clear()
        _adopted[self.token] = {name for code in self.codes for name in code.other_values()}
        return _adopted[self.token]

    def _other_files(self) -> list[str]:
        files = {name: digest for code in self.codes for name, digest in code.files.items()}
        return [name for name, digest in files.items() if digest_of_module(name) != digest]


@dataclasses.dataclass(frozen=True)
class Parcel:
    """A function, kept pickled until the code that it refers to is in place."""

    codebase: Codebase
    reads: frozenset[str]
    pickled: bytes

    @classmethod
    def of(cls, function: Callable[..., Any], codes: list[Code], codebase: Codebase) -> "Parcel":
        reads = frozenset(name for code in codes for name in code.values)
        return cls(codebase, reads, cloudpickle.dumps(function))

    def call(self, *args: Any) -> Any:
        """Call the function in a worker, or return `OtherValues` if what it reads differs."""
        if different := self.codebase.adopt() & self.reads:
            return OtherValues(min(different).replace(":", "."))
        return pickle.loads(self.pickled)(*args)


def written(files: Mapping[str, bytes]) -> Path:
    """Return a folder that holds these files for as long as this process lives."""
    _copies.append(tempfile.TemporaryDirectory(prefix="qbandit-"))
    folder = Path(_copies[-1].name)
    for name, content in files.items():
        (folder / name).parent.mkdir(parents=True, exist_ok=True)
        (folder / name).write_bytes(content)
    return folder
