"""The PPO of examples/ppo_jax.py beside Stable-Baselines3's and `auto`, on one core.

Each runs in a process of its own, and its CPU time counts imports and compiling. All are scored
on the same states, which the example's settings were not tuned on.
"""

import subprocess
import sys
import time
from pathlib import Path

from timing import print_table, use_one_core

CASES = {"auto": [0], "ppo": [1e6], "example": [2e6, 1e8]}
RUNS = 20_000


def measure(name: str, steps: float, seed: int) -> None:
    import qbandit_gym

    if name == "example":
        sys.path.insert(0, str(Path(__file__).parent.parent / "examples"))
        from ppo_jax import trained_policy

        contestant = trained_policy(steps, seed)
    else:
        contestant = name
        qbandit_gym.simulate("PauliPure", name, 1, horizon=100, workers=1)  # only to time training
    seconds = time.process_time()
    result = qbandit_gym.simulate("PauliPure", contestant, RUNS, horizon=100, workers=1)
    print(f"{seconds:.1f} s;{result.mean():.2f} ± {result.sem():.2f}")


def rows():
    for name, budgets in CASES.items():
        for steps in budgets:
            for seed in range(3 if name == "example" else 1):
                command = [sys.executable, __file__, name, str(steps), str(seed)]
                lines = subprocess.check_output(command, encoding="utf-8").splitlines()
                yield name, f"{steps:,.0f}", str(seed), *lines[-1].split(";")


if __name__ == "__main__":
    use_one_core()
    if sys.argv[1:]:
        measure(sys.argv[1], float(sys.argv[2]), int(sys.argv[3]))
    else:
        header = "Contestant", "Training steps", "Seed", "CPU time", "Regret"
        print_table("`PauliPure` at horizon 100", header, rows())
