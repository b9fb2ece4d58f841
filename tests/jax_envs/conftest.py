"""Compiling is most of these tests' time. The two settings here cut it, but only together."""

import os

import jax
import pytest

if jax.__version__.startswith("0.10."):  # a version that does not know the flag would abort
    os.environ.setdefault("XLA_FLAGS", "--xla_cpu_use_fusion_emitters=false")


@pytest.fixture(autouse=True)
def compile_quickly(request):
    # The test of rounding needs the real optimiser.
    jax.config.update("jax_disable_most_optimizations", "million" not in request.node.name)
    yield
    jax.config.update("jax_disable_most_optimizations", False)
