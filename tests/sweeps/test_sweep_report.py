import csv
import html.parser
import os
import re

import numpy as np
import pytest
from scipy import stats

import qbandit_gym
from qbandit_gym import load, theory
from qbandit_gym.reports import figures
from qbandit_gym.reports.ranking import standings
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
    page = Page(qbandit_gym.report("out"))

    assert not page.tags & {"script", "b", "i", "link"}
    assert all(link.startswith(("data:image/png", "#")) for link in page.links)
    assert all(name in page.text for name in [*names, "</title><i>", "no <b>luck</b>"])
    assert f"Not significantly different from {names[1]}" in page.text
    files = sorted(set(os.listdir("out/figures")) - {"mine.png"})
    assert [name[-3:] for name in files] == ["pdf", "png"] * 3
    assert all(re.fullmatch(r"[\w-]+\.p(df|ng)", name) for name in files)
    assert os.path.exists("out/figures/mine.png")
    for table in ("summary.csv", "ranking.csv"):
        with open(f"out/{table}", encoding="utf-8") as file:
            assert f"'{names[1]}" in [row["agent"] for row in csv.DictReader(file)]
    assert load("out", per="cell").agent.tolist() == [*names, "x"]


def lines_of(figure):
    return {line.get_label(): line.get_xydata() for line in figure.axes[0].lines}


def test_growth_figures_hold_the_means_of_their_settings(desk):
    problems = [{"horizon": [10, 40]}, {"n_qubits": 2, "n_arms": [3, 9]}, {"n_qubits": [1, 2]}]
    desk.sweep(problems=problems, agents=["random"])
    series = list(figures.series_in(contests_in(Folder("out"))))
    assert [(each.size, list(each.contests)) for each in series] == [
        ("horizon", [10, 40]),
        ("n_arms", [3, 9, 15]),
        ("dim", [2, 4]),
    ]
    drawn = lines_of(figures.growth(series[0], "regret", {"random": {}}))
    means = load("out", horizon=[10, 40]).groupby("horizon").regret.mean()
    slope = np.log(means[40] / means[10]) / np.log(4)
    np.testing.assert_allclose(drawn[f"random (slope {slope:.2f})"], list(means.items()))


def test_a_bound_follows_the_algorithm_and_not_the_label(desk):
    def marks(**study):
        desk.sweep(horizon=5000, state=np.array([0.6, 0.8]), **study)
        (contest,) = contests_in(Folder("out"))
        stored = contest.read(curves=True)
        drawn = lines_of(figures.curves(contest, stored, "regret", {a: {} for a in stored}))
        return [points.tolist() for label, points in drawn.items() if "upper bound" in label]

    bound = theory.upper_bound(qbandit_gym.make_problem("PauliPure", horizon=5000), "ucb")
    assert marks(agents={"mine": "UCB"}) == [[[5000, bound]]]
    assert marks(agents={"ucb": "ucb(sigma=0)"}) == []


def test_the_leaderboard_scores_anyones_agent_beside_ours(desk, command, monkeypatch):
    suite = {"title": "Tiny", "horizon": 30, "runs": 8, "agents": ["random", "ucb"]}
    monkeypatch.setattr(parsing, "_read_toml", lambda path: suite | {"env": "PauliPure,Rank1Pure"})
    desk.write("a_b.py", "from qbandit_agents import Random\nclass _Mine(Random): pass")
    status, printed, _ = command("sweep", "standard", "--agents", "a_b:_Mine", "--workers", "1")
    assert status == 0
    assert (desk.path / "standard-suite/leaderboard.md").read_text("utf-8") in printed
    means = load("standard-suite", env="PauliPure").groupby("agent").regret.mean()
    share = 100 * means["ucb"] / means["random"]
    rows = [[cell.strip() for cell in line.split("|")[1:-1]] for line in printed.splitlines()]
    overall, detailed = (row for row in rows if row[:1] == ["ucb"])
    assert [cell.partition(" ±")[0] for cell in overall] == [
        "ucb",
        "–",
        f"{share:.2f}",
        "–",
        "1 of 2",
    ]
    assert detailed[1].endswith(f"({share:.1f}%)")
    assert [r"a_b:\_Mine", "100.00", "100.00", "100.00", "2 of 2"] in rows

    assert command("report", "standard-suite", "--max-problems", "1")[0] == 0
    page = Page(desk.path / "standard-suite/report.html")
    assert f"({share:.1f}%)" in page.text and "This page shows 1 of the settings" in page.text
