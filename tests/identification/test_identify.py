import itertools

import numpy as np
import pytest
from click.testing import CliRunner
from scipy.linalg import hadamard
from scipy.stats import chisquare

from plain import density, kron, make, random_ket, random_mixed
from qbandit_agents import Auto, TopTwo
from qbandit_gym import InputError, bloch_state, identify, make_problem, registry
from qbandit_gym._compiled import kernel
from qbandit_gym.cli.run import run
from qbandit_gym.problems import confidence
from qbandit_gym.tasks.engines.qubits import Qubits, new_qubits

# All arms but one are just too poor to be an answer.
NEAR_TIE = {"env": "PauliMixed", "state": bloch_state(0.0, 0.0, 0.201), "tolerance": 0.2}
LOPSIDED = {
    "env": "ProjectorsMixed",
    "projectors": list(np.eye(16)[:15]),
    "state": np.diag([0.001] * 14 + [0.032, 0.954]),
    "tolerance": 0.03,
}
RARE_PRIZE = {
    "env": "ObservablesMixed",
    "observables": [np.diag([0.0, 0.1, 30.0]), np.diag([0.2, 0.2, 0.2])],
    "state": np.diag([0.49, 0.49, 0.02]),
    "tolerance": 0.4,
}
CASES = {"near tie": NEAR_TIE, "lopsided": LOPSIDED, "rare prize": RARE_PRIZE}


def wrong_share(case, **options):
    result = identify(**case, confidence=0.9, runs=10_000, horizon=10**5, workers=1, **options)
    assert result.sure.all()
    return result.wrong.mean()


@pytest.mark.parametrize("case", CASES)
def test_wrong_answers_stay_rare_unless_the_threshold_is_cut(case, monkeypatch):
    assert wrong_share(CASES[case]) < 0.1
    monkeypatch.setattr(confidence, "certificate_levels", lambda *_: (-1.2, -1.2))
    assert wrong_share(CASES[case]) > 0.1


@pytest.mark.parametrize("agent", ["top-two", "successive-elimination", "lucb"])
def test_a_run_replays_through_ask_tell_and_is_sure(agent):
    env = make("PauliPure", n_qubits=2, horizon=10**6)
    result = identify(env, agent, tolerance=0.2, runs=5, workers=2)
    player = registry.find(agent)(env)
    for seed, shots, jobs, answer in zip(result.seeds, result.shots, result.jobs, result.answers):
        env.reset(seed=int(seed))
        player.reset(seed=int(seed))
        for _ in range(jobs):
            assert not player.is_sure(tolerance=0.2)
            arm, wanted = player.ask()
            player.tell(arm, [env.step(arm)[1] for _ in range(wanted)])
        assert player.is_sure(tolerance=0.2) and player.best_action() == answer
        assert player.rounds_left == 10**6 - shots
    assert (identify(env, agent, tolerance=0.2, runs=3, workers=1).shots == result.shots[:3]).all()


def test_auto_plays_top_two_and_needs_fewer_shots_than_the_baselines():
    assert type(Auto(make_problem("PauliPure", goal="identify")).chosen) is TopTwo
    options = {"n_qubits": 2, "horizon": 10**7, "tolerance": 0.05, "runs": 2000, "workers": 1}
    auto, lucb, elimination = (
        identify("PauliPure", agent, **options).shots.mean()
        for agent in ("auto", "lucb", "successive-elimination")
    )
    assert auto < 5000 and auto < lucb < elimination


@pytest.mark.parametrize("agent", ["top-two", "successive-elimination", "lucb"])
def test_agents_reach_more_confidence_than_they_aim_for(agent):
    player, shots = registry.find(agent)(make_problem("PauliMixed", dim=4, horizon=10**8)), []
    for aim in (0.1, 1 - 1e-12):
        player.reset(seed=0)
        player.aim_for(aim)
        while not player.is_sure(1 - 1e-12, 0.2):
            arm, wanted = player.ask()
            ups = round(wanted * [0.9, 0.89, 0.6][min(arm, 2)])
            player.tell(arm, counts={1: ups, -1: wanted - ups})
        shots.append(10**8 - player.rounds_left)
    assert max(shots) < 10**6 and (agent != "top-two" or shots[1] < shots[0] / 2)


