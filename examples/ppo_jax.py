"""A whole PPO as one jitted program. It learns a bandit algorithm from rewards alone.

    python examples/ppo_jax.py               # seconds
    python examples/ppo_jax.py --steps 1e8   # a minute, for less regret

It needs only the `jax` extra.
"""

import argparse
import time
from functools import partial

import jax
import jax.numpy as jnp
import numpy as np
from jax.flatten_util import ravel_pytree

import qbandit_gym

HORIZON = 100
WIDTH = 32
N_BATCHES, N_EPOCHS = 8, 2
GAE_LAMBDA, CLIP, VALUE_WEIGHT, ENTROPY_WEIGHT = 0.5, 0.2, 0.05, 0.01

env, params = qbandit_gym.jax.make("PauliPure", horizon=HORIZON)


def new_network(seed):
    rng = np.random.default_rng(seed)
    sizes = env.observation_space(params).shape[0], WIDTH, WIDTH, env.num_actions + 1
    scales = 1.0, 1.0, 0.01
    return [
        (np.float32(rng.normal(0, scale / rows**0.5, (rows, columns))), np.zeros(columns, "f"))
        for rows, columns, scale in zip(sizes, sizes[1:], scales)
    ]


def forward(network, x):
    """Return the logarithm of each arm's chance, and the value."""
    for weights, biases in network[:-1]:
        x = jnp.tanh(x @ weights + biases)
    x = x @ network[-1][0] + network[-1][1]
    return jax.nn.log_softmax(x[..., 1:]), x[..., 0] * 10


def play_episodes(network, key, n_envs, discount):
    """Return what PPO learns from, with rounds on the first axis, and the mean regret."""

    def step(carry, key):
        observations, state = carry
        keys = jax.random.split(key, n_envs + 1)
        log_chances, values = forward(network, observations)
        actions = jax.random.categorical(keys[0], log_chances)
        *carry, rewards, _, _, info = jax.vmap(env.step)(keys[1:], state, actions)
        return tuple(carry), (observations, actions, log_chances, values, rewards, info["regret"])

    def look_back(later, now):
        (advantage, next_value), (value, reward) = later, now
        advantage = reward + discount * (next_value + GAE_LAMBDA * advantage) - value
        return (advantage, value), advantage

    keys = jax.random.split(key, n_envs + HORIZON)
    _, rounds = jax.lax.scan(step, jax.vmap(env.reset)(keys[:n_envs]), keys[n_envs:])
    observations, actions, log_chances, values, rewards, regret = rounds
    end = jnp.zeros(n_envs), jnp.zeros(n_envs)
    _, advantages = jax.lax.scan(look_back, end, (values, rewards), reverse=True)
    return (observations, actions, log_chances, advantages, advantages + values), regret[-1].mean()


def loss(network, batch):
    observations, actions, old_log_chances, advantages, returns = batch
    log_chances, values = forward(network, observations)
    chosen = jax.nn.one_hot(actions, env.num_actions)
    ratios = jnp.exp((chosen * (log_chances - old_log_chances)).sum(-1))
    advantages = (advantages - advantages.mean()) / advantages.std()
    gain = jnp.minimum(ratios * advantages, ratios.clip(1 - CLIP, 1 + CLIP) * advantages)
    entropy = -(jnp.exp(log_chances) * log_chances).sum(-1)
    return (VALUE_WEIGHT * (values - returns) ** 2 - gain - ENTROPY_WEIGHT * entropy).mean()


@partial(jax.jit, static_argnums=(2, 3))
def train(network, key, n_updates, n_envs, learning_rate, discount):
    """Return the trained network, and the mean regret before each update."""
    flat, unflatten = ravel_pytree(network)
    n_descents = n_updates * N_EPOCHS * N_BATCHES

    def update(learner, key):
        played, regret = play_episodes(unflatten(learner[0]), key, n_envs, discount)
        # Episodes are independent, so a slice of them is a fair batch.
        batches = [x.swapaxes(0, 1).reshape(N_BATCHES, -1, *x.shape[2:]) for x in played]

        def adam(i, learner):
            flat, mean, square, count = learner
            batch = [x[i % N_BATCHES] for x in batches]
            slope = jax.grad(lambda flat: loss(unflatten(flat), batch))(flat)
            mean, square = 0.9 * mean + 0.1 * slope, 0.99 * square + 0.01 * slope**2
            rate = learning_rate * (1 - count / n_descents)
            spread = jnp.sqrt(square / (1 - 0.99 ** (count + 1))) + 1e-8
            return flat - rate * mean / spread, mean, square, count + 1

        return jax.lax.fori_loop(0, N_EPOCHS * N_BATCHES, adam, learner), regret

    learner = flat, 0 * flat, 0 * flat, 0.0
    learner, regrets = jax.lax.scan(update, learner, jax.random.split(key, n_updates))
    return unflatten(learner[0]), regrets


def trained_policy(steps, seed=0):
    # A long training can afford to look further ahead, which makes its gradients noisier.
    n_envs, *rates = (128, 1e-2, 0.95) if steps < 2e7 else (1024, 5e-3, 0.985)
    n_updates = max(int(steps) // (n_envs * HORIZON), 1)
    network, regrets = train(new_network(seed), jax.random.key(seed), n_updates, n_envs, *rates)
    print("Regret while training:", np.asarray(regrets)[:: max(n_updates // 8, 1)].round(1))
    print(f"CPU time so far: {time.process_time():.1f} s")

    def act(key, observation):
        return jax.random.categorical(key, forward(network, observation)[0])

    return qbandit_gym.jax.to_policy(act, "PPO in JAX")


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("--steps", type=float, default=2e6, help="of training")
    parser.add_argument("--runs", type=int, default=2000, help="unseen states to score on")
    parser.add_argument("--seed", type=int, default=0)
    args = parser.parse_args()
    policy = trained_policy(args.steps, args.seed)
    print(qbandit_gym.compare("PauliPure", [policy, "auto"], args.runs, horizon=HORIZON))
