"""A figure for each result: its panels, one above the other."""

from matplotlib.axes import Axes
from matplotlib.figure import Figure

from qbandit_gym.experiments.claims.findings import Finding, exponent_of
from qbandit_gym.experiments.claims.measurement import Panel
from qbandit_gym.experiments.claims.results import AGENTS
from qbandit_gym.experiments.plots import draw_band, draw_bounds, finish, style_of

_AXIS_LABELS = {"n": "horizon n (a fresh run for each)", "k": "arms k", "d": "dimension d"}


def figure_of(finding: Finding) -> Figure:
    rows = len(finding.panels)
    figure = Figure(figsize=(9.5, 0.4 + 3.6 * rows), layout="constrained", dpi=110)
    prefix = f"Result {finding.result}" if finding.result.isdigit() else "Pure states"
    figure.suptitle(f"{prefix}: {finding.title}", fontweight="bold")
    for ax, panel in zip(figure.subplots(rows, squeeze=False)[:, 0], finding.panels):
        _draw(ax, panel)
    return figure


def _draw(ax: Axes, panel: Panel) -> None:
    experiment = panel.experiment
    sizes = list(enumerate(experiment.sizes))
    for agent, points in panel.regret.items():
        style = style_of(AGENTS.index(agent.partition("(")[0]))
        label = f"{agent}, slope {exponent_of(panel, agent).value:.2f}"
        means, sems, _ = zip(*points)
        draw_band(ax, experiment.sizes, means, sems, label, marker="o", markersize=4, **style)
        # In the agent's colour, since another agent's line may well pass above it.
        ceiling = [
            (size, panel.upper_bound(agent, at)) for at, size in sizes if panel.bites(agent, at)
        ]
        if ceiling:
            ax.plot(
                *zip(*ceiling), "v", color=style["color"], label="its upper bound, in any state"
            )
    draw_bounds(ax, {size: panel.lower_bounds(at) for at, size in sizes})
    ax.set(xscale="log", yscale="log")
    if experiment.variable != "n":
        ax.set_xticks(experiment.sizes, [f"{size:,}" for size in experiment.sizes])
        ax.set_xticks([], minor=True)
    title = f"{experiment.setting}: {experiment.states}"
    finish(ax, title, _AXIS_LABELS[experiment.variable], experiment.metric)
