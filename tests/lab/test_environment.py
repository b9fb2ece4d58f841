import threading

import gymnasium as gym
import numpy as np
import pytest
from gymnasium.error import ResetNeeded
from gymnasium.utils.env_checker import check_env

from batch_play import KET, Source
from qbandit_agents import UCB
from qbandit_gym import InputError, make_problem, simulate
from qbandit_gym.lab import LabEnv

IDS = ["PauliMixed", "ProjectorsPure", "ObservablesMixed", "Rank1Pure"]


def lab_env(env_id="PauliMixed", horizon=100, **options):
    """Return an environment, and the (action, shots) of its jobs."""
    problem, jobs = make_problem(env_id, horizon=horizon), []
    source = Source(problem)

    def measure(observable, shots):
        jobs.append((np.asarray(observable.action).tolist(), shots))
        return source(observable.action, shots)

    env = LabEnv(problem, measure, **options)
    env.reset(seed=0)
    return env, jobs


@pytest.mark.filterwarnings("error")
@pytest.mark.parametrize("env_id", IDS)
def test_both_checkers_pass(env_id):
    from stable_baselines3.common.env_checker import check_env as check_sb3

    check_env(lab_env(env_id, reference_state=KET)[0])
    check_sb3(lab_env(env_id)[0])


@pytest.mark.parametrize("observation", ["statistics", "last"])
@pytest.mark.parametrize("env_id", IDS)
def test_the_same_shots_give_the_simulated_environments_episode(env_id, observation):
    options = {"horizon": 40, "state": KET, "depolarizing": 0.1, "observation": observation}
    simulated = gym.make(f"qbandit/{env_id}-v0", per_arm_info=True, **options)
    steps = [simulated.reset(seed=0)]

    def measure(observable, shots):
        steps.append(simulated.step(observable.action))
        return [steps[-1][1]]

    env = LabEnv(
        simulated,
        measure,
        max_shots=1,
        reference_state=KET,
        observation=observation,
        per_arm_info=True,
    )
    assert env.observation_space == simulated.observation_space
    np.testing.assert_array_equal(env.reset()[0], steps[0][0])
    env.action_space.seed(0)
    for _ in range(40):
        seen, *flags, info = env.step(env.action_space.sample())
        np.testing.assert_array_equal(seen, steps[-1][0])
        assert tuple(flags) == steps[-1][1:4]
        assert info["regret"] == pytest.approx(steps[-1][4]["regret"])
    assert info["optimal_value"] == pytest.approx(steps[-1][4]["optimal_value"])
    np.testing.assert_array_equal(info.get("counts"), steps[-1][4].get("counts"))
    with pytest.raises(ResetNeeded):
        env.step(env.action_space.sample())


def test_without_a_reference_there_is_no_regret():
    env, _ = lab_env(horizon=2)
    assert env.reset()[1] == env.step(0)[4] == env.step(0)[4] == {}
    with pytest.raises(InputError, match="simulated"):
        simulate(env, "ucb")


def test_jobs_double_and_stop_at_the_horizon():
    env, jobs = lab_env(horizon=20)
    for _ in range(20):
        env.step(1)
    assert [shots for _, shots in jobs] == [1, 1, 2, 4, 8, 4]


def test_an_agent_needs_few_jobs_and_wastes_under_half_the_shots():
    env, jobs = lab_env(horizon=5000)
    agent = UCB(env)
    for _ in range(5000):
        action = agent.act()
        agent.update(action, env.step(action)[1])
    assert agent.best_action() == 1
    assert env.n_jobs == len(jobs) <= 3 * 14
    assert 5000 <= env.shots_taken == sum(shots for _, shots in jobs) < 10_000


def test_shots_are_used_once_in_order_and_dropped_at_a_reset():
    results = iter([[1, -1, -1, 1], [-1, 1, 1, 1], [-1, -1, -1, -1]])
    env = LabEnv(make_problem("PauliMixed"), lambda *_: next(results), min_shots=4)
    env.reset()
    assert [env.step(arm)[1] for arm in (0, 2, 0, 2, 0, 0)] == [1, -1, -1, 1, -1, 1]
    env.reset()
    assert env.step(2)[1] == -1


def test_a_ket_gets_only_its_own_shots():
    env, jobs = lab_env("Rank1Pure", min_shots=3)
    up, down = [1, 0, 0, 0], [0, 1, 0, 0]
    for action in (up, up, down, up):
        env.step(action)
    assert jobs == [(up, 3), (down, 3), (up, 3)]


def test_totals_are_dealt_in_random_order():
    env = LabEnv(make_problem("PauliMixed", horizon=400), lambda *_: {1: 700, -1: 300})
    env.reset(seed=0)
    assert np.mean([env.step(0)[1] for _ in range(200)]) == pytest.approx(0.4, abs=0.2)


def test_a_failed_job_or_a_bad_action_leaves_the_episode_as_it_was():
    results = [[1], TimeoutError(), [0], [-1]]

    def measure(observable, shots):
        if isinstance(result := results.pop(0), Exception):
            raise result
        return result

    env = LabEnv(
        make_problem("PauliMixed", horizon=2), measure, reference_state=[1, 0], per_arm_info=True
    )
    env.reset()
    env.step(0)
    for action, error in ((1, TimeoutError), (1, InputError), (3, InputError)):
        with pytest.raises(error):
            env.step(action)
    _, reward, terminated, _, info = env.step(1)
    assert (reward, terminated, info["regret"], info["counts"].tolist()) == (-1, True, 2, [1, 1, 0])


@pytest.mark.filterwarnings("error")
def test_wrappers_never_copy_a_live_back_end():
    class Device:
        def __init__(self):
            self.connection = threading.Lock()

        def __call__(self, observable, shots):
            return [1]

    env = gym.wrappers.RecordEpisodeStatistics(LabEnv(make_problem("PauliMixed"), Device()))
    assert env.spec.nondeterministic
