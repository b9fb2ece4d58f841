"""The estimate of the state, with its error bar."""

import dataclasses
from typing import Any

import numpy as np

from qbandit_agents.tomography.evidence import EventCounts
from qbandit_agents.tomography.resampling import Resampled, resample
from qbandit_gym.checks import real_number
from qbandit_gym.quantum.eigen import top_eigenvector
from qbandit_gym.quantum.states import density_matrix


@dataclasses.dataclass(frozen=True, eq=False, repr=False)
class StateEstimate:
    """What the data say about the state now, before any declared noise acts on it.

    Attributes:
        state: The density matrix that fits best; for pure states, the projector on `ket`.
        ket: The top eigenvector of the best fit.
        error: The true state lies within this trace distance of `state`, with `confidence`.
        samples: (draws, dim, dim), states that the data allow, for error bars on anything else.
        undeclared_noise: 1 if no state of the problem's class explains the data, else 0.
        remark: What else a reader must know, such as that the detector was blamed.
        drift: The fidelity that the state was found to lose in a round.
        jumps: How many times it was found to have jumped.
    """

    state: np.ndarray
    ket: np.ndarray
    error: float
    confidence: float
    samples: np.ndarray
    undeclared_noise: float
    remark: str
    drift: float = 0.0
    jumps: int = 0

    def __repr__(self) -> str:
        parts = [
            f"state of dimension {len(self.ket)}, within trace distance {self.error:.2g} "
            f"with confidence {self.confidence:g}",
            f"it drifts by a fidelity of {self.drift:.0e} a round" if self.drift else "",
            f"jumps found: {self.jumps}" if self.jumps else "",
            self.remark,
        ]
        return f"<{'; '.join(filter(None, parts))}>"


MARGIN, FEW_RECORDS = 0.1, 256  # resampling alone falls a little short where few counts decide
AS_SHOWN = "this is the state as the detector shows it, apart from declared noise"
TOO_NOISY = "no state of the class explains the data: the source is mixed, or the readout noisy"
_BLAMED = "no quantum state explains the data, so errors of the detector were fitted and undone"
_UNEXPLAINED = "no quantum state explains the data, so the bar was widened until one does"


def checked_confidence(confidence: float) -> float:
    return real_number("confidence", confidence, 0.01, 0.99)


def estimate_from_counts(
    evidence: EventCounts, rank: int, confidence: float, may_blame_detector: bool, **motion: Any
) -> StateEstimate:
    """Return the best fit, and the radius that holds the fits to resampled counts."""
    found = resample(evidence, rank, may_blame_detector, np.random.default_rng(0))
    centre = found.by_rank[-1].plain.mean(axis=0)
    ket = with_usual_phase(top_eigenvector(centre))
    state = density_matrix(ket) if rank == 1 else centre
    radii = []
    for plain, resampled in found.by_rank:
        # Any of the plain fits could be the truth, so each is moved out as far as the furthest.
        offsets = _distances(plain, state, rank)
        radii.append(_distances(resampled, state, rank) + (offsets.max() - offsets)[:, None])
    margin = 1 + MARGIN * min(FEW_RECORDS / max(len(evidence.counts), 1), 1)
    error = min(margin * float(np.quantile(np.concatenate(radii), confidence)), 1.0)
    samples = np.concatenate([fits.resampled for fits in found.by_rank]).reshape(-1, *state.shape)
    noise, remark = float(not found.is_in_class), _remark(found, rank)
    return StateEstimate(state, ket, error, confidence, samples, noise, remark, **motion)


def with_usual_phase(ket: np.ndarray) -> np.ndarray:
    """Return `ket` with its largest entry real."""
    return ket * np.exp(-1j * np.angle(ket[np.abs(ket).argmax()]))


def _distances(states: np.ndarray, centre: np.ndarray, rank: int) -> np.ndarray:
    """Return trace distances. Where the state should be pure, the top ket of a fit may be it."""
    distances = 0.5 * np.abs(np.linalg.eigvalsh(states - centre)).sum(axis=-1)
    if rank > 1:
        return distances
    kets = np.linalg.eigh(states)[1][..., -1]
    fidelities = ((kets.conj() @ centre) * kets).sum(axis=-1).real
    return np.maximum(distances, np.sqrt(np.maximum(1 - fidelities, 0)))


def _remark(found: Resampled, rank: int) -> str:
    if not found.is_explained:
        return _BLAMED if found.blames_detector else _UNEXPLAINED
    if not found.is_in_class:
        return TOO_NOISY
    return AS_SHOWN if rank > 1 else ""
