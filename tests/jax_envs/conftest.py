import os

import jax

# Compiling is most of these tests' time, and with this flag takes a third as long. Other versions
# may not know it, and would abort.
if jax.__version__.startswith("0.10."):
    os.environ.setdefault("XLA_FLAGS", "--xla_cpu_use_fusion_emitters=false")
