"""A step of the JAX environments inside `lax.scan`, beside gymnax's two-armed bandit, on one core.

    make benchmark-jax

Both run in the same loop, at horizon 100, and keep their observations, rewards and end flags.
"""

import functools

from timing import best_seconds, print_table, use_one_core

use_one_core()  # before JAX starts its threads

import gymnax  # noqa: E402
import jax  # noqa: E402

import qbandit_gym  # noqa: E402

SIZES = 64, 1024, 16_384
CASES = {
    "`PauliPure`": ("PauliPure", {}),
    "`PauliMixed`": ("PauliMixed", {}),
    "`Rank1Pure`": ("Rank1Pure", {}),
    "`Rank1Mixed`": ("Rank1Mixed", {}),
    "`PauliPure`, two qubits": ("PauliPure", {"n_qubits": 2}),
    "`Rank1Pure`, `drift=1e-4`": ("Rank1Pure", {"drift": 1e-4}),
}


def timer(env, params, size):
    """Return a function that measures the nanoseconds of one environment's step."""
    key, steps = jax.random.key(0), max(100, 100 * (2000 // size))
    _, start = jax.vmap(env.reset, (0, None))(jax.random.split(key, size), params)
    sample = jax.vmap(jax.vmap(env.action_space(params).sample))
    actions = sample(jax.random.split(key, (steps, size)))

    def step(carry, action):
        key, subkey = jax.random.split(carry[0])
        keys = jax.random.split(subkey, size)
        seen, state, reward, terminated, truncated, _ = jax.vmap(env.step, (0, 0, 0, None))(
            keys, carry[1], action, params
        )
        return (key, state), (seen, reward, terminated | truncated)

    # Donated, the last results are written over: the time of fresh memory is not the step's.
    @functools.partial(jax.jit, donate_argnums=2, keep_unused=True)
    def play(carry, actions, room):
        return jax.lax.scan(step, carry, actions)

    shapes = jax.eval_shape(play, (key, start), actions, None)[1]
    results = [jax.tree.map(lambda like: jax.numpy.zeros(like.shape, like.dtype), shapes)]

    def job():
        results.append(jax.block_until_ready(play((key, start), actions, results.pop()))[1])

    return lambda: best_seconds(job, 3) / steps / size * 1e9


def rows():
    rivals = [timer(*gymnax.make("BernoulliBandit-misc"), size) for size in SIZES]
    for label, (name, options) in CASES.items():
        env, params = qbandit_gym.jax.make(name, horizon=100, **options)
        cells = []
        for size, rival in zip(SIZES, rivals):
            own = timer(env, params, size)
            ours, theirs = map(min, zip(*((own(), rival()) for _ in range(2))))
            cells.append(f"{ours:.0f} against {theirs:.0f} ({theirs / ours:.1f}×)")
        yield label, *cells


if __name__ == "__main__":
    header = ["Id", *(f"{size:,} environments" for size in SIZES)]
    print_table("Nanoseconds a step, against `BernoulliBandit-misc`", header, rows())
