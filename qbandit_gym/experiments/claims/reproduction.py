"""Run the results, and write the measured Table I."""

import collections
import csv
import dataclasses
import functools
import os
from collections.abc import Iterable, Iterator, Mapping, Sequence
from pathlib import Path
from typing import Any

from qbandit_gym.checks import InputError, one_of, whole_number
from qbandit_gym.experiments.canvas import save_figure
from qbandit_gym.experiments.claims.figures import figure_of
from qbandit_gym.experiments.claims.findings import Finding, exponent_of, loss, scope
from qbandit_gym.experiments.claims.measurement import Bench, Panel
from qbandit_gym.experiments.claims.results import AGENTS, RESULTS, WORK_ORDER
from qbandit_gym.experiments.claims.verdicts import CONFIDENCE, Claim, ClaimKind, Verdict
from qbandit_gym.experiments.contestants import name_of
from qbandit_gym.experiments.simulation import core_count
from qbandit_gym.experiments.tables import markdown_table, number, with_error
from qbandit_gym.play.workers.processes import code_behind, map_in_processes
from qbandit_gym.progress import progress_bar
from qbandit_gym.registry import Named, find

_TABLE = ("Result", "Problem", "Lower bound", "Agent", "Regret ± s.e.", "Upper bound", "Exponent")
_KINDS = {
    ClaimKind.CLAIM: "Claims about agents",
    ClaimKind.CHECK: "Checks of the environments",
    ClaimKind.MEASUREMENT: "Measurements that are no claim",
}
_POINTS = (
    *("result", "env", "states", "metric", "horizon", "n_arms", "dim", "agent", "runs"),
    *("lower_bound", "mean", "sem", "upper_bound"),
)


@dataclasses.dataclass(frozen=True)
class Reproduction:
    """The findings of one run. Printing it gives Markdown."""

    findings: list[Finding]
    stand_ins: Mapping[str, str]
    quick: bool

    @property
    def claims(self) -> list[Claim]:
        return [claim for finding in self.findings for claim in finding.claims]

    @property
    def failed(self) -> list[Claim]:
        """The claims and checks that fail, then those that a full run leaves inconclusive."""
        verdicts = [Verdict.FAILS] if self.quick else [Verdict.FAILS, Verdict.INCONCLUSIVE]
        return [claim for bad in verdicts for claim in self.claims if claim.verdict is bad]

    def tally(self, kind: ClaimKind) -> str:
        """Count the verdicts on one kind of statement."""
        counts = collections.Counter(claim.verdict for claim in self.claims if claim.kind is kind)
        return "; ".join(f"{verdict}: {count}" for verdict, count in counts.most_common()) or "none"

    def table(self) -> str:
        """Return Table I as measured, at the largest size of each experiment."""
        rows = [row for f in self.findings for p in f.panels for row in _table_rows(f.result, p)]
        tallies = "\n".join(f"- {heading} ({self.tally(kind)})" for kind, heading in _KINDS.items())
        swaps = "".join(f" `{new}` played for `{old}`." for old, new in self.stand_ins.items())
        table = markdown_table(_TABLE, rows, len(_TABLE))
        return (
            f"{table}\n\nExponents are fitted over all sizes, with "
            f"{CONFIDENCE:.0%} intervals.{swaps}\n\n{tallies}"
        )

    def __str__(self) -> str:
        tables = []
        for kind, heading in _KINDS.items():
            header = ("Result", heading, "Measured", f"{CONFIDENCE:.0%} interval", "Verdict")
            rows = [
                (c.result, c.claim, f"{c.measured:.3g}", f"{c.low:.3g} to {c.high:.3g}", c.verdict)
                for c in self.claims
                if c.kind is kind
            ]
            tables += [markdown_table(header, rows, len(header))] if rows else []
        return "\n\n".join([*tables, self.table()])

    def write_tables(self, folder: Path) -> None:
        """Write claims.csv, measurements.csv and table.md."""
        _write_csv(folder / "claims.csv", Claim._fields, self.claims)
        points = (row for f in self.findings for p in f.panels for row in _point_rows(f.result, p))
        _write_csv(folder / "measurements.csv", _POINTS, points)
        (folder / "table.md").write_text(f"{self.table()}\n", encoding="utf-8")


