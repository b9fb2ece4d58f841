"""Tomography by projected least squares, then the estimate for ever (the paper's Algorithm 4)."""

import math
from typing import Any, NamedTuple

import numpy as np

from qbandit_agents.base import Agent, needs_all_projectors
from qbandit_agents.linear.model import readout_bias
from qbandit_gym._compiled import Size, compiled, fixed_if, kernel, size_of
from qbandit_gym.checks import InputError, one_of, whole_number
from qbandit_gym.problems.arms.rank1 import actions_of, write_action, write_ket
from qbandit_gym.problems.problem import Problem
from qbandit_gym.quantum.born import overlap
from qbandit_gym.quantum.eigen import write_top_eigenvector

MAX_DIM = 1024
NEAR = 0.99  # the least squared overlap at which a told action stands for a planned one
_PHASES = np.array([1, 1j, -1, -1j])
_FOR_EVER = 2**62


@compiled
class PLSState(NamedTuple):
    """Settings 4p to 4p + 3 are (|i⟩ + z|j⟩)/√2 for pair p = j(j-1)/2 + i. The |i⟩ come last."""

    counts: np.ndarray  # (runs, settings, outcomes)
    next_settings: np.ndarray  # all before it have had their shots; past the last, it has committed
    estimates: np.ndarray  # (runs, dim): the ket that it has committed to
    dim: Size
    shots_each: int
    offset: float  # what misreading adds to a frequency
    ket: np.ndarray  # room for a setting or an action
    matrix: np.ndarray  # room for the least-squares fit
    action: np.ndarray

    def start(self, run: int, key: Any) -> None:
        self.next_settings[run] = 0
        for setting in range(self.counts.shape[1]):
            self.counts[run, setting, 0] = self.counts[run, setting, 1] = 0.0

    def choose(self, run: int, rounds_played: int) -> tuple[np.ndarray, int]:
        self.next_settings[run], shots = self.first_short(run)
        if shots:
            self.write_setting(self.next_settings[run])
            write_action(self.ket, size_of(self.dim), self.action)
            return self.action, shots
        self.write_estimate(run)
        write_action(self.estimates[run], size_of(self.dim), self.action)
        return self.action, _FOR_EVER

    def learn(self, run: int, action: np.ndarray, outcome: int, count: int) -> None:
        if self.next_settings[run] < self.counts.shape[1]:
            setting = self.setting_near(action)
            if setting >= 0:
                self.counts[run, setting, outcome] += count

    def first_short(self, run: int) -> tuple[int, int]:
        """Return the next setting that lacks shots and how many, or no shots."""
        counts = self.counts[run]
        for setting in range(self.next_settings[run], len(counts)):
            missing = self.shots_each - counts[setting, 0] - counts[setting, 1]
            # On a qubit |-⟩, |-i⟩ and |1⟩ are the same measurements as the other three.
            if missing > 0 and (size_of(self.dim) > 2 or setting < 2 or setting == 4):
                return setting, int(missing)
        return len(counts), 0

    def write_setting(self, setting: int) -> None:
        dim, pair = size_of(self.dim), setting // 4
        for i in range(dim):
            self.ket[i] = 0.0
        if setting >= 2 * dim * (dim - 1):
            self.ket[setting - 2 * dim * (dim - 1)] = 1.0
        else:
            j = int(0.5 + math.sqrt(2.0 * pair + 0.25))
            self.ket[pair - j * (j - 1) // 2] = math.sqrt(0.5)
            self.ket[j] = math.sqrt(0.5) * _PHASES[setting % 4]

    @compiled(inline=False)
    def setting_near(self, action: np.ndarray) -> int:
        """Return the setting that `action` stands for, or -1."""
        dim, ket = size_of(self.dim), self.ket
        write_ket(action, dim, ket)
        i = j = -1  # a pair's two amplitudes are the only large ones
        for index in range(dim):
            weight = ket[index].real ** 2 + ket[index].imag ** 2
            if weight >= NEAR:
                return 2 * dim * (dim - 1) + index
            if weight > 0.25:
                i, j = j, index
        if i >= 0:
            for turn in range(4):
                amplitude = ket[i] + _PHASES[turn].conjugate() * ket[j]
                if amplitude.real**2 + amplitude.imag**2 >= 2.0 * NEAR:
                    return 2 * j * (j - 1) + 4 * i + turn
        return -1

    @compiled(inline=False)
    def write_estimate(self, run: int) -> None:
        """Leave in `estimates` the top eigenvector of the least-squares fit to the frequencies.

        The fit is in closed form, up to a multiple of the identity, which moves no eigenvector.
        """
        dim, fit = size_of(self.dim), self.matrix
        for i in range(dim):
            fit[i, i] = self.frequency(run, 2 * dim * (dim - 1) + i) / (dim - 1)
        for j in range(1, dim):
            for i in range(j):
                below, total = 0j, 0.0
                for turn in range(4):
                    frequency = self.frequency(run, 2 * j * (j - 1) + 4 * i + turn)
                    below += 0.5 * frequency * _PHASES[turn]
                    total += 0.5 * frequency / (dim - 1)
                fit[j, i], fit[i, j] = below, below.conjugate()
                fit[i, i] += total
                fit[j, j] += total
        write_top_eigenvector(fit, self.dim, self.estimates[run])

    def frequency(self, run: int, setting: int) -> float:
        misses, hits = self.counts[run, setting, 0], self.counts[run, setting, 1]
        shots = hits + misses
        hits -= self.offset * shots
        if size_of(self.dim) == 2:
            opposite = self.counts[run, setting ^ (2 if setting < 4 else 1)]
            hits += opposite[0] + self.offset * (opposite[0] + opposite[1])
            shots += opposite[0] + opposite[1]
        return hits / shots if shots else 1.0 / size_of(self.dim)


_fill_estimate = kernel(PLSState.write_estimate)


@kernel
def _use_of(state: PLSState, action: np.ndarray) -> tuple[bool, bool]:
    """Tell whether run 0 expects data from `action`, and whether it has all its shots."""
    if state.next_settings[0] < state.counts.shape[1]:
        return state.setting_near(action) >= 0, state.first_short(0)[1] == 0
    write_ket(action, size_of(state.dim), state.ket)
    return overlap(state.estimates[0], state.ket, size_of(state.dim)) >= NEAR, True


class PLS(Agent):
    """Measure a fixed list of projectors equally often, then play the estimated best to the end.

    A qubit's list is |+⟩, |+i⟩ and |0⟩. In dimension d > 2 it is the 2d² - d kets |i⟩ and
    (|i⟩ + z|j⟩)/√2 with z in ±1, ±i. The estimate is the top eigenvector of the least-squares fit
    to their frequencies. The paper's guarantee is for pure states; on mixed ones, the closer the
    two largest eigenvalues, the worse the estimate.

    A told action counts as the listed one with which its squared overlap is at least 0.99, so
    rounded angles add an error of their own size. Other actions are refused, and so are all but
    the estimate once it is in play. Limit: dimension 1,024.

    Args:
        budget: The shots to explore with, rounded up to an equal number for each projector.
            "trace" is the paper's horizon^(2/3), which suits trace-distance regret; "regret" is
            √horizon, which suits ordinary regret; or a number of shots.
    """

    name = "pls"
    plans_batches = True

    @classmethod
    def objection(cls, problem: Problem) -> str | None:
        if problem.arms.ket_size > MAX_DIM:
            return f"dimension {problem.dim:,} is past its limit of {MAX_DIM:,}"
        return needs_all_projectors(problem)

    def __init__(self, problem: Any, *, budget: str | int = "trace") -> None:
        super().__init__(problem)
        horizon, dim = self.problem.horizon, self.problem.dim
        if not isinstance(budget, str):
            self.budget = whole_number("budget", budget, 1, 2**53)
        elif one_of("budget", budget, ("trace", "regret")) == "regret":
            self.budget = math.isqrt(horizon - 1) + 1
        else:
            nearest = round(horizon ** (2 / 3))  # a float power may land just beside a whole root
            self.budget = nearest + (nearest**3 < horizon**2)
        self.shots_each = -(-self.budget // (3 if dim == 2 else 2 * dim**2 - dim))

    def new_state(self, runs: int) -> PLSState:
        dim = self.problem.dim
        return PLSState(
            counts=np.zeros((runs, 2 * dim**2 - dim, 2)),
            next_settings=np.zeros(runs, np.int64),
            estimates=np.zeros((runs, dim), np.complex128),
            dim=fixed_if(dim, 2),
            shots_each=self.shots_each,
            offset=float(readout_bias(self.problem)[0]) / 2,
            ket=np.zeros(dim, np.complex128),
            matrix=np.zeros((dim, dim), np.complex128),
            action=self.problem.arms.empty_actions(1)[0],
        )

    def best_action(self) -> np.ndarray:
        return actions_of(_estimate(self.state))

    def _check_told(self, action: np.ndarray) -> None:
        is_expected, has_all_shots = _use_of(self.state, action)
        if is_expected:
            return
        remedy = "Measure what ask() returns, or use Auto or LinUCB, which take any action."
        if not has_all_shots:
            raise InputError(
                "PLS can only use data from its own list of projectors, and this action is near "
                f"none of them. {remedy}"
            )
        # A replayed log goes on to the estimate without having asked for it.
        ket = self.problem.arms.ket(action)
        if abs(np.vdot(ket, _estimate(self.state))) ** 2 < NEAR:
            raise InputError(
                f"PLS has finished exploring, and this action is not its estimate. {remedy}"
            )


def _estimate(state: PLSState) -> np.ndarray:
    """Return run 0's estimate as it stands, without committing to it."""
    spare = state._replace(estimates=state.estimates.copy(), matrix=state.matrix.copy())
    _fill_estimate(spare, 0)
    return spare.estimates[0]
