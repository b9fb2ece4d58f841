"""The estimate on the states that labs make, which no prior over random states expects."""

import numpy as np
import pytest
from scipy import stats

from plain import density, random_ket, random_mixed
from qbandit_agents import Posterior
from qbandit_gym import make_problem

GHZ_STRINGS = ["XXXX", "ZZII", "IZZI", "IIZZ"]


def trace_distance(first, second):
    return np.abs(np.linalg.eigvalsh(first - second)).sum(axis=-1) / 2


def told(agent, hits, shots):
    agent.reset(seed=0)
    for arm, count in enumerate(hits):
        agent.tell(arm, counts={1: int(count), -1: shots - int(count)})
    return agent


def means_of(problem, states):
    matrices = np.array([problem.arms.matrix(arm) for arm in range(problem.arms.n_arms)])
    return np.einsum("aij,...ji->...a", matrices, states).real


def played(agent, state, rng, seen=lambda chance: chance):
    agent.reset(seed=int(rng.integers(2**32)))
    while agent.rounds_left:
        action, shots = agent.ask(min_shots=20)
        ket = agent.problem.arms.decode(action)
        hits = rng.binomial(shots, seen(min((ket.conj() @ state @ ket).real, 1)))
        agent.tell(action, counts={1: hits, 0: shots - hits})
    return agent


@pytest.mark.parametrize(
    ("env_id", "hits", "shots", "doubt"),
    [
        ("PauliMixed", [840, 968, 955, 950], 1000, None),
        ("PauliMixed", [9500] * 4, 10_000, None),
        ("PauliPure", [9500] * 4, 10_000, None),
        ("PauliMixed", [95] * 4, 100, 0),
    ],
)
def test_measured_means_are_believed_however_unlikely(env_id, hits, shots, doubt):
    problem = make_problem(env_id, paulis=GHZ_STRINGS)
    estimate = told(Posterior(problem, doubt=doubt), hits, shots).estimate()
    drawn, seen = means_of(problem, estimate.samples), 2 * np.array(hits) / shots - 1
    deviations = np.sqrt((1 - seen**2) / shots)
    assert (np.abs(drawn.mean(axis=0) - seen) < 0.6 * deviations).all()
    np.testing.assert_allclose(drawn.std(axis=0), deviations, rtol=0.35)
    assert estimate.undeclared_noise == 0 and "no quantum state" not in str(estimate)


@pytest.mark.parametrize(
    ("env_id", "noise", "shots"),
    [("PauliMixed", 0.1, 100), ("PauliMixed", 0, 10_000), ("PauliPure", 0.05, 100)],
)
def test_bars_cover_a_fixed_bell_state_and_are_not_loose(env_id, noise, shots):
    problem, rng = make_problem(env_id, n_qubits=2), np.random.default_rng(1)
    state = (1 - noise) * density(np.array([1, 0, 0, 1]) / 2**0.5) + noise * np.eye(4) / 4
    means, agent, rows = means_of(problem, state).clip(-1, 1), Posterior(problem), []
    for _ in range(25):
        estimate = told(agent, rng.binomial(shots, (1 + means) / 2), shots).estimate()
        low, high = np.quantile(means_of(problem, estimate.samples), [0.025, 0.975], axis=0)
        inside = (low - 1 / shots <= means) & (means <= high + 1 / shots)
        rows.append((trace_distance(estimate.state, state), estimate.error, inside.mean()))
    distances, errors, inside = np.transpose(rows)
    assert np.mean(distances <= errors) >= 0.9 and inside.mean() >= 0.9
    assert np.median(errors) <= 2 * np.quantile(distances, 0.95)


@pytest.mark.parametrize(
    ("env_id", "flips"), [("Rank1Pure", 0), ("Rank1Pure", 0.03), ("Rank1Mixed", 0)]
)
def test_the_bar_covers_when_the_agent_chose_the_measurements(env_id, flips):
    agent, rng, rows = Posterior(make_problem(env_id, horizon=2000)), np.random.default_rng(7), []
    for _ in range(30):
        state = density(random_ket(rng, 2)) if "Pure" in env_id else random_mixed(rng, 2)
        estimate = played(agent, state, rng, lambda p: p + flips * (1 - 2 * p)).estimate(0.8)
        rows.append((trace_distance(estimate.state, state), estimate.error))
    distances, errors = np.transpose(rows)
    assert stats.binomtest(sum(distances <= errors), 30, 0.8, "less").pvalue > 0.02
    assert np.median(errors) <= 2 * np.quantile(distances, 0.8)


def test_the_bar_spans_mirror_images_that_the_data_cannot_tell_apart():
    estimate = told(
        Posterior(make_problem("PauliPure", paulis=["X", "Z"])), [75_000] * 2, 100_000
    ).estimate()
    y = 2 * estimate.samples[:, 1, 0].imag  # x = z = 0.5, so y = ±0.707 if the state is pure
    assert y.min() < -0.68 and y.max() > 0.68 and estimate.error > 0.35


def test_the_detector_is_blamed_only_if_no_state_explains_the_data():
    problem, hits = make_problem("PauliMixed"), [950, 950, 950]  # a Bloch vector of length 1.56
    assert "errors of the detector" in str(told(Posterior(problem), hits, 1000).estimate())
    trusting = told(Posterior(problem, doubt=0), hits, 1000).estimate()
    assert "widened" in str(trusting) and trusting.undeclared_noise == 1
    short = told(Posterior(make_problem("PauliPure")), [500, 500, 800], 1000).estimate()
    assert "the source is mixed" in str(short) and "errors of the detector" not in str(short)
    assert trace_distance(short.state, np.diag([0.8, 0.2])) <= short.error


def test_a_lossy_detector_on_a_mixed_state_is_not_passed_over():
    agent, rng = Posterior(make_problem("Rank1Mixed", horizon=20_000)), np.random.default_rng(3)
    for _ in range(3):
        state = random_mixed(rng, 2)
        estimate = played(agent, state, rng, lambda chance: 0.8 * chance).estimate()
        assert "detector" in str(estimate)


def test_with_no_data_the_bar_holds_every_state():
    assert Posterior(make_problem("Rank1Pure")).estimate().error > 0.97
    assert Posterior(make_problem("PauliMixed")).estimate().error >= 0.5


def test_the_bar_is_tight_after_a_long_run_with_few_misses():
    agent, rng = Posterior(make_problem("Rank1Pure", horizon=10**5)), np.random.default_rng(8)
    state = density(random_ket(rng, 2))
    estimate = played(agent, state, rng).estimate()
    assert trace_distance(estimate.state, state) < estimate.error < 5 / 10**2.5
