"""`report`: one self-contained page for a study, and its figures as PNG and PDF."""

import base64
import collections
import itertools
import os
import re
import warnings
from collections.abc import Iterable, Iterator, Mapping, Sequence
from pathlib import Path
from typing import TYPE_CHECKING, Any, NamedTuple

from qbandit_gym.checks import InputError, one_of, whole_number
from qbandit_gym.experiments.ranking import Standing, results_table
from qbandit_gym.experiments.tables import number, with_error
from qbandit_gym.progress import progress_bar
from qbandit_gym.sweeps import leaderboard
from qbandit_gym.sweeps.account import error_in, grouped
from qbandit_gym.sweeps.contests import Contest, contests_in
from qbandit_gym.sweeps.store.folder import Folder
from qbandit_gym.sweeps.store.settings import Cell
from qbandit_gym.sweeps.store.summaries import skipped, write_csv

if TYPE_CHECKING:
    from matplotlib.axes import Axes

MAX_PROBLEMS = 20
_LISTED_FIGURE = re.compile(r"<figcaption>figures/([\w.-]+)\.pdf<")
_RANKING_COLUMNS = ("problem", "agent", "other", "runs", "difference", "low", "high", "significant")


class Picture(NamedTuple):
    caption: str
    stem: str
    png: str  # in base64


def report(
    folder: str | os.PathLike[str],
    *,
    max_problems: int = MAX_PROBLEMS,
    scale: str = "auto",
    progress: bool | None = None,
) -> Path:
    """Write report.html, table.tex, ranking.csv and figures/ into a study; return the page's path.

    Args:
        max_problems: Draw at most so many settings, longest horizons first, and as many growth
            figures. table.tex and ranking.csv have them all.
        scale: "linear" or "log" for both axes of the plots, as in `Comparison.plot`.
        progress: Whether to show a bar; None shows one on a terminal.
    """
    import jinja2

    from qbandit_gym.experiments import plots
    from qbandit_gym.reports import figures

    limit = whole_number("max_problems", max_problems, 1)
    one_of("scale", scale, plots.SCALES)
    study = Folder.existing(folder)
    heading, everything = study.heading(), contests_in(study)
    contests = [contest for contest in everything if contest.finals]
    if not contests:
        raise InputError(f"{folder} has no finished runs yet. Run the sweep first.")
    agents = [*dict.fromkeys(cell["agent"] for contest in everything for cell in contest.cells)]
    styles = plots.styles_for(agents)
    longest = set(sorted(contests, key=lambda contest: -contest.setting["horizon"])[:limit])
    all_series = list(figures.series_in(contests))
    series = _some_of_each_size(all_series, limit)

    shown = [contest for contest in contests if contest in longest]
    ranked = {contest: contest.standings() for contest in contests}
    boards = [*leaderboard.boards(everything)] if heading["suite"] else []

    path, gallery = study.path / "report.html", _Gallery(study.path / "figures")
    summary = gallery.add("", [("summary", figures.summary(boards))] if boards else [])
    sections, growth = [], []
    with progress_bar(progress, total=len(shown) + len(series)) as bar:
        for contest in shown:
            pictures = gallery.add(contest.name(), figures.of_setting(contest, styles, scale))
            sections.append((contest.name(), contest.setting, ranked[contest], pictures))
            bar.update()
        for each in series:
            growth += gallery.add(each.name, figures.of_series(each, styles, scale))
            bar.update()
    with open(study.path / "ranking.csv", "w", encoding="utf-8", newline="") as file:
        write_csv(file, _RANKING_COLUMNS, _ranking_rows(ranked))
    table = results_table({contest.name(): ranked[contest] for contest in contests}, agents)
    (study.path / "table.tex").write_text(table.latex(), encoding="utf-8", errors="replace")

    environment = jinja2.Environment(
        loader=jinja2.PackageLoader(__package__, "."),
        autoescape=True,
        undefined=jinja2.StrictUndefined,
    )
    page = environment.get_template("report.html.jinja").render(
        title=heading["title"],
        n_settings=len(contests),
        n_agents=len(agents),
        n_series_left_out=len(all_series) - len(series),
        seeds=sorted({contest.setting["seed"] for contest in contests}),
        libraries=_libraries(contests),
        leaderboard=leaderboard.tables(everything) if heading["suite"] else [],
        table=results_table({c.name(): ranked[c] for c in shown}, agents),
        summary=summary,
        sections=sections,
        growth=growth,
        incomplete=grouped(_incomplete(everything)),
        skipped=grouped(skipped(study.cells())),
        number=number,
        with_error=with_error,
    )
    gallery.remove_outdated(path.read_text("utf-8", "replace") if path.exists() else "")
    path.write_text(page, encoding="utf-8", errors="replace")
    return path


