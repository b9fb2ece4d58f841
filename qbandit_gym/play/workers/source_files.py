"""The source files that a result rests on: all of ours, and those that a user's code imports."""

import dis
import functools
import hashlib
import importlib.machinery
import importlib.util
import os
import sys
import sysconfig
import time
from collections.abc import Iterable, Iterator
from pathlib import Path
from types import CodeType
from typing import Any

from qbandit_gym.checks import IMPORTED_AT, InputError

OURS = ("qbandit_gym", "qbandit_agents")
_STANDARD_LIBRARY = Path(sysconfig.get_path("stdlib"))
# For each file, the import that was current when it was first read, and its digest then.
_first_seen: dict[Path, tuple[Any, str]] = {}


def our_digest() -> str:
    """Return a digest of our two packages, whole."""
    digest = hashlib.sha256()
    for folder in (Path(_spec_of(package).origin).parent for package in OURS):
        for path in sorted(folder.rglob("[!.]*.py"), key=Path.as_posix):
            if IMPORTED_AT < path.stat().st_mtime <= time.time():
                raise _edited(path, "Restart Python")
            digest.update(f"{path.relative_to(folder).as_posix()}{_digest_of_file(path)}".encode())
    return digest.hexdigest()[:16]


def digest_of_module(module: str) -> str | None:
    """Return the digest of the source that this process runs, or would run, for a module."""
    if (path := file_of(module)) is None:
        return None
    digest = _digest_of_file(path)
    spec = getattr(sys.modules.get(module), "__spec__", None)  # a reload makes a new one
    seen_spec, seen_digest = _first_seen.get(path, (None, digest))
    if spec and seen_spec is spec and digest != seen_digest:
        raise _edited(path, "Restart Python, or reload the module")
    _first_seen[path] = spec, digest
    return digest


def _digest_of_file(path: Path) -> str:
    return hashlib.sha256(path.read_bytes().replace(b"\r\n", b"\n")).hexdigest()[:16]


def _edited(path: Path, remedy: str) -> InputError:
    return InputError(
        f"{path} was edited after Python imported it, so results would be filed under code "
        f"that did not make them. {remedy}."
    )


def is_users(module: str, package: str = "") -> bool:
    """Tell whether a module is in `package`, or a file that no installer put in place."""
    top = module.partition(".")[0]
    if top in OURS or (path := file_of(module)) is None:
        return False
    root = path.parents[min(module.count(".") + (path.stem == "__init__"), len(path.parents) - 1)]
    return top == package or not _holds_libraries(root)


@functools.cache
def _holds_libraries(root: Path) -> bool:
    is_site = {"site-packages", "dist-packages"} & set(root.parts)
    return bool(is_site or root.is_relative_to(_STANDARD_LIBRARY) or any(root.glob("*.dist-info")))


def modules_behind(roots: Iterable[str], package: str) -> list[str]:
    """Follow import statements through the user's own files and `package`."""
    found: set[str] = set()
    waiting = list(roots)
    while waiting:
        name = waiting.pop()
        if name not in found and is_users(name, package):
            found.add(name)
            path, parent = Path(str(file_of(name))), name.rpartition(".")[0]
            if path.suffix == ".py":
                code = _compiled_file(path, path.stat().st_mtime_ns)
                waiting += imports_in(code, name if path.stem == "__init__" else parent)
            waiting += [parent] if parent else []
    return sorted(found)


def imports_in(code: CodeType, package: str) -> Iterator[str]:
    """Yield the modules that code may import, inside its functions too."""
    steps = [step for step in dis.get_instructions(code) if step.opname != "EXTENDED_ARG"]
    for level, members, step in zip(steps, steps[1:], steps[2:]):
        if step.opname == "IMPORT_NAME" and level.argval <= package.count(".") + bool(package):
            base = importlib.util.resolve_name("." * level.argval + step.argval, package)
            yield from (base, *(f"{base}.{member}" for member in members.argval or ()))
    for constant in code.co_consts:
        if isinstance(constant, CodeType):
            yield from imports_in(constant, package)


def file_of(module: str) -> Path | None:
    """Return the file of a module, without importing it."""
    spec = _spec_of(module) if module != "__main__" else None
    return Path(spec.origin) if spec and spec.has_location and os.path.isfile(spec.origin) else None


def _spec_of(module: str) -> Any:
    if module in sys.modules:
        return getattr(sys.modules[module], "__spec__", None)
    parent, _, tail = module.rpartition(".")
    if not parent:
        return importlib.util.find_spec(module)
    folders = getattr(_spec_of(parent), "submodule_search_locations", None)
    return importlib.machinery.PathFinder.find_spec(tail, list(folders)) if folders else None


@functools.cache
def _compiled_file(path: Path, modified: int) -> CodeType:
    return compile(path.read_bytes(), path, "exec")
