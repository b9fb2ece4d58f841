"""The baselines for a state that moves, against slow plain versions."""

import numpy as np
import pytest
from scipy import stats

from plain import make, play_episode
from qbandit_agents import DiscountedThompson, Dither, SlidingWindowUCB
from qbandit_gym import InputError, make_problem, simulate


@pytest.mark.parametrize("window", [2, 25])
def test_sliding_window_ucb_plays_the_largest_index_of_the_latest_rounds(window):
    env = make("PauliPure", drift=0.01, horizon=300)
    arms, rewards, _ = play_episode(env, SlidingWindowUCB(env, window=window, sigma=0.6), 0)
    arms, rewards = np.array(arms), np.array(rewards)
    for now, played in enumerate(arms):
        latest = slice(max(now - window, 0), now)
        seen = [rewards[latest][arms[latest] == arm] for arm in range(3)]
        indices = [
            each.mean() + 0.6 * np.sqrt(2 * np.log(window) / len(each)) if len(each) else np.inf
            for each in seen
        ]
        assert indices[played] >= max(indices) - 1e-9


def test_discounted_thompson_plays_each_arm_as_often_as_it_wins_a_draw():
    agent = DiscountedThompson(make_problem("PauliPure"), discount=0.9, weight=2)
    batches = [(0, 1, 9), (1, -1, 2), (2, 1, 1), (1, 1, 3), (0, -1, 2)]
    counts, played = np.zeros((3, 2)), []
    for arm, reward, shots in batches:
        for _ in range(shots):
            counts *= 0.9
            counts[arm, int(reward > 0)] += 2
    for seed in range(1000):
        agent.reset(seed=seed)
        for arm, reward, shots in batches:
            agent.tell(arm, [reward] * shots)
        played.append(agent.act())
    assert agent.state.arms.weights[0] == pytest.approx(1 + counts)
    draws = np.random.default_rng(0).beta(1 + counts[:, 1], 1 + counts[:, 0], (200_000, 3))
    assert stats.chisquare(np.bincount(played), np.bincount(draws.argmax(axis=1)) / 200)[1] > 1e-3


@pytest.mark.parametrize("dim", [2, 3])
def test_dither_probes_at_one_angle_and_backs_off_from_misses(dim):
    env = make("Rank1Pure", dim=dim, drift=1e-3)
    agent, decode = Dither(env, probe=0.8, step=0.3, settling=0), env.unwrapped.problem.arms.decode
    env.reset(seed=0)
    agent.reset(seed=0)

    def angle(first, second):
        return 2 * np.arccos(min(abs(np.vdot(first, second)), 1))

    misses = 0
    for _ in range(200):
        before, action = decode(agent.best_action()), agent.act()
        reward = env.step(action)[1]
        agent.update(action, reward)
        probe, after, step = decode(action), decode(agent.best_action()), 0.3 * (1 - reward)
        angles = angle(before, probe), angle(before, after), angle(probe, after)
        assert angles == pytest.approx((0.8, step, 0.8 + step), abs=1e-5)
        misses += 1 - reward
    assert 20 < misses < 180


@pytest.mark.parametrize("build", [SlidingWindowUCB, DiscountedThompson])
def test_a_batch_longer_than_the_memory_keeps_its_mean(build):
    agent = build(make_problem("PauliPure", drift=0.01, horizon=10**6))
    agent.reset(seed=0)
    agent.tell(1, counts={-1: 3000, 1: 1000})
    agent.ask()
    if build is SlidingWindowUCB:
        assert agent.state.tallies.table[0, 1] == pytest.approx([agent.window, -agent.window / 2])
    else:
        lows, highs = agent.state.arms.weights[0, 1] - 1
        assert lows == pytest.approx(3 * highs)


def test_dither_loses_what_its_model_of_the_locked_loop_says():
    # For ket angles a and b, a round loses a² + (drift + a²b²) / (2ab - b²).
    a, b, drift = 0.05, 0.025, 1e-5
    agent = f"dither(probe={2 * a}, step={2 * b})"
    result = simulate("Rank1Pure", agent, 20, horizon=50_000, drift=drift, workers=1)
    expected = a**2 + (drift + a**2 * b**2) / (2 * a * b - b**2)
    assert result.mean() / 50_000 == pytest.approx(expected, rel=0.1)


@pytest.mark.parametrize("agent", ["sliding-window-ucb", "discounted-thompson"])
def test_the_defaults_follow_declared_motion(agent):
    options = {"runs": 10, "horizon": 20_000, "jumps": 1e-3, "workers": 1}
    assert simulate("PauliPure", agent, **options).mean() < 0.1 * 20_000
    assert simulate("PauliPure", "thompson", **options).mean() > 0.2 * 20_000


@pytest.mark.parametrize(
    ("agent", "name", "option"),
    [
        (SlidingWindowUCB, "PauliPure", {"window": 0}),
        (DiscountedThompson, "PauliPure", {"discount": 1.1}),
        (Dither, "Rank1Pure", {"probe": 30}),
    ],
)
def test_bad_options_are_refused(agent, name, option):
    with pytest.raises(InputError, match=next(iter(option))):
        agent(make_problem(name), **option)
