"""What a back end is asked, and how its answer is read."""

import dataclasses
import reprlib
from collections.abc import Callable, Iterator, Mapping
from typing import Any, NamedTuple

import numpy as np

from qbandit_gym._compiled import kernel
from qbandit_gym.checks import InputError, whole_number
from qbandit_gym.problems.arms import Arms
from qbandit_gym.problems.outcomes import Outcomes
from qbandit_gym.problems.shared_shots import checked_bits
from qbandit_gym.quantum.convert import to_numpy

MAX_EMPTY_JOBS = 100


@dataclasses.dataclass(frozen=True, eq=False)
class Observable:
    """What to measure: one action of a problem's arms. Each description is made when asked for.

    Attributes:
        first_round: How many shots a `Driver`'s run had before this job.
        setting: If shots are shared, the letter to measure on each qubit, with qubit 0 rightmost.
    """

    arms: Arms
    action: Any
    first_round: int = 0
    setting: str | None = None

    def __post_init__(self) -> None:
        object.__setattr__(self, "action", self.arms.check_action(self.action))

    @property
    def outcomes(self) -> np.ndarray:
        """The rewards that a shot can give, in rising order."""
        return self.arms.outcomes(self.action)

    @property
    def matrix(self) -> np.ndarray:
        return self.arms.matrix(self.action)

    @property
    def label(self) -> str | None:
        """The name of a finite arm, such as "XZ"."""
        return self.arms.label(self.action)

    @property
    def ket(self) -> np.ndarray:
        """For a projector, the unit ket that gives reward 1."""
        return self.arms.ket(self.action)

    def __array__(self, dtype: Any = None, copy: Any = None) -> np.ndarray:
        return np.asarray(self.matrix, dtype)


# measure(observable, shots) returns each shot's reward in order, or {reward: how many}.
# For an observable with a setting it returns {bit string: count}.
Backend = Callable[[Observable, int], Any]


class JobResult(NamedTuple):
    """How often each outcome came, and their indices in order if that is known."""

    totals: np.ndarray
    order: np.ndarray | None


def checked_backend(backend: Any) -> Backend:
    if not callable(backend):
        raise InputError(
            f"A back end is a function measure(observable, shots), not a {type(backend).__name__}. "
            "A Qiskit sampler goes in QiskitBackend(circuit, sampler)."
        )
    return backend


def checked_job_sizes(min_shots: Any, max_shots: Any) -> tuple[int, int | None]:
    least = whole_number("min_shots", min_shots, 1)
    return least, None if max_shots is None else whole_number("max_shots", max_shots, least)


def take_shots(
    backend: Backend, arms: Arms, action: Any, shots: int, first_round: int = 0
) -> JobResult:
    """Run a job. It may give any number of shots; if none, as a dim source may, it is repeated."""
    for _ in _attempts():
        result = backend(Observable(arms, action, first_round), shots)
        if (taken := _read(result, Observable(arms, action))).totals.any():
            break
    return taken


def take_bits(backend: Backend, observable: Observable, shots: int) -> dict[str, int]:
    """The same for an observable with a setting."""
    for _ in _attempts():
        bits = checked_bits(backend(observable, shots), len(observable.setting or ""))
        if any(bits.values()):
            break
    return bits


def _attempts() -> Iterator[int]:
    yield from range(MAX_EMPTY_JOBS)
    raise InputError(
        f"The back end returned no shots {MAX_EMPTY_JOBS} times in a row. Check the source and "
        "the detectors; earlier shots are kept."
    )


outcome_of_reward = kernel(Outcomes.outcome_of_reward)


def _read(result: Any, observable: Observable) -> JobResult:
    size = len(observable.outcomes)
    if isinstance(result, Mapping):
        counts = [whole_number(f"The count of {key!r}", n, 0, 2**53) for key, n in result.items()]
        totals = np.zeros(size, np.int64)
        np.add.at(totals, _snap(list(result), observable), np.array(counts, np.int64))
        return JobResult(totals, None)
    order = _snap(list(result) if isinstance(result, Iterator) else result, observable)
    return JobResult(np.bincount(order, minlength=size), order)


def _snap(rewards: Any, observable: Observable) -> np.ndarray:
    """Return the index of each reward's outcome."""
    possible = ", ".join(f"{outcome:.6g}" for outcome in observable.outcomes)
    remedy = (
        f"It must return a list with a reward for each shot, or {{reward: how many}}, where a "
        f"reward is one of the numbers {possible}. None of this job's shots were used."
    )
    array = to_numpy(rewards)
    # A bare number could be one reward or a counter's total.
    if array.dtype.kind not in "fiub" or not array.ndim or array.squeeze().ndim > 1:
        raise InputError(f"The back end returned {reprlib.repr(rewards)}. {remedy}")
    distinct, positions = np.unique(array.ravel(), return_inverse=True)
    indices = np.zeros(len(distinct), np.int64)
    for i, reward in enumerate(distinct):
        indices[i] = outcome_of_reward(
            observable.arms.outcome_table, observable.action, float(reward)
        )
        if indices[i] < 0:
            raise InputError(f"The back end returned the reward {reward}. {remedy}")
    return indices[positions]
