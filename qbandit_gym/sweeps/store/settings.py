"""Settings as JSON, as they stand in a study's folder, and as text for people."""

import contextlib
import hashlib
import json
import re
from collections.abc import Mapping
from pathlib import Path
from typing import Any

import numpy as np

from qbandit_gym.checks import InputError
from qbandit_gym.play.workers.identity import Code, code_of, digest_of
from qbandit_gym.quantum.convert import as_array, library_of

Cell = dict[str, Any]  # one setting with one agent: a line of cells.jsonl
_LONGEST_TEXT = 40


class Describer:
    """Turns values into JSON, and keeps what JSON only refers to.

    Attributes:
        arrays: By their paths in the study's folder.
        codes: What identifies each Python object that was described, by its digest.
    """

    def __init__(self) -> None:
        self.arrays: dict[str, np.ndarray] = {}
        self.codes: dict[str, Code] = {}

    def describe_all(self, options: Mapping[str, Any]) -> dict[str, Any]:
        return {key: self.describe(value) for key, value in options.items()}

    def describe(self, value: Any) -> Any:
        if isinstance(value, np.generic):
            value = value.item()
        if library_of(value) in ("qutip", "qiskit"):
            with contextlib.suppress(InputError):  # their own objects fill caches as they are used
                value = as_array(value, "value")
        if value is None or isinstance(value, bool | int | float | str):
            return value
        if isinstance(value, complex):
            return {"complex": [value.real, value.imag]}
        if isinstance(value, list | tuple):
            return [self.describe(item) for item in value]
        if isinstance(value, Mapping) and all(isinstance(key, str) for key in value):
            return {"table": self.describe_all(value)}
        if isinstance(value, np.ndarray) and not value.dtype.hasobject:
            array = np.array(value, value.dtype.newbyteorder("<"), order="C", copy=None)
            contents = hashlib.sha256(array.data).hexdigest()
            digest = digest_of([array.dtype.str, array.shape, contents])
            stem = re.sub(r"[^A-Za-z0-9_]+", "_", getattr(value, "stem", "array"))[:30]
            path = f"inputs/{stem}-{digest}.npy"
            self.arrays[path] = array
            return {"npy": path}
        code = code_of(value)
        self.codes[code.digest] = code
        return {"python": f"{getattr(value, '__name__', type(value).__name__)}#{code.digest}"}


def restored(described: Any, folder: Path) -> Any:
    """Return the value that `describe` was given."""
    if isinstance(described, list):
        return [restored(item, folder) for item in described]
    if not isinstance(described, dict):
        return described
    ((kind, content),) = described.items()
    if kind == "complex":
        return complex(*content)
    if kind == "table":
        return {key: restored(value, folder) for key, value in content.items()}
    if kind == "npy":
        return np.load(folder / "inputs" / Path(content).name, allow_pickle=False)
    raise InputError(f"{content} was a Python object, which a study does not store.")


def shown(described: Any) -> Any:
    """Return a number or word as it is, and anything else as a short text that tells it apart.

    >>> shown(2), shown(["XZ", "YI"]), shown({"npy": "inputs/ghz-0123456789abcdef.npy"})
    (2, '[XZ, YI]', 'ghz#012345')
    """
    if not isinstance(described, list | dict):
        return described
    if isinstance(described, list):
        text = f"[{', '.join(str(shown(item)) for item in described)}]"
    else:
        ((kind, content),) = described.items()
        if kind == "npy":
            stem, _, digest = Path(content).stem.rpartition("-")
            return f"{stem}#{digest[:6]}"
        if kind == "python":
            return content[:-12]
        text = str(complex(*content)) if kind == "complex" else json.dumps(content)
    return text if len(text) <= _LONGEST_TEXT else f"{text[:24]}…#{digest_of(described)[:8]}"


def problem_name(cell: Mapping[str, Any], without: tuple[str, ...] = ()) -> str:
    """Return the id and options of a cell, as a user would say them.

    >>> problem_name({"env": "PauliPure", "options": {"n_qubits": 2}, "horizon": 10})
    'PauliPure, n_qubits=2, horizon=10'
    """
    options = cell["options"] | {"horizon": cell["horizon"]}
    listed = [f"{key}={shown(value)}" for key, value in options.items() if key not in without]
    return ", ".join([cell["env"], *listed])


def columns_of(cell: Mapping[str, Any]) -> dict[str, Any]:
    """Return the settings of a cell as columns of a table."""
    row = {name: cell[name] for name in ("env", "agent", "horizon", "dim", "n_arms")}
    row |= {key: shown(value) for key, value in cell["options"].items()}
    row |= {f"agent_{key}": shown(value) for key, value in cell["agent_options"].items()}
    return row | {"study_seed": cell["seed"]}
