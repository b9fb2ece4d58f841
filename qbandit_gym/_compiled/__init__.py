"""How kernels are compiled and cached, and the random numbers they draw."""

from qbandit_gym._compiled.kernels import Kernel, bytes_in, kernel
from qbandit_gym._compiled.parts import compiled
from qbandit_gym._compiled.reads import is_ours
from qbandit_gym._compiled.specialise import Size, by_ndim, by_size, fixed_if, size_of

__all__ = [
    "Kernel",
    "Size",
    "by_ndim",
    "by_size",
    "bytes_in",
    "compiled",
    "fixed_if",
    "is_ours",
    "kernel",
    "size_of",
]
