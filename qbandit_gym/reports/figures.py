"""The figures of a report."""

import dataclasses
import textwrap
from collections.abc import Iterator, Mapping, Sequence
from typing import Any

import numpy as np
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.ticker import NullFormatter

from qbandit_gym.experiments import plots
from qbandit_gym.play.scores import Scores, standard_error
from qbandit_gym.reports.ranking import Standing
from qbandit_gym.sweeps.contests import Contest

Styles = Mapping[str, dict[str, Any]]  # an agent looks the same in every figure

# What regret may grow with: its label, and the options that set it.
_SIZES = {
    "horizon": ("horizon (a fresh run for each)", ("horizon",)),
    "n_arms": ("arms", ("n_arms", "paulis", "projectors", "observables")),
    "dim": ("dimension", ("dim", "n_qubits")),
}


def curves(contest: Contest, stored: Mapping[str, Scores], metric: str, styles: Styles) -> Figure:
    """Draw mean regret against rounds, with the bounds that hold at the horizon."""
    ax = _axes()
    for agent, own in stored.items():
        samples = getattr(own, metric)
        mean, error = samples.mean(axis=0), standard_error(samples)
        shown = mean > 0 if mean.any() else slice(None)  # zero has no place on a log axis
        style = styles[agent] | ({"marker": "o"} if len(mean[shown]) == 1 else {})
        label = _short(agent) + ("" if mean.any() else " (no regret)")
        plots.draw_band(ax, own.rounds[shown], mean[shown], error[shown], label, **style)
    plots.draw_bounds(ax, {contest.setting["horizon"]: contest.bounds(metric)})
    return _finished(ax, contest.name(), "round", metric)


def counts(contest: Contest, stored: Mapping[str, Scores], styles: Styles) -> Figure:
    """Draw how each agent shares its pulls among the arms."""
    ax, pulls = _axes(), {_short(agent): own.counts for agent, own in stored.items()}
    is_fixed = "state" in contest.setting["options"]
    plots.draw_counts(
        ax, pulls, [styles[agent] for agent in stored], _wrapped(contest.name()), is_fixed
    )
    return ax.figure  # type: ignore[return-value]


def spread(contest: Contest, stored: Mapping[str, Scores], styles: Styles) -> Figure:
    """Draw the quartiles, the whole range and the mean of each agent's final regret."""
    finals = {agent: own.regret[:, -1] for agent, own in stored.items()}
    order = sorted(finals, key=lambda agent: finals[agent].mean())
    ax = _axes_with_rows(order, contest.name())
    for row, agent in enumerate(order):
        colour = styles[agent]["color"]
        low, p1, p25, median, p75, p99, high = np.percentile(
            finals[agent], [0, 1, 25, 50, 75, 99, 100]
        )
        ax.plot([low, high], [row, row], color=colour, linewidth=0.8, marker="|")
        ax.plot([p1, p99], [row, row], color=colour, linewidth=3, solid_capstyle="butt")
        ax.plot([p25, p75], [row, row], color=colour, linewidth=12, solid_capstyle="butt")
        ax.plot(median, row, "|", color="black", markersize=12)
        ax.plot(finals[agent].mean(), row, "D", color="black", markerfacecolor="white", ms=5)
    everything = np.concatenate(list(finals.values()))
    typical = np.percentile(everything[everything > 0], 10) if everything.any() else 0
    if everything.max() > 30 * typical:
        ax.set_xscale("symlog", linthresh=10 ** np.floor(np.log10(typical)), linscale=0.5)
        ax.set_xlim(0.8 * everything.min() or -typical / 20, 1.2 * everything.max())
    ax.set_xlabel("final regret\n(range, 1st to 99th percentile, quartiles, median |, mean ◇)")
    return ax.figure  # type: ignore[return-value]


