"""All that a kernel reads. Numba freezes globals into machine code, and never looks again."""

import dis
import enum
import functools
import hashlib
import numbers
import sys
from collections.abc import Iterable
from types import CodeType, FunctionType, ModuleType
from typing import Any

import numpy as np

_LIBRARIES = {"numba", "llvmlite", "numpy", "scipy", *sys.stdlib_module_names} - {"__main__"}
_LITERALS = (numbers.Number, str, bytes, enum.Enum, np.generic, np.dtype, type(None))


def is_ours(code: Any) -> bool:
    """Tell whether a function, class or module was defined in one of our two packages."""
    return _package_of(code) in ("qbandit_gym", "qbandit_agents")


def _package_of(code: Any) -> str:
    return str(code.__name__ if isinstance(code, ModuleType) else code.__module__).partition(".")[0]


class Reads:
    """What compiling `roots` may look at: our own part of it, or everybody else's.

    Attributes:
        values: A text for each name that a function, class or module has, by (owner, name).
            Ours is the same in every process.
        code: The functions, classes and Numba dispatchers that were reached, callees first.
    """

    def __init__(self, roots: Iterable[Any], *, ours: bool) -> None:
        self.values: dict[tuple[Any, str], str] = {}
        self.code: list[Any] = []
        self._ours = ours
        self._entered: set[Any] = set()
        self._modules: dict[ModuleType, None] = {}
        self._attributes: set[str] = set()
        self._roots = [self._text(root) for root in roots]
        while unread := [
            (module, name)
            for module in self._modules
            for name in sorted(self._attributes & vars(module).keys())
            if (module, name) not in self.values
        ]:
            for module, name in unread:
                self.values[module, name] = self._text(vars(module)[name])

    def digest(self) -> bytes:
        listed = [(name, text) for (_, name), text in self.values.items()]
        return hashlib.sha256(repr((self._roots, listed)).encode()).digest()

    def _text(self, value: Any) -> str:
        if isinstance(value, _LITERALS):
            return repr(value)
        if isinstance(value, np.ndarray):
            return f"{value.dtype}{value.shape}{hashlib.sha256(value.tobytes()).hexdigest()}"
        if isinstance(value, tuple):
            return f"{self._text(type(value))}({','.join(map(self._text, value))})"
        if isinstance(value, frozenset):
            return repr(sorted(map(self._text, value)))
        if isinstance(value, CodeType):
            self._attributes.update(value.co_names)
            return f"{value.co_code.hex()}{value.co_names}{self._text(value.co_consts)}"
        if isinstance(value, ModuleType):
            if self._is_followed(value):
                self._modules[value] = None
            return value.__name__
        if not (callable(value) and hasattr(value, "__name__")):
            return type(value).__name__  # compiled code cannot read it
        if value not in self._entered and self._is_followed(value):
            self._entered.add(value)
            for name, member in _members(value).items():
                self.values[value, name] = self._text(member)
            self.code.append(value)
        name = f"{getattr(value, '__module__', '')}.{value.__name__}"
        return f"{name}@{id(value)}" if not self._ours and value in self._entered else name

    def _is_followed(self, code: Any) -> bool:
        is_python = isinstance(code, FunctionType | type | ModuleType) or hasattr(code, "py_func")
        if not is_python or is_ours(code) != self._ours:
            return False
        return "compiled_as" in vars(code) or _is_state(code) or _package_of(code) not in _LIBRARIES


def _is_state(code: Any) -> bool:
    return isinstance(code, type) and hasattr(code, "_fields")


def _members(code: Any) -> dict[str, Any]:
    if isinstance(code, type):
        methods = {name: each for name, each in vars(code).items() if hasattr(each, "compiled_as")}
        fields = tuple(getattr(code, "_fields", ())), *getattr(code, "_field_defaults", {}).items()
        named = tuple(code) if issubclass(code, enum.Enum) else ()
        return methods | {"<class>": (code.__bases__, fields, named)}
    if not isinstance(code, FunctionType):
        return {"<function>": code.py_func}
    scope = code.__globals__
    members = {name: scope[name] for name in globals_in(code.__code__) if name in scope}
    for name, cell in zip(code.__code__.co_freevars, code.__closure__ or ()):
        members[name] = cell.cell_contents
    return members | {"<code>": (code.__code__, code.__defaults__, getattr(code, "compiled_as", 0))}


@functools.cache
def globals_in(code: CodeType) -> list[str]:
    """Return the global names that code reads; an attribute of the same name is not one."""
    steps = dis.get_instructions(code)
    names = {step.argval for step in steps if step.opname in ("LOAD_GLOBAL", "LOAD_NAME")}
    inner = [globals_in(value) for value in code.co_consts if isinstance(value, CodeType)]
    return sorted(names.union(*inner))
