"""Read values as users type them, on the command line and in sweep files."""

import ast
import re
import warnings
from contextlib import suppress
from pathlib import Path
from typing import Any

import numpy as np

from qbandit_gym.checks import InputError
from qbandit_gym.problems.kinds import listing_options
from qbandit_gym.quantum.convert import MAX_KET_DIM

LIST_OPTIONS = (*listing_options(), "draw_from", "trajectory")
_IMAGINARY = re.compile(r"(?<=[\d.])\s*\*?[iI]\b")
_UNITS = {"i": 1j, "+i": 1j, "-i": -1j}


class FileArray(np.ndarray):
    """An array that knows which file it came from, so that tables and figures can name it."""

    stem = "array"


def split_list(text: str) -> list[str]:
    """Split at the commas that stand outside brackets.

    >>> split_list("ucb(sigma=0.5, delta=0.1), auto,")
    ['ucb(sigma=0.5, delta=0.1)', 'auto']
    """
    items, depth = [""], 0
    for character in text:
        depth += (character in "([{") - (character in ")]}")
        if character == "," and depth == 0:
            items.append("")
        else:
            items[-1] += character
    return [item.strip() for item in items if item.strip()]


def read_value(text: str, folder: Path = Path()) -> Any:
    """Read a Python literal, a .npy file (relative to `folder`), a bare word, or a list of those.

    >>> read_value("1e4"), read_value("XZ,-yi"), read_value("[1, 1j, 0.7i, i]")
    (10000.0, ['XZ', '-yi'], [1, 1j, 0.7j, 1j])
    """
    text = text.strip()
    items = split_list(text)
    if len(items) > 1 and not (len(text.encode()) < 256 and (folder / text).is_file()):
        return _with_units([read_value(item, folder) for item in items])
    if text.startswith("[") and text.endswith("]"):
        return _with_units([read_value(item, folder) for item in split_list(text[1:-1])])
    python, value = text.replace("−", "-"), {"true": True, "false": False}.get(text.lower(), text)
    # The text as it stands is tried last, so that it wins. A word such as 1or2 would warn.
    for attempt in (_IMAGINARY.sub("j", re.sub(r"(\d\s*[+-]\s*)i\b", r"\g<1>1i", python)), python):
        with suppress(ValueError, SyntaxError, TypeError), warnings.catch_warnings(action="ignore"):
            value = ast.literal_eval(attempt)
    return read_if_file(value, folder)


def _with_units(items: list[Any]) -> list[Any]:
    """Among numbers, a bare i is the imaginary unit and not the Pauli identity."""
    if not any(isinstance(item, int | float | complex) for item in items):
        return items
    return [_UNITS.get(item, item) if isinstance(item, str) else item for item in items]


def read_if_file(value: Any, folder: Path) -> Any:
    """Return the array in a .npy file for its name, and any other value as it is."""
    if not (isinstance(value, str | Path) and str(value).lower().endswith(".npy")):
        return value
    path = folder / Path(value).expanduser()
    try:
        mapped = np.lib.format.open_memmap(path, mode="r")
    except OSError as error:
        raise InputError(f"Cannot open {path}: {error.strerror}.") from None
    except (ValueError, EOFError) as error:
        raise InputError(
            f"{path} is not an array of numbers ({error}). Write it with numpy.save; "
            "for a QuTiP object, save its .full()."
        ) from None
    # A copy is safe from later edits to the file; what may be refused as too large is not read.
    array = (np.array(mapped) if mapped.size <= MAX_KET_DIM else mapped).view(FileArray)
    array.stem = path.stem
    return array


def read_option(key: str, value: Any, folder: Path = Path()) -> Any:
    """Read an option of an environment, and the text anywhere inside it.

    >>> read_option("paulis", "XZ"), read_option("state", [1, "1j"])
    (['XZ'], [1, 1j])
    """
    value = _read_text_in(value, folder)
    is_one_matrix = key == "observables" and isinstance(value, np.ndarray) and value.ndim == 2
    is_single = is_one_matrix or (key in LIST_OPTIONS and isinstance(value, str | dict))
    return [value] if is_single else value


def _read_text_in(value: Any, folder: Path) -> Any:
    if isinstance(value, list | tuple):
        return _with_units([_read_text_in(item, folder) for item in value])
    return read_value(value, folder) if isinstance(value, str) else read_if_file(value, folder)
