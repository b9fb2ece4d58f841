import numpy as np
import pytest
from matplotlib import image, pyplot
from scipy import stats

from plain import make
from qbandit_agents import UCB
from qbandit_gym import InputError, compare, simulate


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
    study = compare("PauliPure", ["ucb"], runs=1, horizons=[10, 100])
    figure = study.plot()
    assert figure is pyplot.gcf() and figure.axes[0].lines[0].get_xdata().tolist() == [10, 100]
    pyplot.close(figure)
    with pytest.raises(InputError, match="only Rank1Pure"):
        study.plot("trace_regret")
