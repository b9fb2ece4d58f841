"""Compile functions and NamedTuple methods with Numba, and cache the result safely.

`@compiled` marks what kernels may call. `@kernel` makes a function that Python calls. A kernel is
specialised to the classes of its arguments, so one loop serves every agent and kind of arm with
their methods inlined. There is no `fastmath` and no `parallel`: the first breaks replay, the
second kills forked workers.
"""

import collections
import functools
import hashlib
import os
import sys
import threading
from collections.abc import Callable, Iterator
from pathlib import Path
from types import FunctionType
from typing import Any, TypeVar, overload

import numba
from numba import types
from numba._dispatcher import compute_fingerprint
from numba.core.extending import _Intrinsic
from numba.core.typing.templates import AbstractTemplate, AttributeTemplate
from numba.extending import infer_getattr, lower_builtin, register_jitable

from qbandit_gym._compiled.shortcuts import LinkOnly, QuickCache

Target = TypeVar("Target", bound=Callable[..., Any])

# Reference counting of the arrays in a state would cost more than a whole round does.
OPTIONS = {"_nrt": False, "error_model": "numpy", "no_cfunc_wrapper": True}
PART_OPTIONS = OPTIONS | {"forceinline": True, "pipeline_class": LinkOnly}
_compiling = threading.Lock()
_source_hashes: dict[str, bytes] = {}
_class_names: collections.Counter[str] = collections.Counter()


@overload
def compiled(target: Target, /) -> Target: ...
@overload
def compiled(*, inline: bool = True, allocates: bool = False) -> Callable[[Target], Target]: ...
def compiled(target: Any = None, /, *, inline: bool = True, allocates: bool = False) -> Any:
    """Let kernels call a function, or the methods of a NamedTuple, with positional arguments.

    Args:
        inline: Turn off for large functions that are called from several places.
        allocates: Turn on for functions that make arrays or call `np.linalg`.
    """
    if target is None:
        return functools.partial(compiled, inline=inline, allocates=allocates)
    if isinstance(target, type):
        # Numba tells tuples apart by name, and a copied or redefined class would be mistaken.
        _class_names[target.__name__] += 1
        if (copies := _class_names[target.__name__]) > 1:
            target.__name__ += f"_{copies}"
        for name, method in vars(target).items():
            if isinstance(method, FunctionType) and not name.startswith("_"):
                _teach_method_call(name)
                compiled(inline=inline, allocates=allocates)(method)
    elif not hasattr(target, "is_compiled"):  # a method may carry options of its own
        register_jitable(**PART_OPTIONS | {"forceinline": inline, "_nrt": allocates})(target)
    target.is_compiled = True
    _note_source(target.__module__)
    return target


@infer_getattr
class _Methods(AttributeTemplate):
    """Type `state.method(...)` as a call to the function in the class of `state`."""

    key = types.BaseNamedTuple

    def generic_resolve(self, owner: Any, name: str) -> Any:
        method = getattr(owner.instance_class, name, None)
        if not hasattr(method, "is_compiled"):
            return None
        context = self.context

        class Call(AbstractTemplate):
            key = (types.BaseNamedTuple, name)

            def generic(self, args: tuple[Any, ...], keywords: dict[str, Any]) -> Any:
                function = context.resolve_value_type(method)
                return context.resolve_function_type(function, (owner, *args), {}).as_method()

        return types.BoundFunction(Call, owner)


