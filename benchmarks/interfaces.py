"""The CPU seconds that one call or round takes, through each interface that users have."""

import itertools

import gymnasium as gym
import numpy as np

import qbandit_gym
from qbandit_gym import registry
from timing import seconds_each


def env_id(name):
    return name if name.startswith("CartPole") else f"qbandit_gym:qbandit/{name}-v0"


def repeat(call):
    def job(count):
        for _ in range(count):
            call()

    return seconds_each(job)


def samples(space, count):
    space.seed(0)
    return itertools.cycle([space.sample() for _ in range(count)])


def make(name, **options):
    return repeat(lambda: gym.make(env_id(name), **options))


def reset(name, **options):
    return repeat(gym.make(env_id(name), **options).reset)


def step(name, **options):
    """A step with a random action, resets included."""
    env = gym.make(env_id(name), **options)
    actions = samples(env.action_space, 1000)
    env.reset(seed=0)

    def job(count):
        for action in itertools.islice(actions, count):
            result = env.step(action)
            if result[2] or result[3]:
                env.reset()

    return seconds_each(job, 1000)


def _batch_step(env, actions, num_envs, episode_calls):
    """Whole episodes are timed, so that resets count for their true share."""

    def job(episodes):
        for action in itertools.islice(actions, episodes * episode_calls):
            env.step(action)

    env.reset()
    return seconds_each(job) / episode_calls / num_envs


def vector_step(name, num_envs, **options):
    env = gym.make_vec(env_id(name), num_envs, "vector_entry_point", **options)
    calls = options.get("horizon", 1000) + 1
    seconds = _batch_step(env, samples(env.action_space, 64), num_envs, calls)
    return seconds if name.startswith("CartPole") else seconds * calls / (calls - 1)


def sb3_step(name, num_envs, *, native=True, **options):
    from stable_baselines3.common.env_util import make_vec_env

    if native:
        env = qbandit_gym.make_sb3_vec(name, num_envs, **options)
    else:
        env = make_vec_env(env_id(name), num_envs, env_kwargs=options)
    actions = samples(gym.vector.utils.batch_space(env.action_space, num_envs), 64)
    return _batch_step(env, actions, num_envs, options.get("horizon", 1000))


def render(name, mode, **options):
    env = gym.make(env_id(name), render_mode=mode, **options)
    actions = samples(env.action_space, 100)
    env.reset(seed=0)

    def frame():
        if env.step(next(actions))[2]:
            env.reset()
        env.render()

    return repeat(frame)


def simulated_round(name, agent, horizon, runs=None, **options):
    """A round of `simulate` on one core, with all set-up included."""

    def job(count):
        qbandit_gym.simulate(
            name, agent, count * (runs or 1), horizon=horizon, workers=1, **options
        )

    return seconds_each(job, seconds=0.1) / (runs or 1) / horizon


def played_round(name, agent, interface, **options):
    """A round of the loop that a user writes, the environment's step included."""
    env = gym.make(env_id(name), horizon=1000, **options)
    player = registry.find(agent)(env)

    def episode():
        env.reset(seed=0)
        player.reset(seed=0)
        while player.rounds_left:
            if interface == "act":
                action = player.act()
                player.update(action, env.step(action)[1])
            else:
                action, shots = player.ask(min_shots=20)
                player.tell(action, [env.step(action)[1] for _ in range(shots)])

    return repeat(episode) / 1000


def predicted_round(name, agent, num_envs=16, **options):
    env = gym.make_vec(env_id(name), num_envs, horizon=100, **options)
    player = registry.find(agent)(env)

    def episode():
        observations, state = env.reset(seed=0)[0], None
        for _ in range(100):
            actions, state = player.predict(observations, state)
            observations = env.step(actions)[0]

    return repeat(episode) / 100 / num_envs


def random_ket(n_qubits):
    return np.random.default_rng(0).normal(size=2 ** (n_qubits + 1)).view(complex)
