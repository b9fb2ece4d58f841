import csv
import html.parser
import os

import numpy as np
import pytest
from scipy import stats

import qbandit_gym
from plain import make
from qbandit_gym import load, theory
from qbandit_gym.experiments import ranking
from qbandit_gym.experiments.plots import styles_for
from qbandit_gym.play.scores import Scores
from qbandit_gym.reports import figures
from qbandit_gym.sweeps import leaderboard
from qbandit_gym.sweeps.account import SweepWarning
from qbandit_gym.sweeps.contests import contests_in
from qbandit_gym.sweeps.store.folder import Folder
from qbandit_gym.sweeps.study import parsing


class Page(html.parser.HTMLParser):
    def __init__(self, path):
        super().__init__()
        self.tags, self.links, self.text = set(), [], ""
        self.feed(path.read_text(encoding="utf-8"))

    def handle_starttag(self, tag, attributes):
        self.tags.add(tag)
        self.links += [value for name, value in attributes if name in ("src", "href")]

    def handle_data(self, data):
        self.text += data


def scores_of(final, n_models=0):
    runs = np.arange(len(final))
    models = {"train_seeds": runs % n_models} if n_models else {}
    return Scores(runs, np.array([1]), {"regret": np.array(final)[:, None], **models})


def standings(finals):
    return ranking.standings({agent: scores_of(final) for agent, final in finals.items()})


def test_an_interval_is_that_of_the_paired_t_test():
    generator = np.random.default_rng(0)
    states = generator.exponential(100, 30)
    finals = {"worse": states + generator.normal(1, 1, 30), "better": states}
    best, second = standings(finals)
    expected = stats.ttest_rel(finals["worse"], states).confidence_interval(0.95)
    (excess,) = second.differences
    assert (excess.low, excess.high) == pytest.approx(tuple(expected), abs=1e-6)
    assert (best.agent, best.rank, second.rank, best.ties) == ("better", 1, 2, [])
    assert stats.ttest_ind(finals["worse"], states).pvalue > 0.5  # unpaired, nothing would show


def test_equal_agents_are_told_apart_in_at_most_one_study_in_twenty():
    generator = np.random.default_rng(1)
    alarms = [
        any(len(each.ties) < 4 for each in standings(dict(zip("abcde", finals))))
        for finals in generator.normal(10, 1, (600, 5, 20))
    ]
    assert 0.01 < np.mean(alarms) < 0.06  # uncorrected intervals give 0.27


@pytest.mark.parametrize(("ours", "theirs"), [(5, 0), (5, 5), (5, 3)])
def test_intervals_cover_the_luck_of_training(ours, theirs):
    generator = np.random.default_rng(3)

    def learner(states, n_models):
        luck = np.resize(generator.normal(0, 1, n_models), 60) if n_models else 0
        return scores_of(states + luck + generator.normal(0, 1, 60), n_models)

    def alarm():
        states = generator.normal(20, 2, 60)
        return not ranking.standings({"a": learner(states, ours), "b": learner(states, theirs)})[
            0
        ].ties

    assert np.mean([alarm() for _ in range(400)]) < 0.07  # over states alone, about 0.4
    apart = {"a": learner(np.full(60, 20), ours), "b": learner(np.full(60, 30), theirs)}
    assert not ranking.standings(apart)[0].ties


def test_the_error_of_a_slope_matches_its_scatter():
    sizes, sems = np.array([10, 100, 3000]), np.array([0.2, 0.1, 3])
    draws = np.random.default_rng(4).normal(sizes**0.5, sems, (2000, 3))
    slopes, errors = np.array([ranking.log_slope(sizes, means, sems) for means in draws]).T
    assert (slopes.mean(), errors.mean()) == pytest.approx((0.5, slopes.std()), rel=0.05)


@pytest.mark.parametrize("finals", [([1.0], [9.0]), ([0.3] * 3, [0.1 + 0.2] * 3)])
def test_one_run_or_rounding_is_no_significant_difference(finals):
    ranked = standings(dict(zip("ab", map(np.array, finals))))
    assert {each.agent: each.ties for each in ranked} == {"a": ["b"], "b": ["a"]}


