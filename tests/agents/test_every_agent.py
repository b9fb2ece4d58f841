"""What holds for every built-in agent on every id that it can play."""

import numpy as np
import pytest

from plain import IDS, make, play_episode
from qbandit_gym import make_problem, registry, simulate

AGENTS = registry.bandit_agent_names()
PROBLEMS = [(name, {}) for name in IDS] + [
    ("PauliMixed", {"n_qubits": 2, "readout_error": (0.02, 0.1)}),
    ("ObservablesPure", {"dim": 3, "depolarizing": 0.1}),
    ("Rank1Mixed", {"dim": 3}),
]
PAIRS = [
    pytest.param(agent, name, options, id=f"{agent}-{name}{'-varied' * bool(options)}")
    for name, options in PROBLEMS
    for agent in registry.names_that_can_play(make_problem(name, **options))
]
FINITE_AGENTS = registry.names_that_can_play(make_problem("ObservablesMixed"))


def test_every_agent_is_covered():
    assert {pair.values[0] for pair in PAIRS} == set(AGENTS) and len(AGENTS) == 21


@pytest.mark.parametrize(("agent", "name", "options"), PAIRS)
def test_a_simulated_run_replays_in_the_plain_loop(agent, name, options):
    env = make(name, horizon=700, **options)
    player = registry.find(agent)(env)
    assert player.plays_compiled()
    result = simulate(env, agent, runs=19, seed=4, workers=1)
    for run in (18, 0):
        infos = play_episode(env, player, int(result.seeds[run]))[2]
        for metric in {"regret", "trace_regret"} & infos[0].keys():
            replayed = [infos[played - 1][metric] for played in result.rounds]
            np.testing.assert_allclose(result.curves(metric)[run], replayed, rtol=0, atol=1e-9)
    fewer = simulate(env, agent, runs=5, seed=4, workers=2)
    assert (fewer.regret == result.regret[:5]).all()


@pytest.mark.parametrize("agent", FINITE_AGENTS)
@pytest.mark.parametrize(("scale", "shift"), [(1e-24, 0), (1e9, 0), (1, 1e4), (1e-24, -3e-24)])
def test_units_and_shifts_leave_an_agent_as_good_as_before(agent, scale, shift):
    matrices = make_problem("ObservablesMixed", dim=3, n_arms=6).arms.matrices

    def regrets(observables):
        options = {"observables": observables, "horizon": 3000, "runs": 30}
        return simulate("ObservablesMixed", agent, **options).regret[:, -1]

    before, after = regrets(matrices), regrets(scale * matrices + shift * np.eye(3)) / scale
    assert after.mean() == pytest.approx(before.mean(), rel=0.1)


@pytest.mark.parametrize("agent", FINITE_AGENTS)
@pytest.mark.parametrize("observables", [["Z"], ["Z", "Z"], [np.eye(2)], [np.zeros((2, 2))] * 2])
def test_problems_with_nothing_to_learn_cost_nothing(agent, observables):
    for horizon in (1, 50):
        result = simulate("ObservablesPure", agent, 3, observables=observables, horizon=horizon)
        assert (result.regret == 0).all()
