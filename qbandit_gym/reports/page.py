"""`report`: one self-contained page for a study, and its figures as PNG and PDF."""

import base64
import collections
import os
import re
import warnings
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import TYPE_CHECKING, Any, NamedTuple

from qbandit_gym.checks import InputError, whole_number
from qbandit_gym.experiments.tables import number, with_error
from qbandit_gym.play.scores import METRICS
from qbandit_gym.play.workers.identity import digest_of
from qbandit_gym.progress import progress_bar
from qbandit_gym.reports.ranking import standings
from qbandit_gym.sweeps import leaderboard
from qbandit_gym.sweeps.account import error_in, grouped
from qbandit_gym.sweeps.contests import Contest, contests_in
from qbandit_gym.sweeps.store.folder import Folder
from qbandit_gym.sweeps.store.settings import Cell
from qbandit_gym.sweeps.store.summaries import skipped, write_csv

if TYPE_CHECKING:
    from matplotlib.figure import Figure

MAX_PROBLEMS = 20
_OUR_FIGURE = re.compile(r".*-[0-9a-f]{8}\.(png|pdf)")
_RANKING_COLUMNS = ("problem", "agent", "other", "runs", "difference", "low", "high", "significant")


class Picture(NamedTuple):
    caption: str
    stem: str
    png: str  # in base64


def report(
    folder: str | os.PathLike[str],
    *,
    max_problems: int = MAX_PROBLEMS,
    progress: bool | None = None,
) -> Path:
    """Write report.html, ranking.csv and figures/ into a study's folder; return the page's path.

    Args:
        max_problems: Draw at most so many settings, longest horizons first, and as many growth
            figures. ranking.csv has them all.
        progress: Whether to show a bar; None shows one on a terminal.
    """
    import jinja2

    from qbandit_gym.experiments import plots
    from qbandit_gym.reports import figures

    limit = whole_number("max_problems", max_problems, 1)
    study = Folder.existing(folder)
    heading, everything = study.heading(), contests_in(study)
    contests = [contest for contest in everything if contest.finals]
    if not contests:
        raise InputError(f"{folder} has no finished runs yet. Run the sweep first.")
    agents = dict.fromkeys(cell["agent"] for contest in everything for cell in contest.cells)
    styles = {agent: plots.style_of(position) for position, agent in enumerate(agents)}
    longest = set(sorted(contests, key=lambda contest: -contest.setting["horizon"])[:limit])
    all_series = list(figures.series_in(contests))
    series = _some_of_each_size(all_series, limit)

    gallery = _Gallery(study.path / "figures")
    with progress_bar(progress, total=len(longest) + len(series)) as bar:
        sections, growth = [], []
        for contest in (contest for contest in contests if contest in longest):
            sections.append(_section(contest, styles, gallery))
            bar.update()
        for each in series:
            for metric in METRICS:
                if figure := figures.growth(each, metric, styles):
                    kind = f"{metric} by {each.size}"
                    growth.append(gallery.add(figure, each.name, kind, [*each.contests]))
            bar.update()
    gallery.remove_outdated()
    with open(study.path / "ranking.csv", "w", encoding="utf-8", newline="") as file:
        write_csv(file, _RANKING_COLUMNS, _ranking_rows(contests))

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
        sections=sections,
        growth=growth,
        incomplete=grouped(_incomplete(everything)),
        skipped=grouped(skipped(study.cells())),
        number=number,
        with_error=with_error,
    )
    path = study.path / "report.html"
    path.write_text(page, encoding="utf-8", errors="replace")
    return path


def _section(contest: Contest, styles: Any, gallery: "_Gallery") -> dict[str, Any]:
    from qbandit_gym.reports import figures

    stored, name = contest.read(curves=True), contest.name()
    ranked = standings(contest.paired_finals())
    drawn = {
        f"{metric} curves": figures.curves(contest, stored, metric, styles)
        for metric in METRICS
        if all(getattr(own, metric) is not None for own in stored.values())
    }
    if all(own.counts is not None for own in stored.values()):
        drawn["counts"] = figures.counts(contest, stored, styles)
    drawn["spread"] = figures.spread(contest, stored, styles)
    if len(ranked) > 1:
        drawn["ranking"] = figures.ranking(contest, ranked, styles)
    key = contest.setting["setting"]
    pictures = [gallery.add(figure, name, kind, key) for kind, figure in drawn.items()]
    return {"name": name, "setting": contest.setting, "standings": ranked, "pictures": pictures}


class _Gallery:
    """Saves figures under names that are safe whatever the user's names are."""

    def __init__(self, folder: Path) -> None:
        self._folder = folder
        self._stems: set[str] = set()
        folder.mkdir(exist_ok=True)

    def add(self, figure: "Figure", subject: str, kind: str, key: Any) -> Picture:
        import matplotlib

        words = re.findall(r"[A-Za-z0-9_]+", f"{subject[:70]} {kind}")
        stem = "-".join([*words, digest_of([subject, kind, key])[:8]])
        self._stems.add(stem)
        # Many journals refuse Matplotlib's default Type 3 fonts.
        with warnings.catch_warnings(), matplotlib.rc_context({"pdf.fonttype": 42}):
            warnings.filterwarnings("ignore", "Glyph .* missing")  # the page has the name as text
            figure.savefig(self._folder / f"{stem}.png")
            figure.set_layout_engine("none")  # it is laid out now, and that is half the work
            figure.savefig(self._folder / f"{stem}.pdf", metadata={"CreationDate": None})
        png = base64.b64encode((self._folder / f"{stem}.png").read_bytes()).decode()
        return Picture(f"{subject}: {kind.replace('_regret', ' regret')}", stem, png)

    def remove_outdated(self) -> None:
        for path in self._folder.iterdir():
            if _OUR_FIGURE.fullmatch(path.name) and path.stem not in self._stems:
                path.unlink()


def _some_of_each_size(series: Sequence[Any], limit: int) -> list[Any]:
    """Take turns among horizon, arms and dimension, so that the limit drops none of the three."""
    turns: collections.Counter[str] = collections.Counter()
    places = []
    for place, each in enumerate(series):
        turns[each.size] += 1
        places.append((turns[each.size], place))
    return [series[place] for place in sorted(place for _, place in sorted(places)[:limit])]


def _ranking_rows(contests: Sequence[Contest]) -> Iterator[dict[str, Any]]:
    for contest in contests:
        for place, standing in enumerate(standings(contest.paired_finals())):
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
