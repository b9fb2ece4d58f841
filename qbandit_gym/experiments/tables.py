"""Tables of regret as plain text, Markdown and LaTeX."""

import math
import re
import textwrap
from collections.abc import Callable, Collection, Mapping, Sequence
from typing import Any, NamedTuple

from qbandit_gym.play.scores import METRICS

NOT_PLAYED = "–"
_PAGE_LETTERS, _HEAD_LETTERS = 72, 13
_IN_LATEX = str.maketrans(
    {sign: f"\\{sign}" for sign in "&%$#_{}"}
    | {sign: f"{{{sign}}}" for sign in "[*"}  # after a row's end they would be its options
    | {sign: f"${sign}$" for sign in "<>|"}
    | {"\\": r"\textbackslash{}", "~": r"\~{}", "^": r"\^{}", "±": r"$\pm$", "–": "--"}
)


class Table(NamedTuple):
    """Cells of plain text, the header first. `bold` holds pairs of a row and a column."""

    title: str
    rows: list[list[str]]
    bold: Collection[tuple[int, int]] = ()

    def markdown(self) -> str:
        header, *body = self._marked(markdown_text, "**{}**")
        return markdown_table(header, body)

    def latex(self) -> str:
        """Return tabulars for the package booktabs: as many as it takes to fit across a page."""
        rows = self._marked(_latex_text, r"\textbf{{{}}}")
        rows[0] = [_stacked(head) for head in self.rows[0]]
        room = _PAGE_LETTERS - max(len(row[0]) for row in self.rows[1:])
        unbroken = [*" ".join(self.rows[0][1:]).split(), *(c for r in self.rows[1:] for c in r[1:])]
        tabulars, step = [], max(room // (max(map(len, unbroken)) + 3), 1)
        for start in range(1, len(rows[0]), step):
            cells = _aligned([[row[0], *row[start : start + step]] for row in rows])
            header, *body = (" & ".join(row) + r" \\" for row in cells)
            begin = rf"\begin{{tabular}}{{l{'r' * (len(cells[0]) - 1)}}}"
            lines = begin, r"\toprule", header, r"\midrule", *body, r"\bottomrule", r"\end{tabular}"
            tabulars.append("\n".join(lines))
        return (
            f"% {self.title}. It needs booktabs.\n"
            + "\n\n\\medskip\\noindent\n".join(tabulars)
            + "\n"
        )

    def _marked(self, escaped: Callable[[str], str], bold: str) -> list[list[str]]:
        return [
            [(bold if (i, j) in self.bold else "{}").format(escaped(c)) for j, c in enumerate(row)]
            for i, row in enumerate(self.rows)
        ]


def _latex_text(text: str) -> str:
    return " ".join(text.split()).translate(_IN_LATEX)


def _stacked(head: str) -> str:
    lines = [*map(_latex_text, textwrap.wrap(head, _HEAD_LETTERS, break_long_words=False))]
    return r"\shortstack[r]{" + r"\\".join(lines) + "}" if len(lines) > 1 else "".join(lines)


def with_error(mean: float, sem: float) -> str:
    """Return a mean and its standard error, cut to the digits that the error leaves meaningful.

    >>> with_error(1234.567, 12.3), with_error(2.5e-22, 1.2e-24), with_error(3.0, math.nan)
    ('1,235 ± 12', '2.500e-22 ± 1.2e-24', '3')
    """
    if not sem > 1e-12 * abs(mean):
        return number(mean) if math.isnan(sem) else f"{number(mean)} ± 0"
    if not 1e-4 < abs(mean) < 1e10:
        return f"{mean:.3e} ± {sem:.1e}"
    decimals = max(0, 1 - math.floor(math.log10(sem)))
    return f"{mean:,.{decimals}f} ± {sem:,.{decimals}f}"


def number(value: float) -> str:
    """Return about four digits of a number."""
    return f"{value:,.0f}" if 1e3 <= abs(value) < 1e10 else f"{value:.4g}"


def text_table(header: Sequence[str], rows: Sequence[Sequence[str]]) -> str:
    """Align cells in columns: the first to the left, the others to the right."""
    return "\n".join("  ".join(row) for row in _aligned([header, *rows]))


def markdown_table(header: Sequence[str], rows: Sequence[Sequence[str]], left: int = 1) -> str:
    """The same in Markdown. Users' names must have been through `markdown_text`."""
    top, *body = _aligned([header, *rows], left)
    rule = ["-" * max(len(cell) - 1, 1) + "-:"[i >= left] for i, cell in enumerate(top)]
    return "\n".join(f"| {' | '.join(row)} |" for row in (top, rule, *body))


def markdown_text(text: str) -> str:
    """Keep a name from being read as Markdown or HTML. An underscore within a word is safe."""
    return re.sub(r"[\\`*\[\]<>|&$~#]|(?<![^\W_])_|_(?![^\W_])", r"\\\g<0>", " ".join(text.split()))


def _aligned(rows: Sequence[Sequence[str]], left: int = 1) -> list[list[str]]:
    widths = [max(map(len, column)) for column in zip(*rows)]
    pads = [str.ljust] * left + [str.rjust] * len(widths)
    return [[pad(*cell) for pad, cell in zip(pads, zip(row, widths))] for row in rows]


def regret_table(summaries: Sequence[Mapping[str, Any]]) -> str:
    """Return rows of `Result.summary` for one environment as a table, best first."""
    others = [metric for metric in METRICS[1:] if f"{metric}_mean" in summaries[0]]
    header = ["agent", "rounds", "regret ± s.e.", "99th pct."]
    header += [metric.replace("_", " ") for metric in others]
    rows = [
        [
            row["agent"],
            f"{row['horizon']:,}",
            with_error(row["regret_mean"], row["regret_sem"]),
            number(row["regret_p99"]),
            *(with_error(row[f"{metric}_mean"], row[f"{metric}_sem"]) for metric in others),
        ]
        for row in sorted(summaries, key=lambda row: (row["horizon"], row["regret_mean"]))
    ]
    return (
        f"{summaries[0]['env']}, mean of {summaries[0]['runs']:,} runs\n{text_table(header, rows)}"
    )
