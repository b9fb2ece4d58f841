"""States that drift, jump or follow a trajectory, against closed forms and plain arithmetic."""

import copy
import pickle

import numpy as np
import pytest
import qutip
from hypothesis import given, settings
from hypothesis import strategies as st
from scipy import stats

import qbandit_gym
from plain import density, make, play_episode, random_ket, random_mixed
from qbandit_agents import PLS, UCB, Agent
from qbandit_gym import InputError, bloch_state, make_problem, simulate, theory
from qbandit_gym.cli import main
from vector_play import make_vec

# Each kind of engine, state and walk once. The cases are shared so that they compile once.
CASES = [
    ("PauliPure", 2),
    ("PauliMixed", 2),
    ("PauliPure", 8),
    ("ObservablesMixed", 3),
    ("ProjectorsPure", 3),
    ("Rank1Pure", 2),
    ("Rank1Mixed", 2),
    ("Rank1Mixed", 3),
]
UP, DOWN, PLUS = np.array([1.0, 0]), np.array([0, 1.0]), np.array([1, 1]) / np.sqrt(2)


def paths(name, runs, rounds, **options):
    """Return the density matrices that the rounds measured: (rounds, runs, dim, dim)."""
    envs = make_vec(name, runs, horizon=rounds, **options)
    envs.reset(seed=0)
    actions, states = envs.action_space.sample(), []
    for _ in range(rounds):
        envs.step(actions)
        states.append(envs.unwrapped.hidden_states)
    states = np.array(states)
    return states if states.ndim == 4 else np.einsum("tri,trj->trij", states, states.conj())


def overlap(first, second):
    return np.einsum("...ij,...ji->...", first, second).real


def assert_mean(samples, expected):
    assert abs(samples.mean() - expected) <= 4 * stats.sem(samples, axis=None) + 1e-12


@pytest.mark.parametrize(("name", "dim"), CASES)
def test_info_is_exact_for_the_state_that_the_round_measured(name, dim):
    noise = {"depolarizing": 0.2} | ({} if dim == 3 else {"readout_error": (0.1, 0.03)})
    env = make_vec(name, 1, dim=dim, drift=0.02, jumps=0.1, per_arm_info=True, **noise)
    arms, (e0, e1) = env.unwrapped.problem.arms, noise.get("readout_error", (0, 0))
    low, high = arms.reward_range

    def mean(action):
        ideal = overlap(0.8 * state + 0.2 * np.eye(dim) / dim, arms.matrix(action))
        return ideal + e0 * (high - ideal) - e1 * (ideal - low)

    env.reset(seed=1)
    env.action_space.seed(0)
    regret = 0
    for _ in range(60):
        actions = env.action_space.sample()
        action, info = actions[0], {key: rows[0] for key, rows in env.step(actions)[4].items()}
        state = density(env.unwrapped.hidden_states[0])
        if arms.n_arms:
            means = np.array([mean(arm) for arm in range(arms.n_arms)])
            best = means.max()
            assert info["gaps"] == pytest.approx(best - means, abs=1e-12)
        else:
            best = mean(arms.encode(np.linalg.eigh(state)[1][:, -1]))
        regret += best - mean(action)
        found = info["optimal_value"], mean(info["optimal_action"]), info["gap"], info["regret"]
        assert found == pytest.approx((best, best, best - mean(action), regret), abs=1e-11)


@pytest.mark.parametrize(("name", "dim"), [*CASES[:4], ("ObservablesMixed", 50)])
@pytest.mark.parametrize(("drift", "rounds"), [(0.1, 1), (0.1, 4), (1e-4, 20)])
def test_a_pure_state_loses_the_stated_fidelity_in_no_preferred_direction(name, dim, drift, rounds):
    ket = random_ket(np.random.default_rng(0), dim)
    runs = 100 if dim > 8 else 3000
    last = paths(name, runs, rounds + 1, n_arms=1, drift=drift, state=ket)[-1]
    shrink = (1 - drift * dim / (dim - 1)) ** rounds
    assert_mean(overlap(last, density(ket)), shrink + (1 - shrink) / dim)
    # On average nothing else happens: the walk depolarises.
    other = density(random_ket(np.random.default_rng(1), dim))
    assert_mean(overlap(last, other), shrink * overlap(density(ket), other) + (1 - shrink) / dim)


@pytest.mark.parametrize(("name", "dim"), CASES[:4])
def test_a_long_walk_is_unitary_and_ends_up_haar_distributed(name, dim):
    rng = np.random.default_rng(2)
    start = random_ket(rng, dim) if "Pure" in name else random_mixed(rng, dim)
    last = paths(name, 500, 100, n_arms=1, drift=0.1, state=start)[-1]
    assert np.abs(np.linalg.eigvalsh(last) - np.linalg.eigvalsh(density(start))).max() < 1e-12
    weights = np.abs(np.linalg.eigh(last)[1][:, 0, -1]) ** 2
    assert stats.kstest(weights, stats.beta(1, dim - 1).cdf).pvalue > 1e-3


