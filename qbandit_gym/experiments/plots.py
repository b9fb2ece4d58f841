"""Regret plots, for comparisons and reports: means with 95% intervals, and bounds that hold."""

import functools
import textwrap
from collections.abc import Iterable, Mapping, Sequence
from typing import Any

import matplotlib
import numpy as np
from matplotlib.axes import Axes
from matplotlib.figure import Figure

from qbandit_gym import theory
from qbandit_gym.checks import one_of
from qbandit_gym.experiments import canvas
from qbandit_gym.experiments.ranking import errors_in_margin, log_slope
from qbandit_gym.experiments.simulation import Result, simulate
from qbandit_gym.play.scores import METRICS, SCORES, Scores, standard_error
from qbandit_gym.tasks.sources import ListedStates
from qbandit_gym.tasks.task import Task

SCALES = ("auto", "linear", "log")
HORIZON_LABEL = "horizon (a fresh run for each)"
Styles = Mapping[str, Mapping[str, Any]]  # by agent, who looks the same in every figure


def styles_for(agents: Iterable[str]) -> Styles:
    colours, dashes = matplotlib.color_sequences["tab10"], ("-", "--", "-.", ":")
    return {
        agent: {"color": colours[place % 10], "linestyle": dashes[place // 10 % 4]}
        for place, agent in enumerate(agents)
    }


def draw_means(
    ax: Axes, x: Any, mean: Any, margin: Any, label: str, band: bool = True, **style: Any
) -> None:
    """Draw means with their intervals: a band along a curve, or bars if a band would flood it."""
    x, mean, margin = np.asarray(x), np.asarray(mean), np.nan_to_num(margin)
    marks: Any = {"marker": "o", "markersize": 2.5} if len(x) <= 20 else {}
    (line,) = ax.plot(x, mean, label=canvas.plain(label), linewidth=1.1, **style, **marks)
    low, high, colour = mean - margin, mean + margin, line.get_color()
    if marks:
        ax.vlines(x, low, high, color=colour, linewidth=0.7)
    elif not band or (margin > mean / 2)[len(x) // 2 :].any():  # each curve has its own places
        some = np.searchsorted(x, x[-1] * (np.array([0.5, 1]) - 0.04 * ((len(ax.lines) - 1) % 12)))
        ax.vlines(x[some], low[some], high[some], color=colour, linewidth=0.7)
    else:
        ax.fill_between(x, low, high, color=colour, alpha=0.2, linewidth=0)


def draw_samples(ax: Axes, x: Any, samples: Any, own: Scores, label: str, **style: Any) -> None:
    """Draw the mean of each column of `samples`, which has a row for each run of `own`."""
    margin = errors_in_margin([own]) * standard_error(samples, own.train_seeds)
    draw_means(ax, x, samples.mean(axis=0), margin, canvas.short(label), **style)


def draw_finals(
    ax: Axes, points: Mapping[Any, Scores], metric: str, label: str, slope: bool, **style: Any
) -> None:
    """Draw final means against the keys of `points`, with the log-log `slope` if asked."""
    rows, label = [own.statistics() for own in points.values()], canvas.short(label)
    means, sems = (np.array([row[f"{metric}_{part}"] for row in rows]) for part in ("mean", "sem"))
    if slope and len(points) > 1 and means.all():
        label += slope_text(len(points), *log_slope([*points], means, sems))
    margins = sems * [errors_in_margin([own]) for own in points.values()]
    draw_means(ax, [*points], means, margins, label, **style)


def slope_text(n_sizes: int, slope: float, error: float) -> str:
    """Two sizes cannot show that a power law fits, so they get no slope."""
    is_known = n_sizes >= 3 and np.isfinite(error)
    return f", slope\xa0{slope:.2f}\xa0±\xa0{max(error, 0.01):.2f}" if is_known else ""


def bounds_for(
    task: Task, names: Iterable[str], metric: str, runs: int, keep_all: bool = False
) -> list[theory.Bound]:
    """Return the bounds that hold, less those that random play would meet too."""
    bounds = theory.bounds_to_show(task, names, metric) if SCORES[metric].is_total else []
    if keep_all or all(bound.kind == "lower" for bound in bounds):
        return bounds
    # Bounds are for still states, where random play loses as much in every round.
    rounds, brief = task.problem.horizon, task.with_source(task.source).with_horizon(100)
    ceiling = simulate(brief, "random", min(runs, 500), workers=1).mean(metric) / 100
    return [bound for bound in bounds if bound.kind == "lower" or bound.value < ceiling * rounds]


def draw_bounds(ax: Axes, bounds_by_x: Mapping[int, Sequence[Any]]) -> None:
    """Mark each `theory.Bound` at the horizons where it holds, and nowhere between.

    An upper bound takes the colour of its agent's curve, which must be drawn first.
    """
    colours = {
        str(line.get_label()).split(", slope")[0]: line.get_color() for line in ax.get_lines()
    }
    points: dict[tuple[str, str, str | None], list[tuple[int, float]]] = {}
    for x, bounds in bounds_by_x.items():
        for bound in bounds:
            points.setdefault((bound.kind, bound.label, bound.agent), []).append((x, bound.value))
    for position, ((kind, label, agent), marks) in enumerate(points.items()):
        fill = colours.get(agent or "", ("black", "white", "0.6")[position % 3])
        style: Any = {"markersize": 4.5, "markeredgewidth": 0.6, "markerfacecolor": fill}
        ax.plot(*zip(*marks), "k^" if kind == "lower" else "kv", label=canvas.plain(label), **style)


def draw_curves(
    ax: Axes, stored: Mapping[str, Scores], metric: str, styles: Styles, bounds: Any, scale: str
) -> None:
    """Draw means against rounds, and the bounds at the horizon."""
    band = len(stored) <= 8
    for agent, own in stored.items():
        draw_samples(ax, own.rounds, own.arrays[metric], own, agent, band=band, **styles[agent])
    horizon = int(own.rounds[-1])
    draw_bounds(ax, {horizon: bounds})
    # The first rounds would take up most of a log axis, and all agents are alike in them.
    set_scales(ax, scale, start=max(min(30, horizon / 30), 1) if scale == "log" else horizon / 20)


def draw_growth(
    ax: Axes,
    stored: Mapping[int, Mapping[str, Scores]],
    metric: str,
    styles: Styles,
    bounds: Mapping[int, Sequence[Any]],
    scale: str,
) -> None:
    """Draw final means against a size, by which `stored` and `bounds` are keyed."""
    for agent, style in styles.items():
        if points := {size: own[agent] for size, own in stored.items() if agent in own}:
            draw_finals(ax, points, metric, agent, True, **style)
    draw_bounds(ax, bounds)
    set_scales(ax, "log" if scale == "auto" else scale)
    mark_sizes(ax, [*stored])


def mark_sizes(ax: Axes, sizes: Sequence[float]) -> None:
    """Put the ticks at the sizes that were played, if they lie far enough apart."""
    places = np.log(sizes) if ax.get_xscale() == "log" else np.array(sizes)
    if np.diff(places).min(initial=np.inf) >= np.ptp(places) / 6:
        ax.set_xticks(sizes)


def draw_counts(ax: Axes, stored: Mapping[str, Scores], styles: Styles, is_fixed: bool) -> str:
    """Draw the mean pulls of each arm, or of each rank unless the state `is_fixed`. Say which."""
    for agent, own in stored.items():
        pulls = own.counts if is_fixed else np.sort(own.counts)[:, ::-1]
        x = np.arange(pulls.shape[1]) + (not is_fixed)
        draw_samples(ax, x, pulls, own, agent, **styles[agent])
    return "arm" if is_fixed else "arms of a run, from most to least pulled"


def set_scales(ax: Axes, scale: str, start: float = -np.inf) -> None:
    """Fit the axes to the lines from `start` on. "auto" takes logs of means that differ widely."""
    points = np.concatenate([line.get_xydata() for line in ax.lines])
    values = points[(points[:, 0] >= start) & (points[:, 1] > 0), 1]
    ends = np.array([np.asarray(line.get_ydata())[-1] for line in ax.lines])
    is_wide = len(values) > 0 and values.max() > 10 * ends[ends > 0].min(initial=values.max())
    if scale == "log" and points[:, 0].min() > 0:
        ax.set_xscale("log")
        if start > 1:
            ax.set_xlim(start, 1.1 * points[:, 0].max())
    top = min(ax.get_ylim()[1], 2 * values.max()) if len(values) else 1  # intervals may reach far
    if len(values) and (scale == "log" or (scale == "auto" and is_wide)):
        ax.set(yscale="log", ylim=(values.min() / 1.5, 1.25 * top))
        for line in (line for line in ax.lines if not np.any(line.get_ydata())):
            line.set_label(f"{line.get_label()} (always 0)")  # which has no place on this axis
    else:
        ax.set_ylim(-top / 50, top)


def finish(ax: Axes, title: str, x_label: str, metric: str) -> None:
    canvas.finish(ax, title, x_label, textwrap.fill(f"mean {SCORES[metric].label} (95%\xa0CI)", 28))


def plot_results(
    results: Sequence[Result], metric: str, path: Any, ax: Axes | None, bounds: Any, scale: str
) -> Figure:
    """Draw the results of one task, at one horizon or several."""
    one_of("metric", metric, (*METRICS, "counts"))
    one_of("scale", scale, SCALES)
    stored: dict[int, dict[str, Scores]] = {}
    for result in results:
        result.recorded(metric)
        stored.setdefault(result.horizon, {})[result.agent] = result
    task, runs, longest = results[0].task, len(results[0].seeds), stored[max(stored)]
    styles, path = styles_for(longest), path and canvas.checked_figure_path(path)
    marks = {
        horizon: bounds_for(own, longest, metric, runs, bounds == "all") if bounds else []
        for horizon, own in {result.horizon: result.task for result in results}.items()
    }
    if ax is None and path:
        (ax,) = canvas.new_axes()
    elif ax is None:
        from matplotlib import pyplot

        (ax,) = canvas.new_axes(
            make=functools.partial(pyplot.figure, FigureClass=canvas.ColumnFigure)
        )

    if metric == "counts":
        is_fixed = isinstance(task.source, ListedStates) and len(task.source.states) == 1
        x_label = draw_counts(ax, longest, styles, is_fixed)
        set_scales(ax, scale)
    elif len(stored) == 1:
        x_label = "round"
        draw_curves(ax, longest, metric, styles, marks[max(stored)], scale)
    else:
        x_label = HORIZON_LABEL
        draw_growth(ax, stored, metric, styles, marks, scale)
    finish(
        ax,
        f"{task.name}, dimension {task.problem.dim}, {runs:,} run{'s' * (runs > 1)}",
        x_label,
        metric,
    )
    figure: Any = ax.figure.figure
    if path:
        canvas.save_figure(figure, path)
    return figure
