"""Compile a kernel with a guest's code in it: as that code stands now, or refused in one line."""

import numbers
import re
from collections.abc import Callable, Iterable
from typing import Any

import numpy as np
from numba.core.errors import NumbaError, UnsupportedBytecodeError

from qbandit_gym._compiled import parts, shortcuts
from qbandit_gym._compiled.reads import Reads
from qbandit_gym.checks import InputError

_OWN_STREAM = (
    "Keep the key of start(run, key) in an array of uint64, and draw with uniform(streams, run), "
    "normal or integer from qbandit_agents."
)
_frozen: dict[tuple[Any, str], str] = {}  # what Numba's compiled parts take each name to be


def check_fields(fields: Iterable[Any]) -> None:
    """Refuse what a kernel cannot be given."""
    for field in fields:
        if not isinstance(field, np.ndarray | np.generic | numbers.Number | tuple | None):
            is_random = type(field).__module__.partition("._")[0].endswith("random")
            raise InputError(
                f"A compiled state holds arrays, numbers and tuples, not a {type(field).__name__}. "
                + (_OWN_STREAM if is_random else "Keep that in an array.")
            )


def compile_with(reads: Reads, dispatcher: Any, signature: Any) -> Callable[..., Any]:
    """Return the machine code of a kernel, in which the guest's part `reads` these values."""
    functions = [code for code in reads.code if not isinstance(code, type)]
    changed = [name for (owner, name), text in reads.values.items() if _is_new(owner, name, text)]
    if changed and not shortcuts.forget([*parts.taught, *filter(_is_plain, functions)]):
        raise InputError(
            f"{changed[0]} has changed since Numba compiled it into an agent. Make it a field "
            "of the agent's state, or restart Python."
        )
    _frozen.update(reads.values)
    for code in reads.code:
        parts.teach(code)
    try:
        for function in functions:
            if not _is_plain(function):
                function.recompile()  # it has frozen its globals too, perhaps on disk
        entry_point = dispatcher.compile(signature)
    except (NumbaError, UnsupportedBytecodeError) as error:
        raise InputError(_in_one_line(str(error), filter(_is_plain, functions))) from None
    if re.search(r"numba_get_(np|py)_random_state", dispatcher.inspect_llvm(signature)):
        raise InputError(
            f"The compiled agent calls np.random or random, which no seed can replay. {_OWN_STREAM}"
        )
    return entry_point


def _is_new(owner: Any, name: str, text: str) -> bool:
    return _frozen.get((owner, name), text) != text


def _is_plain(function: Any) -> bool:
    return not hasattr(function, "py_func")


def _in_one_line(report: str, functions: Iterable[Any]) -> str:
    """Numba reports a failure once for each caller above it; the first one is the cause."""
    report = re.sub(r"\x1b\[[\d;]*m", "", report)
    files = {function.__code__.co_filename.rpartition("/")[2] for function in functions}
    places = re.findall(r'File "(?:[^"]*/)?([^"]+)", line (\d+)', report)
    place = next((f" at {name}, line {line}" for name, line in places if name in files), "")
    first = re.split(r"During:|File \"", report)[0]
    cause = re.split(r"Failed in nopython mode pipeline \(step: [^)]*\)", first)[-1]
    cause = " ".join(cause.partition("There are")[0].split()).rstrip(".:")[:300]
    return (
        f"Numba cannot compile the agent{place}: {cause}. Use only arrays, numbers and other "
        "@compiled functions there; NUMBA_DISABLE_JIT=1 runs it as plain Python."
    )