def reproduce(
    results: Iterable[int | str] | None = None,
    *,
    quick: bool = False,
    seed: int = 0,
    out: str | os.PathLike[str] | None = None,
    stand_ins: Mapping[str, Any] | None = None,
    workers: int | None = None,
    progress: bool | None = False,
) -> Reproduction:
    """Measure the paper's results, and judge each claim.

    Args:
        results: Some of 1 to 8 and "pure". Default: all.
        quick: Use fewer runs, agents and rounds.
        out: A folder for the tables and figures.
        stand_ins: Contestants to play in place of built-in agents, as in {"ucb": MyAgent}.
            Each is held to the claims about the agent it replaces.
    """
    typed = [results] if isinstance(results, int | str) else results
    chosen = {one_of("result", str(name).strip().lower(), RESULTS) for name in typed or RESULTS}
    stand_ins = dict(stand_ins or {})
    for replaced, contestant in stand_ins.items():
        one_of("agent to replace", replaced, AGENTS)
        if _is_name(contestant):
            find(Named.parse(contestant).name)  # a misspelt name should not cost minutes
    cores = core_count(workers)
    processes = min(cores, len(chosen))  # not threads alone, which cannot compile side by side
    bench = Bench(quick, whole_number("seed", seed, 0), cores // processes, stand_ins)
    folder = None if out is None else _made_folder(Path(out))

    names = [name for name in WORK_ORDER if name in chosen]
    code = code_behind(*(Named.parse(c) if _is_name(c) else c for c in stand_ins.values()))
    done = map_in_processes(functools.partial(_find, bench, folder), names, code, processes)
    bar = progress_bar(progress, done, "reproducing", len(names), unit=" results")
    labels = {replaced: name_of(contestant) for replaced, contestant in stand_ins.items()}
    reproduction = Reproduction(sorted(bar, key=lambda finding: finding.result), labels, quick)
    if folder:
        reproduction.write_tables(folder)
    return reproduction


def _is_name(contestant: Any) -> bool:
    return isinstance(contestant, str) and not contestant.lower().endswith(".zip")


def _find(bench: Bench, folder: Path | None, name: str) -> Finding:
    finding = RESULTS[name](bench)
    if folder:
        save_figure(figure_of(finding), folder / f"result-{name}.png")
    return finding


def _made_folder(folder: Path) -> Path:
    folder = folder.expanduser()
    try:
        folder.mkdir(parents=True, exist_ok=True)
    except OSError as error:
        raise InputError(
            f"Cannot make the folder {folder}: {error.strerror}. Choose another for the output."
        ) from None
    if not os.access(folder, os.W_OK):
        raise InputError(f"Cannot write in the folder {folder}. Choose another for the output.")
    return folder


def _table_rows(result: str, panel: Panel) -> Iterator[tuple[str, ...]]:
    experiment = panel.experiment
    floors = "; ".join(f"{number(b.value)} ({b.source})" for b in panel.lower_bounds(-1))
    unusual = f", {loss(panel)}" * (experiment.metric != "regret")
    lead = result, f"{scope(panel, [-1])} ({experiment.states}{unusual})", floors
    for agent, points in panel.regret.items():
        bound = panel.upper_bound(agent, -1)
        ceiling = "" if bound is None else number(bound) if panel.bites(agent, -1) else "vacuous"
        slope = exponent_of(panel, agent)
        power = (
            f"{slope.value:.3f} ± {slope.interval[1] - slope.value:.3f} in {experiment.variable}"
        )
        yield (*lead, agent, with_error(points[-1].value, points[-1].sem), ceiling, power)
        lead = "", "", ""


def _point_rows(result: str, panel: Panel) -> Iterator[tuple[Any, ...]]:
    experiment = panel.experiment
    for at, task in enumerate(panel.tasks):
        problem = task.problem
        setting = result, experiment.env, experiment.states, experiment.metric, problem.horizon
        sizes = problem.arms.n_arms, problem.dim
        floor = max((bound.value for bound in panel.lower_bounds(at)), default=None)
        for agent, points in panel.regret.items():
            mean, sem, runs = points[at]
            yield (*setting, *sizes, agent, runs, floor, mean, sem, panel.upper_bound(agent, at))


def _write_csv(path: Path, header: Sequence[str], rows: Iterable[Sequence[Any]]) -> None:
    with path.open("w", newline="", encoding="utf-8") as file:
        csv.writer(file).writerows([header, *rows])
