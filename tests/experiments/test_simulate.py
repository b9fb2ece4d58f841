import functools
import os
import signal
import threading
import tracemalloc

import gymnasium as gym
import numpy as np
import pytest

from plain import make, play_episode
from qbandit_agents import UCB
from qbandit_gym import InputError, simulate
from qbandit_gym.play import plain_loop


class Greedy:
    def __init__(self, problem):
        self.n_arms = problem.action_space.n

    def reset(self, seed=None):
        self.rng, self.totals = np.random.default_rng(seed), np.zeros(self.n_arms)

    def act(self):
        return np.argmax(self.totals + self.rng.random(self.n_arms))

    def update(self, action, reward):
        self.totals[action] += reward


def test_the_shape_of_a_result():
    result = simulate("qbandit_gym:qbandit/Rank1Pure-v0", "random", runs=3, horizon=10**5)
    assert result.regret.shape == result.trace_regret.shape == (3, len(result.rounds))
    assert 100 < len(result.rounds) <= 300 and (np.diff(result.rounds) > 0).all()
    assert (result.rounds[0], result.rounds[-1]) == (1, 10**5)
    # Gaps of Haar-random actions are uniform, with mean 1/2, and their roots have mean 2/3.
    assert (result.mean(), result.mean("trace_regret")) == pytest.approx((1e5 / 2, 2e5 / 3), 0.01)
    assert simulate("PauliPure", "random", runs=1).trace_regret is None


def test_different_seeds_share_no_runs_and_more_runs_extend_fewer():
    seeds = [simulate("PauliPure", "ucb", 3000, seed, horizon=1).seeds for seed in range(3)]
    assert len(np.unique(seeds)) == 9000
    many, few = (simulate("PauliPure", "ucb", runs, horizon=9, workers=1) for runs in (2500, 1100))
    assert (many.regret[:1100] == few.regret).all()
    env = make("PauliPure", horizon=9)
    assert play_episode(env, UCB(env), int(many.seeds[-1]))[2][-1]["regret"] == many.regret[-1, -1]


def test_anyones_agent_replays_and_gives_the_same_in_processes(monkeypatch):
    env = make("PauliMixed", horizon=40)
    alone = simulate(env, Greedy, runs=12, workers=1)
    infos = play_episode(env, Greedy(env.unwrapped.problem), int(alone.seeds[7]))[2]
    assert alone.regret[7].tolist() == [info["regret"] for info in infos]

    class Local(Greedy):
        pass

    def elsewhere(problem):
        built.append(os.getpid())
        return Local(problem)

    built = []
    monkeypatch.setattr(plain_loop, "_SECONDS_WORTH_PROCESSES", 0)
    assert (simulate(env, elsewhere, runs=12, workers=2).regret == alone.regret).all()
    assert len(built) < 12  # the others were built in other processes


def test_an_agent_object_is_copied_for_each_run():
    class Forgetless(Greedy):
        def reset(self, seed=None):
            if not hasattr(self, "totals"):
                super().reset(seed)

    env = make("PauliMixed", horizon=40)
    agent, expected = Forgetless(env.unwrapped.problem), simulate(env, Greedy, runs=5).regret
    for contestant in (agent, lambda problem: agent):
        assert (simulate(env, contestant, runs=5).regret == expected).all()
    assert not hasattr(agent, "totals")


def test_every_way_to_name_one_of_our_agents():
    env = make("PauliMixed")
    expected = simulate(env, "ucb(sigma=0.5)", runs=4)
    assert (expected.regret != simulate(env, "UCB", runs=4).regret).any()
    for contestant in (
        functools.partial(UCB, sigma=0.5),
        lambda problem: UCB(problem, sigma=0.5),
        UCB(make("PauliMixed", horizon=5), sigma=0.5),
        "qbandit_agents:UCB(sigma=0.5)",
    ):
        assert (simulate(env, contestant, runs=4).regret == expected.regret).all()


def test_a_subclass_that_changes_act_is_not_bypassed():
    class AlwaysZ(UCB):
        def act(self):
            return 2

    assert simulate("PauliPure", AlwaysZ, runs=2, state=[1, 0], horizon=50).mean() == 0


