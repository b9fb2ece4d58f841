"""Pass a large state to a kernel by its address.

Numba unpacks every array in a tuple at every call, which takes a sixth of a single step.
"""

import functools
from collections.abc import Callable
from typing import Any, NamedTuple

import numpy as np
from numba import types
from numba.core.imputils import impl_ret_borrowed
from numba.extending import NativeValue, models, register_model, typeof_impl, unbox

from qbandit_gym._compiled.kernels import Kernel, parts_of
from qbandit_gym._compiled.parts import machine_code

_WORDS_A_PART = 16  # an array of five axes takes 15


class Pinned(NamedTuple):
    """A nest of tuples that the first call unpacks for all. Kernels get it back by `unpinned`.

    It holds addresses, so make another in place of a copy.
    """

    state: Any
    address: int
    room: np.ndarray


def pin(state: Any) -> Pinned:
    room = np.zeros(2 + _WORDS_A_PART * len(list(parts_of(state))), np.int64)
    return Pinned(state, room.ctypes.data, room)


def bound(kernel: Kernel, state: Any, *examples: Any) -> Callable[..., Any]:
    """Return `kernel.bind` as a function of the arguments after the first, which is pinned."""
    pinned = pin(state)
    return functools.partial(kernel.bind(pinned, *examples), pinned)


class _PinnedType(types.Type):
    def __init__(self, state: Any) -> None:
        self.state = state
        super().__init__(f"Pinned({state})")

    @property
    def key(self) -> Any:
        return self.state


register_model(_PinnedType)(models.OpaqueModel)


@typeof_impl.register(Pinned)
def _type_of(pinned: Pinned, context: Any) -> _PinnedType:
    return _PinnedType(typeof_impl(pinned.state, context))


@unbox(_PinnedType)
def _unbox(kind: _PinnedType, pinned: Any, c: Any) -> NativeValue:
    """The room's first word says whether the unpacked state stands behind it."""
    builder, word = c.builder, c.context.get_value_type(types.int64)
    flag = builder.bitcast(
        c.pyapi.long_as_voidptr(c.pyapi.tuple_getitem(pinned, 1)), word.as_pointer()
    )
    place = builder.gep(flag, [word(2)])
    with builder.if_then(builder.icmp_signed("==", builder.load(flag), word(0)), likely=False):
        state = c.unbox(kind.state, c.pyapi.tuple_getitem(pinned, 0))
        builder.store(state.value, builder.bitcast(place, state.value.type.as_pointer()))
        builder.store(builder.zext(builder.not_(state.is_error), word), flag)
    has_failed = builder.icmp_signed("==", builder.load(flag), word(0))
    return NativeValue(builder.bitcast(place, c.context.get_value_type(kind)), is_error=has_failed)


@machine_code(lambda pinned: pinned.state)
def unpinned(typing: Any, pinned: Any) -> Any:
    """In a kernel, return the state of a `Pinned`."""

    def generate(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        place = builder.bitcast(args[0], context.get_value_type(pinned.state).as_pointer())
        return impl_ret_borrowed(context, builder, pinned.state, builder.load(place))

    return pinned.state(pinned), generate
