"""`auto` and `posterior` follow a state that moves, whether or not they were told."""

import numpy as np
import pytest

from plain import random_ket
from qbandit_agents import Auto, Posterior
from qbandit_gym import make_problem, simulate


def regret(env, agent, runs, **options):
    return simulate(env, agent, runs, seed=21, workers=1, **options).mean()


def follow(agent, ket, rng, drift=0.0, jump_at=None, flips=0.0):
    """Play a ket that takes a random walk, or jumps once. Return it as it ends, and the batches."""
    agent.reset(seed=int(rng.integers(2**32)))
    arms, batches = agent.problem.arms, 0
    while agent.rounds_left:
        action, shots = agent.ask()
        if jump_at and agent.rounds_left < jump_at:
            ket, jump_at = np.array([-ket[1], ket[0]]).conj(), None
        step = rng.normal(size=2 * len(ket)).view(complex)
        ket = ket + np.sqrt(drift * shots / (2 * len(ket) - 2)) * (step - np.vdot(ket, step) * ket)
        ket /= np.linalg.norm(ket)
        low, high = arms.outcomes(action)
        chance = np.clip((np.vdot(ket, arms.matrix(action) @ ket).real - low) / (high - low), 0, 1)
        hits = rng.binomial(shots, chance + flips * (1 - 2 * chance))
        agent.tell(action, counts={high: hits, low: shots - hits})
        batches += 1
    return ket, batches


def distance(estimate, ket):
    return np.abs(np.linalg.eigvalsh(estimate.state - np.outer(ket, ket.conj()))).sum() / 2


@pytest.mark.parametrize("declare", [True, False])
def test_a_drifting_qubit_costs_a_few_times_the_floor(declare):
    ours = regret("Rank1Pure", "auto", 20, drift=1e-5, horizon=50_000, declare=declare)
    assert 1 < ours / (50_000 * 1e-5**0.5) < 3


@pytest.mark.parametrize("agent", ["auto", "posterior"])
@pytest.mark.parametrize("motion", [{"drift": 1e-4}, {"jumps": 5e-4}])
def test_on_pauli_arms_it_is_as_good_untold_as_a_baseline_that_was_told(agent, motion):
    options = {"horizon": 20_000, **motion}
    baseline = regret("PauliPure", "discounted-thompson", 20, **options)
    allowed = 1 if agent == "auto" else 1.5
    assert regret("PauliPure", agent, 20, declare=False, **options) < allowed * baseline


@pytest.mark.parametrize("agent_class", [Auto, Posterior])
@pytest.mark.parametrize("env", ["Rank1Pure", "PauliPure"])
def test_after_a_jump_the_estimate_and_the_best_action_are_of_the_new_state(agent_class, env):
    agent, rng = agent_class(make_problem(env, horizon=20_000)), np.random.default_rng(2)
    ket, _ = follow(agent, np.array([0.94, -0.2 - 0.28j]), rng, jump_at=8000)
    estimate, best = agent.estimate(), agent.problem.arms.matrix(agent.best_action())
    assert estimate.jumps == 1 and "jumps found: 1" in str(estimate)
    assert distance(estimate, ket) <= estimate.error < 0.7  # the state before is at 1
    assert np.vdot(ket, best @ ket).real > (0.99 if env == "Rank1Pure" else 0.35)


def test_the_estimate_of_a_drifting_state_covers_it_and_reports_the_rate():
    agent, rng, rows = Auto(make_problem("Rank1Pure", horizon=20_000)), np.random.default_rng(3), []
    for _ in range(15):
        ket, batches = follow(agent, random_ket(rng, 2), rng, drift=1e-5)
        estimate = agent.estimate()
        rows.append((distance(estimate, ket), estimate.error, estimate.drift, batches))
    distances, errors, drifts, batches = np.transpose(rows)
    assert np.mean(distances <= errors) >= 0.85 and np.median(errors) < 2 * distances.max()
    assert 3e-6 < np.median(drifts) < 3e-5
    assert batches.mean() <= 300 + 20 * 20_000 * 1e-5**0.5


def test_noise_is_not_taken_for_drift():
    agent, rng = Auto(make_problem("Rank1Pure", horizon=10**6)), np.random.default_rng(4)
    for _ in range(3):
        follow(agent, random_ket(rng, 2), rng, flips=0.03)
        estimate = agent.estimate()
        assert (estimate.drift, estimate.jumps, estimate.undeclared_noise) == (0, 0, 1)


def test_a_lossy_detector_does_not_lose_a_drifting_state():
    options = {"drift": 1e-6, "readout_error": (0, 0.7), "declare": False, "horizon": 10**5}
    assert regret("Rank1Pure", "auto", 10, **options) < 0.15 * regret(
        "Rank1Pure", "random", 10, **options
    )


def test_a_large_pure_state_is_learned_and_covered():
    agent, rng = Auto(make_problem("Rank1Pure", dim=16, horizon=20_000)), np.random.default_rng(5)
    ket, _ = follow(agent, np.eye(16, dtype=complex)[3], rng)
    estimate = agent.estimate()
    assert distance(estimate, ket) <= estimate.error < 0.4
