import re
import subprocess
import sys

import gymnasium as gym
import matplotlib
import numpy as np
import pytest
from matplotlib import pyplot

from qbandit_gym import bloch_state
from qbandit_gym.envs.rendering.scenes import MAX_COLUMNS

pytestmark = pytest.mark.filterwarnings("error")

SCENES = [
    ("PauliMixed", {}),
    ("PauliPure", {"n_qubits": 6}),
    ("ObservablesMixed", {"observables": [1e-24 * np.eye(2)]}),
    ("Rank1Mixed", {}),
    ("Rank1Pure", {"dim": 100}),
]


def started(name, mode, **options):
    env = gym.make(f"qbandit/{name}-v0", render_mode=mode, **options)
    env.reset(seed=0)
    env.action_space.seed(1)
    return env


def play(env, rounds):
    return [env.step(env.action_space.sample())[4] for _ in range(rounds)][-1]


def rows_of(text):
    return [line.split() for line in text.splitlines()[2:]]


@pytest.mark.parametrize(("name", "options"), SCENES)
def test_frames_are_fresh_images_of_one_size_and_each_episode_starts_afresh(name, options):
    env = started(name, "rgb_array", horizon=200, **options)
    first = env.render()
    play(env, 200)
    last = env.render()
    assert first.shape == last.shape == (416, 896, 3)
    assert first.dtype == np.uint8 and first.flags.c_contiguous
    assert (first != last).any()
    env.reset(seed=0)
    np.testing.assert_array_equal(env.render(), first)


def test_text_lists_the_pulls_means_and_regret():
    env = started("PauliMixed", "ansi", state=bloch_state(0.6, 0, -0.2))
    for arm in [0, 0, 0, 1, 2, 2]:
        env.step(arm)
    text = env.render()
    assert text.splitlines()[0] == "PauliMixed, horizon 1,000: round 6, regret 2.2"
    rows = rows_of(text)
    assert [(row[0], row[2], len(row[3])) for row in rows] == [
        ("X", "3", 30),
        ("Y", "1", 10),
        ("Z", "2", 20),
    ]
    assert [float(row[1].rstrip("*")) for row in rows] == pytest.approx([0.6, 0, -0.2])
    assert [row[1].endswith("*") for row in rows] == [True, False, False]


@pytest.mark.parametrize("n_arms", [MAX_COLUMNS + 1, 4095])
def test_many_arms_are_grouped_by_rank_with_the_best_alone(n_arms):
    env = started("PauliPure", "ansi", n_qubits=6, n_arms=n_arms, per_arm_info=True)
    gaps = env.reset(seed=0)[1]["gaps"]
    for arm in [gaps.argmin()] * 3 + [gaps.argmax()] * 2:
        env.step(arm)
    rows = rows_of(env.render())
    assert [int(row[2]) for row in rows] == [3] + [0] * (MAX_COLUMNS - 2) + [2]
    assert [rows[0][0], rows[1][0][0]] == ["1", "2"]


def test_a_qubit_shows_both_bloch_vectors_and_noisy_means():
    env = started("Rank1Pure", "ansi", state=[1, 1j], depolarizing=0.2)
    env.step([1, 1, 0, 0])
    text = env.render()
    hidden, last = (list(map(float, row[2:])) for row in rows_of(text)[:2])
    assert (hidden, last) == ([0, 1, 0], [1, 0, 0])
    assert "0.500 (best 0.900)" in text


def test_a_qutrit_shows_the_weights_of_both_kets():
    env = started("Rank1Pure", "ansi", dim=3, state=[0.6, 0, 0.8j])
    env.step([0, 0, 2, 0, 0, 0])
    text = env.render()
    assert [row[1:3] for row in rows_of(text)[:3]] == [["0.36", "0"], ["0", "0"], ["0.64", "1"]]
    assert "0.640 (best 1.000)" in text


def test_the_sphere_puts_plus_y_to_the_right_and_plus_z_up():
    def centre_of_hidden_state(*vector):
        panel = started("Rank1Mixed", "rgb_array", state=bloch_state(*vector)).render()[70:, :480]
        return np.argwhere((panel == (0xD5, 0x5E, 0x00)).all(axis=2)).mean(axis=0)

    origin = centre_of_hidden_state(0, 0, 0)
    assert centre_of_hidden_state(0, 1, 0)[1] > origin[1] + 50
    assert centre_of_hidden_state(0, 0, 1)[0] < origin[0] - 50


