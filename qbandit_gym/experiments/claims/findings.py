"""The kinds of claim that a panel of measurements can settle."""

import dataclasses
import math
from collections.abc import Callable, Iterator, Sequence
from typing import Any

from qbandit_gym.experiments.claims.measurement import Bench, Experiment, Panel
from qbandit_gym.experiments.claims.verdicts import (
    NEXT_RATE,
    TOLERANCE,
    Claim,
    ClaimKind,
    Estimate,
    Verdict,
    closest_call,
    fit_exponent,
    judge,
)

_POINTS_TO_FIT = 3
_MOST_ROUNDS = 2 * 10**9  # that a repeat of an experiment may play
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

    def until_settled(self, bench: Bench, experiment: Experiment) -> Iterator[Panel]:
        """Yield a panel to make claims about, and while one is inconclusive, a sharper one."""
        earlier = len(self.claims)
        while True:
            panel = bench.measure(experiment)
            yield panel
            runs = {agent: 4 * count for agent, count in experiment.runs.items()}
            rounds = sum(runs.values()) * sum(task.problem.horizon for task in panel.tasks)
            verdicts = {claim.verdict for claim in self.claims[earlier:]}
            is_open = Verdict.INCONCLUSIVE in verdicts and Verdict.FAILS not in verdicts
            if not is_open or rounds > _MOST_ROUNDS:
                break
            del self.claims[earlier:]
            experiment = dataclasses.replace(experiment, runs=runs)
        self.panels.append(panel)

    def claim(
        self,
        subject: str,
        estimates: Sequence[Estimate],
        least: float = -math.inf,
        most: float = math.inf,
        *,
        proved: bool = True,
        kind: ClaimKind = ClaimKind.CLAIM,
    ) -> None:
        """Claim that all `estimates` lie within limits."""
        estimate = closest_call(estimates, least, most)
        verdict = judge(estimate, least, most)
        if verdict is Verdict.HOLDS and not proved:
            verdict = Verdict.MEASURED
        limits = [f"at least {least:.3g}"] * (least > -math.inf)
        limits += [f"at most {most:.3g}"] * (most < math.inf)
        text = f"{subject} is {' and '.join(limits)}"
        self._add(text, estimate, verdict, kind)

    def report(self, subject: str, estimate: Estimate, why: Verdict = Verdict.OUT_OF_REACH) -> None:
        """Give a figure, and claim nothing about it."""
        self._add(subject, estimate, why, ClaimKind.MEASUREMENT)

    def _add(self, text: str, figure: Estimate, verdict: Verdict, kind: ClaimKind) -> None:
        self.claims.append(Claim(self.result, text, figure.value, *figure.interval, verdict, kind))

    def above_floors(self, panel: Panel) -> None:
        """Check that no agent beats any lower bound, at any size."""
        ratios: dict[str, list[Estimate]] = {}
        for position in range(len(panel.tasks)):
            for bound in panel.lower_bounds(position):
                ratios.setdefault(bound.source, []).extend(
                    points[position].over(bound.value) for points in panel.regret.values()
                )
        for source, estimates in ratios.items():
            subject = f"{scope(panel)}: every agent's {loss(panel)} / {source}"
            self.claim(subject, estimates, least=1, kind=ClaimKind.CHECK)

    def grows_at_least(self, panel: Panel, exponent: float, is_in_reach: bool = True) -> None:
        """Check a least exponent for the lowest regret of any agent."""
        variable = panel.experiment.variable
        lowest = [min(at_size) for at_size in zip(*panel.regret.values())]
        subject = f"{scope(panel)}: the exponent in {variable} of the lowest {loss(panel)}"
        slope = fit_exponent(panel.experiment.sizes, lowest)
        if is_in_reach:
            self.claim(subject, [slope], exponent - TOLERANCE[variable], kind=ClaimKind.CHECK)
        else:
            self.report(subject, slope)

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
                if bites:
                    self.claim(subject, ratios, most=1)
                else:
                    self.report(subject, max(ratios), Verdict.VACUOUS)

    def grows_at_most(
        self,
        panel: Panel,
        agent: str,
        exponent: float,
        *,
        over: str = "",
        regime_of: str = "",
    ) -> None:
        """Claim a greatest exponent, once the theorem's log factor `over` is divided out.

        The regime is where the upper bound of `regime_of` (default: the agent) is below the
        trivial one. The data never decide that, so a bad agent cannot be excused.
        """
        regime = [at for at in range(len(panel.tasks)) if panel.in_regime(regime_of or agent, at)]
        if len(regime) < _POINTS_TO_FIT:
            return self.report_exponent(panel, agent)
        slope = exponent_of(panel, agent, regime, over)
        tolerance = TOLERANCE[panel.experiment.variable]
        if panel.experiment.variable == "n":
            # Dividing by the logarithm flatters a faster rate too. Go halfway to where that lands.
            tolerance = (NEXT_RATE - (exponent_of(panel, agent, regime).value - slope.value)) / 2
        subject = f"{_exponent_text(panel, agent, regime)}{over and ' / '}{over}"
        self.claim(subject, [slope], most=exponent + tolerance)

    def report_exponent(self, panel: Panel, agent: str) -> None:
        self.report(_exponent_text(panel, agent), exponent_of(panel, agent))


def _exponent_text(panel: Panel, agent: str, positions: Sequence[int] | None = None) -> str:
    variable = panel.experiment.variable
    return f"{scope(panel, positions)}: the exponent in {variable} of {agent}'s {loss(panel)}"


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
