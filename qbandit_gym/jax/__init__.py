"""The general ids as pure JAX functions with gymnax's interface. See docs/jax.md."""

from qbandit_gym.checks import require_module

require_module("qbandit_gym.jax", "jax", extra="jax")

from qbandit_gym.jax.environment import Environment, Params, State, make  # noqa: E402
from qbandit_gym.jax.policy import to_policy  # noqa: E402

__all__ = ["Environment", "Params", "State", "make", "to_policy"]
