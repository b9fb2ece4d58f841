"""The paper's bounds on regret, and the divergences between states that its proofs use.

`lower_bound`, `minimax_bound` and `upper_bound` check a theorem's conditions, and return None
where none applies. `formulas` holds the bare expressions. `optimal_regret` is exact.
"""

from qbandit_gym.quantum.divergences import fidelity, relative_entropy, renyi_half, trace_distance
from qbandit_gym.theory import formulas
from qbandit_gym.theory.bound import Bound
from qbandit_gym.theory.lower import lower_bound, lower_bounds, minimax_bound
from qbandit_gym.theory.optimum import optimal_regret
from qbandit_gym.theory.shown import bounds_to_show
from qbandit_gym.theory.upper import trivial_bound, upper_bound

__all__ = [
    "Bound",
    "bounds_to_show",
    "fidelity",
    "formulas",
    "lower_bound",
    "lower_bounds",
    "minimax_bound",
    "optimal_regret",
    "relative_entropy",
    "renyi_half",
    "trace_distance",
    "trivial_bound",
    "upper_bound",
]
