"""What `record=` gives, against a loop over a real environment."""

import contextlib

import numpy as np
import pytest

import qbandit_gym
from plain import make
from qbandit_agents import UCB
from qbandit_gym import BatchAgent, InputError, Policy, compare, simulate
from qbandit_gym.checks import NoEstimate
from qbandit_gym.registry import Named

EACH_ROUND = ["actions", "rewards", "observations", "optimal_actions"]


def replayed(env, seed, agent):
    """Return all that can be recorded of one run of the plain loop."""
    rows = {name: [] for name in [*EACH_ROUND, "regret", "simple_regret"]}
    observation, _ = env.reset(seed=seed)
    agent.reset(seed=seed)
    problem = env.unwrapped.problem
    for _ in range(problem.horizon):
        best = action = agent.act()
        shown, (observation, reward, _, _, info) = observation, env.step(action)
        agent.update(action, reward)
        with contextlib.suppress(NoEstimate, AttributeError):
            best = agent.best_action()
        state = env.unwrapped.hidden_state
        state = np.outer(state, state.conj()) if state.ndim == 1 else state
        gap = info["optimal_value"] - np.trace(state @ problem.arms.matrix(best)).real
        values = action, reward, shown, info["optimal_action"], info["regret"], gap
        for row, value in zip(rows.values(), values):
            row.append(value)
    if n_arms := problem.arms.n_arms:
        rows["counts"] = np.bincount(rows["actions"], minlength=n_arms)
    return {name: np.array(row) for name, row in rows.items()}


def assert_records(env, contestant, plain_agent, runs=3):
    names = [*EACH_ROUND, "simple_regret"] + ["counts"] * bool(env.unwrapped.problem.arms.n_arms)
    result = simulate(env, contestant, runs, workers=2, record=names)
    for run in 0, runs - 1:
        for name, expected in replayed(
            env, int(result.seeds[run]), plain_agent(result, run)
        ).items():
            if "regret" in name:
                np.testing.assert_allclose(getattr(result, name)[run], expected, atol=1e-9)
            else:
                np.testing.assert_array_equal(getattr(result, name)[run], expected, strict=True)
    return result


class Tape:
    """Plays the actions of a recorded run."""

    def __init__(self, result, run):
        self._actions = iter(result.actions[run])

    def reset(self, seed=None): ...
    def update(self, action, reward): ...

    def act(self):
        return next(self._actions)


@pytest.mark.parametrize(
    ("name", "agent", "options"),
    [
        ("PauliPure", "ucb", {"jumps": 0.1}),
        ("PauliPure", "phased-elimination", {}),  # recommends in the middle of its batches
        ("Rank1Pure", "pls", {}),  # recommends from Python
        ("Rank1Pure", "random", {}),  # recommends nothing
    ],
)
def test_our_agents(name, agent, options):
    env = make(name, horizon=60, **options)
    assert_records(env, agent, lambda *_: Named(agent)(env))


def test_the_compiled_loop_records_kets_and_only_what_is_asked_for():
    env = make("Rank1Pure", horizon=60)
    result = simulate(env, "pls", 2, record=EACH_ROUND)
    expected = replayed(env, int(result.seeds[1]), Named("pls")(env))
    for name in EACH_ROUND:
        np.testing.assert_array_equal(getattr(result, name)[1], expected[name], strict=True)
    assert result.simple_regret is result.counts is None


def test_a_subclass_is_judged_by_its_own_best_action():
    class Contrary(UCB):
        def best_action(self):
            return 0

    result = simulate("PauliPure", Contrary, 2, record="simple_regret", state=[1, 0], horizon=9)
    assert (result.simple_regret == 1).all()


class Greedy:
    def __init__(self, problem):
        self.n_arms = problem.arms.n_arms

    def reset(self, seed=None):
        self.rng, self.totals = np.random.default_rng(seed), np.zeros(self.n_arms)

    def act(self):
        return np.argmax(self.totals + 3 * self.rng.random(self.n_arms))

    def update(self, action, reward):
        self.totals[action] += reward

    def best_action(self):
        return np.argmax(self.totals)