def test_the_error_of_a_mean_share_matches_its_scatter():
    generator = np.random.default_rng(2)

    def suite():
        baseline, luck = generator.uniform(1, 3, 100), generator.uniform(0, 1, 100)
        scores = [leaderboard.Share(luck * baseline * k, baseline) for k in (0.2, 0.8)]
        return leaderboard.mean_share(scores)

    shares, errors = np.array([suite() for _ in range(1000)]).T
    assert shares.mean() == pytest.approx(0.2, abs=0.002)
    assert errors.mean() == pytest.approx(shares.std(), rel=0.07)


def test_names_stay_text_in_the_page_the_figures_and_the_csv_files(desk):
    names = ["<script>alert(1)</script>", r"=1+$\nope{$", "../_up 日本", "_hidden"]
    agents = dict(zip(names, ["ucb", "ucb", "random", "ucb(sigma=9)"])) | {"x": "dice:Raises"}
    with pytest.warns(SweepWarning):
        desk.sweep(agents=agents, title="</title><i>", runs=40, horizon=100, paulis=["-X", "Z"])
    desk.write("out/figures/mine.png", "")
    desk.write("out/figures/outdated-0123abcd.png", "")
    desk.write("out/report.html", "<figcaption>figures/outdated-0123abcd.pdf</figcaption>")
    page = Page(qbandit_gym.report("out"))

    assert not page.tags & {"script", "b", "i", "link"}
    assert all(link.startswith(("data:image/png", "#")) for link in page.links)
    assert all(name in page.text for name in [*names, "</title><i>", "no <b>luck</b>"])
    assert f"Not significantly different from {names[1]}" in page.text
    files = sorted(set(os.listdir("out/figures")) - {"mine.png"})
    stems = [f"paulipure-paulis-x-z-horizon100-{kind}" for kind in ("ranking", "regret", "spread")]
    assert files == [f"{stem}.{suffix}" for stem in stems for suffix in ("pdf", "png")]
    assert b"/Type3" not in (desk.path / "out/figures" / files[0]).read_bytes()
    latex = (desk.path / "out/table.tex").read_text("utf-8")
    assert r"=1+\$\textbackslash{}nope\{\$" in latex and r"\_hidden" in latex
    assert page.text.index("ties in bold") < page.text.index("Settings")
    assert os.path.exists("out/figures/mine.png")
    for table in ("summary.csv", "ranking.csv"):
        with open(f"out/{table}", encoding="utf-8") as file:
            assert f"'{names[1]}" in [row["agent"] for row in csv.DictReader(file)]
    assert load("out", per="cell").agent.tolist() == [*names, "x"]


def lines_of(drawn, kind):
    return {
        " ".join(line.get_label().split()): line.get_xydata() for line in dict(drawn)[kind].lines
    }


def test_growth_figures_hold_the_means_of_their_settings(desk):
    problems = [{"horizon": [10, 30, 40]}, {"n_qubits": 2, "n_arms": [3, 9]}, {"n_qubits": [1, 2]}]
    desk.sweep(problems=problems, agents=["random"])
    series = list(figures.series_in(contests_in(Folder("out"))))
    assert [(each.size, list(each.contests)) for each in series] == [
        ("horizon", [10, 30, 40]),
        ("n_arms", [3, 9, 15]),
        ("dim", [2, 4]),
    ]
    styles = styles_for(["random"])
    ((label, points),) = lines_of(
        figures.of_series(series[0], styles, "auto"), "regret by horizon"
    ).items()
    means = load("out", horizon=[10, 30, 40]).groupby("horizon").regret.mean()
    assert label.startswith(
        f"random, slope {np.polyfit(*np.log([means.index, means]), 1)[0]:.2f} ± "
    )
    np.testing.assert_allclose(points, list(means.items()))
    assert [*lines_of(figures.of_series(series[2], styles, "auto"), "regret by dim")] == ["random"]


