"""The figures of a suite: regret, and regret as a share of random play's."""

import dataclasses
import statistics
from collections.abc import Sequence

import numpy as np

from qbandit_gym.experiments.tables import markdown_table, markdown_text, with_error
from qbandit_gym.play.scores import standard_error
from qbandit_gym.sweeps.contests import Contest, contests_in
from qbandit_gym.sweeps.store.folder import Folder

FILE_NAME = "leaderboard.md"
_BASELINE = "random"
_NOT_PLAYED = "–"


@dataclasses.dataclass(frozen=True, eq=False)
class Share:
    """Final regret on one problem, beside random play's on the same hidden states."""

    regret: np.ndarray
    baseline: np.ndarray

    @property
    def value(self) -> float:
        return float(self.regret.mean() / self.baseline.mean())

    @property
    def influence(self) -> np.ndarray:
        """What each run adds to the relative error of `value`, to first order."""
        return self.regret / self.regret.mean() - self.baseline / self.baseline.mean()


def mean_share(shares: Sequence[Share]) -> tuple[float, float]:
    """Return the geometric mean of the shares, and its standard error.

    A plain mean would be decided by the hard problems, where every share is close to 1.
    Run i has the same seed in every problem, so errors are added run by run, not in quadrature.
    """
    if not all(share.value for share in shares):
        return 0.0, 0.0
    total = np.zeros(max(len(share.regret) for share in shares))
    for share in shares:
        total[: len(share.regret)] += share.influence / len(share.regret)
    error = float(standard_error(total)) * len(total) / len(shares)
    mean = statistics.geometric_mean(share.value for share in shares)
    return mean, mean * error


@dataclasses.dataclass(frozen=True)
class Table:
    title: str
    header: list[str]
    rows: list[list[str]]


def tables(contests: Sequence[Contest]) -> list[Table]:
    """Return the overall ranking, then every share: one table for each kind of action space."""
    shares = {contest: _shares(contest) for contest in contests}
    groups = {
        "All": list(contests),
        "Finite arms": [contest for contest in contests if contest.setting["n_arms"]],
        "Rank1": [contest for contest in contests if not contest.setting["n_arms"]],
    }
    agents = list(dict.fromkeys(agent for own in shares.values() for agent in own))
    means = {
        (agent, name): mean_share([shares[contest][agent] for contest in group])
        for agent in agents
        for name, group in groups.items()
        if group and all(agent in shares[contest] for contest in group)
    }

    def best_first(*names: str) -> list[str]:
        return sorted(agents, key=lambda a: [means.get((a, n), (np.inf,))[0] for n in names])

    overall = [
        [
            agent,
            *(_percent(*means[agent, n]) if (agent, n) in means else _NOT_PLAYED for n in groups),
            f"{sum(agent in own for own in shares.values())} of {len(contests)}",
        ]
        for agent in best_first("Finite arms", "Rank1")
    ]
    header = ["Agent", *(f"{name} ({len(group)})" for name, group in groups.items()), "Played"]
    found = [Table("Share of random play's regret, in % (geometric mean)", header, overall)]
    for name in ("Finite arms", "Rank1"):
        for start in range(0, len(groups[name]), 5):
            group = groups[name][start : start + 5]
            rows = [
                [agent, *(_figures(shares[contest].get(agent)) for contest in group)]
                for agent in best_first(name)
                if any(agent in shares[contest] for contest in group)
            ]
            title = f"{name}{', continued' if start else ''}: regret, and its share"
            found.append(Table(title, ["Agent", *(c.setting["env"] for c in group)], rows))
    return found


def markdown(folder: Folder) -> str:
    """Return the leaderboard of a study, aligned so that it also reads well as plain text."""
    parts = [f"## {markdown_text(folder.heading()['title'])}"]
    for table in tables(contests_in(folder)):
        rows = [[markdown_text(agent), *figures] for agent, *figures in table.rows]
        parts += [f"### {table.title}", markdown_table(table.header, rows)]
    return "\n\n".join(parts) + "\n"


def _shares(contest: Contest) -> dict[str, Share]:
    wanted = contest.setting["runs"]
    finals = {a: s.regret[:, -1] for a, s in contest.finals.items() if len(s.seeds) == wanted}
    if _BASELINE not in finals:
        return {}
    return {agent: Share(regret, finals[_BASELINE]) for agent, regret in finals.items()}


def _figures(share: Share | None) -> str:
    if share is None:
        return _NOT_PLAYED
    regret = with_error(float(share.regret.mean()), float(standard_error(share.regret)))
    return f"{regret} ({100 * share.value:.1f}%)"


def _percent(share: float, sem: float) -> str:
    return f"{100 * share:.2f}" + (f" ± {100 * sem:.2f}" if sem > 0 else "")