@pytest.mark.parametrize(("drift", "tick"), [(0.01, 1), (1e-4, 5), (3e-6, 28)])
def test_ticks_are_no_longer_than_stated(drift, tick):
    path = paths("Rank1Pure", 1, 60, drift=drift)[:, 0]
    changes = 1 + np.flatnonzero(np.diff(path, axis=0).any(axis=(1, 2)))
    assert changes.tolist() == list(range(tick, 60, tick))


@pytest.mark.parametrize(("name", "rank"), [("ProjectorsPure", 1), ("ObservablesMixed", 2)])
@pytest.mark.parametrize("chance", [0.1, 1])
def test_jumps_come_with_the_stated_chance_and_draw_from_the_class(name, rank, chance):
    ranks = {"rank": rank} if rank > 1 else {}
    path = paths(name, 1000, 10, dim=3, jumps=chance, state=[1, 0, 0], **ranks)
    has_jumped = np.diff(path, axis=0).any(axis=(2, 3))
    assert (path[0, :, 0, 0] == 1).all()
    assert_mean(has_jumped[0], chance)
    assert_mean(has_jumped, chance)
    drawn = path[1:][has_jumped]
    assert stats.kstest(drawn[:, 0, 0].real, stats.beta(rank, 2 * rank).cdf).pvalue > 1e-3
    assert_mean(overlap(drawn, drawn), (3 + rank) / (3 * rank + 1))


@pytest.mark.parametrize("source", [[UP, DOWN], lambda rng: UP if rng.random() < 0.5 else DOWN])
def test_jumps_draw_from_the_users_states(source):
    heights = paths("Rank1Pure", 100, 6, jumps=1, state=PLUS, draw_from=source)[..., 0, 0].real
    assert heights[0] == pytest.approx(0.5)
    assert set(heights[1:].ravel()) == {0, 1}
    assert_mean(heights[1:], 0.5)
    assert_mean(heights[2:] * heights[1:-1], 0.25)


def test_copies_go_on_alike_and_a_users_error_is_raised():
    def draw(rng):
        return random_ket(rng, dims[0])

    dims = [2]
    env = make("Rank1Pure", jumps=1, drift=0.01, draw_from=draw)
    env.reset(seed=0)
    twin, action, first = copy.deepcopy(env), env.action_space.sample(), env.unwrapped.hidden_state
    regrets = [twin.step(action)[4]["regret"] for _ in range(5)]
    assert (env.unwrapped.hidden_state == first).all()
    assert [env.step(action)[4]["regret"] for _ in range(5)] == regrets
    dims[0] = 4
    with pytest.raises(InputError, match="draw_from returned has dimension 4"):
        env.step(action)


