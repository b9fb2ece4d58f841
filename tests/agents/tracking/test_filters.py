"""The filters' closed forms against SciPy and against weighted samples."""

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy import special

from qbandit_agents import Tracker
from qbandit_agents.tracking.ket_filter import absorb
from qbandit_agents.tracking.motions import log_chance
from qbandit_gym import make_problem

WEIGHTS, COUNTS = st.floats(1e-3, 1e6), st.integers(0, 10**6)


@given(COUNTS, COUNTS, WEIGHTS, WEIGHTS)
def test_the_chance_of_shots_is_a_ratio_of_beta_functions(hits, misses, a, b):
    exact = special.betaln(a + hits, b + misses) - special.betaln(a, b)
    assert log_chance(hits, misses, a, b) == pytest.approx(exact, abs=0.01)


@pytest.mark.parametrize(("dim", "far", "aside"), [(2, 0.5, 0.3), (2, 0.1, 0.05), (5, 0.4, 0.5)])
@pytest.mark.parametrize("is_hit", [False, True])
def test_one_shot_moves_the_belief_as_bayes_rule_moves_the_mean_state(dim, far, aside, is_hit):
    rng, count = np.random.default_rng(0), 400_000
    squares = rng.dirichlet([(dim - 1) * (1 - far) / far, *[1] * (dim - 1)], count)
    kets = (np.sqrt(squares) * np.exp(2j * np.pi * rng.random((count, dim))))[:, :2]
    chances = 0.02 + 0.9 * np.abs(kets @ np.sqrt([1 - aside, aside])) ** 2
    weights = chances if is_hit else 1 - chances
    values, vectors = np.linalg.eigh(((kets.T * weights) @ kets.conj()).real / weights.sum())
    belief = np.array([far, 1e-12, 1e12])
    fit, angle = absorb(belief, dim, aside, (float(is_hit), float(not is_hit)), (0.9, 0.02, 1.0))
    assert fit == pytest.approx(np.log(weights.mean()), abs=0.01)
    assert belief[0] == pytest.approx(1 - values[-1], abs=0.003)
    assert abs(vectors[:, -1] @ [np.cos(angle), np.sin(angle)]) > 0.9995


@given(st.lists(st.tuples(*[st.sampled_from([0, 1, 50, 10**10])] * 2, st.booleans()), max_size=12))
def test_any_data_leave_a_sound_belief(batches):
    agent = Tracker(make_problem("Rank1Mixed", dim=3, horizon=10**12))
    agent.reset(seed=0)
    for hits, misses, is_own in batches:
        action = agent.ask()[0] if is_own else agent.problem.arms.encode([1, 0, 0])
        agent.tell(action, counts={1: hits, 0: misses})
    assert np.linalg.norm(agent.ask()[0]) == pytest.approx(1, abs=1e-5)
    assert (
        np.isfinite(agent.state.beliefs).all() and np.isfinite(agent.state.motions.evidence).all()
    )
