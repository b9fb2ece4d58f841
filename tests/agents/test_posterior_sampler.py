"""The Markov chain against plain importance sampling."""

import numpy as np
import pytest
from scipy import special

from qbandit_agents import Posterior
from qbandit_agents.posterior.moves import MASS_UPDATE, catch_up, move
from qbandit_gym import make_problem
from qbandit_gym._compiled import kernel


def prior_states(rng, count, dim, rank):
    factors = rng.normal(size=(count, dim, rank)) + 1j * rng.normal(size=(count, dim, rank))
    states = factors @ factors.conj().swapaxes(1, 2)
    return states / np.einsum("nii->n", states)[:, None, None]


def born_chances(problem, states, action):
    """The chance of each outcome in each of a stack of states, from the observable's matrix."""
    values, vectors = np.linalg.eigh(problem.arms.matrix(action))
    is_outcome = np.isclose(values[:, None], problem.arms.outcomes(action), atol=1e-6)
    weights = np.einsum("ik,nij,jk->nk", vectors.conj(), states, vectors).real.clip(0)
    noisy = (1 - problem.depolarizing) * weights + problem.depolarizing / problem.dim
    return noisy @ is_outcome / noisy.sum(axis=1, keepdims=True)


def measure(agent, state, action, shots, rng):
    chances = born_chances(agent.problem, state[None], action)[0]
    counts = rng.multinomial(shots, chances)
    agent.tell(action, counts=dict(zip(agent.problem.arms.outcomes(action), counts)))
    return counts


@kernel
def advance(chains, records):
    chain = chains.of(np.uint64(0))
    fit = catch_up(chain, records, 1.0, MASS_UPDATE / 100, -np.inf)
    for _ in range(5):
        fit = move(chain, records, 1.0, fit)


def draws(agent, data, count=4000):
    """Return states that the agent's chain visits, and whether its detector was noisy there."""
    agent.reset(seed=0)
    for action, counts in data:
        agent.tell(action, counts=dict(zip(agent.problem.arms.outcomes(action), counts)))
    agent.ask()
    chains, states, noisy = agent.state.chains, [], []
    records = getattr(agent.state, "history", agent.state).records(0)
    for _ in range(count):
        advance(chains, records._replace(size=int(records.size)))
        vectors = chains.vectors[0, 0]
        states.append(vectors.T * chains.values[0] @ vectors.conj())
        noisy.append(chains.noisy[0, 0])
    return np.array(states), noisy


@pytest.mark.parametrize(
    ("env_id", "options"),
    [
        ("Rank1Pure", {}),
        ("Rank1Mixed", {"depolarizing": 0.2}),
        ("Rank1Mixed", {"dim": 3, "rank": 2}),
        ("PauliPure", {"n_qubits": 2}),
        ("ObservablesMixed", {"dim": 3, "depolarizing": 0.1}),
    ],
)
def test_draws_have_the_moments_of_the_exact_posterior(env_id, options):
    problem, rng = make_problem(env_id, **options), np.random.default_rng(5)
    agent = Posterior(problem, doubt=0)
    problem.action_space.seed(5)
    states = prior_states(rng, 100_000, problem.dim, problem.rank)
    actions = [problem.action_space.sample() for _ in range(4)]
    data = [(action, measure(agent, states[0], action, 8, rng)) for action in actions]
    weights = np.prod([born_chances(problem, states, a) ** counts for a, counts in data], (0, 2))
    mean = np.average(states, axis=0, weights=weights)
    samples = draws(agent, data)[0]
    np.testing.assert_allclose(samples.mean(axis=0), mean, atol=0.015)
    for statistic, tolerance in (
        (lambda rho: np.linalg.norm(rho - mean, axis=(1, 2)), 0.015),
        (lambda rho: np.linalg.norm(rho, axis=(1, 2)) ** 2, 0.008),
    ):
        exact = np.average(statistic(states), weights=weights)
        assert statistic(samples).mean() == pytest.approx(exact, abs=tolerance)


def test_the_chance_of_undeclared_noise_is_that_of_bayes_rule():
    problem, rng = make_problem("PauliPure"), np.random.default_rng(6)
    data = [(0, [14, 16]), (1, [12, 18]), (2, [4, 26])]  # a Bloch vector somewhat too short
    states = prior_states(rng, 200_000, 2, 1)
    lost, false = special.expit(rng.normal(-5, 3, size=(2, len(states))))
    evidence = np.ones((2, len(states)))
    for arm, (misses, hits) in data:
        born = born_chances(problem, states, arm)[:, 1]
        seen = np.array([born, (1 - lost) * (born + false * (1 - born))])
        evidence *= seen**hits * (1 - seen) ** misses
    odds = 0.1 / 0.9 * evidence[1].mean() / evidence[0].mean()
    found = draws(Posterior(problem), data)[1]
    assert odds / (1 + odds) > 0.2
    assert np.mean(found) == pytest.approx(odds / (1 + odds), abs=0.05)
