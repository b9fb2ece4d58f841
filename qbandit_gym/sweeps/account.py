"""What a sweep did, for people and for programs."""

import dataclasses
from collections.abc import Iterable
from pathlib import Path

from qbandit_gym.sweeps.store.settings import Cell, problem_name

_MOST_LINES = 20


class SweepWarning(UserWarning):
    """Some cells of a study have no result, or not all their runs."""


def error_in(traceback: str) -> str:
    """Return the error that a traceback ends with, as one line."""
    last = traceback.rpartition("Traceback (most recent call last):")[2].splitlines()
    return " ".join(line for line in last if line[:1].strip())[:500]


@dataclasses.dataclass
class Group:
    """The cells of one agent that share a reason for having no result."""

    agent: str
    reason: str
    count: int = 0
    examples: list[str] = dataclasses.field(default_factory=list)

    @property
    def where(self) -> str:
        more = self.count - len(self.examples)
        return "; ".join(self.examples) + (f"; and {more:,} more" if more else "")

    def __str__(self) -> str:
        return f"{self.agent} on {self.where}: {self.reason}"


def grouped(cells: Iterable[tuple[Cell, str]]) -> list[Group]:
    """Gather cells by agent and reason."""
    groups: dict[tuple[str, str], Group] = {}
    for cell, reason in cells:
        group = groups.setdefault((cell["agent"], reason), Group(cell["agent"], reason))
        group.count += 1
        if len(group.examples) < 2:
            group.examples.append(problem_name(cell))
    return list(groups.values())


@dataclasses.dataclass(frozen=True, repr=False)
class Account:
    """What `sweep` returns. Printing it gives what the command prints.

    Attributes:
        cells: How many pairs of setting and agent can be played.
        new_runs: How many runs this call played; the others were on disk.
        skipped, failed: The pairs that cannot play, and those whose agent raised.
        damaged: The pieces that were set aside and played again.
        held: The tables that could not be renewed, since another program has them open.
        earlier_cells: How many cells on disk have settings or code that the study no longer has.
    """

    folder: Path
    cells: int
    runs: int
    new_runs: int
    skipped: list[Group]
    failed: list[Group]
    damaged: list[Path]
    held: list[Path]
    earlier_cells: int

    def notes(self) -> list[str]:
        """Return a line for each thing that is out of the ordinary, failures aside."""
        lines = _few([f"Skipped {group}." for group in self.skipped], "skipped.csv")
        lines += _few([f"{path} was damaged, and was played again." for path in self.damaged])
        lines += [
            f"{path} is out of date. Close it, and run the sweep again." for path in self.held
        ]
        if self.earlier_cells:
            lines.append(
                f"Kept apart: {_counted(self.earlier_cells, 'earlier cell')} with other settings "
                "or code. load(folder, earlier=True) reads them."
            )
        return lines

    def failures(self) -> list[str]:
        """Return a line for each agent and error."""
        lines = _few([f"FAILED {group}" for group in self.failed], "summary.csv")
        where = self.folder / "results" / "CELL" / "failure.txt"
        return [*lines, f"Tracebacks are in {where}; summary.csv names the cells."] if lines else []

    def headline(self) -> str:
        return (
            f"{_counted(self.cells, 'cell')} in {self.folder}: played {self.new_runs:,} of "
            f"{_counted(self.runs, 'run')} now."
        )

    def __repr__(self) -> str:
        return "\n".join([*self.notes(), self.headline(), *self.failures()])


def _few(lines: list[str], listed_in: str = "") -> list[str]:
    if len(lines) <= _MOST_LINES:
        return lines
    where = f", listed in {listed_in}" if listed_in else ""
    return [*lines[:_MOST_LINES], f"And {len(lines) - _MOST_LINES:,} more{where}."]


def _counted(count: int, noun: str) -> str:
    return f"{count:,} {noun}{'s' * (count != 1)}"
