"""Digests of a user's code and of all that it reads, which are the same in any process."""

import contextlib
import dataclasses
import functools
import hashlib
import importlib
import json
import os
import pickle
import random
import sys
import types
from collections.abc import Iterator
from typing import Any

import numpy as np
from joblib.hashing import NumpyHasher

from qbandit_gym import registry
from qbandit_gym._compiled.reads import globals_in
from qbandit_gym.checks import InputError
from qbandit_gym.play.workers.source_files import (
    digest_of_module,
    imports_in,
    is_users,
    modules_behind,
)

# Python and its libraries fill these in, some of them lazily.
_BOOKKEEPING = {
    *("__dict__", "__weakref__", "__doc__", "__module__", "__firstlineno__", "__slotnames__"),
    *("__annotations__", "__dataclass_fields__", "__dataclass_params__", "_abc_impl"),
}
_GENERATORS = np.random.Generator | np.random.RandomState | random.Random


def digest_of(description: Any) -> str:
    """Return a short digest of JSON data."""
    return hashlib.sha256(json.dumps(description, sort_keys=True).encode()).hexdigest()[:20]


@dataclasses.dataclass(frozen=True)
class Code:
    """What identifies an object, apart from our own packages.

    Attributes:
        files: A digest for each of the user's modules that it imports.
        values: A digest for each "module:name" that it reads there, as it is in this process.
        package: An installed package that counts as the user's, since it defines the object.
    """

    digest: str
    files: dict[str, str | None]
    values: dict[str, str]
    package: str

    def other_values(self) -> Iterator[str]:
        """Yield the names whose values are different in this process."""
        for name in self.values:
            _imported(name.partition(":")[0])
        walk = _Walk(self.package)
        yield from (name for name, own in self.values.items() if walk.digest_at(name) != own)


def code_of(subject: Any) -> Code:
    """Identify a contestant, or a value that JSON cannot hold."""
    found = registry.find(subject.name) if isinstance(subject, registry.Named) else subject
    is_code = isinstance(found, type | types.FunctionType)
    walk = _Walk((found.__module__ or "").partition(".")[0] if is_code else "")
    values: dict[str, str] = {}
    try:
        contents = _Hasher(walk, is_strict=True).hash(subject)
        while unread := walk.names() - values.keys():
            values |= {name: walk.digest_at(name) for name in sorted(unread)}
    except Exception as error:
        raise InputError(
            f"Cannot tell whether this changes from one sweep to the next ({error}). Define it "
            "in a module, and let it open files and connections only when it is called."
        ) from None
    files = {name: digest_of_module(name) for name in modules_behind(walk.modules, walk.package)}
    return Code(digest_of([contents, files, values]), files, values, walk.package)


@dataclasses.dataclass
class _Walk:
    """What hashing has come across."""

    package: str
    modules: set[str] = dataclasses.field(default_factory=set)
    globals: set[str] = dataclasses.field(default_factory=set)  # as "module:name"
    words: set[str] = dataclasses.field(default_factory=set)  # which may be modules' attributes
    namespaces: set[str] = dataclasses.field(default_factory=set)  # modules used as objects

    def is_followed(self, module: str) -> bool:
        return is_users(module, self.package)

    def names(self) -> set[str]:
        """Return each "module:name" that the code so far may read."""
        scopes = {module: vars(sys.modules[module]) for module in self.namespaces}
        reads_all = {"vars", "__dict__"} & self.words
        read = {f"{m}:{n}" for m in scopes for n in scopes[m] if reads_all or n in self.words}
        return {name for name in read | self.globals if ":__" not in name}

    def digest_at(self, name: str) -> str:
        module, _, attribute = name.partition(":")
        value = getattr(sys.modules.get(module), attribute, None)
        if isinstance(value, str | os.PathLike) and os.path.isabs(value):  # the project may move
            with contextlib.suppress(AttributeError, TypeError, ValueError):
                value = os.path.relpath(value, sys.modules[module].__file__)
        return str(_Hasher(self, is_strict=False).hash(value))

    def note_module(self, module: str) -> None:
        """Note a module whose attributes may be read. A package of no file may hold the user's."""
        scope = getattr(sys.modules.get(module), "__dict__", {})
        is_bare = "__path__" in scope and not scope.get("__file__")
        if (self.is_followed(module) or is_bare) and _imported(module):
            self.modules.add(module)
            self.namespaces.add(module)

    def contents_of(self, item: Any) -> Any:
        """Return what a function or class is made of. A module's globals are noted instead."""
        if isinstance(item, type):
            return item.__bases__, {k: v for k, v in vars(item).items() if k not in _BOOKKEEPING}
        code, scope = item.__code__, item.__globals__
        for module in imports_in(code, scope.get("__package__") or ""):
            if self.is_followed(module):
                self.note_module(module)
        used = {name: scope[name] for name in globals_in(code) if name in scope}
        home = scope.get("__name__") or "__main__"
        if home != "__main__" and getattr(sys.modules.get(home), "__dict__", None) is scope:
            self.globals |= {f"{home}:{name}" for name in used if self.is_followed(home)}
            used = {}
        enclosed = [cell.cell_contents for cell in item.__closure__ or ()]
        return code, item.__defaults__, item.__kwdefaults__, enclosed, used


