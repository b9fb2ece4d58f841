"""How kernels are compiled and cached, and the random numbers they draw."""

from qbandit_gym._compiled.kernels import Kernel, bytes_in, compiled, is_ours, kernel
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