class ManyGreedy(BatchAgent):
    batch_size = 4

    def reset(self, seeds):
        self.rngs = [np.random.default_rng(seed) for seed in seeds]
        self.totals = np.zeros((len(seeds), self.problem.arms.n_arms))

    def act(self):
        noise = np.array([rng.random(self.totals.shape[1]) for rng in self.rngs])
        return np.argmax(self.totals + 3 * noise, axis=1)

    def update(self, actions, rewards):
        self.totals[np.arange(len(actions)), actions] += rewards

    def best_actions(self):
        return self.totals.argmax(axis=1)


@pytest.mark.parametrize("contestant", [Greedy, ManyGreedy])
def test_a_users_agent_alone_or_in_batches(contestant):
    env = make("ObservablesMixed", horizon=30)
    assert_records(env, contestant, lambda *_: Greedy(env.unwrapped.problem), runs=6)


@pytest.mark.parametrize("name", ["PauliMixed", "Rank1Mixed"])
def test_a_policy_sees_what_is_recorded(name):
    env, seen = make(name, horizon=20), []

    def policy(observations):
        seen.append(observations[:3])
        return np.array([env.action_space.sample() for _ in observations], float)

    result = assert_records(env, Policy(policy, batch_size=4), Tape)
    np.testing.assert_array_equal(np.stack(seen, axis=1), result.observations)


def test_an_online_learner():
    pytest.importorskip("stable_baselines3")
    assert_records(make("PauliMixed", horizon=12), "ppo-online", Tape, runs=2)


def test_counts_and_simple_regret_in_a_comparison(tmp_path):
    wanted = ["counts", "simple_regret"]
    results = compare("PauliPure", ["ucb", Greedy], 4, horizons=[20, 400], record=wanted)
    assert results["ucb"].counts.sum(axis=1).tolist() == [400] * 4
    assert results["ucb"].simple_regret.shape == results["ucb"].regret.shape
    assert "simple regret" in str(results) and "simple_regret_mean" in results.to_frame()
    line = results.plot("counts", path=tmp_path / "counts.png").axes[0].lines[0]
    assert line.get_ydata().tolist() == np.sort(results["ucb"].counts).mean(axis=0)[::-1].tolist()
    line = results.plot("simple_regret", path=tmp_path / "simple.png").axes[0].lines[0]
    assert line.get_ydata()[0] == results["ucb", 20].mean("simple_regret")


@pytest.mark.parametrize(
    ("name", "options", "cause"),
    [
        ("PauliPure", {"record": ["action"]}, "Did you mean 'actions'"),
        ("PauliPure", {"record": True}, "Unknown score True"),
        ("Rank1Pure", {"record": ["counts"]}, "only the ids with finite arms"),
        (
            "PauliPure",
            {"record": ["rewards"], "horizon": 10**8},
            "rewards of 100 runs.*Record less",
        ),
    ],
)
def test_what_cannot_be_recorded_is_refused_first(name, options, cause):
    with pytest.raises(InputError, match=cause):
        simulate(name, "random", **options)


def test_a_comparison_counts_the_memory_of_all_its_contestants():
    with pytest.raises(InputError, match="past the limit"):
        compare("PauliPure", ["ucb"] * 12, horizon=10**6, record=["rewards"])
    with pytest.raises(InputError, match=r"record=\['simple_regret'\]"):
        simulate("PauliPure", "ucb", 1).mean("simple_regret")


def test_a_batch_agents_run_does_not_depend_on_the_number_of_runs():
    class Pooled(ManyGreedy):
        def reset(self, seeds):
            super().reset(seeds)
            self.rngs = [np.random.default_rng(seeds)] * len(seeds)

    few, many = (simulate("PauliPure", Pooled, runs, horizon=30).regret for runs in (5, 9))
    assert (few == many[:5]).all()
    agent = Pooled(qbandit_gym.make_problem("PauliPure"))
    assert (simulate("PauliPure", agent, 5, horizon=30).regret == few).all()
    assert not hasattr(agent, "totals")


