"""The kinds of claim that a panel of measurements can settle."""

import dataclasses
import math
from collections.abc import Callable, Sequence
from typing import Any

from qbandit_gym.experiments.claims.measurement import Panel
from qbandit_gym.experiments.claims.verdicts import (
    TOLERANCE,
    Claim,
    Estimate,
    Verdict,
    closest_call,
    fit_exponent,
    judge,
)

_POINTS_TO_FIT = 3
_LOG_FACTORS: dict[str, Callable[[Any], float]] = {
    "": lambda problem: 1.0,
    "log n": lambda problem: math.log(problem.horizon),
    "√log n": lambda problem: math.sqrt(math.log(problem.horizon)),
    "√log(nk)": lambda problem: math.sqrt(math.log(problem.horizon * problem.arms.n_arms)),
}


@dataclasses.dataclass
class Finding:
    """One result's panels, and the claims made about them."""

    result: str
    title: str
    panels: list[Panel] = dataclasses.field(default_factory=list)
    claims: list[Claim] = dataclasses.field(default_factory=list)

    def claim(
        self,
        subject: str,
        estimates: Sequence[Estimate],
        least: float = -math.inf,
        most: float = math.inf,
        *,
        proved: bool = True,
        excuse: Verdict | None = None,
    ) -> None:
        """Claim that all `estimates` lie within limits. An `excuse` replaces the verdict."""
        estimate = closest_call(estimates, least, most)
        verdict = excuse or judge(estimate, least, most)
        if verdict is Verdict.HOLDS and not proved:
            verdict = Verdict.MEASURED
        limits = [f"at least {least:.3g}"] * (least > -math.inf)
        limits += [f"at most {most:.3g}"] * (most < math.inf)
        text = f"{subject} is {' and '.join(limits)}"
        self.claims.append(Claim(self.result, text, estimate.value, *estimate.interval, verdict))

    def above_floors(self, panel: Panel) -> None:
        """Claim that no agent beats any lower bound, at any size."""
        ratios: dict[str, list[Estimate]] = {}
        for position in range(len(panel.tasks)):
            for bound in panel.lower_bounds(position):
                ratios.setdefault(bound.source, []).extend(
                    points[position].over(bound.value) for points in panel.regret.values()
                )
        for source, estimates in ratios.items():
            subject = f"{scope(panel)}: every agent's {loss(panel)} / {source}"
            self.claim(subject, estimates, least=1)

    def grows_at_least(self, panel: Panel, exponent: float, excuse: Verdict | None = None) -> None:
        """Claim a least exponent for the lowest regret of any agent."""
        variable = panel.experiment.variable
        lowest = [min(at_size) for at_size in zip(*panel.regret.values())]
        subject = f"{scope(panel)}: the exponent in {variable} of the lowest {loss(panel)}"
        least = exponent - TOLERANCE[variable]
        self.claim(subject, [fit_exponent(panel.experiment.sizes, lowest)], least, excuse=excuse)

    def under_ceiling(self, panel: Panel, agent: str) -> None:
        """Claim that an agent keeps to its upper bound, and say where that bound is vacuous."""
        for bites in (True, False):
            bounds = {
                position: bound
                for position in range(len(panel.tasks))
                if panel.bites(agent, position) == bites
                and (bound := panel.upper_bound(agent, position))
            }
            if bounds:
                ratios = [panel.regret[agent][at].over(bound) for at, bound in bounds.items()]
                subject = f"{scope(panel, list(bounds))}: {agent}'s {loss(panel)} / its upper bound"
                self.claim(subject, ratios, most=1, excuse=None if bites else Verdict.VACUOUS)

    def grows_at_most(
        self,
        panel: Panel,
        agent: str,
        exponent: float,
        *,
        over: str = "",
        regime_of: str = "",
        least_size: int = 0,
    ) -> None:
        """Claim a greatest exponent, once the theorem's log factor `over` is divided out.

        The regime is where the upper bound of `regime_of` (default: the agent) is not vacuous,
        from `least_size` on. The data never decide that, so a bad agent cannot be excused.
        """
        variable, everywhere = panel.experiment.variable, range(len(panel.tasks))
        large = [at for at in everywhere if panel.experiment.sizes[at] >= least_size]
        regime = [at for at in large if panel.bites(regime_of or agent, at)]
        excuse = None if len(regime) >= _POINTS_TO_FIT else Verdict.OUT_OF_REACH
        positions = everywhere if excuse else regime
        subject = (
            f"{scope(panel, positions)}: the exponent in {variable} of {agent}'s {loss(panel)}"
            f"{over and ' / '}{over}"
        )
        slope = exponent_of(panel, agent, positions, over)
        self.claim(subject, [slope], most=exponent + TOLERANCE[variable], excuse=excuse)


def exponent_of(
    panel: Panel, agent: str, positions: Sequence[int] | None = None, over: str = ""
) -> Estimate:
    """Fit regret, divided by the log factor `over`, to a power of the size that grows."""
    positions = positions or range(len(panel.tasks))
    means = [
        panel.regret[agent][at].over(_LOG_FACTORS[over](panel.tasks[at].problem))
        for at in positions
    ]
    return fit_exponent([panel.experiment.sizes[at] for at in positions], means)


def scope(panel: Panel, positions: Sequence[int] | None = None) -> str:
    """Name the id and the sizes that a claim is about."""
    experiment = panel.experiment
    sizes = [experiment.sizes[at] for at in positions] if positions else experiment.sizes
    span = f"{sizes[0]:,}" + f" to {sizes[-1]:,}" * (len(sizes) > 1)
    return f"{experiment.setting}, {experiment.variable} = {span}"


def loss(panel: Panel) -> str:
    return panel.experiment.metric.replace("_", " ")
