"""What a run has found out about the best arm."""

import math
from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np
from scipy.special import rel_entr

from qbandit_gym.lab.jobs import AnyJob

_FALSE_ALARM = 1e-4  # for each look at the data of a still state
_MOST_LISTED = 8


class ArmVerdict(NamedTuple):
    """The end of `Driver.run(confidence=)`.

    Attributes:
        sure: Whether `arm` is certified to be within the tolerance of the best.
        arm, interval: The agent's best action, and the least and greatest that its mean may be.
        open_arms: The others that may yet beat it by more than the tolerance.
        moved: An arm whose mean changed during the run, or None. Then nothing is certified.
    """

    sure: bool
    arm: int
    interval: tuple[float, float]
    open_arms: list[int]
    moved: int | None
    text: str

    def __repr__(self) -> str:
        return self.text


def verdict_on(
    agent: Any, jobs: Sequence[AnyJob], confidence: float, tolerance: float
) -> ArmVerdict:
    arms, arm = agent.problem.arms, agent.best_action()
    low, high = agent.intervals(confidence)[arm].tolist()
    rivals, moved = agent.open_arms(confidence, tolerance), moved_arm(arms, jobs)
    shots = f"{agent.problem.horizon - agent.rounds_left:,} shots"
    mean = f"Its mean is in [{_apart(low, high)}]."
    if moved is not None:
        text = (
            f"No certificate: the state moved. The mean of {_name(arms, moved)} changed during "
            f"these {shots}. Steady the source and start a new run, or declare drift= to follow it."
        )
    elif not rivals:
        claim = f"within {tolerance:g} of the best" if tolerance else "the best"
        text = f"{100 * confidence:.10g}% sure after {shots}: {_name(arms, arm)} is {claim}. {mean}"
    else:
        names = ", ".join(_name(arms, rival) for rival in rivals[:_MOST_LISTED])
        names += f" and {len(rivals) - _MOST_LISTED:,} more" * (len(rivals) > _MOST_LISTED)
        text = f"Not sure yet after {shots}" if agent.rounds_left else f"All {shots} ran out"
        text += f": {_name(arms, arm)} leads. {mean} Still open: {names}."
        if not agent.rounds_left and not tolerance:
            text += " Exact ties can never be certified with tolerance=0."
    return ArmVerdict(moved is None and not rivals, arm, (low, high), rivals, moved, text)


def moved_arm(arms: Any, jobs: Sequence[AnyJob]) -> int | None:
    """Return an arm whose shots before and after some job cannot have had one mean.

    Rewards are taken as coins between the arm's extremes, which vary at least as much.
    """
    series: dict[int, list[tuple[float, float]]] = {}
    for job in jobs:
        for arm, counts in job.readings(arms).items():
            low, high = arms.outcomes(arm)[[0, -1]]
            ups = sum(n * (reward - low) for reward, n in counts.items()) / (high - low or 1.0)
            series.setdefault(arm, []).append((ups, max(sum(counts.values()) - ups, 0.0)))
    worst, most = None, math.log(max(sum(map(len, series.values())), 1) / _FALSE_ALARM)
    for arm, rows in series.items():
        sums = np.cumsum(rows, axis=0).clip(0)
        parts = np.stack([sums, (sums[-1] - sums).clip(0)])
        expected = parts.sum(axis=2, keepdims=True) * sums[-1] / max(sums[-1].sum(), 1)
        if (log_ratio := rel_entr(parts, expected).sum(axis=(0, 2)).max()) > most:
            worst, most = arm, log_ratio
    return worst


def _name(arms: Any, arm: int) -> str:
    return f"arm {arm}" if arms.label(arm) == str(arm) else arms.label(arm)


def _apart(low: float, high: float) -> str:
    """Return two numbers with the digits that tell them apart."""
    digits = (
        3 + max(0, int(math.log10(max(abs(low), abs(high)) / (high - low)))) if high > low else 6
    )
    return f"{low:.{digits}g}, {high:.{digits}g}"
