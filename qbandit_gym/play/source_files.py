"""The source files that an agent's behaviour lives in."""

import ast
import functools
import hashlib
import importlib.machinery
import importlib.util
import os
import sys
import sysconfig
from collections.abc import Iterable, Iterator
from pathlib import Path
from typing import Any

from qbandit_gym.checks import InputError

_OURS = ("qbandit_gym", "qbandit_agents")
_STANDARD_LIBRARY = Path(sysconfig.get_path("stdlib"))
# For each file, the import that was current when it was first read, and its digest then.
_first_seen: dict[Path, tuple[Any, str]] = {}


def modules_behind(roots: Iterable[str], package: str) -> list[str]:
    """Follow import statements through our code, the user's own files and `package`."""
    found: set[str] = set()
    waiting = list(roots)
    while waiting:
        name = waiting.pop()
        top = name.partition(".")[0]
        # The top of our package imports everything; its version stands for it.
        if name in found or name == "qbandit_gym" or (path := file_of(name)) is None:
            continue
        if top in (*_OURS, package) or is_users(name):
            found.add(name)
            waiting += _imports_of(name, path, path.stat().st_mtime_ns)
            if top not in _OURS:
                waiting += _with_parents(name)
    return sorted(found)


def is_users(module: str) -> bool:
    """Tell whether a module is a file of the user's own, which no installer put in place."""
    path = file_of(module)
    return not (
        path is None
        or module.partition(".")[0] in _OURS
        or {"site-packages", "dist-packages"} & set(path.parts)
        or path.is_relative_to(_STANDARD_LIBRARY)
    )


def file_of(module: str) -> Path | None:
    """Return the file of a module, without importing it."""
    spec = _spec_of(module) if module != "__main__" else None
    return Path(spec.origin) if spec and spec.has_location and os.path.isfile(spec.origin) else None


def digest_of_module(module: str) -> str | None:
    """Return the digest of the source that this process runs, or would run, for a module."""
    path = file_of(module)
    if path is None:
        return None
    if path in _first_seen and not is_users(module):
        return _first_seen[path][1]
    digest = hashlib.sha256(path.read_bytes().replace(b"\r\n", b"\n")).hexdigest()[:16]
    spec = getattr(sys.modules.get(module), "__spec__", None)  # a reload makes a new one
    seen_spec, seen_digest = _first_seen.get(path, (None, digest))
    if spec and (digest != seen_digest if seen_spec is spec else _outdates_its_cache(module, spec)):
        raise InputError(
            f"{path} was edited after Python imported it, so results would be filed under code "
            "that did not make them. Restart Python, or reload the module."
        )
    _first_seen[path] = spec, digest
    return digest


def _outdates_its_cache(module: str, spec: Any) -> bool:
    """Importing renews the bytecode cache, so a source that is newer was edited since."""
    is_cached = spec.cached and os.access(spec.cached, os.W_OK) and not sys.dont_write_bytecode
    if not (is_cached and is_users(module)):
        return False
    header = Path(spec.cached).read_bytes()[:12]
    is_timed = header[4:8] == bytes(4)
    return is_timed and int.from_bytes(header[8:], "little") != int(os.stat(spec.origin).st_mtime)


def _spec_of(module: str) -> Any:
    if module in sys.modules:
        return getattr(sys.modules[module], "__spec__", None)
    parent, _, tail = module.rpartition(".")
    if not parent:
        return importlib.util.find_spec(module)
    folders = getattr(_spec_of(parent), "submodule_search_locations", None)
    return importlib.machinery.PathFinder.find_spec(tail, list(folders)) if folders else None


def _with_parents(module: str) -> Iterator[str]:
    while module:
        yield module
        module = module.rpartition(".")[0]


@functools.cache
def _imports_of(module: str, path: Path, modified: int) -> list[str]:
    """Return the modules that a file may import, inside its functions too."""
    if path.suffix != ".py":
        return []
    package = module if path.stem == "__init__" else module.rpartition(".")[0]
    names = []
    for node in ast.walk(ast.parse(path.read_bytes(), path)):
        if isinstance(node, ast.Import):
            names += [alias.name for alias in node.names]
        elif isinstance(node, ast.ImportFrom) and node.level <= len([*_with_parents(package)]):
            base = importlib.util.resolve_name("." * node.level + (node.module or ""), package)
            members = [f"{base}.{alias.name}" for alias in node.names]
            names += [member if _spec_of(member) else base for member in members]
    return names
