"""A figure for each result: its panels, one above the other."""

import textwrap

import numpy as np
from matplotlib.axes import Axes
from matplotlib.figure import Figure

from qbandit_gym.experiments import canvas, plots
from qbandit_gym.experiments.claims.findings import Finding, exponent_of
from qbandit_gym.experiments.claims.measurement import Panel
from qbandit_gym.experiments.claims.results import AGENTS

_AXIS_LABELS = {"n": "horizon n (a fresh run for each)", "k": "arms k", "d": "dimension d"}


def figure_of(finding: Finding) -> Figure:
    axes = canvas.new_axes(len(finding.panels), 2.4)
    prefix = f"Result {finding.result}" if finding.result.isdigit() else "Pure states"
    axes[0].figure.suptitle(textwrap.fill(f"{prefix}: {finding.title}", 48), size=8, weight="bold")
    for ax, panel in zip(axes, finding.panels):
        _draw(ax, panel)
    return axes[0].figure  # type: ignore[return-value]


def _draw(ax: Axes, panel: Panel) -> None:
    experiment = panel.experiment
    sizes = list(enumerate(experiment.sizes))
    for agent, points in panel.regret.items():
        style = plots.styles_for(AGENTS)[agent.partition("(")[0]]
        label = agent + plots.slope_text(len(sizes), *exponent_of(panel, agent)[:2])
        means, sems, _ = np.array(points).T
        plots.draw_means(ax, experiment.sizes, means, 1.96 * sems, label, **style)
        # In the agent's colour, since another agent's line may well pass above it.
        ceiling = [
            (size, panel.upper_bound(agent, at)) for at, size in sizes if panel.bites(agent, at)
        ]
        if ceiling:
            label = "its upper bound, in any state"
            ax.plot(*zip(*ceiling), "v", color=style["color"], markersize=4, label=label)
    plots.draw_bounds(ax, {size: panel.lower_bounds(at) for at, size in sizes})
    plots.set_scales(ax, "log")
    plots.mark_sizes(ax, experiment.sizes)
    title = f"{experiment.setting}: {experiment.states}"
    plots.finish(ax, title, _AXIS_LABELS[experiment.variable], experiment.metric)
