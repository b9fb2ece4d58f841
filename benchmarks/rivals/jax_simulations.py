"""The fastest rival known for whole simulations: hand-tuned JAX (jit, vmap and scan) on one core.

Prints CPU nanoseconds a round, with compile time left out. The cost hardly depends on the means.
"""

# ruff: noqa: E402  (JAX reads its flags on import)
import argparse
import os
import time

parser = argparse.ArgumentParser(
    description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter
)
parser.add_argument("--agent", choices=("ucb", "thompson", "linucb"), required=True)
parser.add_argument("--arms", type=int, default=15)
parser.add_argument("--runs", type=int, default=256)
parser.add_argument("--horizon", type=int, default=1000)
parser.add_argument("--repeats", type=int, default=5)
parser.add_argument("--x64", action="store_true", help="float64 instead of float32")
parser.add_argument(
    "--prng",
    choices=("hash", "threefry2x32", "rbg"),
    default="hash",
    help="hash: a SplitMix64 counter stream, which XLA fuses; the others are jax.random's",
)
parser.add_argument(
    "--beta",
    choices=("exact", "stock"),
    default="exact",
    help="exact: Marsaglia-Tsang; stock: jax.random.beta",
)
args = parser.parse_args()
if args.beta == "stock" and args.prng == "hash":
    args.prng = "threefry2x32"
os.environ.setdefault(
    "XLA_FLAGS", "--xla_cpu_multi_thread_eigen=false --xla_cpu_prefer_vector_width=512"
)

import jax
import jax.numpy as jnp
import numpy as np
from jax import lax

