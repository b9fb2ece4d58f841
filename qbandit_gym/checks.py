"""Checks on what users type, with errors that name the cause and the remedy."""

import difflib
import importlib.util
import inspect
import math
import numbers
import time
from collections.abc import Callable, Collection, Iterable
from typing import Any

import numpy as np

MEMORY_LIMIT = 8 * 2**30
IMPORTED_AT = time.time()  # a file of ours that is newer is not the code that runs


class InputError(ValueError):
    """A mistake in the caller's input. Nothing was changed."""


class CannotPlay(InputError):
    """An agent was built on a problem that it is not made for."""


class NoEstimate(InputError):
    """An agent was asked for the best action, and keeps no estimate of it."""


class UnknownOption(InputError, TypeError):
    """An `option` that is not taken. Like any unexpected keyword, it is a `TypeError` too."""

    option = ""


def whole_number(name: str, value: Any, low: int, high: int | None = None) -> int:
    """Return `value` as an int within bounds. Whole floats such as 1e6 count."""
    if type(value) is not int and not (_is_finite_number(value) and value == int(value)):
        raise InputError(f"{name} must be a whole number, not {value!r}.")
    if value < low:
        raise InputError(f"{name} must be at least {low:,}, not {value!r}.")
    if high is not None and value > high:
        raise InputError(f"{name}={value!r} is past the limit: it must be at most {high:,}.")
    return int(value)


def real_number(
    name: str, value: Any, low: float = -math.inf, high: float = math.inf, *, strict: bool = False
) -> float:
    """Return `value` as a finite float from `low` to `high`; `strict` leaves out both ends."""
    if not _is_finite_number(value):
        raise InputError(f"{name} must be a finite real number, not {value!r}.")
    number = float(value)
    if not (low < number < high if strict else low <= number <= high):
        bounds = [f"{'above' if strict else 'at least'} {low:g}"] if low > -math.inf else []
        bounds += [f"{'below' if strict else 'at most'} {high:g}"] if high < math.inf else []
        raise InputError(f"{name} must be {' and '.join(bounds)}, not {value!r}.")
    return number


def failure_chance(delta: Any, default: float) -> float:
    """Return an agent's option `delta`."""
    return default if delta is None else real_number("delta", delta, 0, 1, strict=True)


def true_or_false(name: str, value: Any) -> bool:
    """Return a switch as a bool. Text such as "no" would count as true, so it is refused."""
    if not isinstance(value, bool | np.bool_):
        raise InputError(f"{name} must be True or False, not {value!r}.")
    return bool(value)


def _is_finite_number(value: Any) -> bool:
    return isinstance(value, numbers.Real) and not isinstance(value, bool) and math.isfinite(value)


def suggestion(typed: object, choices: Iterable[str]) -> str:
    """Return a sentence that offers the nearest of `choices`, or lists them all."""
    by_lower_case = {choice.lower(): choice for choice in choices}
    near = difflib.get_close_matches(str(typed).lower(), by_lower_case, n=1)
    if near:
        return f"Did you mean {by_lower_case[near[0]]!r}?"
    return f"Choose from: {', '.join(by_lower_case.values()) or '(none)'}."


def one_of(name: str, value: Any, choices: Collection[str]) -> str:
    """Return `value` if it is among `choices`."""
    if not isinstance(value, str) or value not in choices:
        raise InputError(f"Unknown {name} {value!r}. {suggestion(value, choices)}")
    return value


def known_options(owner: str, given: Iterable[str], known: Collection[str]) -> None:
    """Refuse the first name in `given` that `owner` does not take."""
    for name in given:
        if name not in known:
            error = UnknownOption(f"{owner} has no option {name!r}. {suggestion(name, known)}")
            error.option = name
            raise error


def accepts(function: Callable[..., Any], *args: Any, **keywords: Any) -> bool:
    """Tell whether a user's function has parameters for these arguments."""
    try:
        inspect.signature(function).bind_partial(*args, **keywords)
    except TypeError:
        return False
    except ValueError:  # compiled code may have no signature
        pass
    return True


def require_module(user: str, module: str, extra: str) -> None:
    """Tell what to install if `module`, which `user` needs, is missing."""
    if importlib.util.find_spec(module) is None:
        raise InputError(
            f"{user} needs {module.replace('_', '-')}, which is not installed. "
            f"Install it with: pip install 'qbandit-gym[{extra}]'"
        )


def require_memory(n_bytes: float, what: str, remedy: str) -> None:
    """Refuse a job before it allocates more than `MEMORY_LIMIT`."""
    if n_bytes > MEMORY_LIMIT:
        raise InputError(
            f"{what} would take {n_bytes / 2**30:,.1f} GiB, past the limit of "
            f"{MEMORY_LIMIT // 2**30} GiB. {remedy}"
        )
