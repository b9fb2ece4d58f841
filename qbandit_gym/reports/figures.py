"""The figures of a report."""

import dataclasses
import textwrap
from collections.abc import Iterator, Mapping, Sequence
from typing import Any

import numpy as np
from matplotlib.axes import Axes
from matplotlib.colors import LogNorm

from qbandit_gym.experiments import canvas, plots
from qbandit_gym.experiments.ranking import Standing
from qbandit_gym.play.scores import METRICS, Scores
from qbandit_gym.sweeps.contests import Contest
from qbandit_gym.sweeps.leaderboard import Board, without_twin
from qbandit_gym.sweeps.store.settings import shown

# What regret may grow with: its label, and the options that set it.
_SIZES = {
    "horizon": (plots.HORIZON_LABEL, ("horizon",)),
    "n_arms": ("arms", ("n_arms", "paulis", "projectors", "observables")),
    "dim": ("dimension", ("dim", "n_qubits")),
}
_ABOVE = 1.001  # at exactly 1,000, Matplotlib rounds a logarithm down, and crowds in a tick
# For an agent's name and an option: by the text of its other options, the label at each value.
Grids = dict[tuple[str, str], dict[str, dict[float, str]]]


@dataclasses.dataclass(frozen=True)
class Series:
    """Settings that differ in one size alone, by that size."""

    size: str
    name: str
    contests: dict[int, Contest]


def series_in(contests: Sequence[Contest]) -> Iterator[Series]:
    for size, (_, options) in _SIZES.items():
        groups: dict[tuple[str, Any], dict[int, Contest]] = {}
        for contest in contests:
            if value := contest.setting[size]:
                # Listed arms bring their dimension with them, and it must stay fixed too.
                key = contest.name(without=options), size == "n_arms" and contest.setting["dim"]
                groups.setdefault(key, {}).setdefault(value, contest)
        for (name, _), group in groups.items():
            if len(group) > 1:
                yield Series(size, name, dict(sorted(group.items())))


def of_setting(contest: Contest, styles: plots.Styles, scale: str) -> Iterator[tuple[str, Axes]]:
    """Yield each figure of one setting, after a few words that say what it shows."""
    hidden = _outdone(contest)
    stored = {agent: own for agent, own in contest.read(curves=True).items() if agent not in hidden}
    for metric in (*METRICS, "counts"):
        if all(metric in own.arrays for own in stored.values()):
            (ax,), x_label = canvas.new_axes(), "round"
            if metric == "counts":
                is_fixed = "state" in contest.setting["options"]
                x_label = plots.draw_counts(ax, stored, styles, is_fixed)
                plots.set_scales(ax, scale)
            else:
                plots.draw_curves(ax, stored, metric, styles, _bounds(contest, metric), scale)
            plots.finish(ax, contest.name(), x_label, metric)
            yield metric, ax
    for (name, option), lines in _grids(contest).items():
        yield f"{name} by {option}", _against_option(contest, name, option, lines, scale)
    yield "spread", _spread(contest, styles)
    if len(ranked := contest.standings()) > 1:
        yield "ranking", _ranking(contest, ranked, styles)


def of_series(series: Series, styles: plots.Styles, scale: str) -> Iterator[tuple[str, Axes]]:
    """Yield final regret against a size, for each metric."""
    hidden = _outdone(series.contests[max(series.contests)])
    for metric in METRICS:
        stored = {
            size: {a: s for a, s in each.finals.items() if metric in s.arrays and a not in hidden}
            for size, each in series.contests.items()
        }
        if any(stored.values()):
            (ax,) = canvas.new_axes()
            bounds = {size: _bounds(each, metric) for size, each in series.contests.items()}
            plots.draw_growth(ax, stored, metric, styles, bounds, scale)
            plots.finish(ax, series.name, _SIZES[series.size][0], metric)
            yield f"{metric} by {series.size}", ax


