"""Figures of a journal column's width, whose text fits, and their files."""

import os
import statistics
import textwrap
from collections.abc import Callable
from pathlib import Path
from typing import Any

import matplotlib
from matplotlib import ticker
from matplotlib.axes import Axes
from matplotlib.axis import Axis
from matplotlib.figure import Figure

from qbandit_gym.checks import InputError, one_of

COLUMN_INCHES = 3.4
# Many journals refuse Matplotlib's default Type 3 fonts.
_with_true_type = matplotlib.rc_context({"pdf.fonttype": 42, "ps.fonttype": 42})
_LETTER_WIDTH = 0.56  # on average, as a share of the font's size


class ColumnFigure(Figure):
    """It grows to make room for titles and legends, and is saved in fonts that journals take."""

    savefig = _with_true_type(Figure.savefig)


def new_axes(rows: int = 1, inches: float = 2.2, make: Callable = ColumnFigure) -> list[Axes]:
    """Return axes one above the other, each so many `inches` high with its labels."""
    figure = make(figsize=(COLUMN_INCHES, rows * inches), layout="constrained", dpi=220)
    for ax in figure.subplots(rows, squeeze=False).flat:
        ax.tick_params(which="both", labelsize=7)
        ax.spines[["top", "right"]].set_visible(False)
        for axis in (ax.xaxis, ax.yaxis):
            axis.label.set_fontsize(8)
    return figure.axes


def plain(text: str) -> str:
    """Keep a user's name from being read as Matplotlib's maths, or hidden from the legend."""
    return text.replace("$", r"\$").replace("_", "\u200b_", text.startswith("_"))


def short(name: str, length: int = 44) -> str:
    """Cut the middle out of a name that would leave no room for the plot."""
    name = " ".join(name.split())
    return name if len(name) <= length else f"{name[: length // 2 - 1]}…{name[-length // 2 :]}"


def finish(ax: Axes, title: str, x_label: str, y_label: str) -> None:
    """Add the labels and the legend. In a user's own axes, they keep to those and their font."""
    figure: Any = ax.figure.figure  # the whole figure, should `ax` lie in a subfigure
    size = float(ax.xaxis.label.get_fontsize())
    letters = max(int(72 * ax.bbox.width / figure.dpi / (_LETTER_WIDTH * size)), 20)
    added: list[Any] = [ax.set_title(plain(textwrap.fill(title, letters)), fontsize=size)]
    ax.set(xlabel=x_label, ylabel=y_label)
    ax.grid(alpha=0.25, linewidth=0.5)
    for axis in (ax.xaxis, ax.yaxis):
        add_ticks(axis)
    handles, labels = ax.get_legend_handles_labels()
    is_ours = isinstance(figure, ColumnFigure)
    columns = 1 + (is_ours and statistics.median(map(len, labels or [""])) <= letters / 2)
    labels = [textwrap.fill(each, letters // columns) for each in labels]
    style: dict[str, Any] = {"fontsize": 0.875 * size, "frameon": False, "handlelength": 1.8}
    if is_ours:
        style |= {"loc": "upper center", "bbox_to_anchor": (0.46, 0), "borderaxespad": 4}
    added.append(ax.legend(handles, labels, ncols=columns, columnspacing=1, **style))
    if is_ours:
        pixels = sum(each.get_window_extent().height for each in added)
        figure.set_figheight(figure.get_figheight() + pixels / figure.dpi)


def add_ticks(axis: Axis, gaps: int = 5) -> None:
    """Give an axis a few round numbers, however little of a log scale it spans."""
    low, high = axis.get_view_interval()
    is_log = axis.get_scale() == "log"
    if not isinstance(axis.get_major_locator(), ticker.FixedLocator):
        if axis.get_scale() == "symlog" or (is_log and high > 300 * low):
            return  # powers of ten will do
        even = ticker.MaxNLocator(gaps, steps=[1, 2, 5, 10], min_n_ticks=3, integer=True)
        uneven = ticker.LogLocator(subs=(1, 2, 5) if gaps > 3 else (1, 3), numticks=9)
        axis.set_major_locator(uneven if is_log and high > 10 * low else even)
    axis.set_major_formatter(lambda x, _: _tick_text(x))
    axis.set_minor_locator(ticker.NullLocator())


def _tick_text(value: float) -> str:
    """Return a number as briefly as it reads well.

    >>> [_tick_text(value) for value in (0, 0.02, 50_000, 2.5e6)]
    ['0', '0.02', '50,000', '2.5e6']
    """
    mantissa, power = f"{value:.3e}".split("e")
    return f"{value:,.6g}" if -4 < int(power) < 5 else f"{float(mantissa):g}e{int(power)}"


def checked_figure_path(path: str | os.PathLike[str]) -> Path:
    """Refuse a file name that Matplotlib cannot write."""
    path = Path(path)
    one_of("figure format", path.suffix.lower(), (".png", ".pdf", ".svg", ".jpg", ".jpeg", ".eps"))
    if os.path.isdir(path):
        raise InputError(f"{path} is a folder. Give the name of a file for the figure.")
    nearest = next(place for place in (path, *path.absolute().parents) if os.path.exists(place))
    if not os.access(nearest, os.W_OK) or (nearest != path and not nearest.is_dir()):
        raise InputError(f"Cannot write the figure {path}. Choose a folder that you may write to.")
    return path


@_with_true_type
def save_figure(figure: Figure, path: Path) -> None:
    try:
        path.parent.mkdir(parents=True, exist_ok=True)
        figure.savefig(path)
    except OSError as error:
        raise InputError(
            f"Cannot write the figure {path}: {error.strerror}. Choose another place for it."
        ) from None
