"""The index against a slow plain version, and on the states that trap a narrow prior."""

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy.optimize import brentq

from qbandit_agents import BayesIndex
from qbandit_agents.bayes_index.pure_prior import write_mean_state
from qbandit_gym import make_problem, simulate
from qbandit_gym._compiled import kernel
from qbandit_gym.checks import InputError
from qbandit_gym.quantum.basis import coordinates, matrix_from


def haar_ket(rng, dim=8):
    ket = rng.normal(size=dim) + 1j * rng.normal(size=dim)
    return ket / np.linalg.norm(ket)


def plain_mean_state(field):
    values, vectors = np.linalg.eigh(field * len(field) / (len(field) + 1))
    top = values[-1]
    level = brentq(lambda t: (1 / (t - values)).sum() - 1, top + 0.5, top + len(field) + 1)
    return (vectors / (level - values)) @ vectors.conj().T


def plain_fit(rows, observed, precisions, centre, variance):
    covariance = np.linalg.inv(np.eye(len(centre)) / variance + (rows.T * precisions) @ rows)
    return covariance @ (centre / variance + rows.T @ (precisions * observed)), covariance


def plain_state_prior(problem, rows, observed, precisions):
    dim, size = problem.dim, problem.dim**2 - 1
    mixed, pure = 1 / (dim * (dim * problem.rank + 1)), 1 / (dim * (dim + 1))
    spreads = 1 / precisions + np.outer([mixed, pure], (rows**2).sum(axis=1))
    log_likelihoods = -0.5 * (np.log(spreads) + observed**2 / spreads).sum(axis=1)
    odds = 0.05 * np.exp(np.diff(log_likelihoods)[0] * np.linalg.matrix_rank(rows) / len(rows))
    if problem.rank > 1:
        assert odds < 9
        return np.zeros(size), mixed + (pure - mixed) * odds / (1 + odds)
    mean, covariance = plain_fit(rows, observed, precisions, np.zeros(size), pure)
    message, gain = mean * size / covariance.trace(), size / covariance.trace() - 1 / pure
    state = coordinates(plain_mean_state(matrix_from(np.r_[0, message]))[None])[0]
    precision = max(size / (1 - state @ state) - gain, 1 / pure)
    centre = ((precision + gain) * state[1:] - message) / precision
    return centre / max(1, np.linalg.norm(centre)), max(1 / precision, pure / 4)


def plain_priors(problem, wins, pulls):
    """Return each arm's prior after one pooling, by refitting without that arm."""
    low, high = problem.arms.reward_range
    features, dim = problem.arms.features() / (high - low), problem.dim
    rows, centres = features[:, 1:], features[:, 0] / np.sqrt(dim) - low / (high - low)
    strength = dim * problem.rank
    p = (centres * strength + wins + 1) / (strength + pulls + 2)
    observed, precisions = wins / pulls - centres, 1 / (p * (1 - p) / pulls + 1e-6)
    prior, priors = plain_state_prior(problem, rows, observed, precisions), []
    for arm, row in enumerate(rows):
        others = precisions * (np.arange(len(rows)) != arm)
        mean, covariance = plain_fit(rows, observed, others, *prior)
        variance = row @ covariance @ row
        margin = min(np.sqrt(variance) / 2, centres[arm])
        p = np.clip(centres[arm] + row @ mean, margin, 1 - margin)
        priors.append((p, max(p * (1 - p) / variance - 1, 1)))
    return np.array(priors)


def plain_index(p, flips, stake):
    level = np.log(1 + stake / np.log(np.e + 2 * np.e * stake))

    def excess(q):
        between = p + (q - p) * 2 / 3
        return (flips + 1) * (q - p) ** 2 - level * 2 * between * (1 - between)

    return brentq(excess, p, 2)


@pytest.mark.parametrize(
    ("env", "options", "strength", "mean"),
    [
        ("PauliPure", {"n_qubits": 3}, 8, 1 / 2),
        ("PauliMixed", {"n_qubits": 3}, 64, 1 / 2),
        ("ProjectorsMixed", {"dim": 5, "rank": 2}, 10, 1 / 5),
        ("PauliPure", {"depolarizing": 0.5}, 3 / 0.5**2 - 1, 1 / 2),
        ("PauliPure", {"readout_error": (0.2, 0)}, 0.6 * 0.4 / (0.8**2 / 12) - 1, 0.6),
    ],
)
def test_first_prior_is_the_exact_law_of_the_mean(env, options, strength, mean):
    """A rank-m projector's chance in a random state of rank r is Beta(rm, r(d - m))."""
    priors = BayesIndex(make_problem(env, **options)).state.beliefs.priors[0]
    np.testing.assert_allclose(priors, [(mean, strength)] * len(priors))