def _imported(module: str) -> bool:
    with contextlib.suppress(Exception):  # it raises again where the agent needs it
        return bool(importlib.import_module(module))
    return False


class _Hasher(NumpyHasher):
    """Hash a library's code by its name, and the user's by what it does.

    A script's file cannot stand for its agents: it also holds the study, which may be extended.
    Nothing here is ever unpickled, so `list` only serves as a callable that pickle accepts.
    """

    def __init__(self, walk: _Walk, *, is_strict: bool) -> None:
        super().__init__(hash_name="sha1", coerce_mmap=True)
        self._walk, self._is_strict = walk, is_strict

    def save(self, item: Any) -> None:
        try:
            super().save(item)
        except (TypeError, pickle.PicklingError):
            if self._is_strict:
                raise
            # A module may hold a lock or an open file. The module's file stands for those.
            super().save(type(item).__name__)

    def reducer_override(self, item: Any) -> Any:
        walk = self._walk
        if item is list:
            return NotImplemented
        if isinstance(item, registry.Named):  # its options are settings, and are filed as such
            module = registry.module_of(item.name)
            if module and walk.is_followed(module):
                walk.modules.add(module)
                walk.globals.add(f"{module}:{item.name.rpartition(':')[2].partition('.')[0]}")
            return list, (registry.find(item.name),)
        if isinstance(item, types.ModuleType):
            if sys.modules.get(item.__name__) is not item:  # made by the program
                return list, (), {k: v for k, v in vars(item).items() if not k.startswith("__")}
            walk.note_module(item.__name__)
            return list, (item.__name__,)
        if isinstance(item, _GENERATORS) and not self._is_strict:  # no seed replays a module's
            return list, (type(item).__name__,)
        if isinstance(item, types.CodeType):
            walk.words.update(item.co_names, (c for c in item.co_consts if isinstance(c, str)))
        if isinstance(item, type | types.FunctionType):
            return self._reduce_code(item)
        for kind, parts in _WRAPPERS:
            if isinstance(item, kind):
                return list, tuple(getattr(item, part) for part in parts)
        essence = _essence_of(item)
        return NotImplemented if essence is None else (list, essence)

    def _reduce_code(self, item: Any) -> Any:
        walk, home, name = self._walk, item.__module__ or "__main__", item.__qualname__
        if home != "__main__" and home in sys.modules:
            if not walk.is_followed(home):
                return list, (home, name)
            walk.modules.add(home)
            if "<" not in name:  # a worker gets it by importing that name
                walk.globals.add(f"{home}:{name.partition('.')[0]}")
        return list, (name,), walk.contents_of(item)


_WRAPPERS: list[tuple[Any, tuple[str, ...]]] = [
    (staticmethod | classmethod, ("__func__",)),
    (property, ("fget", "fset")),
    (functools.cached_property, ("func",)),
    (type(functools.cache(len)), ("__wrapped__",)),
    (types.CodeType, ("co_code", "co_consts", "co_names")),
]


def _essence_of(item: Any) -> tuple[Any, ...] | None:
    """Return what matters in an object whose pickle also holds addresses, clocks or caches."""
    if isinstance(item, frozenset):
        return (sorted(map(repr, item)),)
    libraries = {cls.__module__.partition(".")[0] for cls in type(item).__mro__}
    if "numba" in libraries and hasattr(item, "py_func"):
        return (item.py_func,)
    if "torch" in libraries and hasattr(item, "detach"):
        return (item.detach().cpu().numpy(),)
    if "torch" in libraries and hasattr(item, "named_modules"):
        layers = [
            (type(layer), [(k, v) for k, v in vars(layer).items() if _is_setting(k, v)])
            for layer in item.modules()
        ]
        return layers, list(item.state_dict().items())
    if "stable_baselines3" in libraries and hasattr(item, "get_vec_normalize_env"):
        return type(item), item.policy, item.get_vec_normalize_env()
    if "stable_baselines3" in libraries and hasattr(item, "normalize_obs"):
        return getattr(item, "obs_rms", None), item.clip_obs, item.epsilon, item.norm_obs
    return None


def _is_setting(name: str, value: Any) -> bool:
    return isinstance(value, float | int | str | np.ndarray) and name != "training"
