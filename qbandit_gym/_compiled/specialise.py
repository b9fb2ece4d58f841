"""Let one piece of source compile to several specialised versions."""

from collections.abc import Callable
from typing import Any

from numba import types
from numba.extending import overload

from qbandit_gym._compiled.parts import PART_OPTIONS, machine_code, taught

Size = int | tuple[None, ...]


def fixed_if(size: int, common: int) -> Size:
    """Return `size` for a state's field, as a compile-time constant if it equals `common`.

    A tuple's length is part of its type, so loops over a qubit or two outcomes are unrolled,
    while all other sizes share one compiled version. Kernels read it with `size_of`.
    """
    return (None,) * size if size == common else size


@machine_code(lambda size: len(size) if isinstance(size, tuple) else size)
def size_of(typing: Any, size: Any) -> Any:
    """In a kernel, return the integer that `fixed_if` was given."""

    def generate(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        if isinstance(size, types.BaseTuple):
            return context.get_constant(types.int64, len(size))
        return args[0]

    return types.int64(size), generate


def by_ndim(*, position: int = 0, **versions: Callable[..., Any]) -> Callable[..., Any]:
    """Join functions with like parameters into one that kernels can call.

    The number of axes of the argument at `position` picks among `scalar`, `vector` and `matrix`:
    an arm or a ket as an action, a ket or a density matrix as a state.
    """
    names = ("scalar", "vector", "matrix")
    return _join(versions, lambda args: names[getattr(args[position], "ndim", 0)])


def by_size(*, position: int = 0, **versions: Callable[..., Any]) -> Callable[..., Any]:
    """Like `by_ndim`, but the `Size` at `position` picks between `fixed` and `free`."""
    fixed = types.BaseTuple | tuple
    return _join(versions, lambda args: "fixed" if isinstance(args[position], fixed) else "free")


def _join(versions: dict[str, Callable[..., Any]], pick: Callable[..., str]) -> Callable[..., Any]:
    pairs = tuple(versions.items())  # a tuple, so that `Reads` follows it

    def joined(*args: Any) -> Any:
        return dict(pairs)[pick(args)](*args)

    overload(joined, jit_options=PART_OPTIONS, strict=False)(lambda *args: versions[pick(args)])
    joined.__module__ = pairs[0][1].__module__
    taught.add(joined)
    return joined
