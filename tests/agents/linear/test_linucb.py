import math

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from plain import make, play_episode, random_ket
from plain_linear import PlainRidge, all_scaled, as_matrix, bloch, fidelity, scaled
from qbandit_agents import LinUCB
from qbandit_agents.linear.optimism import farthest_point
from qbandit_gym import make_problem
from qbandit_gym.checks import InputError


def test_width_is_the_papers_formula():
    # The longest of these has L = 1, so D = 4, n = 1000 and δ = 1/n give √β = 6.993106.
    problem = make_problem("ObservablesMixed", observables=[np.diag([1, 0]), np.diag([0, -1])])
    assert LinUCB(problem).width == pytest.approx(6.993106, abs=1e-6)
    assert LinUCB(problem, norm_bound=2).width == pytest.approx(7.993106, abs=1e-6)
    agent = LinUCB(make_problem("PauliMixed", n_qubits=2), delta=0.1, sigma=0.5, ridge=4)
    noise = math.sqrt(2 * math.log(10) + 16 * math.log(1 + 1000 * 4 / (16 * 4)))
    assert agent.width == pytest.approx(2 + noise / 2)


@pytest.mark.parametrize(
    ("name", "options"),
    [
        ("PauliMixed", {"n_qubits": 2}),
        ("PauliPure", {"paulis": ["XZ", "-XZ", "YI", "XZ", "ZZ"]}),
        ("ProjectorsPure", {}),
        ("ProjectorsMixed", {"dim": 3, "n_arms": 21}),
        ("ProjectorsMixed", {"dim": 4, "n_arms": 100}),
        ("ProjectorsMixed", {"dim": 5, "n_arms": 30}),
    ],
)
@pytest.mark.parametrize("settings", [{}, {"width": 0.7, "ridge": 0.3}])
def test_plays_the_first_arm_with_the_largest_plain_bound(name, options, settings):
    env = make(name, horizon=300, **options)
    agent = LinUCB(env, **settings)
    plain, rows = PlainRidge(agent.problem, agent.ridge), all_scaled(agent.problem)
    actions, rewards, _ = play_episode(env, agent, 3)
    state = agent.state
    order = (state.bounds if hasattr(state, "bounds") else state.model.ranked).ties.order[0]
    for arm, reward in zip(actions, rewards):
        bounds = plain.bounds(rows, agent.width)
        assert arm == order[np.argmax(bounds[order] >= bounds.max() - 1e-11)]
        plain.add(arm, reward)
    assert len(set(actions)) > 1


def test_bounds_do_not_drift_with_many_shots():
    problem = make_problem("ProjectorsMixed", dim=4, n_arms=40, horizon=10**12)
    agent, plain, rng = LinUCB(problem), PlainRidge(problem), np.random.default_rng(0)
    for _ in range(2000):
        arm, reward, count = rng.integers(40), rng.integers(2), rng.integers(1, 10**5)
        agent.tell(arm, counts={reward: count})
        plain.add(arm, reward, count)
    means, variances, _ = agent.state.tables[0, :, :40]
    np.testing.assert_allclose(means, all_scaled(problem) @ plain.estimate, atol=1e-10)
    np.testing.assert_allclose(variances, plain.variances(all_scaled(problem)), rtol=1e-6)


def sphere(count):
    z, turn = np.linspace(-1, 1, count), np.arange(count) * np.pi * (3 - 5**0.5)
    return np.array([np.sqrt(1 - z * z) * np.cos(turn), np.sqrt(1 - z * z) * np.sin(turn), z]).T


GRID = sphere(40_000)
entries = st.sampled_from([0.0, 1e-12, 0.25, 1.0]) | st.floats(1e-6, 2)


@given(st.tuples(entries, entries, entries), st.tuples(entries, entries, entries), st.booleans())
def test_no_grid_point_beats_the_farthest_point(centre, squares, flip):
    centre = tuple(-x if flip else x for x in centre)
    point = np.array(farthest_point(centre, squares))
    rows = np.vstack([point / np.linalg.norm(point), GRID])
    bounds = rows @ centre + np.sqrt(rows**2 @ squares)
    assert bounds[0] >= bounds.max() - 1e-9