@settings(max_examples=25)
@given(st.integers(1, 40), st.integers(1, 40))
def test_round_t_measures_its_share_of_a_trajectory(count, horizon):
    kets = [np.array([1, i]) / np.hypot(1, i) for i in range(count)]
    path = paths("Rank1Pure", 1, horizon, trajectory=kets)[:, 0]
    assert np.allclose(path, [density(kets[t * count // horizon]) for t in range(horizon)])


def test_a_trajectory_from_qutip_gives_rabi_oscillations_and_is_never_shown():
    times = np.linspace(0, 3, 30)
    solved = qutip.sesolve(qutip.sigmax(), qutip.basis(2, 0), times)
    envs = make_vec("Rank1Pure", 2000, trajectory=solved.states, horizon=30)
    envs.reset(seed=0)
    for time in times:
        _, rewards, _, _, info = envs.step(np.tile(np.float32([1, 0, 0, 0]), (2000, 1)))
        assert info["gap"] == pytest.approx(np.sin(time) ** 2, abs=1e-4)
        assert rewards.mean() == pytest.approx(np.cos(time) ** 2, abs=0.04)
    assert envs.unwrapped.problem.change_rate == 0
    with pytest.raises(InputError, match="clashes"):
        envs.reset(options={"state": UP})


@pytest.mark.parametrize(("name", "agent"), [("PauliPure", UCB), ("Rank1Pure", PLS)])
@pytest.mark.parametrize("motion", [{"drift": 1e-4, "jumps": 0.01}, {"trajectory": [UP, PLUS] * 9}])
def test_simulate_replays_the_plain_loop_whatever_the_batches(name, agent, motion):
    env = make(name, horizon=700, **motion)
    result = simulate(env, agent, runs=3, workers=1)
    for seed, regret in zip(result.seeds.tolist(), result.regret[:, -1]):
        assert play_episode(env, agent(env), seed)[2][-1]["regret"] == regret


def test_the_path_depends_on_the_seed_alone():
    motion = {"drift": 1e-3, "jumps": 0.05}
    envs = [make("PauliPure", **motion), make("Rank1Pure", horizon=10**12, declare=False, **motion)]
    vector = make_vec("PauliPure", 2, **motion)
    vector.reset(seed=[4, 5])
    for env in envs:
        env.reset(seed=5)
    envs[0] = pickle.loads(pickle.dumps(envs[0]))
    for _ in range(100):
        for env in (*envs, vector):
            env.step(env.action_space.sample())
        for env in envs:
            assert (env.unwrapped.hidden_state == vector.unwrapped.hidden_states[1]).all()


def test_undeclared_noise_and_motion_act_but_stay_out_of_the_problem():
    options = {"drift": 1e-3, "jumps": 0.01, "depolarizing": 0.1, "readout_error": 0.02}
    told, untold = (make_problem("PauliPure", declare=flag, **options) for flag in (True, False))
    assert (told.drift, told.jumps, told.is_noisy) == (1e-3, 0.01, True)
    assert (untold.drift, untold.jumps, untold.is_noisy) == (0, 0, False)
    results = [simulate("PauliPure", "ucb", 3, declare=flag, **options) for flag in (True, False)]
    assert (results[0].regret == results[1].regret).all()


def test_a_saved_agent_keeps_the_rates(tmp_path):
    UCB(make_problem("PauliPure", drift=1e-3, jumps=0.01)).save(path := tmp_path / "agent.npz")
    problem = Agent.load(path).problem
    assert (problem.drift, problem.jumps) == (1e-3, 0.01)
    with pytest.raises(InputError, match="drift"):
        UCB(make_problem("PauliPure")).load(path)


@pytest.mark.parametrize("declare", [True, False])
@pytest.mark.parametrize(
    "options", [{}, {"drift": 1e-9}, {"jumps": 1e-9}, {"trajectory": [UP]}, {"readout_error": 0.1}]
)
def test_bounds_hold_for_still_states_only(options, declare):
    env = make("Rank1Pure", declare=declare, **options)
    bounds = theory.lower_bound(env), theory.minimax_bound(env), theory.upper_bound(env, "pls")
    assert [bound is None for bound in bounds] == [bool(options)] * 3


@pytest.mark.parametrize(
    ("name", "options", "message"),
    [
        ("PauliPure", {"drift": 0.2}, "drift must be at least 0 and at most 0.1"),
        ("PauliPure", {"drift": -1e-9}, "drift must be"),
        ("PauliPure", {"jumps": 1.5}, "jumps must be at least 0 and at most 1"),
        ("PauliPure", {"jumps": True}, "real number"),
        ("PauliPure", {"declare": "no"}, "True or False"),
        ("PauliPure", {"trajectory": []}, "trajectory is empty"),
        ("PauliPure", {"trajectory": [UP], "drift": 0.1}, "clashes with drift"),
        ("PauliPure", {"trajectory": [UP], "state": UP}, "clashes with state"),
        ("PauliPure", {"trajectory": [UP, [1, 0, 0, 0]]}, r"trajectory\[1\] has dimension 4"),
        ("PauliPure", {"trajectory": [UP, bloch_state(0, 0, 0)]}, r"trajectory\[1\] is a mixed"),
        ("PauliPure", {"trajectory": range(10**7)}, "past the limit"),
        ("PauliPure", {"state": UP, "draw_from": [UP], "drift": 0.1}, "clashes with draw_from"),
        ("PauliPureHard", {"drift": 0.1}, "do not end in Hard"),
    ],
)
def test_bad_options_are_refused(name, options, message):
    with pytest.raises(InputError, match=message):
        make(name, **options)


def test_sweeps_and_the_command_line_take_the_options(tmp_path, capsys):
    study = {"env": "PauliPure", "agents": "ucb", "runs": 3, "drift": [0, 1e-4], "declare": False}
    qbandit_gym.sweep(study, tmp_path / "study", workers=1)
    means = qbandit_gym.load(tmp_path / "study").groupby("drift").regret.max()
    assert means[1e-4] == simulate("PauliPure", "ucb", 3, drift=1e-4).regret.max() != means[0]

    np.save(tmp_path / "path.npy", [UP, PLUS, DOWN])
    arguments = f"run PauliPure --agents ucb --runs 3 --set trajectory={tmp_path / 'path.npy'}"
    assert main([*arguments.split(), "--set", "declare=false"]) == 0
    expected = qbandit_gym.compare("PauliPure", ["ucb"], 3, trajectory=[UP, PLUS, DOWN])
    assert str(expected) in capsys.readouterr().out