def summary(boards: Sequence[Board]) -> Axes:
    """Draw each agent's score in each capability, as a table of shades for each kind of arms."""
    tables = [without_twin(board.scores) for board in boards]
    axes = canvas.new_axes(len(boards), 0.75 + 0.14 * sum(map(len, tables)) / len(boards))
    axes[0].get_gridspec().set_height_ratios([*map(len, tables)])  # type: ignore[union-attr]
    for ax, board, scores in zip(axes, boards, tables):
        shares = 100 * np.array([[share for share, _ in row] for row in scores.values()])
        norm = LogNorm(0.5, 100, clip=True)
        ax.pcolormesh(np.maximum(shares, 1e-3), cmap="YlGnBu", norm=norm, edgecolors="w", lw=0.5)
        for (row, column), share in np.ndenumerate(shares):
            text = "–" if np.isnan(share) else f"{share:.{int(share < 10)}f}"
            colour = "white" if share > 12 else "black"
            ax.text(column + 0.5, row + 0.55, text, ha="center", va="center", size=7, c=colour)
        names = [canvas.plain(canvas.short(agent, 28)) for agent in scores]
        ax.set_yticks(np.arange(len(names)) + 0.5, names)
        ax.set_xticks(np.arange(len(board.groups)) + 0.5, board.groups, rotation=35, ha="right")
        ax.set_title(f"{board.arms}: % of random's regret", fontsize=8, loc="right")
        ax.tick_params(length=0)
        ax.set(frame_on=False, ylim=(len(names), 0))
    return axes[0]


def _bounds(contest: Contest, metric: str) -> list[Any]:
    # A label is the user's to choose, so it cannot vouch for an algorithm and its constants.
    names = [c["agent_name"] for c in contest.cells if c["agent_name"] and not c["agent_options"]]
    task = contest.task()
    return plots.bounds_for(task, names, metric, contest.setting["runs"]) if task else []


def _grids(contest: Contest) -> Grids:
    """Return the options of agents that take three numbers or more, all else being equal."""
    lines: dict[tuple[str, str, str], dict[float, str]] = {}
    for cell in (cell for cell in contest.cells if cell["agent"] in contest.finals):
        options = cell["agent_options"]
        for option in (key for key, value in options.items() if type(value) in (int, float)):
            rest = ", ".join(f"{k}={shown(v)}" for k, v in sorted(options.items()) if k != option)
            line = lines.setdefault((cell["agent_name"], option, rest), {})
            line[options[option]] = cell["agent"]
    grids: Grids = {}
    for (name, option, rest), line in lines.items():
        if len(line) >= 3 and np.isfinite([*line]).all():
            grids.setdefault((name, option), {})[rest] = dict(sorted(line.items()))
    return grids


def _outdone(contest: Contest) -> set[str]:
    """Return the agents of every grid but its best, whose curves would only tangle."""
    hidden: set[str] = set()
    for lines in _grids(contest).values():
        members = [agent for line in lines.values() for agent in line.values()]
        hidden.update(_best_first({agent: contest.finals[agent] for agent in members})[1:])
    return hidden


def _best_first(finals: Mapping[str, Scores]) -> list[str]:
    return sorted(finals, key=lambda agent: (finals[agent].regret[:, -1].mean(), agent))


def _against_option(
    contest: Contest, name: str, option: str, lines: Mapping[str, Mapping[float, str]], scale: str
) -> Axes:
    """Draw final regret against an option, and level lines for the best of the other agents."""
    (ax,), rivals = canvas.new_axes(), dict(contest.finals)
    for rest, style in plots.styles_for(lines).items():
        points = {value: rivals.pop(agent) for value, agent in lines[rest].items()}
        plots.draw_finals(ax, points, "regret", rest or name, False, **style)
    values = sorted({value for line in lines.values() for value in line})
    leaders = [agent for agent in _best_first(rivals) if agent not in _outdone(contest)]
    for agent, dashes in zip(leaders, ("--", ":")):
        level, label = [rivals[agent].regret.mean()] * 2, canvas.plain(canvas.short(agent))
        ax.plot([values[0], values[-1]], level, f"k{dashes}", linewidth=0.8, label=label)
    is_wide = 0 < 8 * values[0] < values[-1]
    plots.set_scales(ax, "log" if scale == "auto" and is_wide else scale)
    plots.mark_sizes(ax, values)
    plots.finish(
        ax, contest.name(), canvas.plain(f"{option} of {canvas.short(name, 28)}"), "regret"
    )
    return ax


