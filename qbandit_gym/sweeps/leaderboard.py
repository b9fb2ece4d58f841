"""The figures of a suite: regret, and regret as a share of random play's."""

import dataclasses
import math
import statistics
from collections.abc import Iterator, Sequence
from itertools import starmap
from typing import Any

import numpy as np

from qbandit_gym.experiments.tables import NOT_PLAYED, Table, markdown_text, with_error
from qbandit_gym.play.scores import standard_error
from qbandit_gym.sweeps.contests import Contest, contests_in
from qbandit_gym.sweeps.store.folder import Folder
from qbandit_gym.theory import optimum

FILE_NAME = "leaderboard.md"
_BASELINE, _DELEGATOR, _ALL = "random", "auto", "all"


@dataclasses.dataclass(frozen=True, eq=False)
class Share:
    """Final regret on one problem, beside random play's on the same hidden states."""

    regret: np.ndarray
    baseline: np.ndarray
    train_seeds: np.ndarray | None = None

    @property
    def value(self) -> float:
        return float(self.regret.mean() / self.baseline.mean())

    @property
    def influence(self) -> np.ndarray:
        """What each run adds to the relative error of `value`, to first order."""
        return self.regret / self.regret.mean() - self.baseline / self.baseline.mean()


def mean_share(shares: Sequence[Share]) -> tuple[float, float]:
    """Return the geometric mean of the shares, and its standard error.

    A plain mean would be decided by the problems where every share is large.
    Run i has the same seed in every problem, so errors are added run by run, not in quadrature.
    """
    if not all(share.value for share in shares):
        return 0.0, 0.0
    longest = max(shares, key=lambda share: len(share.regret))
    total = np.zeros(len(longest.regret))
    for share in shares:
        total[: len(share.regret)] += share.influence / len(share.regret)
    error = float(standard_error(total, longest.train_seeds)) * len(total) / len(shares)
    mean = statistics.geometric_mean(share.value for share in shares)
    return mean, mean * error


@dataclasses.dataclass(frozen=True)
class Board:
    """The scores on one kind of arms.

    Attributes:
        groups: All its problems, then those of each capability.
        scores: For each agent, best first, the mean share and its error in each group. They are
            NaN where it did not play every problem.
    """

    arms: str
    groups: dict[str, list[Contest]]
    scores: dict[str, list[tuple[float, float]]]


def boards(contests: Sequence[Contest]) -> Iterator[Board]:
    """Yield a board for finite arms and one for Rank1, since few agents play both."""
    shares = {contest: _shares(contest) for contest in contests}
    for arms, is_finite in (("Finite arms", True), ("Rank1", False)):
        groups = {_ALL: [each for each in contests if bool(each.setting["n_arms"]) == is_finite]}
        for contest in groups[_ALL][:]:
            if (capability := contest.setting.get("capability", _ALL)) != _ALL:
                groups.setdefault(capability, []).append(contest)
        scores = {
            agent: [
                mean_share([shares[contest][agent] for contest in group])
                if all(agent in shares[contest] for contest in group)
                else (math.nan, math.nan)
                for group in groups.values()
            ]
            for agent in dict.fromkeys(a for contest in groups[_ALL] for a in shares[contest])
        }
        ranks = {a: np.nan_to_num(row, nan=np.inf)[:, 0].tolist() for a, row in scores.items()}
        if scores:
            yield Board(arms, groups, {a: scores[a] for a in sorted(ranks, key=ranks.__getitem__)})


def without_twin(rows: dict[str, Any]) -> dict[str, Any]:
    """Return rows by agent, with one for `auto` and the agent that it turned out to play."""
    own = str(rows.get(_DELEGATOR))
    twin = next((a for a, row in rows.items() if a != _DELEGATOR and str(row) == own), None)
    name = {_DELEGATOR: f"{_DELEGATOR} ({twin})"} if twin else {}
    return {name.get(agent, agent): row for agent, row in rows.items() if agent != twin}


def tables(contests: Sequence[Contest]) -> list[Table]:
    """Return the scores by capability, then the regret on each problem."""
    overall, details = [], []
    for board in boards(contests):
        if len(board.groups[_ALL]) > 1:
            header = [f"{name} ({len(group)})" for name, group in board.groups.items()]
            rows = {agent: [*starmap(_percent, row)] for agent, row in board.scores.items()}
            overall.append(_table(f"{board.arms}: % of random play's regret", header, rows))
        for name, group in [*board.groups.items()][len(board.groups) > 1 :]:
            columns = {head: each for c in group for head, each in _columns(c).items()}
            played = {agent for column in columns.values() for agent in column}
            agents = [agent for agent in ("optimum", *board.scores) if agent in played]
            rows = {a: [column.get(a, NOT_PLAYED) for column in columns.values()] for a in agents}
            subject = board.arms if name == _ALL else f"{board.arms}, {name}"
            details.append(_table(f"{subject}: regret, and its share", [*columns], rows))
    return overall + details


def markdown(folder: Folder) -> str:
    """Return the leaderboard of a study, aligned so that it also reads well as plain text."""
    parts = [f"## {markdown_text(folder.heading()['title'])}"]
    for table in tables(contests_in(folder)):
        parts += [f"### {table.title}", table.markdown()]
    return "\n\n".join(parts) + "\n"


def _table(title: str, header: list[str], rows: dict[str, list[str]]) -> Table:
    return Table(title, [["Agent", *header], *([a, *row] for a, row in without_twin(rows).items())])


def _shares(contest: Contest) -> dict[str, Share]:
    finals = {a: s for a, s in contest.finals.items() if len(s.seeds) == contest.setting["runs"]}
    if _BASELINE not in finals:
        return {}
    baseline = finals[_BASELINE].regret[:, -1]
    return {a: Share(own.regret[:, -1], baseline, own.train_seeds) for a, own in finals.items()}


def _columns(contest: Contest) -> dict[str, dict[str, str]]:
    """Return each agent's regret on a problem and, where the optimum is known, its excess."""
    task = contest.task() if contest.setting["horizon"] <= optimum.MAX_HORIZON else None
    least = task and optimum.optimal_regret(task, progress=False)
    regrets, excesses = {}, {}
    for agent, share in _shares(contest).items():
        mean, sem = share.regret.mean(), float(standard_error(share.regret, share.train_seeds))
        regrets[agent] = f"{with_error(mean, sem)} ({100 * share.value:.1f}%)"
        if least:
            excesses[agent] = f"{100 * (mean / least - 1):.0f} ± {100 * sem / least:.0f}"
    if not least:
        return {contest.name(): regrets}
    regrets["optimum"] = f"{least:.3f}"
    return {contest.name(): regrets, f"% above {least:.3f}": excesses}


def _percent(share: float, sem: float) -> str:
    error = f" ± {100 * sem:.2f}" if sem > 0 else ""
    return NOT_PLAYED if math.isnan(share) else f"{100 * share:.2f}{error}"
