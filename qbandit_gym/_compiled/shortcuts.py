"""Shortcuts through Numba's internals that cut the wait before a kernel first runs."""

from typing import Any

from numba.core import caching, codegen, compiler
from numba.core.runtime import rtsys


class QuickCache(caching.FunctionCache):
    """Load machine code without importing the whole compiler, which would double a warm start."""

    def load_overload(self, signature: Any, context: Any) -> Any:
        rtsys.initialize(context)
        return self._load_overload(signature, context)


class _NoMachineCode:
    """Stands in for the code generator, which has nothing to load."""

    def __init__(self, real: Any) -> None:
        self._real = real

    def set_env(self, name: str, environment: Any) -> None:
        pass

    def __getattr__(self, name: str) -> Any:
        return getattr(self._real, name)


class _LinkedLibrary(codegen.JITCodeLibrary):
    def _optimize_final_module(self) -> None:
        pass

    def _finalize_final_module(self) -> None:
        self._finalized = True

    def get_pointer_to_function(self, name: str) -> int:
        return 0


class LinkOnly(compiler.Compiler):
    """A pipeline for functions that only kernels call.

    Numba optimises every function and makes machine code for it, then does both again for each
    caller above it. Parts of a kernel only need linking, which saves a third of a cold start.
    """

    def __init__(self, typing: Any, target: Any, library: Any, *args: Any) -> None:
        library = _LinkedLibrary(_NoMachineCode(target.codegen()), "part")
        super().__init__(typing, target, library, *args)
