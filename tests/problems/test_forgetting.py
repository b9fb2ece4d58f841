"""The statistics observation on a problem that declares motion."""

import numpy as np
import pytest

from plain import density, make
from vector_play import make_vec

UP, DOWN = [1, 0], [0, 1]


def test_finite_arms_show_a_kalman_filter_for_each_arm():
    env = make("PauliPure", drift=1e-3, jumps=2e-3, per_arm_info=True)
    parts = env.unwrapped.observation_slices
    env.reset(seed=0)
    means, variances, pulls = np.zeros(3), np.ones(3), np.zeros(3)
    shrink = ((1 - 2e-3) * (1 - 2e-3)) ** 4  # for the 4 rounds between fadings
    for played in range(1, 200):
        arm = env.action_space.sample()
        observation, reward, _, _, info = env.step(arm)
        precision = 1 / variances[arm] + 1
        means[arm] = (means[arm] / variances[arm] + reward) / precision
        variances[arm], pulls[arm] = 1 / precision, pulls[arm] + 1
        if played % 4 == 0:
            means, variances = shrink * means, shrink**2 * variances + 1 - shrink**2
        assert observation[parts["estimate"]] == pytest.approx(means, abs=1e-6)
        assert observation[parts["uncertainty"]] == pytest.approx(variances**0.5, abs=1e-6)
    assert (info["counts"] == pulls).all()


@pytest.mark.parametrize("dim", [2, 9])
def test_the_rank1_estimate_follows_only_if_motion_is_declared(dim):
    def agreement(declare):
        envs = make_vec("Rank1Pure", 20, dim=dim, drift=4e-4, horizon=6000, declare=declare)
        envs.reset(seed=0)
        actions = np.random.default_rng(0).normal(size=(997, 20, 2 * dim)).astype(np.float32)
        for played in range(6000):
            observations = envs.step(actions[played % 997])[0]
        assert envs.observation_space.contains(observations)
        shown = observations[:, envs.unwrapped.observation_slices["estimate"]]
        shown /= np.linalg.norm(shown, axis=1, keepdims=True)
        kets = envs.unwrapped.hidden_states
        if dim > 2:
            return np.mean(abs(((shown[:, :dim] - 1j * shown[:, dim:]) * kets).sum(axis=1)) ** 2)
        rho = np.array([density(ket) for ket in kets])
        x, y, z = 2 * rho[:, 1, 0].real, 2 * rho[:, 1, 0].imag, 2 * rho[:, 0, 0].real - 1
        return np.mean(1 + (shown * np.transpose([x, y, z])).sum(axis=1)) / 2

    told, untold = agreement(True), agreement(False)
    assert 1 - told < 0.5 * (1 - untold)


def test_with_nothing_declared_the_observation_remembers_everything():
    env = make("PauliPure", trajectory=[UP, DOWN], horizon=100)
    env.reset(seed=0)
    observations = [env.step(2)[0] for _ in range(100)]
    estimates = np.array(observations)[:, env.unwrapped.observation_slices["estimate"]]
    assert estimates[[49, 99], 2] == pytest.approx([50 / 51, 0])