def test_rendering_may_start_in_the_middle_of_an_episode():
    watched, unwatched = (started("PauliMixed", "ansi") for _ in range(2))
    for _ in range(50):
        play(watched, 1)
        watched.render()
    regret = play(unwatched, 50)["regret"]
    assert unwatched.render() == watched.render()
    assert float(re.search(r"regret (\S+)", unwatched.render())[1]) == pytest.approx(regret, 1e-4)


def test_a_reset_that_was_not_drawn_still_drops_the_old_curve():
    reused, fresh = (started("PauliMixed", "rgb_array") for _ in range(2))
    play(reused, 20)
    reused.render()
    reused.reset(seed=0)
    for env in (reused, fresh):
        for arm in [0, 1, 2] * 20:
            env.step(arm)
    np.testing.assert_array_equal(reused.render(), fresh.render())


def test_one_frame_at_the_end_shows_the_true_curve_of_the_whole_episode():
    env = started("PauliMixed", "ansi", horizon=5000)
    regret = [0.0]
    for _ in range(5000):
        regret.append(play(env, 1)["regret"])
    env.render()
    rounds, values = env.unwrapped._renderer.scene.curve
    assert len(rounds) <= 250
    assert (rounds[0], rounds[-1]) == (0, 5000) and (np.diff(rounds) <= 1 + rounds[:-1] / 25).all()
    np.testing.assert_array_equal(values, np.array(regret)[rounds.astype(int)])


def test_each_environment_of_a_vector_gets_its_own_frame():
    envs = gym.make_vec("qbandit/PauliMixed-v0", 2, render_mode="ansi")
    envs.reset(seed=[5, 0])
    envs.step(np.array([1, 2]))
    single = started("PauliMixed", "ansi")
    single.step(2)
    other, same = envs.render()
    assert same == single.render() != other


def test_the_users_style_neither_changes_frames_nor_is_changed():
    plain = started("PauliMixed", "rgb_array").render()
    with matplotlib.rc_context({"figure.dpi": 300, "figure.facecolor": "k", "font.size": 30}):
        np.testing.assert_array_equal(started("PauliMixed", "rgb_array").render(), plain)
        assert matplotlib.rcParams["font.size"] == 30


def test_human_mode_shows_the_frame_in_one_figure_until_closed():
    before = pyplot.get_fignums()
    env, twin = started("Rank1Pure", "human"), started("Rank1Pure", "rgb_array")
    twin.render()
    for each in (env, twin):
        play(each, 1)
    (number,) = set(pyplot.get_fignums()) - set(before)
    shown = pyplot.figure(number).axes[0].images[0].get_array()
    np.testing.assert_array_equal(shown, twin.render())

    pyplot.close(number)
    play(env, 1)
    assert pyplot.get_fignums() == before
    env.reset()
    assert len(pyplot.get_fignums()) == len(before) + 1
    env.close()
    env.close()
    assert pyplot.get_fignums() == before


def test_text_needs_no_matplotlib():
    script = (
        "import sys, gymnasium\n"
        "env = gymnasium.make('qbandit_gym:qbandit/PauliMixed-v0', render_mode='ansi')\n"
        "env.reset(); env.render()\n"
        "assert 'matplotlib' not in sys.modules"
    )
    subprocess.run([sys.executable, "-c", script], check=True)


@pytest.mark.parametrize(
    ("name", "row"),
    [
        ("PauliPure", ["Z", "-1", "0"]),
        ("Rank1Pure", ["hidden", "state", "+0.000", "+0.000", "-1.000"]),
    ],
)
def test_text_follows_a_state_that_moves(name, row):
    env = started(name, "ansi", trajectory=[[1, 0], [0, 1]], horizon=2)
    action = 0 if name == "PauliPure" else env.action_space.sample()
    env.step(action)
    assert row not in rows_of(env.render())
    env.step(action)
    assert row in rows_of(env.render())
