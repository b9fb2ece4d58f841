"""Hints to the compiler and the processor, which change speed and never results."""

from typing import Any

from llvmlite import ir
from numba import types
from numba.core import cgutils

from qbandit_gym._compiled.parts import machine_code


@machine_code(lambda array, indices: None)
def prefetch(typing: Any, array: Any, indices: Any) -> Any:
    """Start to load `array[indices]`, a tuple of int64, into the cache. It need not exist."""

    def generate(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        struct = context.make_array(array)(context, builder, args[0])
        position = cgutils.unpack_tuple(builder, args[1])
        item = cgutils.get_item_pointer(context, builder, array, struct, position)
        word = ir.IntType(32)
        kind = ir.FunctionType(ir.VoidType(), [cgutils.voidptr_t, word, word, word])
        function = cgutils.get_or_insert_function(builder.module, kind, "llvm.prefetch.p0")
        for_reading, nearest_cache, as_data = word(0), word(3), word(1)
        address = builder.bitcast(item, cgutils.voidptr_t)
        builder.call(function, [address, for_reading, nearest_cache, as_data])
        return context.get_dummy_value()

    return types.none(array, indices), generate


@machine_code(lambda vector, size: vector)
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


@machine_code(lambda: None)
def keep_small(typing: Any) -> Any:
    """Have LLVM leave the calling function's loops rolled, until it is inlined into another.

    Each caller, up to the kernel, optimises it anew, so this halves the time to compile.
    """
    return types.void(), lambda context, builder, *_: builder.function.attributes.add("optsize")
