"""Arithmetic on short vectors, for kernels."""

from typing import Any

import numpy as np

from qbandit_gym._compiled import Size, compiled, size_of
from qbandit_gym._compiled.random import normal


@compiled
def squared(z: complex) -> float:
    return z.real * z.real + z.imag * z.imag


@compiled
def times(factor: float, z: complex) -> complex:
    return complex(factor * z.real, factor * z.imag)  # Numba would make the factor complex first


@compiled
def inner(bra: np.ndarray, ket: np.ndarray, dim: Size) -> complex:
    total = 0j
    for i in range(size_of(dim)):
        total += bra[i].conjugate() * ket[i]
    return total


@compiled
def dot(left: np.ndarray, right: np.ndarray) -> Any:
    """Return the sum of products, with nothing conjugated."""
    total = 0.0
    for i in range(len(left)):
        total += left[i] * right[i]
    return total


@compiled
def write_gaussian(streams: np.ndarray, run: int, out: np.ndarray) -> float:
    """Fill a complex vector with normal numbers, and return its squared length."""
    square = 0.0
    for i in range(len(out)):
        out[i] = draw = complex(normal(streams, run), normal(streams, run))
        square += squared(draw)
    return square
