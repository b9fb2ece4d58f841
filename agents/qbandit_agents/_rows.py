"""Linear algebra on short rows, with explicit SIMD.

Without `fastmath` LLVM will not vectorise a sum, and its checks before a vectorised loop cost more
than a short row does. So rows are padded with zeros to a multiple of `LANES`, and sums are taken
in one fixed order, which gives the same bits in every kernel.
"""

import math
import operator
from collections.abc import Callable
from typing import Any

import numpy as np
from llvmlite import ir
from numba import types
from numba.core.cgutils import get_or_insert_function
from numba.extending import intrinsic, models, overload, register_model

from qbandit_gym._compiled import compiled

LANES = 16
# Scores closer than this are tied: only rounding, which depends on the units, tells them apart.
_TIE = 1e-10
_VECTOR = ir.VectorType(ir.DoubleType(), LANES)
_OFFSETS = np.arange(float(LANES))


def padded_zeros(*shape: int) -> np.ndarray:
    """Return zeros whose rows are lengthened to a multiple of `LANES` and start on cache lines."""
    shape = (*shape[:-1], -(-shape[-1] // LANES) * LANES)
    room = np.zeros(math.prod(shape) + 8)
    first = -room.ctypes.data % 64 // 8
    return room[first : first + math.prod(shape)].reshape(shape)


def padded(array: np.ndarray, fill: float = 0.0) -> np.ndarray:
    """Return a copy of `array` laid out like `padded_zeros`."""
    out = padded_zeros(*array.shape)
    out[..., : array.shape[-1]], out[..., array.shape[-1] :] = array, fill
    return out


class _LanesType(types.Type):
    """`LANES` numbers in registers. `+`, `-` and `*` act on each."""


_lanes = _LanesType("Lanes")
register_model(_LanesType)(lambda manager, kind: models.PrimitiveModel(manager, kind, _VECTOR))


def _address(context: Any, builder: Any, signature: Any, args: Any) -> Any:
    assert signature.args[0].layout == "C" and signature.args[0].dtype == types.float64
    data = context.make_array(signature.args[0])(context, builder, args[0]).data
    return builder.bitcast(builder.gep(data, [args[1]]), _VECTOR.as_pointer())


def _shuffle(builder: Any, vector: Any, order: Any) -> Any:
    indices = ir.Constant(ir.VectorType(ir.IntType(32), len(order)), list(order))
    return builder.shuffle_vector(vector, vector, indices)


def _larger(builder: Any, left: Any, right: Any) -> Any:
    return builder.select(builder.fcmp_ordered(">", left, right), left, right)


@intrinsic
def load(typing: Any, array: Any, start: Any) -> Any:
    """Read lanes from a flat position of a contiguous array."""

    def generate(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        return builder.load(_address(context, builder, signature, args), align=8)

    return _lanes(array, types.int64), generate


@intrinsic
def store(typing: Any, array: Any, start: Any, lanes: Any) -> Any:
    def generate(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        builder.store(args[2], _address(context, builder, signature, args), align=8)
        return context.get_dummy_value()

    return types.none(array, types.int64, _lanes), generate


def _instruction(signature: Any, build: Callable[..., Any]) -> Any:
    """Return a function for kernels, whose code is `build(builder, *arguments)`."""
    typed = signature, lambda context, builder, _, args: build(builder, *args)
    by_arity = (
        lambda typing, a: typed,
        lambda typing, a, b: typed,
        lambda typing, a, b, c: typed,
    )
    return intrinsic(by_arity[len(signature.args) - 1])


def _reduction(join: Callable[..., Any]) -> Any:
    def build(builder: Any, vector: Any) -> Any:
        while (size := vector.type.count) > 1:
            low, high = range(size // 2), range(size // 2, size)
            vector = join(builder, _shuffle(builder, vector, low), _shuffle(builder, vector, high))
        return builder.extract_element(vector, ir.IntType(32)(0))

    return _instruction(types.float64(_lanes), build)


def _spread(builder: Any, number: Any) -> Any:
    first = builder.insert_element(_VECTOR(None), number, ir.IntType(32)(0))
    return _shuffle(builder, first, [0] * LANES)


def _roots(builder: Any, vector: Any) -> Any:
    kind = ir.FunctionType(_VECTOR, [_VECTOR])
    root = get_or_insert_function(builder.module, kind, f"llvm.sqrt.v{LANES}f64")
    return builder.call(root, [_larger(builder, vector, _VECTOR(None))])


def _where_reached(builder: Any, scores: Any, bar: Any, values: Any) -> Any:
    is_reached = builder.fcmp_ordered(">=", scores, bar)
    return builder.select(is_reached, values, _VECTOR([-math.inf] * LANES))


def _teach_operator(symbol: Any, build: Callable[..., Any]) -> None:
    apply = _instruction(_lanes(_lanes, _lanes), build)
    overload(symbol, inline="never", jit_options={"forceinline": True, "_nrt": False})(
        lambda a, b: (lambda a, b: apply(a, b)) if a == b == _lanes else None
    )


_teach_operator(operator.add, ir.IRBuilder.fadd)
_teach_operator(operator.sub, ir.IRBuilder.fsub)
_teach_operator(operator.mul, ir.IRBuilder.fmul)
every = _instruction(_lanes(types.float64), _spread)  # one number in every lane
roots = _instruction(_lanes(_lanes), _roots)  # a negative number counts as zero
_maximum = _instruction(_lanes(_lanes, _lanes), _larger)
_keep_reached = _instruction(_lanes(_lanes, _lanes, _lanes), _where_reached)
_total = _reduction(ir.IRBuilder.fadd)
_largest = _reduction(_larger)


@compiled
def dot(left: np.ndarray, right: np.ndarray) -> float:
    total = load(left, 0) * load(right, 0)
    for block in range(1, len(right) // LANES):
        total = total + load(left, block * LANES) * load(right, block * LANES)
    return _total(total)


@compiled
def write_dots(matrix: np.ndarray, vector: np.ndarray, out: np.ndarray) -> float:
    """Write `matrix @ vector`, and return its squared length."""
    square = 0.0
    for row in range(len(matrix)):
        product = dot(matrix[row], vector)
        out[row] = product
        square += product * product
    return square


@compiled
def combination(weights: np.ndarray, matrix: np.ndarray, start: int) -> Any:
    """Return the lanes of `weights @ matrix` that begin at `start`."""
    total = every(0.0)
    for row in range(len(matrix)):
        total = total + every(weights[row]) * load(matrix, row * matrix.shape[1] + start)
    return total


@compiled
def write_combination(weights: np.ndarray, matrix: np.ndarray, out: np.ndarray) -> None:
    """Write `weights @ matrix`."""
    for block in range(len(out) // LANES):
        store(out, block * LANES, combination(weights, matrix, block * LANES))


@compiled
def add_multiple(target: np.ndarray, factor: float, vector: np.ndarray) -> None:
    for block in range(len(vector) // LANES):
        at = block * LANES
        store(target, at, load(target, at) + every(factor) * load(vector, at))


@compiled
def add_outer(matrix: np.ndarray, factor: float, left: np.ndarray, right: np.ndarray) -> None:
    """Add `factor` times the outer product of `left` and `right`."""
    for block in range(len(right) // LANES):
        scaled = every(factor) * load(right, block * LANES)
        for row in range(len(matrix)):
            at = row * len(right) + block * LANES
            store(matrix, at, load(matrix, at) + every(left[row]) * scaled)


@compiled
def first_best(scores: np.ndarray) -> int:
    """Return the lowest index whose score is the largest, up to rounding."""
    top = load(scores, 0)
    for block in range(1, len(scores) // LANES):
        top = _maximum(top, load(scores, block * LANES))
    best = _largest(top)
    bar, minus_index = every(best - _TIE * (1.0 + abs(best))), every(-math.inf)
    for block in range(len(scores) // LANES):
        here = every(-float(block * LANES)) - load(_OFFSETS, 0)
        minus_index = _maximum(minus_index, _keep_reached(load(scores, block * LANES), bar, here))
    found = -_largest(minus_index)
    return int(found) if found < len(scores) else 0  # not even a NaN may lead out of bounds
