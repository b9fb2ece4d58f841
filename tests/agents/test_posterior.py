"""The posterior agent: its regret, its use of lab data, its options and its limits."""

import dataclasses

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from batch_play import KET, Source, arrays_of, play
from plain import density, random_ket
from qbandit_agents import Posterior
from qbandit_gym import make_problem, simulate
from qbandit_gym.checks import InputError


def started(env_id="Rank1Pure", agent_options=None, **options):
    agent = Posterior(make_problem(env_id, **options), **(agent_options or {}))
    agent.reset(seed=1)
    return agent


def regrets(env_id, horizon, runs, agent="posterior", **options):
    return simulate(env_id, agent, runs=runs, horizon=horizon, workers=1, **options).regret[:, -1]


def infidelity(agent, ket=KET):
    return 1 - abs(np.vdot(agent.problem.arms.decode(agent.best_action()), ket)) ** 2


def test_regret_on_a_pure_qubit_is_logarithmic_and_above_the_floor_of_any_learner():
    for horizon, most in ((4096, 22), (10**6, 40)):
        floor = (1 / np.arange(2, horizon + 2)).sum()
        assert floor < regrets("Rank1Pure", horizon, 80).mean() < most


def test_regret_on_a_mixed_qubit_and_in_an_odd_dimension():
    assert regrets("Rank1Mixed", 10**5, 60).mean() < 280
    assert regrets("Rank1Mixed", 10**4, 20, dim=3).mean() < 350  # random play: 3,900


def test_a_million_rounds_take_at_most_300_batches():
    agent = started(horizon=10**6)
    source, batches = Source(agent.problem), 0
    while agent.rounds_left:
        action, shots = agent.ask()
        agent.tell(action, counts=source.counts(action, shots))
        batches += 1
    assert batches <= 300
    assert infidelity(agent) < 1e-4


def test_it_recovers_from_undeclared_readout_error_even_if_told_to_trust():
    def mean_regret(**options):
        def unaware(problem):
            return Posterior(dataclasses.replace(problem, readout_error=(0.0, 0.0)), **options)

        return regrets("Rank1Pure", 10**5, 30, unaware, readout_error=0.01).mean()

    assert (
        max(mean_regret(), mean_regret(doubt=0)) < 150
    )  # locked on a wrong ket, it loses over 300


def test_undeclared_loss_of_half_the_clicks_is_survived_on_mixed_states():
    def unaware(problem):
        return Posterior(dataclasses.replace(problem, readout_error=(0.0, 0.0)))

    # No action gives 1 half the time, which no state can explain. Random play costs 19,000.
    assert regrets("Rank1Mixed", 10**5, 20, unaware, readout_error=(0, 0.5)).mean() < 800


def test_finite_arms_do_not_lock_on_to_a_mirror_image():
    # Z and X fix the size of the Y component but not its sign; the wrong sign costs 0.2 a round.
    bloch = np.array([0.6, 0.79, 0.12]) / np.linalg.norm([0.6, 0.79, 0.12])
    ket = np.array([1 + bloch[2], bloch[0] + 1j * bloch[1]]) / np.sqrt(2 + 2 * bloch[2])
    assert regrets("PauliPure", 30_000, 300, state=ket).max() < 600


@pytest.mark.parametrize("env_id", ["ProjectorsPure", "ObservablesMixed"])
def test_finite_arms_share_what_they_learn(env_id):
    ours = regrets(env_id, 3000, 40, n_arms=40).mean()
    assert ours < 0.5 * regrets(env_id, 3000, 40, "thompson", n_arms=40).mean()


@given(st.lists(st.tuples(st.integers(0, 2), st.integers(0, 9), st.integers(0, 9)), max_size=8))
def test_totals_teach_exactly_what_single_shots_do(batches):
    actions = np.random.default_rng(0).normal(size=(3, 4))
    together, apart = (started(agent_options={"max_settings": 2}) for _ in range(2))
    for index, hits, misses in batches:
        together.tell(actions[index], counts={1: hits, 0: misses})
        for reward in [1] * hits + [0] * misses:
            apart.update(actions[index], reward)
    for own, other in zip(arrays_of(together.state), arrays_of(apart.state), strict=True):
        np.testing.assert_array_equal(own, other)