@functools.cache
def _teach_method_call(name: str) -> None:
    @lower_builtin((types.BaseNamedTuple, name), types.BaseNamedTuple, types.VarArg(types.Any))
    def call_method(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        typing = context.typing_context
        function = typing.resolve_value_type(getattr(signature.args[0].instance_class, name))
        call = context.get_function(function, function.get_call_type(typing, signature.args, {}))
        context.add_linking_libs(getattr(call, "libs", ()))
        return call(builder, args)


class Kernel:
    """A compiled function that Python calls. It returns scalars, and writes arrays in place."""

    is_compiled = True

    def __init__(self, function: Any, *, nogil: bool = False) -> None:
        functools.update_wrapper(self, function)
        _note_source(function.__module__)
        self._function = function
        self._nogil = nogil
        self._entry_points: dict[Any, Callable[..., Any]] = {}

    def __call__(self, *args: Any) -> Any:
        return (self._entry_points.get(compute_fingerprint(args)) or self.bind(*args))(*args)

    def bind(self, *args: Any) -> Callable[..., Any]:
        """Return the machine code for arguments of exactly these types.

        Calling it skips Numba's type dispatch, which costs more than a step does. Nothing checks
        the types then: later arrays must have the same dtype, rank and layout.
        """
        key = compute_fingerprint(args)
        if key not in self._entry_points:
            with _compiling:
                self._entry_points[key] = self._compile(args)
        return self._entry_points[key]

    def _compile(self, args: tuple[Any, ...]) -> Callable[..., Any]:
        # Numba's cache misses edits to a callee in another file, and two processes that add
        # different signatures to one entry can mix them up. So each signature and each state of
        # the sources gets an entry of its own, by way of the function's name.
        original = self._function
        signature = tuple(numba.typeof(arg) for arg in args)
        classes = [type(part) for part in _parts(args) if hasattr(part, "_fields")]
        digest = hashlib.sha256(repr((signature, classes, self._nogil, numba.__version__)).encode())
        for module in sorted(_modules_used_by([original, *classes])):
            digest.update(_source_hashes.get(module) or _note_source(module))
        function = FunctionType(original.__code__, original.__globals__)
        function.__qualname__ = f"{original.__name__}_{digest.hexdigest()[:16]}"
        build = functools.partial(numba.njit, function, nogil=self._nogil, **OPTIONS)
        try:
            dispatcher = build()
            dispatcher._cache = QuickCache(function)
            return dispatcher.compile(signature)
        except (RuntimeError, OSError):  # no folder is writable, or the disk is full
            return build().compile(signature)


@overload
def kernel(function: Callable[..., Any], /) -> Kernel: ...
@overload
def kernel(*, nogil: bool) -> Callable[[Callable[..., Any]], Kernel]: ...
def kernel(function: Any = None, /, *, nogil: bool = False) -> Any:
    """Make a `Kernel`. With `nogil`, other threads go on while it runs."""
    if function is None:
        return functools.partial(Kernel, nogil=nogil)
    return Kernel(function)


def is_ours(code: Any) -> bool:
    """Tell whether a function or class was defined in one of our two packages."""
    return str(code.__module__).partition(".")[0] in ("qbandit_gym", "qbandit_agents")


def bytes_in(state: Any) -> int:
    """Return the memory held by the arrays in a nest of tuples."""
    return sum(getattr(part, "nbytes", 0) for part in _parts(state))


def _parts(value: Any) -> Iterator[Any]:
    yield value
    if isinstance(value, tuple):
        for item in value:
            yield from _parts(item)


def _modules_used_by(roots: list[Any]) -> set[str]:
    """Follow imports of compiled functions and classes from the modules that define `roots`."""
    found: set[str] = set()
    waiting = [root.__module__ for root in roots]
    while waiting:
        module = waiting.pop()
        if module not in found:
            found.add(module)
            names = list(vars(sys.modules[module]).values())
            code = [value for value in names if isinstance(value, FunctionType | type)]
            waiting += [value.__module__ for value in code if "is_compiled" in vars(value)]
            waiting += [value.__module__ for value in names if isinstance(value, _Intrinsic)]
    return found | {__name__}


def _note_source(module: str) -> bytes:
    """Hash a module's file while its code is being defined: by compile time it may be edited."""
    path = getattr(sys.modules[module], "__file__", None)
    # Code typed into a notebook has no file, so nothing compiled from it may be found again.
    source = Path(path).read_bytes() if path and os.path.isfile(path) else os.urandom(16)
    _source_hashes[module] = hashlib.sha256(source).digest()
    return _source_hashes[module]


_note_source(__name__)
