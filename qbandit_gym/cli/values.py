"""Read what users type on the command line."""

import ast
from collections.abc import Iterable
from pathlib import Path
from typing import Any

import numpy as np

from qbandit_gym.checks import InputError

_LIST_OPTIONS = ("paulis", "projectors", "observables", "draw_from")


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


def read_value(text: str) -> Any:
    """Read a Python literal, a .npy file, a bare word, or a list of those.

    >>> read_value("1e4"), read_value("XZ,-yi"), read_value("[1, 1j]")
    (10000.0, ['XZ', '-yi'], [1, 1j])
    """
    text = text.strip()
    if len(items := split_list(text)) > 1 and not Path(text[:255]).is_file():
        return [read_value(item) for item in items]
    if text.startswith("[") and text.endswith("]"):
        return [read_value(item) for item in split_list(text[1:-1])]
    try:
        value = ast.literal_eval(text.replace("−", "-"))
    except (ValueError, SyntaxError):
        value = text
    is_file = isinstance(value, str) and value.lower().endswith(".npy")
    return read_array(Path(value).expanduser()) if is_file else value


def read_array(path: Path) -> np.ndarray:
    """Open a .npy file. It is mapped, not read, so that its size can be refused first."""
    try:
        return np.lib.format.open_memmap(path, mode="r")
    except OSError as error:
        raise InputError(f"Cannot open {path}: {error.strerror}.") from None
    except (ValueError, EOFError) as error:
        raise InputError(
            f"{path} is not an array of numbers ({error}). Write it with numpy.save; "
            "for a QuTiP object, save its .full()."
        ) from None


def read_settings(settings: Iterable[str]) -> dict[str, Any]:
    """Read each `key=value` as an option of the environment."""
    options: dict[str, Any] = {}
    for setting in settings:
        key, equals, text = setting.partition("=")
        key = key.strip().replace("-", "_")
        if not equals or not text.strip():
            raise InputError(f"--set takes key=value, as in n_qubits=2, not {setting!r}.")
        if key in options:
            raise InputError(f"--set gives {key} twice. Keep one.")
        value = read_value(text)
        options[key] = [value] if key in _LIST_OPTIONS and isinstance(value, str | dict) else value
    return options