@pytest.mark.parametrize(
    "wrap",
    [
        lambda env: gym.wrappers.TransformReward(env, lambda reward: -reward),
        lambda env: gym.wrappers.TransformAction(env, lambda action: 0, env.action_space),
        gym.wrappers.NormalizeObservation,
        lambda env: gym.wrappers.TimeLimit(env, 10),
        gym.Wrapper,
    ],
)
def test_wrappers_are_never_dropped_silently(wrap):
    with pytest.raises(InputError, match="wrapper"):
        simulate(wrap(make("PauliPure")), "ucb")


def test_wrappers_that_only_watch_are_fine():
    env = gym.wrappers.RecordEpisodeStatistics(make("PauliPure", max_episode_steps=1000))
    assert simulate(env, "ucb").mean() == simulate("PauliPure", "ucb").mean()


@pytest.mark.parametrize(
    ("arguments", "options", "cause"),
    [
        (("PauliMixd", "ucb"), {}, "Did you mean 'PauliMixed'"),
        (("PauliMixed", "ubc"), {}, "Did you mean 'ucb'"),
        (("PauliMixed", "ucb(sigm=1)"), {}, "Did you mean 'sigma'"),
        (("PauliMixed", "ucb(0.5"), {}, "Cannot read the options"),
        (("PauliMixed", "no_such_module:Agent"), {}, "Cannot find the module"),
        (("PauliMixed", "qbandit_agents:UBC"), {}, "Did you mean 'UCB'"),
        (("PauliMixed", 3), {}, "no contestant"),
        (("PauliMixed", lambda problem: 0), {}, "lacks reset, act, update"),
        (("PauliMixed", "ucb"), {"runs": 0}, "runs must be at least 1"),
        (("PauliMixed", "ucb"), {"runs": 10**9}, "past the limit"),
        (("PauliMixed", "ucb"), {"workers": 0}, "workers"),
        (("PauliMixed", "ucb"), {"seed": -1}, "seed"),
        ((gym.make("CartPole-v1"), "ucb"), {}, "quantum bandit"),
    ],
)
def test_mistakes_name_their_cause(arguments, options, cause):
    with pytest.raises(InputError, match=cause):
        simulate(*arguments, **options)


def test_options_cannot_change_a_made_environment():
    with pytest.raises(InputError, match="already made"):
        simulate(make("PauliPure"), "ucb", horizon=5)


def test_an_error_in_a_worker_reaches_the_caller():
    draws = iter([[1, 0]])
    with pytest.raises(InputError, match="zero vector"):
        simulate("PauliPure", "ucb", draw_from=lambda rng: next(draws, [0, 0]))


def test_memory_does_not_grow_with_the_horizon():
    simulate("PauliPure", "ucb", runs=1)
    tracemalloc.start()
    simulate("PauliPure", "ucb", runs=1, horizon=10**7)
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert peak < 10**6


@pytest.mark.parametrize(("name", "agent"), [("PauliPure", "ucb"), ("Rank1Pure", "pls")])
def test_ctrl_c_stops_a_run_that_would_take_hours(name, agent):
    simulate(name, agent, runs=1)
    before = set(threading.enumerate())
    threading.Timer(0.3, signal.raise_signal, [signal.SIGINT]).start()
    with pytest.raises(KeyboardInterrupt):
        simulate(name, agent, runs=4, horizon=10**12)
    for thread in set(threading.enumerate()) - before:
        thread.join(30)
        assert not thread.is_alive()


def test_the_progress_bar_counts_rounds(capsys):
    simulate("PauliPure", "ucb", runs=2, progress=True)
    assert "/2.00k" in capsys.readouterr().err
    simulate("PauliPure", "ucb", runs=2)
    assert capsys.readouterr().err == ""


def test_an_instance_keeps_options_given_by_position_or_set_later():
    class Positional(UCB):
        def __init__(self, problem, sigma=1.0):
            super().__init__(problem, sigma=sigma)

    edited = UCB(make("PauliPure"))
    edited.sigma = 0.01
    expected = simulate("PauliPure", "ucb(sigma=0.01)", horizon=200).regret
    assert (expected != simulate("PauliPure", "ucb", horizon=200).regret).any()
    for agent in (edited, Positional(make("PauliPure"), 0.01)):
        assert (simulate("PauliPure", agent, horizon=200).regret == expected).all()


def test_an_agent_with_the_wrong_parameters_is_told_the_right_ones():
    class Unseeded(Greedy):
        def reset(self): ...

    with pytest.raises(InputError, match="seed=None"):
        simulate("PauliPure", Unseeded)
    with pytest.raises(InputError, match=r"__init__\(self, problem\)"):
        simulate("PauliPure", type("Bare", (), {}))
