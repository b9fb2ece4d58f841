"""Rank agents by mean regret, with confidence intervals from their differences run by run."""

import dataclasses
import math
import re
from collections.abc import Mapping, Sequence

import numpy as np
from numpy.typing import ArrayLike

from qbandit_gym.experiments.tables import NOT_PLAYED, Table, with_error
from qbandit_gym.play.scores import SCORES, Scores, standard_error

CONFIDENCE = 0.95


@dataclasses.dataclass(frozen=True)
class Difference:
    """How much more regret one agent has than another. The interval is NaN for a single run."""

    other: str
    mean: float
    low: float
    high: float

    @property
    def is_significant(self) -> bool:
        return self.low > 0 or self.high < 0


@dataclasses.dataclass(frozen=True)
class Standing:
    """An agent's place by mean regret. It may owe its place among its `ties` to luck."""

    agent: str
    rank: int
    runs: int
    mean: float
    sem: float
    p99: float
    differences: list[Difference]  # to each other agent, best first

    @property
    def ties(self) -> list[str]:
        return [each.other for each in self.differences if not each.is_significant]


def standings(scores: Mapping[str, Scores], metric: str = "regret") -> list[Standing]:
    """Rank agents whose i-th runs met the same hidden state.

    The intervals are Student's, widened (Bonferroni) to hold for all pairs at once: the leader is
    picked after seeing the data, so any pair might have been the one to be looked at.
    """
    finals = {agent: own.arrays[metric][:, -1] for agent, own in scores.items()}
    order = sorted(finals, key=lambda agent: finals[agent].mean())
    risk = (1 - CONFIDENCE) / max(math.comb(len(order), 2), 1)

    def difference(agent: str, other: str) -> Difference:
        excess, pair = finals[agent] - finals[other], (scores[agent], scores[other])
        # Sums of the same gaps in another order differ by rounding, which is no difference.
        excess[np.abs(excess) <= 1e-9 * np.maximum(finals[agent], finals[other])] = 0
        # Learners with equally many models group the runs alike, and one error covers both.
        groups = {own.n_models: own.train_seeds for own in pair if own.n_models > 1} or {1: None}
        error = math.hypot(*(standard_error(excess, seeds) for seeds in groups.values()))
        mean, margin = float(excess.mean()), error * errors_in_margin(pair, risk)
        return Difference(other, mean, mean - margin, mean + margin)

    ranked = []
    for rank, agent in enumerate(order, 1):
        row = scores[agent].statistics()
        mean, sem, p99 = (row[f"{metric}_{figure}"] for figure in ("mean", "sem", "p99"))
        differences = [difference(agent, other) for other in order if other != agent]
        ranked.append(Standing(agent, rank, row["runs"], mean, sem, p99, differences))
    return ranked


def errors_in_margin(scores: Sequence[Scores], risk: float = 1 - CONFIDENCE) -> float:
    """Return half the width of Student's interval, in standard errors."""
    from scipy.special import stdtrit

    return float(stdtrit(min(own.degrees_of_freedom for own in scores), 1 - risk / 2))


def log_slope(sizes: ArrayLike, means: np.ndarray, sems: np.ndarray) -> tuple[float, float]:
    """Return the least-squares slope of log mean against log size, for independent means.

    The error is that of sampling alone: the slope belongs to these sizes, not to their limit.
    """
    offsets = np.log(sizes) - np.log(sizes).mean()
    weights = offsets / (offsets @ offsets)
    return float(weights @ np.log(means)), float(np.linalg.norm(weights * sems / means))


def results_table(
    problems: Mapping[str, Sequence[Standing]], agents: Sequence[str], metric: str = "regret"
) -> Table:
    """Return problems by agents. The more numerous go down the side, where there is room."""
    names = [re.split(r", (?=\w+=)", name) for name in problems]
    shared = [part for part in names[0] if len(names) > 1 and all(part in n for n in names)]
    rows, bold = [[", ".join(shared), *agents]], set()
    for name, ranked in zip(names, problems.values()):
        texts = {each.agent: with_error(each.mean, each.sem) for each in ranked}
        best = {ranked[0].agent, *ranked[0].ties} if ranked else set()
        bold |= {(len(rows), column) for column, agent in enumerate(agents, 1) if agent in best}
        own = ", ".join(part for part in name if part not in shared) or "default"
        rows.append([own, *(texts.get(agent, NOT_PLAYED) for agent in agents)])
    if len(agents) > len(problems):
        rows, bold = [*map(list, zip(*rows))], {place[::-1] for place in bold}
    title = f"Mean {SCORES[metric].label} ± standard error, with the best and its ties in bold"
    return Table(title, rows, bold)
