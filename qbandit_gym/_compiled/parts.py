"""`@compiled`: the functions and NamedTuple methods that kernels may call."""

import collections
import functools
from collections.abc import Callable
from types import FunctionType
from typing import Any, TypeVar, overload

import numba
from numba import types
from numba.core.typing.templates import AbstractTemplate, AttributeTemplate
from numba.extending import infer_getattr, intrinsic, lower_builtin, register_jitable

from qbandit_gym._compiled import shortcuts
from qbandit_gym._compiled.reads import is_ours

Target = TypeVar("Target", bound=Callable[..., Any])

IS_INTERPRETED = bool(numba.config.DISABLE_JIT)
# Reference counting of the arrays in a state would cost more than a whole round does.
OPTIONS = {"error_model": "numpy"} | shortcuts.options(_nrt=False, no_cfunc_wrapper=True)
PART_OPTIONS = OPTIONS | {"forceinline": True, "fastmath": False} | shortcuts.link_only()
taught: set[Any] = set()  # the functions that Numba may call in this process
_class_names: collections.Counter[str] = collections.Counter()


@overload
def compiled(target: Target, /) -> Target: ...
@overload
def compiled(*, inline: bool = True, allocates: bool = False) -> Callable[[Target], Target]: ...
def compiled(target: Any = None, /, *, inline: bool = True, allocates: bool = False) -> Any:
    """Let kernels call a function, or the methods of a NamedTuple, with positional arguments.

    Args:
        inline: Turn off for large functions that are called from several places.
        allocates: Lets a function of ours make arrays or call `np.linalg`. Anyone else's always
            may, and has its indices checked.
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
                compiled(inline=inline, allocates=allocates)(method)
    elif not hasattr(target, "compiled_as"):  # a method may carry options of its own
        target.compiled_as = inline, allocates
    teach(target)
    return target


def teach(code: Any) -> None:
    """Make marked code known to Numba. What reaches a worker by pickle has only its marks."""
    if isinstance(code, type):
        for name, method in vars(code).items():
            if hasattr(method, "compiled_as"):
                _teach_method_call(name)
    elif hasattr(code, "compiled_as") and code not in taught:
        inline, allocates = code.compiled_as
        is_guest = not is_ours(code)
        options = PART_OPTIONS | shortcuts.options(_nrt=allocates or is_guest)
        register_jitable(**options | {"forceinline": inline, "boundscheck": is_guest})(code)
        shortcuts.share_between_callers(code)
        taught.add(code)


def machine_code(plain: Callable[..., Any]) -> Callable[[Any], Any]:
    """Like Numba's `intrinsic`, with the `plain` Python that does the same when it is off."""
    return (lambda definition: plain) if IS_INTERPRETED else intrinsic


@infer_getattr
class _Methods(AttributeTemplate):
    """Type `state.method(...)` as a call to the function in the class of `state`."""

    key = types.BaseNamedTuple

    def generic_resolve(self, owner: Any, name: str) -> Any:
        method = getattr(owner.instance_class, name, None)
        if not hasattr(method, "compiled_as"):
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
