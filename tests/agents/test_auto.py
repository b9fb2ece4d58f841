import numpy as np
import pytest

from qbandit_agents import Auto, BayesIndex, Posterior, Tracker
from qbandit_gym import make_problem, simulate
from qbandit_gym.checks import InputError


@pytest.mark.parametrize(
    ("env", "options", "expected"),
    [
        ("PauliPure", {"n_qubits": 4, "horizon": 10_000}, BayesIndex),
        ("PauliMixed", {"readout_error": 0.1}, BayesIndex),
        ("ProjectorsPure", {}, BayesIndex),
        ("ProjectorsPure", {"n_arms": 100, "horizon": 10_000}, BayesIndex),
        ("Rank1Pure", {}, Posterior),
        ("Rank1Mixed", {"dim": 4}, Posterior),
        ("Rank1Pure", {"dim": 9}, Tracker),
    ],
)
def test_choice(env, options, expected):
    agent = Auto(make_problem(env, **options))
    assert type(agent.chosen) is expected
    assert agent.plans_batches == expected.plans_batches


def test_asks_and_recommends_as_the_chosen_agent_does():
    problem, rng = make_problem("PauliMixed", horizon=3000), np.random.default_rng(0)
    auto, direct = Auto(problem), BayesIndex(problem)
    auto.reset(seed=0)
    direct.reset(seed=0)
    while auto.rounds_left:
        arm, shots = auto.ask()
        assert (arm, shots) == direct.ask()
        wins = rng.binomial(shots, (0.5, 0.7, 0.6)[arm])
        for agent in (auto, direct):
            agent.tell(arm, counts={1: wins, -1: shots - wins})
    assert auto.best_action() == 1
    estimate = auto.estimate()
    assert np.trace(estimate.state @ problem.arms.matrix(1)).real == pytest.approx(0.4, abs=0.06)


def test_says_when_the_state_is_too_large_to_estimate():
    with pytest.raises(InputError, match="dimension up to 32"):
        Auto(make_problem("PauliPure", n_qubits=6, n_arms=4)).estimate()


def test_past_the_samplers_limit_it_beats_both_of_the_papers_budgets():
    names = ("auto", "pls", "pls(budget='regret')")
    ours, *theirs = (simulate("Rank1Pure", n, 3, dim=33, horizon=10**6).mean() for n in names)
    assert ours < 0.7 * min(theirs)
