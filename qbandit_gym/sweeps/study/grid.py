"""What a study asks for: blocks of settings, each with its agents."""

import contextlib
import dataclasses
import itertools
import math
from collections.abc import Iterator, Mapping, Sequence
from typing import Any

from qbandit_gym.checks import InputError


@dataclasses.dataclass(frozen=True, eq=False)
class Entry:
    """A contestant with its label. `key` says where the study names it, for errors."""

    key: str
    label: str
    contestant: Any


@dataclasses.dataclass(frozen=True, eq=False)
class Block:
    """Every combination of `envs`, the values in `axes` and `horizons`, for each of `entries`."""

    key: str
    envs: Sequence[str]
    axes: Mapping[str, Sequence[Any]]
    horizons: Sequence[int]
    entries: Sequence[Entry]
    runs: int
    record: tuple[str, ...]
    capability: str

    @property
    def n_cells(self) -> int:
        return math.prod(map(len, (self.envs, *self.axes.values(), self.horizons, self.entries)))

    def problems(self) -> Iterator[tuple[str, dict[str, Any]]]:
        """Yield each id with each choice of its options, the horizon aside."""
        for env, *values in itertools.product(self.envs, *self.axes.values()):
            yield env, dict(zip(self.axes, values))


@dataclasses.dataclass(frozen=True, eq=False)
class Grid:
    """A whole study. `source` names its file for errors, and `suite` a fixed set of problems."""

    source: str
    title: str
    seed: int
    blocks: Sequence[Block]
    suite: str | None = None


@contextlib.contextmanager
def blaming(key: str) -> Iterator[None]:
    """Put the name of a file or key in front of the message of any mistake."""
    try:
        yield
    except InputError as error:
        raise InputError(f"{key}: {error}" if key else str(error)) from None
