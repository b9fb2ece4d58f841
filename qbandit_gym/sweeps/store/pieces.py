"""A piece: consecutive finished runs of one cell, as a .npz file."""

import re
from pathlib import Path
from typing import IO, Any, NamedTuple

from qbandit_gym.checks import InputError
from qbandit_gym.files import DAMAGE, read_archive, write_archive
from qbandit_gym.play.scores import Scores

_NAME = re.compile(r"runs-(\d+)-(\d+)\.npz")
_ABOUT = "about.json"


class DamagedPiece(InputError):
    """A file that is named like a piece, but is not the piece that it was."""

    def __init__(self, path: Path, reason: Any) -> None:
        super().__init__(
            f"The piece {path} is damaged ({reason}). Run the sweep again to replace it."
        )
        self.path = path


class Piece(NamedTuple):
    """`about` has the cell, `first_run`, and the versions of the code and the libraries."""

    about: dict[str, Any]
    scores: Scores

    @property
    def runs(self) -> range:
        return range(self.about["first_run"], self.about["first_run"] + len(self.scores.seeds))

    @property
    def file_name(self) -> str:
        return f"runs-{self.runs[0]}-{self.runs[-1]}.npz"

    def write(self, file: IO[bytes]) -> None:
        about, scores = self.about | {"scores": [*self.scores.arrays]}, self.scores
        arrays = {"rounds": scores.rounds, "seeds": scores.seeds, **scores.arrays}
        write_archive(file, _ABOUT, about, arrays, compress=False)


def runs_in(file_name: str) -> range | None:
    """Return the runs that a file's name says it holds, or None if it is not named like a piece.

    >>> runs_in("runs-0-99.npz"), runs_in("notes.txt")
    (range(0, 100), None)
    """
    match = _NAME.fullmatch(file_name)
    return range(int(match[1]), int(match[2]) + 1) if match else None


def read_piece(path: Path) -> Piece:
    """Read a piece, and test its checksums and that it lies where it belongs."""
    with path.open("rb") as file:
        try:
            about, arrays = read_archive(file, _ABOUT)
            named = {
                name: arrays[name] for name in about.pop("scores", None) or _in_format_1(about)
            }
            piece = Piece(about, Scores(arrays["seeds"], arrays["rounds"], named))
            if (about["cell"], piece.file_name) != (path.parent.name, path.name):
                raise ValueError("it holds other runs than its name and folder say")
        except DAMAGE as error:
            raise DamagedPiece(path, error) from None
    return piece


def _in_format_1(about: dict[str, Any]) -> list[str]:
    """Return the scores of a piece that does not list them."""
    return ["regret", "trace_regret"] if about.pop("has_trace_regret") else ["regret"]
