"""No agent favours an arm for its place in the list."""

import numpy as np
import pytest
from scipy.stats import chisquare

from qbandit_agents import UCB
from qbandit_gym import make_problem, registry, simulate

FINITE_AGENTS = registry.names_that_can_play(make_problem("ObservablesMixed"))
OCTAHEDRON = [[1, 0], [0, 1], [1, 1], [1, -1], [1, 1j], [1, -1j]]
ARMS = [
    ("PauliPure", "paulis", ["Z", "X", "Y"]),
    ("ProjectorsPure", "projectors", [np.array(ket) / np.linalg.norm(ket) for ket in OCTAHEDRON]),
]


@pytest.mark.parametrize("agent", FINITE_AGENTS)
@pytest.mark.parametrize(("env_id", "option", "arms"), ARMS, ids=["Pauli", "Projectors"])
def test_mean_regret_does_not_depend_on_the_order_of_the_arms(agent, env_id, option, arms):
    options = {"state": [1, 0], "horizon": 12, "runs": 500, "workers": 1}
    first, last = (
        simulate(env_id, agent, seed=seed, **{option: listed}, **options).regret
        for seed, listed in enumerate([arms, arms[::-1]])
    )
    error = np.sqrt((first.var(axis=0) + last.var(axis=0)) / 500)
    assert (abs(first.mean(axis=0) - last.mean(axis=0)) <= 4.5 * error + 1e-9).all()


@pytest.mark.parametrize("name", FINITE_AGENTS)
def test_equal_data_make_each_arm_the_recommendation_as_often(name):
    options = {"discount": 1} if name == "discounted-thompson" else {}  # or earlier data fade
    agent, winners = registry.find(name)(make_problem("PauliMixed"), **options), []
    for seed in range(60):
        agent.reset(seed=seed)
        for arm in range(3):
            agent.tell(arm, counts={1: 6, -1: 4})
        winners.append(agent.best_action())
    assert chisquare(np.bincount(winners, minlength=3)).pvalue > 1e-4


def test_every_opening_is_as_likely_and_follows_the_seed_alone():
    agent = UCB(make_problem("PauliMixed", paulis=["X", "Y", "Z", "-Z"]))

    def opening(seed):
        agent.reset(seed=seed)
        arms = []
        for _ in range(4):
            arms.append(agent.act())
            agent.update(arms[-1], 1.0)
        return arms

    openings = [opening(seed) for seed in range(2400)]
    counts = np.unique(openings, axis=0, return_counts=True)[1]
    assert len(counts) == 24 and chisquare(counts).pvalue > 1e-3
    assert opening(7) == openings[7]


def test_thousands_of_arms_are_each_tried_once_in_the_seeds_order():
    agent, arms = UCB(make_problem("PauliPure", n_qubits=6, horizon=10**4)), []
    agent.reset(seed=0)
    for _ in range(4095):
        arms.append(agent.act())
        agent.update(arms[-1], 1.0 if arms[-1] == 77 else -1.0)
    assert sorted(arms) == list(range(4095)) and abs(np.corrcoef(arms, range(4095))[0, 1]) < 0.06
    assert agent.act() == 77
