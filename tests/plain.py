"""Slow, plain versions of what the library does, and loops that many tests share."""

import functools

import gymnasium as gym
import numpy as np

from qbandit_gym.tasks.ids import HARD_IDS, all_ids

IDS = list(all_ids())
GENERAL_IDS = [name for name, row in all_ids().items() if not row.theorem]
HARD_THEOREMS = {row.name: row.theorem for row in HARD_IDS}
PAULIS = {
    "I": np.eye(2),
    "X": np.array([[0, 1], [1, 0]]),
    "Y": np.array([[0, -1j], [1j, 0]]),
    "Z": np.diag([1, -1]),
}


def make(name, **options):
    return gym.make(f"qbandit_gym:qbandit/{name}-v0", **options)


def kron(label):
    return functools.reduce(np.kron, [PAULIS[letter] for letter in label])


def density(state):
    return np.outer(state, state.conj()) if state.ndim == 1 else state


def random_ket(rng, dim):
    ket = rng.normal(size=dim) + 1j * rng.normal(size=dim)
    return ket / np.linalg.norm(ket)


def random_mixed(rng, dim):
    factor = random_ket(rng, dim * dim).reshape(dim, dim)
    return factor @ factor.conj().T


def play_episode(env, agent, seed, agent_seed=None):
    """The loop of the manual. Returns the actions, the rewards and the infos."""
    env.reset(seed=seed)
    agent.reset(seed=seed if agent_seed is None else agent_seed)
    actions, rewards, infos, done = [], [], [], False
    while not done:
        action = agent.act()
        _, reward, done, _, info = env.step(action)
        agent.update(action, reward)
        actions.append(action)
        rewards.append(reward)
        infos.append(info)
    return actions, rewards, infos