def ranking(contest: Contest, ranked: Sequence[Standing], styles: Styles) -> Figure:
    """Draw how much more regret each agent has than the leader."""
    ax = _axes_with_rows([standing.agent for standing in ranked], contest.name())
    ax.axvline(0, color="black", linewidth=0.8)
    ax.plot(0, 0, "*", color=styles[ranked[0].agent]["color"], markersize=12)
    excesses = [standing.differences[0] for standing in ranked[1:]]
    for row, (standing, excess) in enumerate(zip(ranked[1:], excesses), 1):
        colour = styles[standing.agent]["color"]
        ax.plot([excess.low, excess.high], [row, row], color=colour, marker="|", markersize=8)
        fill = colour if excess.is_significant else "white"
        ax.plot(excess.mean, row, "o", color=colour, markerfacecolor=fill)
    # Linear around the leader's close rivals, and logarithmic out to those far behind.
    close = max(ranked[0].mean, excesses[-1].mean / 1e4, *(-each.low for each in excesses))
    if excesses[-1].mean > 30 * close:
        ax.set_xscale("symlog", linthresh=10 ** np.ceil(np.log10(close)))
        ax.autoscale_view()
    ax.set_xlabel("regret above the leader's\n(paired 95% interval; hollow: not significant)")
    return ax.figure  # type: ignore[return-value]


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


def growth(series: Series, metric: str, styles: Styles) -> Figure | None:
    """Draw final regret against a size, with the slope of each line on these log-log axes."""
    points: dict[str, list[tuple[int, float, float]]] = {}
    for size, contest in series.contests.items():
        for agent, own in contest.finals.items():
            if (samples := getattr(own, metric)) is not None:
                final = samples[:, -1]
                points.setdefault(agent, []).append((size, final.mean(), standard_error(final)))
    if not points:
        return None
    ax = _axes()
    for agent, own_points in points.items():
        sizes, means, errors = np.array(own_points).T
        label = _short(agent)
        if len(sizes) > 1 and means.all():
            label += f" (slope {np.polyfit(np.log(sizes), np.log(means), 1)[0]:.2f})"
        plots.draw_band(ax, sizes, means, errors, label, marker="o", markersize=4, **styles[agent])
    plots.draw_bounds(ax, {size: each.bounds(metric) for size, each in series.contests.items()})
    figure = _finished(ax, series.name, _SIZES[series.size][0], metric)
    if len(series.contests) <= 8:
        ax.set_xticks(list(series.contests), [f"{size:,}" for size in series.contests])
        ax.xaxis.set_minor_formatter(NullFormatter())
    return figure


def _axes() -> Axes:
    return Figure(**plots.FIGURE).subplots()  # type: ignore[arg-type]


def _axes_with_rows(agents: Sequence[str], title: str) -> Axes:
    ax = _axes()
    ax.figure.set_figheight(min(1.5 + 0.3 * len(agents), 60))  # type: ignore[union-attr]
    ax.set_yticks(range(len(agents)), [plots.plain(_short(agent)) for agent in agents])
    ax.set(ylim=(len(agents) - 0.4, -0.6), title=plots.plain(_wrapped(title)))
    ax.grid(axis="x", alpha=0.25)
    return ax


def _finished(ax: Axes, title: str, x_label: str, metric: str) -> Figure:
    if any(np.any(line.get_ydata()) for line in ax.lines):
        ax.set(xscale="log", yscale="log")
        # A band may reach zero, so the lines and the marks of bounds set the lower limit.
        drawn = np.concatenate([line.get_ydata() for line in ax.lines])
        ax.set_ylim(bottom=drawn[drawn > 0].min() / 1.6)
    plots.finish(ax, _wrapped(title), x_label, metric)
    return ax.figure  # type: ignore[return-value]


def _wrapped(title: str) -> str:
    return textwrap.fill(title, 56)


def _short(agent: str) -> str:
    """Cut the middle out of a label that would leave no room for the plot."""
    agent = " ".join(agent.split())
    return agent if len(agent) <= 44 else f"{agent[:20]}…{agent[-23:]}"
