"""The README's table: python benchmarks/regret_headline.py

Each rival is tuned as in tune_baselines.py, and all are then scored on another seed. It takes
about five minutes on one core.
"""

from qbandit_gym import registry, simulate
from qbandit_gym.experiments.tables import markdown_table, with_error
from qbandit_gym.tasks.options import make_task
from tune_baselines import starts, tuned

SEED = 90_217
PAPERS_AGENTS = ("ucb", "linucb", "phased-elimination", "pls", "pls(budget='regret')")
MORE_ON_PAULI_ARMS = {"kl-ucb": {"delta": 0.05}, "epsilon-greedy": {"epsilon": 0.03}}
ROWS = {
    "2 pure qubits": ("PauliPure", 2, 10**4, 4000),
    "3 pure qubits": ("PauliPure", 3, 10**4, 4000),
    "3 mixed qubits": ("PauliMixed", 3, 10**4, 4000),
    "A pure qubit, any projector": ("Rank1Pure", 1, 10**5, 1000),
}


def best_of(task, agents, runs: int) -> str:
    results = [simulate(task, agent, runs, SEED, workers=1) for agent in agents]
    print(*results, sep="\n", flush=True)
    best = min(results, key=lambda result: result.mean())
    return f"{with_error(best.mean(), best.sem())}, `{best.agent}`"


def main() -> None:
    rows = []
    for label, (env, n_qubits, horizon, runs) in ROWS.items():
        print(label, flush=True)
        task = make_task(env, n_qubits=n_qubits, horizon=horizon)
        able = registry.names_that_can_play(task.problem)
        options = starts(task, "") | (MORE_ON_PAULI_ARMS if task.problem.arms.n_arms else {})
        rivals = [tuned(task, runs // 5, *item) for item in options.items()]
        papers = [agent for agent in PAPERS_AGENTS if agent.partition("(")[0] in able]
        columns = (["auto"], runs), (rivals, runs), (papers, runs // 10)
        rows.append([label, *(best_of(task, *column) for column in columns)])
    print(markdown_table(["Problem", "Ours", "Best tuned rival", "The paper's best"], rows, 4))


if __name__ == "__main__":
    main()
