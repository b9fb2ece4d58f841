import re

import numpy as np
import pytest
from matplotlib import image, pyplot
from matplotlib.figure import Figure
from scipy import stats

from plain import make
from qbandit_agents import UCB
from qbandit_gym import InputError, compare, simulate, theory
from qbandit_gym.experiments.tables import with_error


def test_a_study_holds_what_simulate_gives():
    study = compare(
        "PauliMixed", {"mine": UCB, "chance": "random"}, n_qubits=2, horizons=[300, 100]
    )
    frame = study.to_frame().set_index(["agent", "horizon"])
    for horizon in (100, 300):
        final = simulate("PauliMixed", "ucb", n_qubits=2, horizon=horizon).regret[:, -1]
        row = frame.loc["mine", horizon]
        assert (row.regret_mean, row.regret_sem) == pytest.approx((final.mean(), stats.sem(final)))
        assert (row.env, row.runs) == ("PauliMixed", 100)
    assert study["mine"] is study["mine", 300] and list(study) == ["mine", "chance"]
    assert (study["mine"].seeds == study["chance"].seeds).all()
    assert f"{study['mine'].mean():.1f} ± {study['mine'].sem():.1f}" in str(study)
    with pytest.raises(KeyError, match="Did you mean 'mine'"):
        study["mien"]


def test_horizons_rerun_a_made_environment_and_redraw_a_hard_family():
    study = compare(make("PauliMixedHard"), "ucb", horizons=[50])
    assert study["ucb"].mean() == simulate("PauliMixedHard", "ucb", horizon=50).mean()


def test_contestants_in_a_list_get_distinct_labels():
    env = make("PauliPure", horizon=5)
    study = compare(env, ["ucb", UCB, UCB(env, sigma=2), lambda p: UCB(p)], runs=2)
    assert list(study) == ["ucb", "ucb (2)", "ucb(sigma=2)", "<lambda>"]


def test_mistakes_show_before_any_run_is_played():
    def never(rng):
        calls.append(rng)
        return [1, 0]

    calls = []
    with pytest.raises(InputError, match="cannot play"):
        compare("Rank1Pure", ["random", "ucb"], draw_from=never)
    assert len(calls) == 1  # only the trial draw that tells the dimension
    for options in ({"horizons": 100}, {"horizons": [5], "horizon": 5}, {"agents": []}):
        with pytest.raises(InputError, match=next(iter(options))):
            compare("PauliPure", **options)


def test_the_plot_shows_means_bands_and_names_as_text(tmp_path):
    study = compare("Rank1Pure", {r"_cost in $\x$": "random"}, runs=10, horizon=50)
    figure = study.plot("trace_regret", path=tmp_path / "new" / "plot.png")
    (ax,) = figure.axes
    means = study[r"_cost in $\x$"].trace_regret.mean(axis=0)
    np.testing.assert_allclose(ax.lines[0].get_ydata(), means)
    assert len(ax.collections) == 1 and "cost in" in ax.get_legend().get_texts()[0].get_text()
    assert image.imread(tmp_path / "new" / "plot.png").std() > 0.05


def test_a_figure_that_cannot_be_written_is_named(tmp_path):
    with pytest.raises(InputError, match="Cannot write the figure .*too long"):
        compare("PauliPure", ["ucb"], runs=2, horizon=5).plot(path=tmp_path / f"{'a' * 300}.png")


def test_a_plot_over_horizons_goes_to_pyplot():
    study = compare("PauliPure", ["ucb"], runs=1, horizons=[10, 40_000])
    figure = study.plot(bounds=False)
    assert [label.get_text() for label in figure.axes[0].get_xticklabels()] == ["10", "40,000"]
    assert figure is pyplot.gcf() and figure.axes[0].lines[0].get_xdata().tolist() == [10, 40_000]
    pyplot.close(figure)
    with pytest.raises(InputError, match="only Rank1Pure"):
        study.plot("trace_regret")


def test_tables_put_the_best_and_its_ties_in_bold():
    agents = {"a|b": "ucb", "[twin]_1": "ucb", "50% luck": "random"}
    study = compare("PauliPure", agents, runs=40, horizons=[100, 200])
    best, worst = (
        with_error(study[name].mean(), study[name].sem()) for name in ("a|b", "50% luck")
    )
    header, _, *rows = (" ".join(line.split()) for line in study.to_markdown().splitlines())
    assert header == "| PauliPure | horizon=100 | horizon=200 |"
    assert rows[0].startswith(r"| a\|b | **") and rows[1].endswith(f"| **{best}** |")
    assert rows[2].endswith(f"| {worst} |")
    latex = " ".join(study.to_latex().split())
    assert latex.count(r"\textbf{") == 4 and r"{[}twin]\_1 &" in latex and r"50\% luck" in latex
    with pytest.raises(InputError, match="not recorded"):
        study.to_latex("simple_regret")


def test_a_wide_table_is_cut_to_fit_a_page():
    latex = compare("PauliPure", ["random"] * 5, runs=2, horizons=range(1, 7)).to_latex()
    columns = re.findall(r"begin{tabular}{l(r+)}", latex)
    assert len(columns) > 1 and "".join(columns) == "r" * 5


@pytest.mark.parametrize(
    ("scale", "scales"),
    [("auto", ("linear", "log")), ("linear", ("linear", "linear")), ("log", ("log", "log"))],
)
def test_a_plot_fits_a_column_on_any_scale(scale, scales, tmp_path):
    agents = {"a long name for an agent, " * 4: "ucb", "random": "random"}
    figure = compare("PauliPure", agents, runs=20, horizon=10_000).plot(scale=scale)
    figure.savefig(tmp_path / "plot.pdf")
    assert b"/Type3" not in (tmp_path / "plot.pdf").read_bytes()
    (ax,), (width, height) = figure.axes, figure.get_size_inches()
    figure.draw_without_rendering()
    pyplot.close(figure)
    box = figure.get_tightbbox()
    assert width <= 3.5 and min(box.min) >= 0 and box.x1 <= width and box.y1 <= height
    assert (ax.get_xscale(), ax.get_yscale()) == scales
    assert ax.transData.transform((30, 1))[0] < ax.bbox.x0 + 0.1 * ax.bbox.width
    low, high = ax.get_ylim()
    assert sum(low <= tick <= high for tick in ax.get_yticks()) >= 2


@pytest.mark.parametrize(("horizon", "is_shown"), [(4000, False), (50_000, True)])
def test_a_bound_above_random_play_is_drawn_only_on_request(horizon, is_shown):
    study = compare("PauliPure", ["ucb"], runs=20, horizon=horizon)
    bound = theory.upper_bound(study["ucb"].task, "ucb")
    assert (bound < compare("PauliPure", ["random"], horizon=horizon)["random"].mean()) == is_shown
    for bounds, marks in ((True, is_shown), ("all", 1), (False, 0)):
        assert len(study.plot(ax=Figure().subplots(), bounds=bounds).axes[0].lines) == 1 + marks
