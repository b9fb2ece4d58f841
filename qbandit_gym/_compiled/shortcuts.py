"""All that we use of Numba's internals. Where one is missing, we are slower and still right."""

import contextlib
import hashlib
import os
import pickle
import uuid
from collections.abc import Iterable
from pathlib import Path
from typing import Any

import numba

try:
    from numba._dispatcher import compute_fingerprint as fingerprint
except ImportError:
    fingerprint = numba.typeof


def options(**wanted: Any) -> dict[str, Any]:
    """Return those of the private options of `numba.njit` that this Numba knows."""
    with contextlib.suppress(ImportError):
        from numba.core.cpu import CPUTargetOptions

        return {name: value for name, value in wanted.items() if hasattr(CPUTargetOptions, name)}
    return {}


class DiskCache:
    """Takes the place of a dispatcher's cache, for one signature of a function.

    Numba's own runs whatever bytes it finds, and imports the whole compiler to load them, which
    would double a warm start. Here a file that is damaged, or cannot be written, is a miss.
    """

    def __init__(self, function: Any) -> None:
        self._function = function

    def _path(self, context: Any) -> Path:
        from numba.core.caching import FunctionCache

        machine = hashlib.sha256(repr(context.codegen().magic_tuple()).encode()).hexdigest()[:8]
        folder = FunctionCache(self._function).cache_path
        return Path(folder, f"{self._function.__qualname__}_{machine}.kernel")

    def lacks(self) -> bool:
        """Tell whether there is a place for the machine code, and nothing in it."""
        with contextlib.suppress(Exception):
            from numba.core.registry import cpu_target

            return not self._path(cpu_target.target_context).exists()
        return False

    def load_overload(self, signature: Any, context: Any) -> Any:
        with contextlib.suppress(Exception):
            from numba.core.compiler import CompileResult
            from numba.core.runtime import rtsys

            content = self._path(context).read_bytes()
            if content[:32] == hashlib.sha256(content[32:]).digest():
                rtsys.initialize(context)
                return CompileResult._rebuild(context, *pickle.loads(content[32:]))
        return None

    def save_overload(self, signature: Any, result: Any) -> None:
        with contextlib.suppress(Exception):
            from numba.core.serialize import dumps

            if not result.library.has_dynamic_globals:  # addresses, which die with this process
                content = dumps(result._reduce())
                path = self._path(result.target_context)
                passing = path.with_suffix(f".{uuid.uuid4().hex}")
                passing.write_bytes(hashlib.sha256(content).digest() + content)
                os.replace(passing, path)


def forget(functions: Iterable[Any]) -> bool:
    """Have Numba compile these functions anew when a kernel next calls them, if it can."""
    try:
        from numba.core.registry import cpu_target

        for function in functions:
            with contextlib.suppress(ValueError):  # Numba has never heard of it
                for template in cpu_target.typing_context.resolve_value_type(function).templates:
                    template._impl_cache.clear()
    except (ImportError, AttributeError):
        return False
    return True


class _ForAnyCaller(dict[Any, Any]):
    """Numba's key for a compiled function ends in the options of the one that called it."""

    def __getitem__(self, key: Any) -> Any:
        return super().__getitem__(key[:3])

    def __setitem__(self, key: Any, value: Any) -> None:
        super().__setitem__(key[:3], value)


def share_between_callers(function: Any) -> None:
    """Have the function that was just registered, with options of its own, compiled only once."""
    with contextlib.suppress(ImportError, AttributeError):
        from numba.core.typing.templates import builtin_registry

        template = builtin_registry.functions[-1]
        if template.key is function and template._impl_cache == {}:
            template._impl_cache = _ForAnyCaller()


class _NoMachineCode:
    """Stands in for the code generator, which has nothing to load."""

    def __init__(self, real: Any) -> None:
        self._real = real

    def set_env(self, name: str, environment: Any) -> None:
        pass

    def __getattr__(self, name: str) -> Any:
        return getattr(self._real, name)


def link_only() -> dict[str, Any]:
    """Return the options of a pipeline for functions that only kernels call.

    Numba optimises every function and makes machine code for it, then does both again for each
    caller above it. Parts of a kernel only need linking, which saves a third of a cold start.
    """
    try:
        from numba.core.codegen import JITCodeLibrary
        from numba.core.compiler import Compiler
    except ImportError:
        return {}
    skipped = {
        "_optimize_final_module": lambda self: None,
        "_finalize_final_module": lambda self: setattr(self, "_finalized", True),
        "get_pointer_to_function": lambda self, name: 0,
    }
    if not all(hasattr(JITCodeLibrary, name) for name in skipped):
        return {}
    linked_library = type("LinkedLibrary", (JITCodeLibrary,), skipped)

    class LinkOnly(Compiler):
        def __init__(self, typing: Any, target: Any, library: Any, *args: Any) -> None:
            library = linked_library(_NoMachineCode(target.codegen()), "part")
            super().__init__(typing, target, library, *args)

    return {"pipeline_class": LinkOnly}