def test_farthest_point_on_a_worked_example():
    # θ̂ = √2·(0.5, 0.3, 0, 0.1) and βV⁻¹ = diag(1, 0.2, 0.5, 2), for features (1, r)/√2.
    centre, squares = (0.3, 0.0, 0.1), (0.6, 0.75, 1.5)
    point = np.array(farthest_point(centre, squares))
    best = point / np.linalg.norm(point)
    np.testing.assert_allclose(best, [0.34516, 0, 0.93854], atol=1e-5)
    assert 0.5 + best @ centre + np.sqrt(best**2 @ squares) == pytest.approx(1.877563, abs=1e-6)


def test_farthest_point_when_the_centre_is_across_the_long_axis():
    # With r = (c, 0, s) the bound is c/2 + √(4 - 3c²), which is largest at c² = 4/39.
    point = np.array(farthest_point((0.5, 0.0, 0.0), (1.0, 1.0, 4.0)))
    np.testing.assert_allclose(point**2 / (point @ point), [4 / 39, 0, 35 / 39], atol=1e-9)


def test_no_grid_point_beats_the_action_on_a_qubit():
    env = make("Rank1Mixed", horizon=400)
    agent = LinUCB(env, ridge=0.5)
    design, totals = 0.5 * np.eye(3), np.zeros(3)
    for action, reward in zip(*play_episode(env, agent, 1)[:2]):
        rows = 2**0.5 * np.vstack([bloch(agent.problem, action), GRID[::8]])
        inverse = np.linalg.inv(design)
        bounds = rows @ inverse @ totals + agent.width * np.sqrt((rows @ inverse * rows).sum(1))
        assert bounds[0] >= bounds.max() - 1e-9
        design += np.outer(rows[0], rows[0])
        totals += (2 * reward - 1) * rows[0]


def highest_of_many_ascents(plain, width, rng):
    dim = plain.problem.dim
    kets, theta = np.array([random_ket(rng, dim) for _ in range(40)]), plain.estimate
    for _ in range(40):
        matrices = 2 * kets[:, :, None] * kets[:, None].conj() - np.eye(dim)
        rows = (matrices.real + matrices.imag).reshape(len(kets), -1)
        pulled = np.linalg.solve(plain.design, rows.T) / np.sqrt(plain.variances(rows))
        kets = np.linalg.eigh([as_matrix(theta + width * p) for p in pulled.T])[1][:, :, -1]
    return plain.bounds(rows, width).max()


def test_ascents_come_close_to_the_highest_bound_on_a_qutrit():
    env = make("Rank1Pure", dim=3, horizon=600)
    agent, rng, shortfalls = LinUCB(env), np.random.default_rng(0), []
    plain = PlainRidge(agent.problem)
    for turn, (action, reward) in enumerate(zip(*play_episode(env, agent, 2)[:2])):
        if turn % 30 == 29:
            own = plain.bounds(scaled(agent.problem, action), agent.width)
            shortfalls.append(highest_of_many_ascents(plain, agent.width, rng) - own)
        plain.add(action, reward)
    assert np.median(shortfalls) < 1e-3 and max(shortfalls) < 0.02
    assert fidelity(agent.problem, agent.best_action(), env.unwrapped.hidden_state) > 0.95


@pytest.mark.parametrize("name", ["Pauli", "Projectors", "Observables", "Rank1"])
def test_refuses_large_dimensions(name):
    problem = make_problem(f"{name}Pure", dim=1024, **({} if name == "Rank1" else {"n_arms": 1}))
    with pytest.raises(InputError, match="dimension 1,024 is past its limit"):
        LinUCB(problem)


@pytest.mark.parametrize(
    "options", [{"ridge": 0}, {"delta": 1}, {"starts": 0}, {"width": 1, "sigma": 2}, {"width": -1}]
)
def test_refuses_bad_options(options):
    with pytest.raises(InputError, match=next(iter(options))):
        LinUCB(make_problem("PauliMixed"), **options)
