"""`compare`: several contestants on the same hidden states."""

import os
from collections.abc import Iterable, Iterator, Mapping
from typing import TYPE_CHECKING, Any, Literal

import numpy as np

from qbandit_gym._compiled.side_by_side import compile_ahead
from qbandit_gym.checks import InputError, suggestion
from qbandit_gym.experiments.contestants import Contestant, name_of, player_for
from qbandit_gym.experiments.lineup import default_lineup, footnote
from qbandit_gym.experiments.ranking import results_table, standings
from qbandit_gym.experiments.simulation import Result, check_runs, core_count, play
from qbandit_gym.experiments.tables import Table, regret_table
from qbandit_gym.play.compiled_loop import CompiledPlayer
from qbandit_gym.play.scores import checked_record
from qbandit_gym.play.trial import Trial
from qbandit_gym.tasks.options import make_task
from qbandit_gym.tasks.task import Task

if TYPE_CHECKING:
    import pandas
    from matplotlib.figure import Figure


class Comparison(Mapping[Any, Result]):
    """The results of `compare`. Printing it gives a table.

    `self["ucb"]` is a contestant's result at the longest horizon, `self["ucb", 100]` at another.
    `left_out` has the reason for each agent that could play and was not in the default list.
    """

    def __init__(self, results: list[Result], left_out: Mapping[str, str] | None = None) -> None:
        self.results, self.left_out = results, dict(left_out or {})
        self.horizons = sorted({result.horizon for result in results})
        self._by_key = {(result.agent, result.horizon): result for result in results}
        self._labels = list(dict.fromkeys(result.agent for result in results))

    def __getitem__(self, key: str | tuple[str, int]) -> Result:
        label, horizon = key if isinstance(key, tuple) else (key, self.horizons[-1])
        if label in self.left_out:
            raise KeyError(f"{label} was left out: {self.left_out[label]}. Name it to play it.")
        if label not in self._labels:
            raise KeyError(f"No contestant {label!r}. {suggestion(label, self._labels)}")
        if horizon not in self.horizons:
            raise KeyError(f"No results at horizon {horizon!r}, only at {self.horizons}.")
        return self._by_key[label, horizon]

    def __iter__(self) -> Iterator[str]:
        return iter(self._labels)

    def __len__(self) -> int:
        return len(self._labels)

    def to_frame(self) -> "pandas.DataFrame":
        """Return a row for each contestant and horizon."""
        import pandas

        return pandas.DataFrame([result.summary() for result in self.results])

    def to_markdown(self, metric: str = "regret") -> str:
        """Return a table of means ± standard errors, with the best and its ties in bold."""
        return self._table(metric).markdown()

    def to_latex(self, metric: str = "regret") -> str:
        """Return the same table as a LaTeX tabular, which needs the package booktabs."""
        return self._table(metric).latex()

    def _table(self, metric: str) -> Table:
        self.results[0].curves(metric)  # refuses one that was not recorded
        problems = {
            f"{self.results[0].task.name}, horizon={horizon}": standings(
                {label: self[label, horizon] for label in self}, metric
            )
            for horizon in self.horizons
        }
        return results_table(problems, self._labels, metric)

    def plot(
        self,
        metric: str = "regret",
        *,
        path: str | os.PathLike[str] | None = None,
        ax: Any = None,
        bounds: bool | Literal["all"] = True,
        scale: str = "auto",
    ) -> "Figure":
        """Draw means with 95% intervals: against rounds, or horizons if there are several.

        Args:
            metric: The name of a score that has checkpoints, or "counts" for the pulls of arms.
            path: Save the figure there. Otherwise it is a pyplot figure, for `plt.show()`.
            ax: Draw into these Matplotlib axes.
            bounds: Add the paper's bounds, where they hold. Only "all" adds those that are
                worse than random play.
            scale: "linear" or "log", for both axes. With "auto", rounds are linear, horizons
                logarithmic, and regret logarithmic if it differs widely.
        """
        from qbandit_gym.experiments.plots import plot_results

        return plot_results(self.results, metric, path, ax, bounds, scale)

    def __repr__(self) -> str:
        return regret_table([each.summary() for each in self.results]) + footnote(self.left_out)


def compare(
    env: Any,
    agents: Any = None,
    runs: int = 100,
    seed: int = 0,
    horizons: Iterable[int] | None = None,
    workers: int | None = None,
    progress: bool | None = None,
    *,
    record: Iterable[str] | None = None,
    **options: Any,
) -> Comparison:
    """Play every contestant on the same hidden states. The arguments are those of `simulate`.

    Args:
        agents: A list of contestants, or a dict that gives each a label. By default, `auto` and
            the built-in baselines that suit the problem and take about ten seconds in all.
        horizons: Run afresh for each of these horizons, to see how regret grows.

    >>> results = compare("PauliPure", ["random", "ucb"], runs=20)
    >>> results["ucb"].mean() < results["random"].mean()
    True
    """
    tasks = _tasks(env, horizons, options)
    record = checked_record(record, tasks[0])
    contestants, left_out = labelled(agents, tasks, runs)
    check_runs(tasks * len(contestants), runs, seed, workers, record)
    entered = [
        (t, player_for(c, t.problem), label) for t in tasks for label, c in contestants.items()
    ]
    if (cores := core_count(workers)) > 1 and len(contestants) > 1:
        trial = Trial.empty(tasks[0], 0, range(min(max(int(runs) // cores, 1), 32)), record)
        players = [each for _, each, _ in entered[: len(contestants)]]
        calls = (each.first_call(trial) for each in players if isinstance(each, CompiledPlayer))
        compile_ahead(calls, cores - 1)
    results = [play(*entry, runs, seed, workers, progress, record=record) for entry in entered]
    return Comparison(results, left_out)


def labelled(
    agents: Any, tasks: list[Task], runs: int, identifies: bool = False
) -> tuple[dict[str, Contestant], dict[str, str]]:
    """Return the contestants by their labels, and why the default list left others out."""
    left_out: dict[str, str] = {}
    if agents is None:
        agents, left_out = default_lineup(tasks, runs, identifies)
    if isinstance(agents, Mapping):
        contestants = {str(label): contestant for label, contestant in agents.items()}
    else:
        contestants = {}
        is_list = np.iterable(agents) and not isinstance(agents, str)
        for contestant in agents if is_list else [agents]:
            label, copies = name_of(contestant), 1
            while label in contestants:
                copies += 1
                label = f"{name_of(contestant)} ({copies})"
            contestants[label] = contestant
    if not contestants:
        raise InputError("There are no agents to compare. Pass a list such as ['ucb', 'auto'].")
    return contestants, left_out


def _tasks(env: Any, horizons: Any, options: dict[str, Any]) -> list[Task]:
    if horizons is None:
        return [make_task(env, **options)]
    if "horizon" in options:
        raise InputError("horizon= clashes with horizons=. Give only one.")
    listed = list(horizons) if np.iterable(horizons) and not isinstance(horizons, str) else []
    if not listed:
        raise InputError(f"horizons must be a list such as [100, 1000], not {horizons!r}.")
    # A hard id may refuse the default horizon, so it is built for one that was asked for.
    task = make_task(env, **options, **({"horizon": listed[0]} if isinstance(env, str) else {}))
    by_horizon = {each.problem.horizon: each for each in map(task.with_horizon, listed)}
    return [by_horizon[horizon] for horizon in sorted(by_horizon)]