@pytest.mark.parametrize("states", ["Pure", "Mixed"])
@pytest.mark.parametrize(("arms", "n_arms"), [("Pauli", 12), ("Projectors", 9), ("Projectors", 30)])
def test_pooled_priors_match_the_plain_version(arms, n_arms, states):
    problem = make_problem(arms + states, dim=4, n_arms=n_arms, horizon=10**5)
    agent, rng = BayesIndex(problem), np.random.default_rng(n_arms)
    ket = haar_ket(rng, 4)
    purity = 1 if states == "Pure" else 0.5
    state = purity * np.outer(ket, ket.conj()) + (1 - purity) * np.eye(4) / 4
    pulls = rng.integers(1, 60, n_arms)
    wins = rng.binomial(pulls, 1 - problem.arms.chances(state[None])[0, :, 0])
    for arm in range(n_arms):
        agent.tell(
            arm, counts=dict(zip(problem.arms.outcomes(0), (pulls[arm] - wins[arm], wins[arm])))
        )
    agent.ask()
    expected = plain_priors(problem, wins, pulls)
    np.testing.assert_allclose(agent.state.beliefs.priors[0], expected, rtol=1e-5)


def test_unpooled_choices_match_the_plain_version():
    n_arms, horizon, rng = 7, 4000, np.random.default_rng(4)
    agent = BayesIndex(make_problem("PauliPure", dim=8, n_arms=n_arms, horizon=horizon), pool=False)
    chances, wins, pulls = rng.uniform(0.4, 0.7, n_arms), np.zeros(n_arms), np.zeros(n_arms)

    def index(arm, left):
        p, flips = (wins[arm] + 4) / (pulls[arm] + 8), pulls[arm] + 8
        return plain_index(p, flips, 0.45 * left / (flips + 1))

    guarded = 0
    while agent.rounds_left:
        arm, shots = agent.ask()
        left = agent.state.rounds[0, 0]
        assert 0.75 * left - 0.05 * horizon <= agent.rounds_left <= left
        indices = [index(other, left) for other in range(n_arms)]
        guarded += shots * (indices[arm] < max(indices) - 1e-9)
        assert shots == min(1 + pulls[arm] // 20, agent.rounds_left)
        won = rng.binomial(shots, chances[arm])
        agent.tell(arm, counts={1: won, -1: shots - won})
        wins[arm] += won
        pulls[arm] += shots
    assert pulls.min() > 0 and guarded < 0.01 * horizon  # the guard seldom overrules the index


@pytest.mark.parametrize("strength", [0.0, 0.3, 3.0])
def test_mean_state_is_near_that_of_weighted_random_kets(strength):
    rng = np.random.default_rng(0)
    field = strength * matrix_from(rng.normal(size=16))
    kets = rng.normal(size=(200_000, 8)).view(complex)
    kets /= np.linalg.norm(kets, axis=1, keepdims=True)
    weights = np.exp(((kets.conj() @ field) * kets).sum(axis=1).real)
    expected, found = (kets.T * weights) @ kets.conj() / weights.sum(), np.empty_like(field)
    kernel(write_mean_state)(field, found)
    np.testing.assert_allclose(found, plain_mean_state(field), atol=1e-6)
    allowed = 0.003 + 0.15 * np.linalg.norm(expected - np.eye(4) / 4)
    assert np.linalg.norm(found - expected) < allowed


def regret(env, agent, runs, **options):
    return simulate(env, agent, runs, seed=11, workers=1, **options).mean()


@pytest.mark.parametrize(
    ("env", "options"), [("PauliPure", {"n_qubits": 3, "horizon": 10**4}), ("ProjectorsMixed", {})]
)
def test_pooling_lowers_regret(env, options):
    alone = regret(env, "bayes-index(pool=False)", 500, **options)
    assert regret(env, "bayes-index", 500, **options) < 0.85 * alone


def test_a_pure_state_declared_mixed_costs_little_more():
    options = {"n_qubits": 3, "horizon": 10**4, "draw_from": haar_ket}
    declared = regret("PauliPure", "bayes-index", 500, **options)
    assert regret("PauliMixed", "bayes-index", 500, **options) < 1.5 * declared


def test_means_far_outside_the_class_do_not_trap_it():
    z, x = np.diag(np.repeat([1, -1], 16)), np.eye(32)[::-1]
    state = (np.eye(32) + 0.5 * z + 0.6 * x) / 32
    options = {"paulis": ["ZIIII", "XXXXX"], "state": state, "horizon": 10**5}
    assert regret("PauliMixed", "bayes-index", 1000, **options) < 150  # UCB has about 350


def test_recommends_a_clear_winner_that_the_class_finds_unlikely():
    agent = BayesIndex(make_problem("PauliMixed", n_qubits=5, n_arms=3, horizon=10**4))
    for arm, counts in enumerate([{1: 650, -1: 350}, {1: 2}, {1: 100}]):
        agent.tell(arm, counts=counts)
    assert agent.best_action() == 2


def test_outcomes_near_the_mean_count_for_more_than_coin_flips():
    arms = [np.diag([-1, 0, 1]), np.diag([1, 0, -1])]
    agent = BayesIndex(make_problem("ObservablesMixed", observables=arms, horizon=10**6))
    agent.tell(0, counts={-1: 10_000, 0: 80_000, 1: 10_000})
    pulls, total, worth = agent.state.beliefs.shots.summary(0, 0)
    assert (pulls, total) == (100_000, 50_000)
    assert worth == pytest.approx(1 / 0.2, rel=1e-3)  # a coin's variance over this arm's


SPECTRA = st.lists(st.sampled_from([-1.0, 0.0, 1e-4, 1.0]), min_size=3, max_size=3)
SHOTS = st.tuples(st.integers(0, 8), st.integers(0, 2), st.sampled_from([1, 40, 5 * 10**10]))


@given(st.lists(SPECTRA, max_size=8), st.lists(SHOTS, max_size=12), st.sampled_from([0, 0.5, 1]))
def test_any_data_on_degenerate_arms_leaves_sound_beliefs(spectra, data, depolarizing):
    """Arms may be constant or repeated, and the data may fit no state at all."""
    rng, arms = np.random.default_rng(len(spectra)), [np.diag([0.0, 0.5, 1.0])]
    for i, spectrum in enumerate(spectra):
        basis = np.linalg.qr(rng.normal(size=(3, 6)).view(complex))[0] if i % 4 else np.eye(3)
        arms.append((basis * spectrum) @ basis.conj().T)
    options = {"observables": arms, "horizon": 10**12, "depolarizing": depolarizing}
    agent = BayesIndex(make_problem("ObservablesPure", **options))
    for arm, outcome, count in data:
        outcomes = agent.problem.arms.outcomes(arm % len(arms))
        agent.tell(arm % len(arms), counts={outcomes[outcome % len(outcomes)]: count})
        action, shots = agent.ask()
        means, strengths = agent.state.beliefs.priors[0].T
        assert 0 <= action < len(arms) and shots >= 1
        assert ((means > 0) & (means < 1) & (strengths >= 1) & (strengths < np.inf)).all()


def test_arms_too_many_to_pool_are_played_apart():
    agent = BayesIndex(make_problem("ProjectorsPure", dim=16, n_arms=400))
    agent.tell(0, counts={1: 900})
    assert agent.ask()[0] == 0
    assert agent.state.beliefs.fit.loadings.size == 0


@pytest.mark.parametrize(("option", "value"), [("exploration", -1), ("pool", "no")])
def test_refuses_bad_options(option, value):
    with pytest.raises(InputError, match=option):
        BayesIndex(make_problem("PauliMixed"), **{option: value})


def test_arms_far_below_what_the_class_expects_do_not_trap_it():
    ket = np.kron([0.4**0.5, 0.6**0.5], np.eye(1, 2**11, 2**10)[0])  # means -0.2 and -1
    options = {"paulis": ["Z" + "I" * 11, "IZ" + "I" * 10], "state": ket, "horizon": 10**5}
    assert regret("PauliPure", "bayes-index", 20, **options) < regret(
        "PauliPure", "ucb", 20, **options
    )
    agent = BayesIndex(make_problem("PauliMixed", n_qubits=5, n_arms=2, horizon=10**4))
    agent.tell(0, counts={-1: 30})
    agent.tell(1, counts={1: 400, -1: 600})
    assert agent.best_action() == 1


def test_more_exploration_gives_a_poor_arm_more_pulls():
    less, more = (
        regret("PauliPure", f"bayes-index(exploration={factor})", 100, state=[1, 0])
        for factor in (0.1, 100)
    )
    assert more > 1.5 * less