def test_a_grid_gives_regret_against_its_option_and_one_curve(desk):
    grid = {"name": "ucb", "grid": {"sigma": [2, 0.1, 0.5], "delta": [0.1, 0.5]}}
    desk.sweep(agents=["random", grid], horizon=200)
    (contest,) = contests_in(Folder("out"))
    drawn = dict(figures.of_setting(contest, styles_for(contest.finals), "auto"))
    assert [*drawn] == ["regret", "ucb by sigma", "spread", "ranking"]
    cells, lines = load("out", per="cell"), lines_of(drawn, "ucb by sigma")
    assert [*lines] == ["delta=0.1", "delta=0.5", "random"]
    line = cells[cells.agent_delta == 0.5].sort_values("agent_sigma")
    np.testing.assert_allclose(lines["delta=0.5"], line[["agent_sigma", "regret_mean"]])
    best = cells.sort_values(["regret_mean", "agent"]).agent.iloc[0]
    assert [*lines_of(drawn, "regret")] == ["random", best]


def test_a_bound_follows_the_algorithm_and_not_the_label(desk):
    def marks(**study):
        desk.sweep(horizon=50_000, state=np.array([0.6, 0.8]), **study)
        (contest,) = contests_in(Folder("out"))
        drawn = lines_of(figures.of_setting(contest, styles_for(contest.finals), "auto"), "regret")
        return [points.tolist() for label, points in drawn.items() if "upper bound" in label]

    bound = theory.upper_bound(qbandit_gym.make_problem("PauliPure", horizon=50_000), "ucb")
    assert marks(agents={"mine": "UCB"}) == [[[50_000, bound]]]
    assert marks(agents={"ucb": "ucb(sigma=0)"}) == []


def rows_in(markdown):
    return [[cell.strip() for cell in line.split("|")[1:-1]] for line in markdown.splitlines()]


def test_the_leaderboard_scores_anyones_agent_by_capability(desk, command, monkeypatch):
    problems = [
        {"env": "PauliPure", "capability": "exploration", "tuned": ["ucb(sigma=0.3)"]},
        {
            "env": "PauliMixed",
            "capability": "noise",
            "depolarizing": 0.1,
            "tuned": "ucb(sigma=0.2)",
        },
        {"env": "Rank1Pure", "agents": ["random"]},
    ]
    suite = {"title": "Tiny", "horizon": 30, "runs": 8, "agents": ["random", "ucb"]}
    monkeypatch.setattr(parsing, "_read_toml", lambda path: suite | {"problems": problems})
    desk.write("a_b.py", "from qbandit_agents import Random\nclass _Mine(Random): pass")
    status, printed, _ = command("sweep", "standard", "--agents", "a_b:_Mine", "--workers", "1")
    assert status == 0
    assert (desk.path / "standard-suite/leaderboard.md").read_text("utf-8") in printed
    means = load("standard-suite").groupby(["agent", "env"]).regret.mean()
    rows = rows_in(printed)
    assert ["Agent", "all (2)", "exploration (1)", "noise (1)"] in rows
    for agent in ("ucb", "ucb, tuned"):
        mixed, pure = (100 * means[agent] / means["random"]).dropna()
        overall, detailed, _ = (row[1:] for row in rows if row[:1] == [agent])
        shares = [f"{share:.2f}" for share in (np.sqrt(mixed * pure), pure, mixed)]
        assert [cell.partition(" ±")[0] for cell in overall] == shares
        assert detailed[0].endswith(f"({pure:.1f}%)")
        least = theory.optimal_regret(make("PauliPure", horizon=30))
        assert detailed[1].startswith(f"{100 * (means[agent, 'PauliPure'] / least - 1):.0f} ±")
    assert ["optimum", f"{least:.3f}"] in [row[:2] for row in rows]
    assert [r"a_b:\_Mine", "100.00", "100.00", "100.00"] in rows

    assert command("report", "standard-suite", "--max-problems", "1")[0] == 0
    page = Page(desk.path / "standard-suite/report.html")
    assert f"({pure:.1f}%)" in page.text and "This page shows 1 of the settings" in page.text
    assert (desk.path / "standard-suite/figures/summary.pdf").exists()


def test_auto_shares_a_row_with_the_agent_that_it_plays():
    rows = {"ucb": [2], "auto": [1], "bayes-index": [1], "mine": [2]}
    assert [*leaderboard.without_twin(rows)] == ["ucb", "auto (bayes-index)", "mine"]
    assert [*leaderboard.without_twin(rows | {"auto": [0]})] == [*rows]
