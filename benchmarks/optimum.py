"""The exact optimum on a qubit's Pauli arms, what it costs, and how far agents are above it.

python benchmarks/optimum.py
"""

import time

import gymnasium as gym

import qbandit_gym
from qbandit_gym import theory

RUNS = 200_000
AGENTS = ["auto", "thompson"]
NOISE = {"depolarizing": 0.1, "readout_error": (0.05, 0.01)}
CASES = [*((horizon, {}) for horizon in (10, 20, 40, 100)), (100, NOISE)]


def main():
    print(f"Mean regret ± s.e. of {RUNS:,} runs, and its excess over the optimum.")
    for name in ("PauliPure", "PauliMixed"):
        for horizon, options in CASES:
            env = gym.make(f"qbandit/{name}-v0", horizon=horizon, **options)
            start = time.process_time()
            least = theory.optimal_regret(env)
            row = f"{name:11}{horizon:4} {'noisy' if options else '':6}{least:.5f}"
            row += f" in {time.process_time() - start:.2f} s"
            for agent in AGENTS:
                result = qbandit_gym.simulate(env, agent, runs=RUNS, workers=1)
                mean, error = result.mean(), result.sem()
                row += f"   {agent} {mean:.3f} ± {error:.3f} ({mean / least - 1:+.1%})"
            print(row)


if __name__ == "__main__":
    main()