def _spread(contest: Contest, styles: plots.Styles) -> Axes:
    """Draw the quartiles, the whole range and the mean of each agent's final regret."""
    finals = {agent: contest.finals[agent].regret[:, -1] for agent in _best_first(contest.finals)}
    caption = "final regret: range, 1st to 99th percentile,\nquartiles, median | and mean ◇"
    ax = _axes_with_rows([*finals], contest.name(), caption)
    for row, (agent, final) in enumerate(finals.items()):
        for percent, width in ((0, 0.6), (1, 2), (25, 7)):
            ends = np.percentile(final, [percent, 100 - percent])
            ax.hlines(row, *ends, color=styles[agent]["color"], linewidth=width)
        ax.plot(np.median(final), row, "k|", markersize=7)
        ax.plot(final.mean(), row, "kD", markerfacecolor="white", markersize=3, mew=0.6)
    everything = np.concatenate(list(finals.values()))
    typical = np.percentile(everything[everything > 0], 10) if everything.any() else 0
    if everything.max() > 30 * typical:
        ax.set_xscale("symlog", linthresh=_ABOVE * 10 ** np.floor(np.log10(typical)), linscale=0.8)
        ax.set_xlim(0.8 * everything.min() or -typical / 20, 1.2 * everything.max())
    canvas.add_ticks(ax.xaxis, 3)
    return ax


def _ranking(contest: Contest, ranked: Sequence[Standing], styles: plots.Styles) -> Axes:
    """Draw how much more regret each agent has than the leader."""
    caption = "regret above the leader's, with its paired\n95% interval (hollow: not significant)"
    ax = _axes_with_rows([standing.agent for standing in ranked], contest.name(), caption)
    ax.axvline(0, color="black", linewidth=0.6)
    ax.plot(0, 0, "*", color=styles[ranked[0].agent]["color"], markersize=8)
    excesses = [standing.differences[0] for standing in ranked[1:]]
    for row, (standing, excess) in enumerate(zip(ranked[1:], excesses), 1):
        colour = styles[standing.agent]["color"]
        ax.plot([excess.low, excess.high], [row, row], "|-", color=colour, markersize=5, lw=1)
        fill = colour if excess.is_significant else "white"
        ax.plot(excess.mean, row, "o", color=colour, markerfacecolor=fill, markersize=3.5)
    # Linear around the leader's close rivals, and logarithmic out to those far behind.
    close = max(ranked[0].mean, excesses[-1].mean / 1e4, *(-each.low for each in excesses))
    if excesses[-1].mean > 30 * close:
        ax.set_xscale("symlog", linthresh=_ABOVE * 10 ** np.ceil(np.log10(close)))
        ax.autoscale_view()
    canvas.add_ticks(ax.xaxis, 3)
    return ax


def _axes_with_rows(agents: Sequence[str], title: str, caption: str) -> Axes:
    """The names take much of the width, so the title and the caption span the whole figure."""
    lines = textwrap.wrap(title, 50)
    (ax,) = canvas.new_axes(inches=min(0.7 + 0.16 * (len(lines) + len(agents)), 60))
    ax.set_yticks(range(len(agents)), [canvas.plain(canvas.short(agent, 30)) for agent in agents])
    ax.set_ylim(len(agents) - 0.4, -0.6)
    ax.figure.suptitle(canvas.plain("\n".join(lines)), fontsize=8)
    ax.figure.supxlabel(caption, fontsize=8)
    ax.grid(axis="x", alpha=0.25, linewidth=0.5)
    return ax
