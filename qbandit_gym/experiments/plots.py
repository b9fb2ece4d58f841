"""Regret plots: means with 95% bands, and the bounds that hold."""

import os
import textwrap
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any

import matplotlib
import numpy as np
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.ticker import MaxNLocator

from qbandit_gym import theory
from qbandit_gym.checks import InputError, one_of
from qbandit_gym.experiments.simulation import Result
from qbandit_gym.play.scores import METRICS, SCORES, standard_error
from qbandit_gym.tasks.sources import ListedStates

FIGURE = {"figsize": (8.5, 4.8), "layout": "constrained", "dpi": 130}


def plain(text: str) -> str:
    """Keep a user's name from being read as Matplotlib's maths, or hidden from the legend."""
    return text.replace("$", r"\$").replace("_", "\u200b_", text.startswith("_"))


def style_of(position: int) -> dict[str, Any]:
    """Return the colour and dashes of the contestant at this position."""
    colours = matplotlib.color_sequences["tab10"]
    return {"color": colours[position % 10], "linestyle": ("-", "--", "-.")[position // 10 % 3]}


def draw_band(ax: Axes, x: Any, mean: Any, sem: Any, label: str, **style: Any) -> None:
    """Draw a mean with its 95% band."""
    mean, margin = np.asarray(mean), 1.96 * np.nan_to_num(sem)
    (line,) = ax.plot(x, mean, label=plain(label), **style)
    ax.fill_between(x, mean - margin, mean + margin, color=line.get_color(), alpha=0.2, linewidth=0)


def draw_bounds(ax: Axes, bounds_by_x: Mapping[int, Sequence[Any]]) -> None:
    """Mark each `theory.Bound` at the horizons where it holds, and nowhere between.

    An upper bound takes the colour of its agent's curve, which must be drawn first.
    """
    colours = {str(line.get_label()).split(" (")[0]: line.get_color() for line in ax.get_lines()}
    points: dict[tuple[str, str, str | None], list[tuple[int, float]]] = {}
    for x, bounds in bounds_by_x.items():
        for bound in bounds:
            points.setdefault((bound.kind, bound.label, bound.agent), []).append((x, bound.value))
    for position, ((kind, label, agent), marks) in enumerate(points.items()):
        ax.plot(
            *zip(*marks),
            linestyle="none",
            marker="^" if kind == "lower" else "v",
            markeredgecolor="black",
            markerfacecolor=colours.get(agent or "", ("black", "white", "0.6")[position % 3]),
            label=plain(label),
            clip_on=False,
        )


def draw_counts(
    ax: Axes,
    counts: Mapping[str, np.ndarray],
    styles: Sequence[Mapping[str, Any]],
    title: str,
    is_fixed: bool,
) -> None:
    """Draw each agent's mean pulls of each arm. Unless the state `is_fixed`, of each rank."""
    for (label, pulls), style in zip(counts.items(), styles):
        pulls = pulls if is_fixed else np.sort(pulls)[:, ::-1]
        x = np.arange(pulls.shape[1]) + (not is_fixed)
        marks = {"marker": "o", "markersize": 4} if len(x) <= 64 else {}
        draw_band(ax, x, pulls.mean(axis=0), standard_error(pulls), label, **style, **marks)
    ax.set_yscale("symlog", linthresh=1, linscale=0.3)
    ax.set_ylim(bottom=0)
    ax.xaxis.set_major_locator(MaxNLocator(integer=True))
    finish(ax, title, "arm" if is_fixed else "arms of a run, from most to least pulled", "counts")


def finish(ax: Axes, title: str, x_label: str, metric: str) -> None:
    """Label the axes, and put the legend beside them."""
    ax.set(title=plain(title), xlabel=x_label, ylabel=f"mean {SCORES[metric].label} (95% band)")
    ax.grid(alpha=0.25)
    handles, labels = ax.get_legend_handles_labels()
    labels = [textwrap.fill(label, 36, break_on_hyphens=False) for label in labels]
    ax.legend(
        handles, labels, loc="upper left", bbox_to_anchor=(1.02, 1), frameon=False, fontsize="small"
    )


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


def save_figure(figure: Figure, path: Path) -> None:
    try:
        path.parent.mkdir(parents=True, exist_ok=True)
        figure.savefig(path)
    except OSError as error:
        raise InputError(
            f"Cannot write the figure {path}: {error.strerror}. Choose another place for it."
        ) from None


def plot_results(
    results: Sequence[Result], metric: str, path: Any, ax: Axes | None, bounds: bool
) -> Figure:
    """Draw the results of one task, at one horizon or several."""
    one_of("metric", metric, (*METRICS, "counts"))
    arrays, task = [result.recorded(metric) for result in results], results[0].task
    title = f"{task.name}, dimension {task.problem.dim}, {len(results[0].seeds):,} runs"
    path = path and checked_figure_path(path)
    if ax is None and path:
        ax = Figure(**FIGURE).subplots()  # type: ignore[arg-type]
    elif ax is None:
        from matplotlib import pyplot

        ax = pyplot.figure(**FIGURE).subplots()  # type: ignore[arg-type]

    if metric == "counts":
        longest = {result.agent: pulls for result, pulls in zip(results, arrays)}
        is_fixed = isinstance(task.source, ListedStates) and len(task.source.states) == 1
        draw_counts(ax, longest, [*map(style_of, range(len(longest)))], title, is_fixed)
    else:
        _draw_curves(ax, results, metric, title, bounds)
    figure: Any = ax.figure.figure  # the whole figure, should `ax` lie in a subfigure
    if path:
        save_figure(figure, path)
    return figure


def _draw_curves(
    ax: Axes, results: Sequence[Result], metric: str, title: str, bounds: bool
) -> None:
    labels = list(dict.fromkeys(result.agent for result in results))
    tasks = {result.horizon: result.task for result in results}
    curves = [result.curves(metric) for result in results]
    for position, label in enumerate(labels):
        own = [i for i, result in enumerate(results) if result.agent == label]
        style = style_of(position)
        if len(tasks) == 1:
            x, samples = results[own[0]].rounds, curves[own[0]]
        else:
            x, samples = np.array(list(tasks)), np.column_stack([curves[i][:, -1] for i in own])
            style |= {"marker": "o", "markersize": 4}
        draw_band(ax, x, samples.mean(axis=0), standard_error(samples), label, **style)
    if bounds and SCORES[metric].is_total:
        draw_bounds(ax, {n: theory.bounds_to_show(t, labels, metric) for n, t in tasks.items()})
    # Regrets differ by orders of magnitude, and a power law is a straight line on these axes.
    if any(each.any() for each in curves):
        ax.set(xscale="log", yscale="log")
        lowest = min(mean[mean > 0].min() for c in curves if (mean := c.mean(axis=0)).any())
        ax.set_ylim(bottom=max(ax.get_ylim()[0], lowest / 100))
    finish(ax, title, "round" if len(tasks) == 1 else "horizon (a fresh run for each)", metric)