def test_pooling_keeps_every_shot_and_the_expected_number_of_hits():
    agent, rng = started(agent_options={"max_settings": 32}), np.random.default_rng(2)
    arms, source, expected = agent.problem.arms, Source(agent.problem), 0.0
    for _ in range(1500):
        action = arms.encode(random_ket(rng, 2))
        agent.tell(action, counts=source.counts(action, 7))
        expected += 7 * source.mean(action)
    records = agent.state.history.records(0)
    assert records.size == 32 and records.shots.sum() == 7 * 1500
    assert arms.features(arms.encode(KET)) @ records.effects @ records.shots == pytest.approx(
        expected, rel=1e-6
    )
    assert infidelity(agent) < 1e-3


def test_a_mass_of_earlier_data_is_used_at_once():
    agent, rng = started(horizon=10**12), np.random.default_rng(3)
    source = Source(agent.problem)
    for action in rng.normal(size=(8, 4)):
        agent.tell(action, counts=source.counts(action, 10**9))
    assert infidelity(agent) < 1e-8
    assert source.gap(agent.act()) < 1e-7


@pytest.mark.parametrize("env_id", ["Rank1Pure", "PauliMixed"])
def test_a_few_huge_batches_find_the_best_action(env_id):
    agent = started(env_id, horizon=10**11)
    for seed in range(8):
        agent.reset(seed=seed)
        source = Source(agent.problem, seed)
        for _ in range(30):
            action, shots = agent.ask(min_shots=10**9)
            agent.tell(action, counts=source.counts(action, shots))
        assert source.gap(agent.best_action()) < 1e-8


def test_data_that_no_state_could_give_leave_it_working():
    agent = started(agent_options={"doubt": 0}, horizon=10**8)
    for ket in ([1, 0], [0, 1]):
        agent.tell(agent.problem.arms.encode(ket), counts={1: 10**6})
    assert np.linalg.norm(agent.act()) == pytest.approx(1)
    assert np.trace(agent.estimate().state) == pytest.approx(1)


@pytest.mark.parametrize("env_id", ["Rank1Pure", "PauliMixed"])
def test_estimates_and_recommendations_leave_later_choices_alone(env_id):
    asked, left_alone = (started(env_id, horizon=10_000) for _ in range(2))
    sources = Source(asked.problem), Source(asked.problem)
    assert play(asked, sources[0], 30) == play(left_alone, sources[1], 30)
    first = asked.estimate()
    asked.best_action()
    np.testing.assert_array_equal(asked.estimate().samples, first.samples)
    assert play(asked, sources[0], 30) == play(left_alone, sources[1], 30)


def test_declared_noise_is_undone_in_the_estimate():
    agent = started("PauliMixed", depolarizing=0.3, readout_error=(0.05, 0.2))
    rho = 0.8 * density(KET) + 0.1 * np.eye(2)
    for arm in range(3):
        born = (1 + 0.7 * np.trace(rho @ agent.problem.arms.matrix(arm)).real) / 2
        hits = round(10**7 * (0.8 * born + 0.05 * (1 - born)))
        agent.tell(arm, counts={1: hits, -1: 10**7 - hits})
    np.testing.assert_allclose(agent.estimate().state, rho, atol=2e-4)
    assert agent.best_action() == 1


@pytest.mark.parametrize(
    ("env_id", "options", "agent_options", "message"),
    [
        ("Rank1Pure", {"dim": 64}, {}, "dimension up to 32"),
        ("ProjectorsPure", {"dim": 32, "n_arms": 9000}, {}, "at most 8,192 outcomes"),
        ("Rank1Pure", {}, {"growth": -0.1}, "growth must be"),
        ("Rank1Pure", {}, {"draws": 1}, "draws must be at least 4"),
        ("Rank1Pure", {}, {"doubt": 1}, "doubt must be"),
        ("Rank1Pure", {}, {"max_settings": 10**9}, "past the limit"),
        ("ObservablesPure", {"dim": 3}, {"doubt": 0.1}, "two outcomes"),
    ],
)
def test_what_it_cannot_do_is_refused(env_id, options, agent_options, message):
    with pytest.raises(InputError, match=message):
        started(env_id, agent_options, **options)


def test_a_confidence_in_percent_is_refused():
    with pytest.raises(InputError, match="confidence must be"):
        started().estimate(95)
