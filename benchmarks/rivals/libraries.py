"""What users would take instead of this project. Prints CPU nanoseconds for each unit of work.

python libraries.py FUNCTION [INTEGER]...
"""

import sys
from collections.abc import Callable
from pathlib import Path
from typing import Any

import numpy as np

sys.path.insert(0, str(Path(__file__).parent.parent))
from timing import best_seconds


def _plain_step(mean_of: Callable[[Any], float], arms: list[Any], as_environment: int) -> float:
    """One Pauli mean from a library, and one coin. It keeps no statistics and reports no regret."""
    import gymnasium as gym

    class Bandit(gym.Env):
        action_space = gym.spaces.Discrete(len(arms))
        observation_space = gym.spaces.Box(-1, 1, (1,))

        def reset(self, *, seed: int | None = None, options: Any = None) -> Any:
            super().reset(seed=seed)
            return np.zeros(1, np.float32), {}

        def step(self, action: int) -> Any:
            reward = 1.0 if rng.random() < (1 + mean_of(arms[action])) / 2 else -1.0
            return np.array([reward], np.float32), reward, False, False, {}

    rng = np.random.default_rng(0)
    if not as_environment:
        seconds = best_seconds(lambda: [rng.random() < (1 + mean_of(arm)) / 2 for arm in arms])
        return seconds / len(arms)
    env = gym.make(gym.envs.registration.EnvSpec("Bandit-v0", Bandit))
    env.reset(seed=0)
    return best_seconds(lambda: [env.step(action) for action in range(len(arms))]) / len(arms)


def qiskit_step(n_qubits: int, as_environment: int) -> float:
    from qiskit.quantum_info import random_density_matrix, random_pauli

    state = random_density_matrix(2**n_qubits, seed=0)
    arms = [random_pauli(n_qubits, seed=seed) for seed in range(200)]
    return _plain_step(lambda arm: state.expectation_value(arm).real, arms, as_environment)


def qutip_step(n_qubits: int, as_environment: int) -> float:
    """QuTiP's `expect` is far quicker than its `measure_observable`."""
    import qutip

    rng, state = np.random.default_rng(0), qutip.rand_dm([2] * n_qubits, seed=0)
    paulis = [qutip.qeye(2), qutip.sigmax(), qutip.sigmay(), qutip.sigmaz()]
    arms = [qutip.tensor([paulis[i] for i in row]) for row in rng.integers(4, size=(200, n_qubits))]
    return _plain_step(lambda arm: qutip.expect(arm, state), arms, as_environment)


def qiskit_all_means(n_qubits: int) -> float:
    from qiskit.quantum_info import DensityMatrix, Operator, SparsePauliOp, random_statevector

    operator = Operator(DensityMatrix(random_statevector(2**n_qubits, seed=0)).data)
    return best_seconds(lambda: SparsePauliOp.from_operator(operator, atol=0, rtol=0))


def qiskit_some_means(n_qubits: int, count: int) -> float:
    from qiskit.quantum_info import random_pauli, random_statevector

    state = random_statevector(2**n_qubits, seed=0)
    strings = [random_pauli(n_qubits, seed=seed) for seed in range(count)]
    return best_seconds(lambda: [state.expectation_value(string) for string in strings], 1)


def gymnax_step(num_envs: int, in_scan: int, horizon: int = 1000) -> float:
    """A step of gymnax's two-armed bandit, called from Python or from inside `lax.scan`."""
    import gymnax
    import jax

    jax.config.update("jax_cpu_enable_async_dispatch", False)
    env, params = gymnax.make("BernoulliBandit-misc")
    params = params.replace(max_steps_in_episode=horizon)
    key, steps = jax.random.key(0), max(50, 100_000 // num_envs)
    _, start = jax.vmap(env.reset, (0, None))(jax.random.split(key, num_envs), params)
    actions = jax.random.randint(key, (steps, num_envs), 0, 2)

    @jax.jit
    def step(carry, action):
        key, subkey = jax.random.split(carry[0])
        keys = jax.random.split(subkey, num_envs)
        seen, state, reward, *_ = jax.vmap(env.step, (0, 0, 0, None))(
            keys, carry[1], action, params
        )
        return (key, state), (seen, reward)

    scanned, rows = jax.jit(lambda carry: jax.lax.scan(step, carry, actions)), list(actions)

    def from_python(carry):
        for action in rows:
            carry, result = step(carry, action)
        return result

    play = scanned if in_scan else from_python
    return best_seconds(lambda: jax.block_until_ready(play((key, start)))) / steps / num_envs


def pymab_round(n_arms: int, is_thompson: int) -> float:
    """A round of UCB or Thompson sampling in pymab's native (Rust) experiment loop."""
    import pymab
    from pymab.policies import BernoulliThompsonSamplingPolicy, UCBPolicy

    means = np.random.default_rng(0).uniform(0.3, 0.7, n_arms)
    policy = (BernoulliThompsonSamplingPolicy if is_thompson else UCBPolicy)(n_arms=n_arms)
    experiment = pymab.Experiment(
        environment=pymab.BanditEnvironment(means=means, reward_model=pymab.BernoulliReward()),
        policies={"policy": policy},
        config=pymab.ExperimentConfig(horizon=10_000, n_replicates=4, seed=0, backend="rust"),
    )
    return best_seconds(experiment.run, 2) / 40_000


if __name__ == "__main__":
    print(globals()[sys.argv[1]](*map(int, sys.argv[2:])) * 1e9)