def test_a_batch_agent_in_pytorch():
    torch = pytest.importorskip("torch")

    class Sampler(ManyGreedy):
        def act(self):
            return torch.randn(len(self.totals), 4, requires_grad=True)

        def reset(self, seeds):
            self.totals = np.zeros(len(seeds))

        def update(self, actions, rewards):
            assert type(actions) is type(rewards) is np.ndarray

    one, two = (simulate("Rank1Pure", Sampler, 5, horizon=9).regret for _ in range(2))
    assert (one == two).all() and len(set(one[:, -1])) == 5


@pytest.mark.parametrize(
    ("members", "cause"),
    [
        ({"act": lambda self: [0, 1]}, r"Mine returned bad actions.*shape \(4,\)"),
        ({"act": lambda self: [0, 1, 2, 3]}, "Mine returned bad actions.*arm 3"),
        ({"act": lambda self: None}, "Mine returned bad actions"),
        ({"best_actions": lambda self: [0, 0, 0, 7]}, "arm 7"),
        ({"batch_size": 0}, "batch_size must be at least 1"),
    ],
)
def test_a_batch_agents_mistakes_are_named(members, cause):
    with pytest.raises(InputError, match=cause):
        simulate("PauliPure", type("Mine", (ManyGreedy,), members), record="simple_regret")


@pytest.mark.parametrize("length", [1e-60, 1.0, 1e60])
def test_kets_in_double_precision_may_have_any_length(length):
    policy = Policy(lambda rows: np.tile([0.6 * length, 0.8 * length, 0, 0], (len(rows), 1)))
    result = simulate("Rank1Pure", policy, 1, horizon=5, state=[0, 1], record="actions")
    assert result.mean() == pytest.approx(5 * 0.36, 1e-6)
    assert result.actions[0, 0, 1] / result.actions[0, 0, 0] == pytest.approx(4 / 3)


def test_a_stateful_policy_can_stack_frames_as_stable_baselines3_does():
    sb3 = pytest.importorskip("stable_baselines3.common.vec_env")

    def choose(stacks):
        return (1000 * np.abs(stacks @ np.arange(stacks.shape[1], dtype="f8"))).astype(int) % 3

    def stacked(observations, stack, episode_start):
        width = observations.shape[1]
        older = np.zeros((len(observations), 3 * width)) if stack is None else stack[:, width:]
        stack = np.hstack([older, observations])
        return choose(stack), stack

    policy = Policy(stacked, stateful=True)
    result = simulate("PauliPure", policy, 1, horizon=15, record="actions")
    frames = sb3.VecFrameStack(sb3.DummyVecEnv([lambda: make("PauliPure", horizon=15)]), 4)
    frames.seed(int(result.seeds[0]))
    stacks = frames.reset()
    for action in result.actions[0]:
        assert choose(stacks) == [action]
        stacks = frames.step([action])[0]
    assert len(set(result.actions[0])) > 1


def test_a_problem_knows_where_the_parts_of_an_observation_lie():
    for name in "PauliPure", "Rank1Mixed":
        env = make(name)
        slices = env.unwrapped.problem.observation_slices
        observation, _ = env.reset(seed=0)
        assert (
            observation[slices["time_left"]] == 1
            and (observation[slices["uncertainty"]] == 1).all()
        )
        assert slices["uncertainty"].stop == len(observation)


def test_a_stateful_policy_keeps_its_state_within_a_batch_only():
    def in_turn(observations, state, episode_start):
        assert episode_start.tolist() == [state is None] * 2
        played = state or 0
        return np.full(len(observations), played % 3), played + 1

    policy = Policy(in_turn, stateful=True, batch_size=2)
    actions = simulate("PauliPure", policy, 3, horizon=4, record="actions").actions
    assert actions.tolist() == [[0, 1, 2, 0]] * 3
    with pytest.raises(InputError, match=r"pair \(actions, state\)"):
        simulate("PauliPure", Policy(lambda rows, *_: np.zeros(2), stateful=True, batch_size=2))
    with pytest.raises(InputError, match="episode_start"):
        Policy(lambda observations: 0, stateful=True)
