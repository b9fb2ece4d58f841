import numpy as np
import pytest

from qbandit_agents import PLS, Auto, BayesIndex, Posterior
from qbandit_gym import make_problem, simulate
from qbandit_gym.checks import InputError

MANY = {"n_arms": 100, "horizon": 10_000}


@pytest.mark.parametrize(
    ("env", "options", "expected"),
    [
        ("PauliPure", {"n_qubits": 4, "horizon": 10_000}, BayesIndex),
        ("PauliMixed", {"readout_error": 0.1}, BayesIndex),
        ("ProjectorsPure", {}, BayesIndex),
        ("ProjectorsPure", MANY, Posterior),
        ("ObservablesPure", MANY, Posterior),
        ("ObservablesPure", MANY | {"dim": 3}, BayesIndex),
        ("ProjectorsMixed", MANY, BayesIndex),
        ("ProjectorsPure", MANY | {"depolarizing": 0.1}, BayesIndex),
        ("ProjectorsPure", MANY | {"dim": 64}, BayesIndex),
        ("Rank1Pure", {}, Posterior),
        ("Rank1Mixed", {"dim": 4}, Posterior),
        ("Rank1Pure", {"dim": 64}, PLS),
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
    with pytest.raises(InputError, match="Posterior"):
        auto.estimate()


def test_data_is_checked_against_what_auto_itself_has_learned():
    """PLS takes data from its estimate only once it has explored."""
    agent = Auto(make_problem("Rank1Pure", dim=33, horizon=10**7))
    ket, rng = np.full(33, 33**-0.5), np.random.default_rng(0)
    while agent.rounds_left:
        action, shots = agent.ask()
        wins = rng.binomial(shots, abs(np.vdot(ket, agent.problem.arms.decode(action))) ** 2)
        agent.tell(action, counts={1: wins, 0: shots - wins})
    assert np.array_equal(action, agent.best_action())


def test_refuses_what_no_agent_can_play():
    with pytest.raises(InputError, match="past its limit"):
        Auto(make_problem("Rank1Pure", dim=2048))


def test_past_the_samplers_limit_it_beats_both_of_the_papers_budgets():
    names = ("auto", "pls", "pls(budget='regret')")
    ours, *theirs = (simulate("Rank1Pure", n, 3, dim=33, horizon=10**6).mean() for n in names)
    assert ours < 0.7 * min(theirs)
