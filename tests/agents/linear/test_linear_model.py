"""What all agents with a linear model of the arms must do."""

import numpy as np
import pytest

from plain import PAULIS, make, play_episode
from plain_linear import action_along, all_scaled, bloch, random_hermitians
from qbandit_agents import PLS, LinearThompson, LinUCB, LinUCBVN, PhasedElimination
from qbandit_agents.linear.model import span_coordinates
from qbandit_gym import make_problem

FINITE = [LinUCB, PhasedElimination, LinearThompson]
X, Y, Z = (PAULIS[letter] for letter in "XYZ")


@pytest.mark.parametrize(
    ("name", "options", "rank"),
    [
        ("PauliPure", {"paulis": ["XZ", "-XZ", "YI", "XZ"]}, 2),
        ("ProjectorsPure", {}, 3),
        ("ProjectorsPure", {"dim": 6}, 10),
        ("ObservablesPure", {"observables": random_hermitians(20, 3)}, 9),
    ],
)
def test_span_keeps_inner_products(name, options, rank):
    problem = make_problem(name, **options)
    rows, plain = span_coordinates(problem), all_scaled(problem)
    assert rows.shape[1] == rank
    np.testing.assert_allclose(rows @ rows.T, plain @ plain.T, atol=1e-12)


@pytest.mark.parametrize("agent_class", FINITE)
@pytest.mark.parametrize(
    "observables", [[X, Y, Z, (X + Z) / 2**0.5, X, -Y], random_hermitians(12, 3)]
)
def test_units_change_no_action(agent_class, observables):
    played, eye = [], np.eye(len(observables[0]))
    for scale, shift in (1, 0), (1e-24, 0), (1e9, 0), (3, 1000):
        arms = [scale * observable + shift * eye for observable in observables]
        env = make("ObservablesPure", observables=arms, horizon=1500)
        played.append(play_episode(env, agent_class(env), 1)[0])
    assert played[1:] == played[:-1] and len(set(played[0])) > 1


@pytest.mark.parametrize("agent_class", FINITE)
@pytest.mark.parametrize("observables", [[Z], [Z, Z], [np.eye(2)], [0 * Z, 0 * Z]])
def test_one_distinct_arm(agent_class, observables):
    env = make("ObservablesMixed", observables=observables, horizon=20)
    agent = agent_class(env)
    assert len(set(play_episode(env, agent, 0)[0])) == 1
    assert agent.best_action() in range(len(observables))


@pytest.mark.parametrize("agent_class", FINITE)
def test_uneven_misreading_does_not_mislead_finite_arms(agent_class):
    # Misreading adds 0.3 to every mean. A line through the origin would put the diagonal first.
    kets = [[1, 0], [1, 1], [np.cos(np.pi / 8), np.sin(np.pi / 8)]]
    problem = make_problem("ProjectorsMixed", projectors=kets, readout_error=(0.3, 0), horizon=1e9)
    agent = agent_class(problem)
    for arm, mean in enumerate([0.4, 0.1, 0.5 / 2**0.5]):
        hits = round(1e6 * (0.3 + 0.7 * (1 + mean) / 2))
        agent.tell(arm, counts={1: hits, 0: 10**6 - hits})
    assert agent.best_action() == agent.act() == 0


@pytest.mark.parametrize("agent_class", [LinUCB, LinearThompson, LinUCBVN, PLS])
def test_uneven_misreading_does_not_tilt_the_estimate(agent_class):
    problem = make_problem("Rank1Pure", readout_error=(0.2, 0.05), horizon=1e9)
    agent, state = agent_class(problem), np.array([0.6, 0, -0.8])
    for axis in np.array([[1, 0, 0], [0, -1, 0], [0, 0, 1]]):
        hits = round(1e6 * (0.2 + 0.75 * (1 + axis @ state) / 2))
        agent.tell(action_along(problem, axis), counts={1: hits, 0: 10**6 - hits})
    np.testing.assert_allclose(bloch(problem, agent.best_action()), state, atol=1e-5)


@pytest.mark.parametrize(
    ("name", "agent_class"),
    [("ProjectorsMixed", agent_class) for agent_class in FINITE]
    + [("Rank1Mixed", agent_class) for agent_class in (LinUCB, LinearThompson, LinUCBVN)],
)
def test_huge_counts_leave_valid_actions(name, agent_class):
    problem = make_problem(name, horizon=10**12)
    agent = agent_class(problem)
    agent.reset(seed=0)
    for turn in range(40):
        action, shots = agent.ask()
        assert shots >= 1 and problem.action_space.contains(action)
        agent.tell(action, counts={turn % 2: 10**10, 1 - turn % 2: 1})
    assert problem.action_space.contains(agent.best_action())
