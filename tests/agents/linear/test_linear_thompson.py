import numpy as np
import pytest
from scipy import stats

from plain import random_ket
from plain_linear import PlainRidge, all_scaled, as_matrix, fidelity
from qbandit_agents import LinearThompson
from qbandit_gym import make_problem
from qbandit_gym._compiled import kernel
from qbandit_gym.checks import InputError


@kernel
def choose_arms(state, out):
    for i in range(len(out)):
        out[i] = state.choose(0, 0)[0]


@kernel
def choose_kets(state, out):
    for i in range(len(out)):
        action = state.choose(0, 0)[0]
        for j in range(len(action)):
            out[i, j] = action[j]


def agent_and_plain_draws(problem, actions, rng, count):
    agent, plain = LinearThompson(problem, sigma=1.5, ridge=2), PlainRidge(problem, 2)
    agent.reset(seed=0)
    for action in actions:
        reward, shots = rng.choice(problem.arms.outcomes(action)), rng.integers(1, 4)
        agent.tell(action, counts={reward: shots})
        plain.add(action, reward, shots)
    covariance = 1.5**2 * np.linalg.inv(plain.design)
    return agent, rng.multivariate_normal(plain.estimate, covariance, count)


@pytest.mark.parametrize(
    ("name", "options"),
    [("PauliMixed", {"n_qubits": 2, "n_arms": 5}), ("ProjectorsMixed", {"dim": 4, "n_arms": 20})],
)
def test_arms_are_drawn_as_the_plain_posterior_draws_them(name, options):
    problem, rng = make_problem(name, **options), np.random.default_rng(1)
    n_arms = options["n_arms"]
    agent, thetas = agent_and_plain_draws(problem, rng.integers(n_arms, size=25), rng, 40_000)
    arms, expected = np.zeros(len(thetas), int), (thetas @ all_scaled(problem).T).argmax(axis=1)
    choose_arms(agent.state, arms)
    table = np.array([np.bincount(drawn, minlength=n_arms) for drawn in (arms, expected)])
    table = table[:, table.sum(axis=0) > 20]
    assert table.shape[1] > 2 and stats.chi2_contingency(table).pvalue > 1e-3


@pytest.mark.parametrize("dim", [2, 3])
def test_projectors_are_drawn_as_the_plain_posterior_draws_them(dim):
    problem, rng = make_problem("Rank1Mixed", dim=dim), np.random.default_rng(1)
    told = [problem.arms.encode(random_ket(rng, dim)) for _ in range(4)] * 8
    agent, thetas = agent_and_plain_draws(problem, told, rng, 5000)
    actions = problem.arms.empty_actions(len(thetas))
    choose_kets(agent.state, actions)
    kets = actions[:, :dim] + 1j * actions[:, dim:]
    expected = np.linalg.eigh([as_matrix(theta) for theta in thetas])[1][:, :, -1]
    for probe in problem.arms.decode(agent.best_action()), random_ket(rng, dim):
        overlaps = [abs(drawn @ probe.conj()) for drawn in (kets, expected)]
        assert stats.ks_2samp(*overlaps).pvalue > 1e-3
    centre = np.linalg.eigh(as_matrix(thetas.mean(axis=0)))[1][:, -1]
    assert fidelity(problem, agent.best_action(), centre) > 0.99


def test_refuses_large_models_but_not_many_pauli_strings():
    with pytest.raises(InputError, match="limit of 32"):
        LinearThompson(make_problem("Rank1Pure", dim=64))
    with pytest.raises(InputError, match="limit of 1,024"):
        LinearThompson(make_problem("ProjectorsPure", dim=64, n_arms=2000))
    assert 0 <= LinearThompson(make_problem("PauliPure", n_qubits=16, n_arms=2000)).act() < 2000
