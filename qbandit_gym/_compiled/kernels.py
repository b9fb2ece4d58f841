"""`@kernel`: compiled functions that Python calls.

A kernel is specialised to the classes of its arguments, so one loop serves every agent and kind
of arm with their methods inlined. There is no `fastmath` and no `parallel`: the first breaks
replay, the second kills forked workers.
"""

import functools
import gc
import hashlib
import multiprocessing
import sys
import threading
from collections.abc import Callable, Iterator
from pathlib import Path
from types import FunctionType
from typing import Any, overload

import numba
import numpy as np

from qbandit_gym._compiled import guests
from qbandit_gym._compiled.parts import IS_INTERPRETED, OPTIONS
from qbandit_gym._compiled.reads import Reads, is_ours
from qbandit_gym._compiled.shortcuts import DiskCache, fingerprint

_compiling = threading.Lock()
claims: dict[str, threading.Lock] = {}  # by name: held while another process compiles it
# What makes machine code besides the code that it is made from.
_TOOLS = hashlib.sha256(
    repr((sys.version, numba.__version__, np.__version__, numba.config.BOUNDSCHECK)).encode()
    + b"".join(path.read_bytes() for path in sorted(Path(__file__).parent.glob("*.py")))
).digest()


class Kernel:
    """A compiled function that Python calls. It returns scalars, and writes arrays in place.

    Machine code is filed under all that it reads. Ours is kept on disk. One with a guest's code
    in it is kept for this process, since Numba can be extended in ways that we cannot follow.
    """

    def __init__(self, function: Any, *, nogil: bool = False) -> None:
        functools.update_wrapper(self, function)
        self._function = function
        self._nogil = nogil
        self._entry_points: dict[Any, Callable[..., Any]] = {}

    def __call__(self, *args: Any) -> Any:
        try:
            known = self._entry_points[fingerprint(args)]
        except (KeyError, NotImplementedError, ValueError):
            known = None
        return (known or self.bind(*args))(*args)

    def bind(self, *args: Any) -> Callable[..., Any]:
        """Return the machine code for arguments of exactly these types.

        Calling it skips Numba's type dispatch, which costs more than a step does. Nothing checks
        the types then: later arrays must have the same dtype, rank and layout.
        """
        if IS_INTERPRETED:
            return np.errstate(all="ignore")(self._function)  # random numbers overflow by design
        roots, theirs = classes_in(args), None
        if not all(map(is_ours, [self._function, *roots])):
            guests.check_fields(parts_of(args))
            theirs = Reads([self._function, *roots], ours=False)
        key = (fingerprint(args), theirs.digest()) if theirs else fingerprint(args)
        if key not in self._entry_points:
            with _compiling:
                if key not in self._entry_points:
                    signature = tuple(map(numba.typeof, args))
                    self._entry_points[key] = self.compile(signature, roots, theirs)
        return self._entry_points[key]

    def missing(self, *args: Any) -> tuple[str, Any] | None:
        """If another process could spare us compiling: a name, and the arguments of `compile`."""
        roots = classes_in(args)
        is_kept = all(map(is_ours, roots)) and not IS_INTERPRETED
        if not is_kept or fingerprint(args) in self._entry_points:
            return None
        signature = tuple(map(numba.typeof, args))
        function = self._named(signature, roots, None)
        return (function.__qualname__, (signature, roots)) if DiskCache(function).lacks() else None

    def compile(self, signature: Any, roots: list[Any], theirs: Reads | None = None) -> Any:
        function = self._named(signature, roots, theirs)
        dispatcher = numba.njit(function, nogil=self._nogil, **OPTIONS)
        collects = gc.isenabled()
        gc.disable()  # it would take an eighth of the time
        try:
            if theirs:
                return guests.compile_with(theirs, dispatcher, signature)
            dispatcher._cache = cache = DiskCache(function)
            with claims.setdefault(function.__qualname__, threading.Lock()):
                if cache.lacks():
                    announce()
                return dispatcher.compile(signature)
        finally:
            if collects:
                gc.enable()

    def _named(self, signature: Any, roots: list[Any], theirs: Reads | None) -> FunctionType:
        original = self._function
        reads = theirs or Reads([original, *roots], ours=True)
        digest = hashlib.sha256(_TOOLS + reads.digest() + repr((signature, self._nogil)).encode())
        function = FunctionType(
            original.__code__, original.__globals__, closure=original.__closure__
        )
        function.__qualname__ = f"{original.__name__}_{digest.hexdigest()[:24]}"
        return function

    def __reduce__(self) -> str:
        return self._function.__qualname__


@functools.cache
def announce() -> None:
    """Tell a person at a terminal or in a notebook, once, what they are waiting for."""
    is_watched = "ipykernel" in sys.modules or (sys.stderr and sys.stderr.isatty())
    if is_watched and not multiprocessing.parent_process():
        from tqdm import tqdm

        tqdm.write("qbandit-gym is compiling. Later runs reuse the result.", sys.stderr)


@overload
def kernel(function: Callable[..., Any], /) -> Kernel: ...
@overload
def kernel(*, nogil: bool) -> Callable[[Callable[..., Any]], Kernel]: ...
def kernel(function: Any = None, /, *, nogil: bool = False) -> Any:
    """Make a `Kernel`. With `nogil`, other threads go on while it runs."""
    if function is None:
        return functools.partial(Kernel, nogil=nogil)
    return Kernel(function)


def bytes_in(state: Any) -> int:
    """Return the memory held by the arrays in a nest of tuples."""
    return sum(getattr(part, "nbytes", 0) for part in parts_of(state))


def classes_in(args: Any) -> list[Any]:
    return [type(part) for part in parts_of(args) if hasattr(part, "_fields")]


def parts_of(value: Any) -> Iterator[Any]:
    """Yield a nest of tuples and everything in it."""
    yield value
    if isinstance(value, tuple):
        for item in value:
            yield from parts_of(item)
