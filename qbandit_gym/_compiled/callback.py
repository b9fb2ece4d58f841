"""Let a kernel call Python, for the rare step that needs a user's own function."""

import ctypes
from collections.abc import Callable
from typing import Any

import numpy as np
from numba import types
from numba.core import cgutils

from qbandit_gym._compiled.parts import machine_code


class Callback:
    """A function of a run and a seed. Keep this alive while kernels hold its `address`."""

    def __init__(self, function: Callable[[int, int], None]) -> None:
        self.__setstate__({"function": function, "address": np.zeros(1, np.int64)})

    def __setstate__(self, state: dict[str, Any]) -> None:
        # A copy lives elsewhere. The array is filled in place, since copied tuples share it.
        self.function, self.address = state["function"], state["address"]
        self.address[0] = id(self.function)


def _call(address: int, run: int, seed: int) -> None:
    ctypes.cast(int(address), ctypes.py_object).value(int(run), int(seed))


@machine_code(_call)
def call_back(typing: Any, address: Any, run: Any, seed: Any) -> Any:
    """Call the function of a `Callback`. What it raises, the kernel raises."""

    def generate(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        python = context.get_python_api(builder)
        lock = python.gil_ensure()
        numbers = [python.long_from_ulonglong(number) for number in args[1:]]
        result = python.call_function_objargs(builder.inttoptr(args[0], python.pyobj), numbers)
        for reference in (*numbers, result):
            python.decref(reference)
        python.gil_release(lock)
        with cgutils.if_unlikely(builder, cgutils.is_null(builder, result)):
            context.call_conv.return_exc(builder)
        return context.get_dummy_value()

    return types.none(types.int64, types.uint64, types.uint64), generate
