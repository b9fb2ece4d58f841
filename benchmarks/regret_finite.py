"""Regret of `auto` on finite arms, beside its targets: python benchmarks/regret_finite.py

It takes about five minutes on one core. Name sections to run only those.
"""

import argparse
from typing import Any

from qbandit_gym import make_problem, simulate
from qbandit_gym.experiments.simulation import Result
from qbandit_gym.experiments.tables import number, with_error
from qbandit_gym.registry import names_that_can_play
from qbandit_gym.tasks.ids import all_ids
from timing import verdict

SEED = 48_611  # the agent was tuned on other seeds
PAPERS_AGENTS = ("ucb", "linucb", "phased-elimination", "pls")
RIVALS = ("bayes-index(pool=False)", "thompson")


def play(env: str, agent: str, runs: int, **options: Any) -> Result:
    return simulate(env, agent, runs=runs, seed=SEED, workers=1, **options)


def figures(result: Result) -> str:
    tail = number(result.summary()["regret_p99"])
    return f"{with_error(result.mean(), result.sem()):>16}  p99 {tail:>7}"


def show_ratio(label: str, ours: Result, rival: Result) -> None:
    ratio = ours.mean() / rival.mean()
    line = f"{label:36}{figures(ours)}  {rival.agent:>20}{figures(rival)}  ratio {ratio:.2f}"
    print(line, verdict(ratio, at_most=1.5), flush=True)


def table() -> None:
    options = {"n_qubits": 3, "horizon": 10**4}
    for env, target in (("PauliPure", 350), ("PauliMixed", 550)):
        ours = play(env, "auto", 4000, **options)
        error = ours.sem() / ours.mean()
        print(
            f"{env + ', 3 qubits, 10^4':36}{figures(ours)}  {verdict(ours.mean(), at_most=target)}"
        )
        print(f"{'  relative standard error':36}{error:16.3f}  {verdict(error, at_most=0.03)}")
        for rival in RIVALS:
            print(f"  {rival:34}{figures(play(env, rival, 1000, **options))}", flush=True)


def defaults() -> None:
    print("Default options, against the best of the paper's agents")
    for env in all_ids():
        rivals = [name for name in names_that_can_play(make_problem(env)) if name in PAPERS_AGENTS]
        rivals += ["pls(budget='regret')"] * ("pls" in rivals)
        best = min((play(env, name, 1000) for name in rivals), key=Result.mean)
        show_ratio(env, play(env, "auto", 4000), best)


def projectors() -> None:
    for env, dim, n_arms, horizon, runs in (
        ("ProjectorsPure", 2, 10, 10**3, 2000),
        ("ProjectorsMixed", 2, 10, 10**3, 2000),
        ("ProjectorsPure", 2, 300, 10**5, 200),
        ("ProjectorsPure", 8, 100, 10**4, 200),
    ):
        print(f"{env}, dim {dim}, {n_arms} arms, {horizon:,} rounds")
        for agent in ("bayes-index", "posterior", "thompson"):
            result = play(env, agent, runs, dim=dim, n_arms=n_arms, horizon=horizon)
            print(f"  {agent:34}{figures(result)}", flush=True)


SECTIONS = {job.__name__: job for job in (table, defaults, projectors)}

if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("sections", nargs="*", choices=[*SECTIONS, []])
    for section in parser.parse_args().sections or SECTIONS:
        SECTIONS[section]()