class _Gallery:
    """Saves figures under names that are safe and easy to type, whatever the user's names are."""

    def __init__(self, folder: Path) -> None:
        self._folder = folder
        self._stems: set[str] = set()
        folder.mkdir(exist_ok=True)

    def add(self, subject: str, drawn: Iterable[tuple[str, "Axes"]]) -> list[Picture]:
        with warnings.catch_warnings():
            warnings.filterwarnings("ignore", "Glyph .* missing")  # the page has the name as text
            return [self._saved(ax.figure, subject, kind) for kind, ax in drawn]

    def _saved(self, figure: Any, subject: str, kind: str) -> Picture:
        brief = re.sub(r"#[0-9a-f]+|=(?=\d)", "", subject)  # no digests, and n_qubits2
        words = re.findall(r"[a-z0-9_]+(?:\.\d+)?", f"{brief[:120]} {kind[:60]}".lower())
        stems = ("-".join([*words, *[str(n)] * (n > 1)]) for n in itertools.count(1))
        stem = next(stem for stem in stems if stem not in self._stems)
        self._stems.add(stem)
        figure.savefig(self._folder / f"{stem}.png")
        figure.set_layout_engine("none")  # it is laid out now, and that is half the work
        figure.savefig(self._folder / f"{stem}.pdf", metadata={"CreationDate": None})
        png = base64.b64encode((self._folder / f"{stem}.png").read_bytes()).decode()
        return Picture(f"{subject} {kind}".strip(), stem, png)

    def remove_outdated(self, earlier_page: str) -> None:
        """Only what the earlier page lists is ours to remove."""
        for stem in {*_LISTED_FIGURE.findall(earlier_page)} - self._stems:
            for suffix in ("png", "pdf"):
                (self._folder / f"{stem}.{suffix}").unlink(missing_ok=True)


def _some_of_each_size(series: Sequence[Any], limit: int) -> list[Any]:
    """Take turns among horizon, arms and dimension, so that the limit drops none of the three."""
    turns: collections.Counter[str] = collections.Counter()
    places = []
    for place, each in enumerate(series):
        turns[each.size] += 1
        places.append((turns[each.size], place))
    return [series[place] for place in sorted(place for _, place in sorted(places)[:limit])]


def _ranking_rows(ranked: Mapping[Contest, list[Standing]]) -> Iterator[dict[str, Any]]:
    for contest, standings in ranked.items():
        for place, standing in enumerate(standings):
            for each in standing.differences[:place]:
                pair = contest.name(), standing.agent, each.other, standing.runs
                figures = each.mean, each.low, each.high, each.is_significant
                yield dict(zip(_RANKING_COLUMNS, (*pair, *figures)))


def _incomplete(contests: Sequence[Contest]) -> Iterator[tuple[Cell, str]]:
    for contest in contests:
        for cell in contest.cells:
            stored = contest.finals.get(cell["agent"])
            if stored is None and (path := contest.folder.failure_path(cell["cell"])).exists():
                yield cell, f"Failed, and left out: {error_in(path.read_text('utf-8'))}"
            elif stored is None or len(stored.seeds) < cell["runs"]:
                yield cell, "Unfinished: run the sweep again."


def _libraries(contests: Sequence[Contest]) -> list[str]:
    used = (v for c in contests for cell in c.cells for v in c.folder.libraries(cell))
    return list(dict.fromkeys(", ".join(f"{k} {v}" for k, v in each.items()) for each in used))
