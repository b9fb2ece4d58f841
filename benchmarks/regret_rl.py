"""Regret of the RL learners beside the bandit agents: python benchmarks/regret_rl.py

It takes about six minutes on one core. Name contestants to run only those.
"""

import argparse
import time

from qbandit_gym import make_problem, registry, simulate
from qbandit_gym.experiments.tables import with_error
from timing import use_one_core, verdict

SEED = 31_337  # the learners were tuned on other seeds
HORIZON = 100
ENVS = ("PauliPure", "Rank1Pure")
TRAINED = ("ppo", "recurrent-ppo", "dqn", "sac")
ONLINE = ("ppo-online", "dqn-online", "sac-online")
AGENTS = ("auto", "thompson", "ucb", "linucb", "pls", "random")
RUNS, ONLINE_RUNS = 2000, 100
TARGETS = {("ppo", "PauliPure"): 11, ("ppo", "Rank1Pure"): 12}


def cell(name: str, env: str, horizon: int) -> str:
    if registry.find(name).objection(make_problem(env, horizon=horizon)):
        return "–"
    runs = ONLINE_RUNS if name in ONLINE else RUNS
    result = simulate(env, name, runs, SEED, workers=1, progress=None, horizon=horizon)
    text = with_error(result.mean(), result.sem())
    if horizon == HORIZON and (name, env) in TARGETS:
        text += f" ({verdict(result.mean(), at_most=TARGETS[name, env])})"
    return text


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("names", nargs="*", default=[*TRAINED, *ONLINE, *AGENTS])
    parser.add_argument("--horizon", type=int, default=HORIZON)
    arguments = parser.parse_args()
    use_one_core()
    print(f"| Contestant | Training steps | {' | '.join(ENVS)} | CPU seconds |")
    print("|---" * (len(ENVS) + 3) + "|")
    for name in arguments.names:
        steps = f"{registry.find(name).default_steps:,}" if name in TRAINED else "none"
        start = time.process_time()
        cells = " | ".join(cell(name, env, arguments.horizon) for env in ENVS)
        print(f"| `{name}` | {steps} | {cells} | {time.process_time() - start:.0f} |", flush=True)


if __name__ == "__main__":
    main()
