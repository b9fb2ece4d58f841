"""Digests of settings and code, under which results are filed so that they never mix."""

import contextlib
import dataclasses
import dis
import functools
import hashlib
import json
import sys
import types
from pathlib import Path
from typing import Any

import numpy as np
from joblib.hashing import NumpyHasher

import qbandit_gym
from qbandit_gym import registry
from qbandit_gym.checks import InputError
from qbandit_gym.play.changed_constants import changed_constants
from qbandit_gym.play.source_files import digest_of_module, is_users, modules_behind

# Python and its libraries fill these in, some of them lazily.
_BOOKKEEPING = {
    *("__dict__", "__weakref__", "__doc__", "__module__", "__firstlineno__", "__slotnames__"),
    *("__annotations__", "__dataclass_fields__", "__dataclass_params__", "_abc_impl"),
}


def digest_of(description: Any) -> str:
    """Return a short digest of JSON data."""
    return hashlib.sha256(json.dumps(description, sort_keys=True).encode()).hexdigest()[:20]


@dataclasses.dataclass(frozen=True)
class Code:
    """What identifies a Python object: a digest of it all, and one for each file it rests on."""

    digest: str
    modules: dict[str, str | None]


def code_of(subject: Any) -> Code:
    """Identify a contestant, or a value that JSON cannot hold, in the same way in any process."""
    hasher = _Hasher()
    if isinstance(subject, registry.Named):  # its options are settings, and are filed as such
        hasher.modules.add(registry.module_of(subject.name))  # it may be defined in another
        subject = registry.find(subject.name)
    if isinstance(subject, Path):
        subject = list(files_of_model(subject).values())
    try:
        contents = hasher.hash(subject)
    except Exception as error:
        raise InputError(
            f"Cannot tell whether this changes from one sweep to the next ({error}). Define it "
            "in a module, and let it open files and connections only when it is called."
        ) from None
    home = getattr(subject, "__module__", None) or ""
    is_code = isinstance(subject, type | types.FunctionType)
    names = modules_behind(filter(None, hasher.modules), home.partition(".")[0] if is_code else "")
    modules = {name: digest_of_module(name) for name in names}
    if change := next(changed_constants(names), None):
        raise InputError(
            f"{change}, so results would be filed under code that did not make them. "
            "Make it an option of the agent, or change it in the file."
        )
    return Code(digest_of([contents, modules, qbandit_gym.__version__]), modules)


def files_of_model(path: Path) -> dict[str, bytes]:
    """Return a saved model, and the `VecNormalize` beside it if it has one."""
    from qbandit_gym.rl.saved import find_statistics

    if not path.is_file():
        raise InputError(f"There is no saved model at {path}. Check the path.")
    files = [path]
    with contextlib.suppress(InputError):
        files.append(find_statistics(path.name, path))
    return {file.relative_to(path.parent).as_posix(): file.read_bytes() for file in files}


class _Hasher(NumpyHasher):
    """Hash importable code by its name, and code from a script or notebook by what it does.

    A script's file cannot stand for its agents: it also holds the study, which may be extended.
    Nothing here is ever unpickled, so `list` only serves as a callable that pickle accepts.
    """

    def __init__(self) -> None:
        super().__init__(hash_name="sha1", coerce_mmap=True)
        self.modules: set[str] = set()

    def reducer_override(self, item: Any) -> Any:
        if item is list:
            return NotImplemented
        if isinstance(item, types.ModuleType):
            self.modules.add(item.__name__)
            return list, (item.__name__,)
        if isinstance(item, type | types.FunctionType):
            home = item.__module__ or "__main__"
            self.modules.add(home)
            is_scripted = home == "__main__" or home not in sys.modules
            if is_scripted or ("<" in item.__qualname__ and is_users(home)):
                return list, (item.__qualname__,), _contents(item)
            return list, (home, item.__qualname__)
        for kind, parts in _WRAPPERS:
            if isinstance(item, kind):
                return list, tuple(getattr(item, part) for part in parts)
        essence = _essence_of(item)
        return NotImplemented if essence is None else (list, essence)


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


def _contents(item: Any) -> Any:
    if isinstance(item, type):
        members = {name: value for name, value in vars(item).items() if name not in _BOOKKEEPING}
        return item.__bases__, members
    names = _names_in(item.__code__)
    used = {name: item.__globals__[name] for name in sorted(names & item.__globals__.keys())}
    enclosed = [cell.cell_contents for cell in item.__closure__ or ()]
    return item.__code__, item.__defaults__, item.__kwdefaults__, enclosed, used


def _names_in(code: types.CodeType) -> set[str]:
    """Return the global names that code reads; an attribute of the same name is not one."""
    steps = dis.get_instructions(code)
    names = {step.argval for step in steps if step.opname in ("LOAD_GLOBAL", "LOAD_NAME")}
    inner = [_names_in(value) for value in code.co_consts if isinstance(value, types.CodeType)]
    return names.union(*inner)