def test_an_exact_tie_ends_at_the_horizon_and_says_so():
    result = identify("PauliMixed", state=bloch_state(0.5, 0, 0.5), horizon=20_000, runs=30)
    assert not result.sure.any() and (result.shots == 20_000).all() and not result.wrong.any()
    assert "Exact ties can never be certified" in str(result)


class RoundRobin:
    def __init__(self, problem):
        self.n_arms = problem.arms.n_arms

    def reset(self, seed=None):
        self.turns = itertools.cycle(range(self.n_arms))

    def act(self):
        return next(self.turns)

    def update(self, action, reward):
        pass


def test_anyones_agent_can_be_scored():
    result = identify("PauliPure", RoundRobin, state=[1, 0], runs=4)
    assert result.sure.all() and (result.answers == 2).all() and result.shots.max() < 300


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"drift": 1e-4}, "state moves"),
        ({"drift": 1e-4, "declare": False}, "still state"),
        ({"trajectory": [[1, 0], [0, 1]]}, "still state"),
        ({"env": "Rank1Pure"}, "finite list"),
        ({"env": "ProjectorsPure", "shared": True}, "among Pauli strings"),
        ({"agent": RoundRobin, "shared": True}, "cannot play RoundRobin"),
        ({"confidence": 95}, "below 1"),
        ({"tolerance": -1}, "at least 0"),
        ({"goal": "best"}, "Unknown goal"),
        ({"paulis": ["Z" * 100]}, "past the limit"),
    ],
)
def test_identify_refuses(options, message):
    with pytest.raises(InputError, match=message):
        identify(**{"env": "PauliPure"} | options)


def test_the_command_compares_agents():
    words = "PauliPure --identify --agents auto,lucb --tolerance 0.3 --runs 20 --horizon 1e5"
    lines = CliRunner().invoke(run, words.split()).output.splitlines()
    expected = identify("PauliPure", "lucb", tolerance=0.3, runs=20, horizon=10**5).shots.mean()
    (row,) = (line.split() for line in lines if line.startswith("lucb"))
    assert len(lines) == 4 and float(row[1]) == pytest.approx(expected, abs=0.5)
    assert "Add --identify" in str(CliRunner().invoke(run, ["PauliPure", "--shared"]).exception)


@pytest.mark.parametrize("random_state", [random_ket, random_mixed])
def test_shared_shots_have_the_joint_law(random_state):
    state, shots = random_state(np.random.default_rng(1), 8), 200_000
    env_id = "PauliPure" if state.ndim == 1 else "PauliMixed"
    qubits = new_qubits(make_problem(env_id, n_qubits=3, depolarizing=0.2), state[None])
    kernel(Qubits.measure)(qubits, np.ones(1, np.uint64), 0, np.array([2, 3, 1], np.uint8), shots)
    chances = []
    for signs in itertools.product([1, -1], repeat=3):
        y, z, x = ((np.eye(2) + sign * kron(letter)) / 2 for sign, letter in zip(signs, "YZX"))
        chances.append(0.8 * np.trace(np.kron(np.kron(y, z), x) @ density(state)).real + 0.025)
    assert chisquare(hadamard(8) @ qubits.sums / 8, shots * np.array(chances)).pvalue > 1e-3


def test_sharing_saves_shots_and_reads_signs_and_noise():
    paulis = ["-ZII", "IXI", "IIY", "ZXI", "-IXY", "XXX"]
    options = {"paulis": paulis, "readout_error": (0.05, 0.2), "horizon": 10**6, "runs": 300}
    alone, shared = (
        identify("PauliPure", tolerance=0.1, shared=s, **options) for s in (False, True)
    )
    assert shared.sure.all() and shared.wrong.mean() < 0.02
    assert shared.shots.mean() < 0.75 * alone.shots.mean()
