import re
import subprocess
import sys
from pathlib import Path

EXAMPLE = Path(__file__).parents[2] / "examples" / "ppo_jax.py"


def test_a_short_training_beats_thompson_sampling():
    command = [sys.executable, EXAMPLE, "--steps", "4e5", "--runs", "1000"]
    printed = subprocess.check_output(command, encoding="utf-8")
    regret = float(re.search(r"PPO in JAX +100 +([\d.]+)", printed)[1])
    assert regret < 10  # a random policy has 53
