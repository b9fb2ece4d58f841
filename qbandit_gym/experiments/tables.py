"""Tables of regret as plain text."""

import math
from collections.abc import Mapping, Sequence
from typing import Any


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
    widths = [max(map(len, column)) for column in zip(header, *rows)]
    return "\n".join(
        "  ".join([row[0].ljust(widths[0]), *map(str.rjust, row[1:], widths[1:])])
        for row in (header, *rows)
    )


def regret_table(summaries: Sequence[Mapping[str, Any]]) -> str:
    """Return rows of `Result.summary` for one environment as a table, best first."""
    has_trace = "trace_regret_mean" in summaries[0]
    header = ["agent", "rounds", "regret ± s.e.", "99th pct.", *["trace regret"] * has_trace]
    rows = [
        [
            row["agent"],
            f"{row['horizon']:,}",
            with_error(row["regret_mean"], row["regret_sem"]),
            number(row["regret_p99"]),
            *([with_error(row["trace_regret_mean"], row["trace_regret_sem"])] if has_trace else []),
        ]
        for row in sorted(summaries, key=lambda row: (row["horizon"], row["regret_mean"]))
    ]
    return (
        f"{summaries[0]['env']}, mean of {summaries[0]['runs']:,} runs\n{text_table(header, rows)}"
    )
