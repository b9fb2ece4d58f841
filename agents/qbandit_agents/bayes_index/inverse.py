"""Inversion of small positive definite matrices inside kernels."""

import numpy as np

from qbandit_gym._compiled import compiled


@compiled(inline=False)
def invert(matrix: np.ndarray) -> None:
    """Invert a real or complex positive definite matrix in place, by Gauss–Jordan elimination.

    LAPACK would allocate, compile for seconds, and round differently on several threads.
    """
    size = len(matrix)
    for pivot in range(size):
        source = matrix[pivot]
        scale = 1.0 / source[pivot].real
        source[pivot] = 1.0
        for j in range(size):
            source[j] *= scale
        for i in range(size):
            if i != pivot:
                row = matrix[i]
                factor = row[pivot]
                row[pivot] = 0.0
                for j in range(size):
                    row[j] -= factor * source[j]