jax.config.update("jax_enable_x64", True)  # for uint64; float types are explicit below
jax.config.update("jax_cpu_enable_async_dispatch", False)
FLOAT, INT, WORD = (jnp.float64 if args.x64 else jnp.float32), jnp.int32, jnp.uint64
# The gamma sampler is 4x faster with 16 lanes than with 15; the others gain nothing from padding.
K = -(-args.arms // 16) * 16 if args.agent == "thompson" else args.arms
GOLDEN = np.uint64(0x9E3779B97F4A7C15)


def mix(z):
    z = (z ^ (z >> 30)) * np.uint64(0xBF58476D1CE4E5B9)
    z = (z ^ (z >> 27)) * np.uint64(0x94D049BB133111EB)
    return z ^ (z >> 31)


def fold(key, i):
    return mix(key + (WORD(i) + 1) * GOLDEN) if args.prng == "hash" else jax.random.fold_in(key, i)


def uniform(key, shape=()):
    if args.prng != "hash":
        return jax.random.uniform(key, shape, FLOAT, minval=2.0**-24)
    bits = 52 if args.x64 else 23
    z = fold(key, jnp.arange(int(np.prod(shape)), dtype=WORD).reshape(shape)) >> (64 - bits)
    return (z.astype(jnp.int64 if args.x64 else INT).astype(FLOAT) + 0.5) * 2.0**-bits


def argmax(score):
    if args.arms < K:
        score = jnp.where(jnp.arange(K, dtype=INT) < args.arms, score, -jnp.inf)
    if K <= 16:  # the stock argmax wins at 15 arms and loses by 9x at 255
        return lax.argmax(score, 0, INT)
    return jnp.where(score == score.max(), jnp.arange(K, dtype=FLOAT), K).min().astype(INT)


def propose_gamma(key, shape):
    """One Marsaglia-Tsang proposal per entry (shape >= 1); a rejected entry is -1."""
    d = shape - 1 / 3
    z = 2**0.5 * lax.erf_inv(2 * uniform(fold(key, 0), d.shape) - 1)
    v = (1 + z * lax.rsqrt(9 * d)) ** 3
    log_u = jnp.log(uniform(fold(key, 1), d.shape))
    ok = log_u < z * z / 2 + d * (1 - v + jnp.log(v))  # false when v <= 0
    return jnp.where(shape == 1, -log_u, jnp.where(ok, d * v, -1))


def gamma(key, shape):
    first = propose_gamma(fold(key, 0), shape)

    def redraw_one(i, g):
        j = jnp.where(g < 0, jnp.arange(K, dtype=FLOAT), 0).max().astype(INT)
        new = jnp.where(g[j] < 0, propose_gamma(fold(key, i), shape[j]), g[j])
        return g.at[j].set(new, mode="promise_in_bounds")

    # One condition for the whole batch keeps the carry free of per-run selects.
    return lax.while_loop(
        lambda s: lax.pmin(s[1].min(), "run") < 0,
        lambda s: (s[0] + 1, redraw_one(*s)),
        (INT(1), first),
    )[1]


def add(array, a, value):
    return array.at[a].add(value, mode="promise_in_bounds")


def ucb(p):
    """The paper's UCB on +-1 rewards: mean + sqrt(2 ln(1/delta) / count), delta = 1/horizon^2."""
    c = FLOAT(4 * np.log(args.horizon))

    def step(state, t, key, u):
        count, total = state
        a = argmax(jnp.where(count > 0, (total + jnp.sqrt(c * count)) / count, jnp.inf))
        return (add(count, a, 1), add(total, a, jnp.where(u < p[a], FLOAT(1), FLOAT(-1)))), a

    return (jnp.zeros(K, FLOAT), jnp.zeros(K, FLOAT)), step


def thompson(p):
    """Beta(1, 1) prior, a fresh draw for every arm in every round."""

    def step(state, t, key, u):
        wins, losses = state
        if args.beta == "stock":
            a = argmax(jax.random.beta(key, wins, losses, dtype=FLOAT))
        else:  # g1 / g2 orders the arms as the Beta draw g1 / (g1 + g2) does
            a = argmax(gamma(fold(key, 0), wins) / gamma(fold(key, 1), losses))
        reward = (u < p[a]).astype(FLOAT)
        return (add(wins, a, reward), add(losses, a, 1 - reward)), a

    return (jnp.ones(K, FLOAT), jnp.ones(K, FLOAT)), step


def linucb(p, x):
    """Shared-parameter LinUCB, alpha = ridge = 1, rank-one updates: O(d^2 + K d) per round."""

    def step(state, t, key, u):
        inverse, mean, var = state
        a = argmax(mean + jnp.sqrt(jnp.maximum(var, 0)))
        reward = jnp.where(u < p[a], FLOAT(1), FLOAT(-1))
        scale = lax.rsqrt(1 + var[a])
        v = (inverse * x[a][:, None]).sum(0) * scale
        w = x @ v
        return (inverse - jnp.outer(v, v), mean + w * ((reward - mean[a]) * scale), var - w * w), a

    return (jnp.eye(x.shape[1], dtype=FLOAT), jnp.zeros(K, FLOAT), (x * x).sum(1)), step


def simulate(seeds, *instance):
    state, step = {"ucb": ucb, "thompson": thompson, "linucb": linucb}[args.agent](*instance)

    def one_run(seed):
        key = mix(seed) if args.prng == "hash" else jax.random.key(seed, impl=args.prng)
        uniforms, agent_key = uniform(fold(key, 0), (args.horizon,)), fold(key, 1)
        return lax.scan(
            lambda s, tu: step(s, tu[0], fold(agent_key, tu[0]), tu[1]),
            state,
            (jnp.arange(args.horizon, dtype=INT), uniforms),
        )[1]

    return jax.vmap(one_run, axis_name="run")(seeds)


def instance():
    """P(+1) of each arm, and for LinUCB the arms' 16 features."""
    rng = np.random.default_rng(0)
    if args.agent != "linucb":
        return (rng.uniform(0.3, 0.7, args.arms),)
    x = rng.normal(size=(args.arms + 1, 16))
    x /= np.linalg.norm(x, axis=1, keepdims=True)
    return (1 + x[1:] @ x[0]) / 2, x[1:]


def main():
    padded = (
        jnp.zeros((K, *a.shape[1:]), FLOAT).at[: args.arms].set(a.astype(FLOAT)) for a in instance()
    )
    inputs = (jnp.arange(1, args.runs + 1, dtype=WORD), *padded)
    compiled = jax.jit(simulate).lower(*inputs).compile()
    seconds = []
    for _ in range(args.repeats):
        start = time.process_time()
        compiled(*inputs).block_until_ready()
        seconds.append(time.process_time() - start)
    print(f"{min(seconds) / (args.runs * args.horizon) * 1e9:.1f}")


if __name__ == "__main__":
    main()
