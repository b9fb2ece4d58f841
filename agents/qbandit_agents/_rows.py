"""Linear algebra on short rows, eight floats at a time.

LLVM's checks before a vectorised loop cost more than a short row does. So rows are padded with
zeros to whole lanes, and sums are taken in one fixed order, which gives the same bits everywhere.
"""

import math
from collections.abc import Callable
from typing import Any, NamedTuple

import numpy as np
from llvmlite import ir
from numba import types
from numba.core import cgutils
from numba.extending import intrinsic

from qbandit_gym._compiled import Size, compiled, size_of
from qbandit_gym._compiled.lanes import _LANES, _VECTOR, WIDTH, load, repeated, store

# Scores closer than this are tied: only rounding, which depends on the units, tells them apart.
_TIE = 1e-10
_OFFSETS = np.arange(float(WIDTH))


def padded_zeros(*shape: int) -> np.ndarray:
    """Return zeros whose rows are lengthened to whole lanes and start on cache lines."""
    shape = (*shape[:-1], -(-shape[-1] // WIDTH) * WIDTH)
    room = np.zeros(math.prod(shape) + 8)
    first = -room.ctypes.data % 64 // 8
    return room[first : first + math.prod(shape)].reshape(shape)


def padded(array: np.ndarray, fill: float = 0.0) -> np.ndarray:
    """Return a copy of `array` laid out like `padded_zeros`."""
    out = padded_zeros(*array.shape)
    out[..., : array.shape[-1]], out[..., array.shape[-1] :] = array, fill
    return out


def _larger(builder: Any, left: Any, right: Any) -> Any:
    return builder.select(builder.fcmp_ordered(">", left, right), left, right)


def _reduction(join: Callable[..., Any]) -> Any:
    def generate(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        vector = args[0]
        while half := vector.type.count // 2:
            order = ir.VectorType(ir.IntType(32), half)
            low, high = (order(list(range(first, first + half))) for first in (0, half))
            parts = (builder.shuffle_vector(vector, vector, lanes) for lanes in (low, high))
            vector = join(builder, *parts)
        return builder.extract_element(vector, ir.IntType(32)(0))

    return intrinsic(lambda typing, lanes: (types.float64(_LANES), generate))


_total, _largest = _reduction(ir.IRBuilder.fadd), _reduction(_larger)


@intrinsic
def _maximum(typing: Any, left: Any, right: Any) -> Any:
    return _LANES(_LANES, _LANES), lambda context, builder, _, args: _larger(builder, *args)


@intrinsic
def _where_reached(typing: Any, scores: Any, bar: Any, values: Any) -> Any:
    """Return `values` in the lanes where `scores` reach `bar`, and -inf in the others."""

    def generate(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        is_reached = builder.fcmp_ordered(">=", args[0], args[1])
        return builder.select(is_reached, args[2], _VECTOR([-math.inf] * WIDTH))

    return _LANES(_LANES, _LANES, _LANES), generate


def _call(builder: Any, name: str, *args: Any) -> Any:
    kind = ir.FunctionType(_VECTOR, [_VECTOR] * len(args))
    function = cgutils.get_or_insert_function(builder.module, kind, f"llvm.{name}.v{WIDTH}f64")
    return builder.call(function, args)


@intrinsic
def roots(typing: Any, lanes: Any) -> Any:
    """Return square roots. A negative number counts as zero."""

    def generate(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        return _call(builder, "sqrt", _larger(builder, args[0], _VECTOR(None)))

    return _LANES(_LANES), generate


@intrinsic
def plus_product(typing: Any, total: Any, left: Any, right: Any) -> Any:
    """Return `total + left * right`, in one instruction on processors that have it."""

    def generate(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        return _call(builder, "fmuladd", args[1], args[2], args[0])

    return _LANES(_LANES, _LANES, _LANES), generate


@intrinsic
def held(typing: Any, vector: Any, size: Any) -> Any:
    """Return `vector`, as a private copy if its `Size` is fixed.

    No store can change the copy, so a loop that also writes keeps it in registers.
    """

    def generate(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        array = context.make_array(vector)(context, builder, args[0])
        if isinstance(size, types.BaseTuple):
            copy = cgutils.alloca_once(builder, ir.DoubleType(), len(size))
            cgutils.raw_memcpy(builder, copy, array.data, ir.IntType(64)(len(size)), 8)
            array.data = copy
        return array._getvalue()

    return vector(vector, size), generate


@intrinsic
def keep_small(typing: Any) -> Any:
    """Have LLVM leave the calling function's loops rolled, until it is inlined into another.

    Each caller, up to the kernel, optimises it anew, so this halves the time to compile.
    """
    return types.void(), lambda context, builder, *_: builder.function.attributes.add("optsize")


@compiled
def blocks_in(size: Size) -> int:
    return (size_of(size) + WIDTH - 1) // WIDTH


@compiled
def dot(left: np.ndarray, right: np.ndarray, size: Size) -> float:
    keep_small()
    total = load(left, 0) * load(right, 0)
    for block in range(1, blocks_in(size)):
        total = plus_product(total, load(left, block * WIDTH), load(right, block * WIDTH))
    return _total(total)


@compiled
def add_multiple(target: np.ndarray, factor: float, vector: np.ndarray, size: Size) -> None:
    keep_small()
    for block in range(blocks_in(size)):
        at = block * WIDTH
        store(target, at, plus_product(load(target, at), repeated(factor), load(vector, at)))


@compiled
class Rows(NamedTuple):
    """The first `height` rows of a padded matrix."""

    values: np.ndarray
    height: Size
    width: Size

    def write_dots(self, vector: np.ndarray, out: np.ndarray) -> float:
        """Write `matrix @ vector`, and return its squared length."""
        keep_small()
        square = 0.0
        for row in range(size_of(self.height)):
            product = dot(self.values[row], vector, self.width)
            out[row] = product
            square += product * product
        return square

    def combination(self, weights: np.ndarray, start: int) -> Any:
        """Return the lanes of `weights @ matrix` that begin at `start`."""
        keep_small()
        height, stride = size_of(self.height), blocks_in(self.width) * WIDTH
        even = odd = repeated(0.0)  # two sums, so that each addition need not wait for the last
        for pair in range(height // 2):
            at = 2 * pair * stride + start
            even = plus_product(even, repeated(weights[2 * pair]), load(self.values, at))
            odd = plus_product(odd, repeated(weights[2 * pair + 1]), load(self.values, at + stride))
        if height % 2:
            at = (height - 1) * stride + start
            even = plus_product(even, repeated(weights[height - 1]), load(self.values, at))
        return even + odd

    def write_combination(self, weights: np.ndarray, out: np.ndarray) -> None:
        """Write `weights @ matrix`."""
        keep_small()
        for block in range(blocks_in(self.width)):
            store(out, block * WIDTH, self.combination(weights, block * WIDTH))

    def add_outer(self, factor: float, left: np.ndarray, right: np.ndarray) -> None:
        """Add `factor` times the outer product of `left` and `right`."""
        keep_small()
        for block in range(blocks_in(self.width)):
            scaled = repeated(factor) * load(right, block * WIDTH)
            for row in range(size_of(self.height)):
                at = (row * blocks_in(self.width) + block) * WIDTH
                entries = plus_product(load(self.values, at), repeated(left[row]), scaled)
                store(self.values, at, entries)


@compiled
def first_best(scores: np.ndarray) -> int:
    """Return the lowest index whose score is the largest, up to rounding."""
    keep_small()
    top = load(scores, 0)
    for block in range(1, len(scores) // WIDTH):
        top = _maximum(top, load(scores, block * WIDTH))
    best = _largest(top)
    bar = repeated(best - _TIE * (1.0 + abs(best)))
    here, minus_index = repeated(0.0) - load(_OFFSETS, 0), repeated(-math.inf)
    for block in range(len(scores) // WIDTH):
        minus_index = _maximum(minus_index, _where_reached(load(scores, block * WIDTH), bar, here))
        here = here - repeated(WIDTH)
    found = -_largest(minus_index)
    return int(found) if found < len(scores) else 0  # not even a NaN may lead out of bounds
