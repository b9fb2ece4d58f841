"""Read what users type on the command line, as sweep files are read."""

from collections.abc import Iterable
from typing import Any

from qbandit_gym.checks import InputError


def read_settings(settings: Iterable[str]) -> dict[str, Any]:
    """Read each `key=value` as an option of the environment."""
    from qbandit_gym.sweeps.study.typed_values import read_option

    options: dict[str, Any] = {}
    for setting in settings:
        key, equals, text = setting.partition("=")
        key = key.strip().replace("-", "_")
        if not equals or not text.strip():
            raise InputError(f"--set takes key=value, as in n_qubits=2, not {setting!r}.")
        if key in options:
            raise InputError(f"--set gives {key} twice. Keep one.")
        options[key] = read_option(key, text)
    return options


def read_count(option: str, text: str | None) -> Any:
    """Read a number such as 1000, 1_000 or 1e3, if one was given."""
    from qbandit_gym.sweeps.study.typed_values import read_value

    if text is not None and "," in text:
        raise InputError(f"{option} takes one number without commas, as in 10000, not {text!r}.")
    return None if text is None else read_value(text)


def read_agents(lists: Iterable[str]) -> list[str] | None:
    """Read every `--agents a,b`, or return None if there is none."""
    from qbandit_gym.sweeps.study.typed_values import split_list

    return split_list(",".join(lists)) if lists else None
