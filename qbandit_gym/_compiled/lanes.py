"""Eight floats at a time. Without `fastmath`, LLVM will not vectorise a sum by itself."""

import math
import operator
from collections.abc import Callable
from typing import Any

import numpy as np
from llvmlite import ir
from numba import types
from numba.core import cgutils
from numba.extending import intrinsic, models, overload, register_model

from qbandit_gym._compiled.parts import machine_code

WIDTH = 8
_VECTOR = ir.VectorType(ir.DoubleType(), WIDTH)


class _LanesType(types.Type):
    pass


_LANES = _LanesType("Lanes")
register_model(_LanesType)(lambda manager, kind: models.PrimitiveModel(manager, kind, _VECTOR))


def _eight(array: np.ndarray, start: int) -> np.ndarray:
    return array.reshape(-1)[start : start + WIDTH]


def _address(context: Any, builder: Any, kind: Any, array: Any, start: Any) -> Any:
    data = context.make_array(kind)(context, builder, array).data
    return builder.bitcast(builder.gep(data, [start]), _VECTOR.as_pointer())


@machine_code(lambda array, start: _eight(array, start).copy())
def load(typing: Any, array: Any, start: Any) -> Any:
    """Return `array[start : start + 8]` of a contiguous float64 array, unchecked."""

    def generate(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        return builder.load(_address(context, builder, array, *args), align=8)

    return _LANES(array, types.int64), generate


@machine_code(lambda array, start, lanes: np.copyto(_eight(array, start), lanes))
def store(typing: Any, array: Any, start: Any, lanes: Any) -> Any:
    """The reverse of `load`."""

    def generate(context: Any, builder: Any, signature: Any, args: Any) -> None:
        builder.store(args[2], _address(context, builder, array, *args[:2]), align=8)

    return types.void(array, types.int64, _LANES), generate


@machine_code(lambda value: np.full(WIDTH, value, float))
def repeated(typing: Any, value: Any) -> Any:
    """Return a number in every lane."""

    def generate(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        vector = _VECTOR(None)
        for lane in range(WIDTH):
            vector = builder.insert_element(vector, args[0], ir.IntType(32)(lane))
        return vector

    return _LANES(types.float64), generate


@machine_code(lambda lanes, mask: lanes[np.arange(WIDTH) ^ mask])
def swapped(typing: Any, lanes: Any, mask: Any) -> Any:
    """Return lanes whose entry i is entry i ^ `mask`, for a mask below 8."""

    def generate(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        vector, mask = args
        for bit in (1, 2, 4):
            order = ir.VectorType(ir.IntType(32), WIDTH)([lane ^ bit for lane in range(WIDTH)])
            is_set = builder.icmp_unsigned("!=", builder.and_(mask, mask.type(bit)), mask.type(0))
            vector = builder.select(is_set, builder.shuffle_vector(vector, vector, order), vector)
        return vector

    return _LANES(_LANES, types.int64), generate


@machine_code(lambda word: (int(word) % 2**64).bit_count())
def count_bits(typing: Any, word: Any) -> Any:
    def generate(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        return builder.ctpop(args[0])

    return types.int64(types.int64), generate


@machine_code(lambda number: np.float64(number).view(np.int64))
def bits_of(typing: Any, number: Any) -> Any:
    def generate(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        return builder.bitcast(args[0], context.get_value_type(types.int64))

    return types.int64(types.float64), generate


@machine_code(lambda array, first, second: max(*_eight(array, first), *_eight(array, second)))
def largest_integer(typing: Any, array: Any, first: Any, second: Any) -> Any:
    """Return the largest of the eight int64 from `first` on and the eight from `second` on."""

    def generate(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        word = ir.IntType(64)
        places = (_address(context, builder, array, args[0], start) for start in args[1:])
        words = ir.VectorType(word, WIDTH)
        left, right = (builder.bitcast(builder.load(at, align=8), words) for at in places)
        kind, name = ir.FunctionType(word, [words]), f"llvm.vector.reduce.smax.v{WIDTH}i64"
        larger = builder.select(builder.icmp_signed(">", left, right), left, right)
        return builder.call(cgutils.get_or_insert_function(builder.module, kind, name), [larger])

    return types.int64(array, types.int64, types.int64), generate


def _larger(builder: Any, left: Any, right: Any) -> Any:
    return builder.select(builder.fcmp_ordered(">", left, right), left, right)


def _plain_larger(left: Any, right: Any) -> Any:
    return np.where(left > right, left, right)


def _reduction(join: Callable[..., Any], plain_join: Callable[..., Any]) -> Any:
    def plain(lanes: np.ndarray) -> Any:
        return plain(plain_join(*np.split(lanes, 2))) if len(lanes) > 1 else lanes[0]

    def generate(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        vector = args[0]
        while half := vector.type.count // 2:
            order = ir.VectorType(ir.IntType(32), half)
            low, high = (order(list(range(first, first + half))) for first in (0, half))
            parts = (builder.shuffle_vector(vector, vector, lanes) for lanes in (low, high))
            vector = join(builder, *parts)
        return builder.extract_element(vector, ir.IntType(32)(0))

    return machine_code(plain)(lambda typing, lanes: (types.float64(_LANES), generate))


sum_of, largest_of = _reduction(ir.IRBuilder.fadd, np.add), _reduction(_larger, _plain_larger)


@machine_code(_plain_larger)
def maximum(typing: Any, left: Any, right: Any) -> Any:
    return _LANES(_LANES, _LANES), lambda context, builder, _, args: _larger(builder, *args)


@machine_code(lambda scores, bar, values: np.where(scores >= bar, values, -math.inf))
def where_reached(typing: Any, scores: Any, bar: Any, values: Any) -> Any:
    """Return `values` in the lanes where `scores` reach `bar`, and -inf in the others."""

    def generate(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        is_reached = builder.fcmp_ordered(">=", args[0], args[1])
        return builder.select(is_reached, args[2], _VECTOR([-math.inf] * WIDTH))

    return _LANES(_LANES, _LANES, _LANES), generate


def _call(builder: Any, name: str, *args: Any) -> Any:
    kind = ir.FunctionType(_VECTOR, [_VECTOR] * len(args))
    function = cgutils.get_or_insert_function(builder.module, kind, f"llvm.{name}.v{WIDTH}f64")
    return builder.call(function, args)


@machine_code(lambda lanes: np.sqrt(_plain_larger(lanes, 0.0)))
def roots(typing: Any, lanes: Any) -> Any:
    """Return square roots. A negative number counts as zero."""

    def generate(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        return _call(builder, "sqrt", _larger(builder, args[0], _VECTOR(None)))

    return _LANES(_LANES), generate


@machine_code(lambda total, left, right: total + left * right)
def plus_product(typing: Any, total: Any, left: Any, right: Any) -> Any:
    """Return `total + left * right`, in one instruction on processors that have it."""

    def generate(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        return _call(builder, "fmuladd", args[1], args[2], args[0])

    return _LANES(_LANES, _LANES, _LANES), generate


def _teach(operation: Any, instruction: str) -> None:
    @intrinsic
    def apply(typing: Any, left: Any, right: Any) -> Any:
        return _LANES(_LANES, _LANES), lambda c, builder, s, args: getattr(builder, instruction)(
            *args
        )

    @overload(operation, jit_options={"forceinline": True}, strict=False)
    def on_lanes(left: Any, right: Any) -> Any:
        return (lambda left, right: apply(left, right)) if left == right == _LANES else None


_teach(operator.add, "fadd")
_teach(operator.sub, "fsub")
_teach(operator.mul, "fmul")
