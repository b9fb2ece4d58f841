"""The estimate of the state, with its error bar."""

import dataclasses

import numpy as np

from qbandit_gym.quantum.eigen import top_eigenvector
from qbandit_gym.quantum.states import density_matrix


@dataclasses.dataclass(frozen=True, eq=False, repr=False)
class StateEstimate:
    """What the data say about the state, before any declared noise acts on it.

    Attributes:
        state: The density matrix: the posterior mean, or for pure states the projector on `ket`.
        ket: The top eigenvector of the posterior mean.
        error: The true state lies within this trace distance of `state`, with posterior
            probability `confidence`.
        samples: (draws, dim, dim), draws from the posterior, for error bars on anything else.
        undeclared_noise: The posterior probability that the detector is worse than declared.
    """

    state: np.ndarray
    ket: np.ndarray
    error: float
    confidence: float
    samples: np.ndarray
    undeclared_noise: float

    def __repr__(self) -> str:
        return (
            f"<state of dimension {len(self.ket)}, within trace distance {self.error:.2g} "
            f"with probability {self.confidence:g}>"
        )


def summarise(
    samples: np.ndarray, undeclared_noise: float, confidence: float, *, is_pure: bool
) -> StateEstimate:
    """Return the centre of posterior draws and the radius that holds a share of them."""
    mean = samples.mean(axis=0)
    ket = top_eigenvector(mean)
    ket = ket * np.exp(-1j * np.angle(ket[np.abs(ket).argmax()]))
    state = density_matrix(ket) if is_pure else mean
    distances = 0.5 * np.abs(np.linalg.eigvalsh(samples - state)).sum(axis=1)
    error = float(np.quantile(distances, confidence))
    return StateEstimate(state, ket, error, confidence, samples, undeclared_noise)
