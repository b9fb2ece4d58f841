"""Lemmas 6 to 9 and 11, by listing every history of a few rounds under a random adaptive policy."""

import math
from typing import NamedTuple

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy.special import rel_entr

from qbandit_gym import bloch_state, theory
from qbandit_gym.tasks.options import make_task

ROUNDS = 3


class Histories(NamedTuple):
    states: np.ndarray
    born: np.ndarray  # (2, arms, outcomes)
    chances: np.ndarray  # (2, histories)
    pulls: np.ndarray  # (histories, arms)

    @property
    def divergence(self):
        return rel_entr(*self.chances).sum()

    @property
    def fidelity(self):
        return np.sqrt(self.chances.prod(axis=0)).sum() ** 2

    @property
    def least_error(self):
        """P(A) + Q(not A) for the event A that makes it least."""
        return self.chances.min(axis=0).sum()


def enumerate_histories(seed, dim):
    task = make_task("ObservablesMixed", dim=dim, n_arms=2, arm_seed=seed)
    states = task.source.draw(np.array([seed, seed + 1], np.uint64))
    lower = task.problem.arms.chances(states)
    born = np.concatenate([lower, 1 - lower.sum(axis=2, keepdims=True)], axis=2)
    rng = np.random.default_rng(seed)
    chances, pulls = np.ones((2, 1)), np.zeros((1, 2))
    for _ in range(ROUNDS):
        policy = rng.dirichlet([0.3, 0.3], len(pulls))  # its own choice after each history
        chances = np.einsum("sh,ha,sax->shax", chances, policy, born).reshape(2, -1)
        pulls = np.repeat((pulls[:, None] + np.eye(2)).reshape(-1, 2), dim, axis=0)
    assert chances.sum(axis=1) == pytest.approx([1, 1])
    return Histories(states, born, chances, pulls)


histories = st.builds(enumerate_histories, st.integers(0, 10**6), st.integers(2, 3))


@given(histories)
def test_lemmas_6_and_7_no_event_tells_two_states_apart_well(h):
    assert h.least_error >= h.fidelity / 2 >= math.exp(-h.divergence) / 2


@given(histories)
def test_lemma_8_divergence_adds_up_over_pulls(h):
    by_arm = rel_entr(*h.born).sum(axis=1)
    assert h.divergence == pytest.approx(h.chances[0] @ h.pulls @ by_arm)


@given(histories)
def test_lemma_9_a_policy_learns_no_more_than_its_copies_hold(h):
    assert h.divergence <= ROUNDS * theory.relative_entropy(*h.states)
    assert -math.log(h.fidelity) <= ROUNDS * theory.renyi_half(*h.states)


def test_lemma_9_is_tight_when_the_states_and_the_arm_commute():
    p, q = np.array([0.9, 0.1]), np.array([0.4, 0.6])
    chances = np.array([np.kron(np.kron(law, law), law) for law in (p, q)])
    h = Histories(np.array([np.diag(p), np.diag(q)]), None, chances, None)
    assert h.divergence == pytest.approx(ROUNDS * theory.relative_entropy(*h.states))
    assert -math.log(h.fidelity) == pytest.approx(ROUNDS * theory.renyi_half(*h.states))


@given(st.floats(0, 0.99))
def test_lemma_11(delta):
    entropy = theory.relative_entropy(bloch_state(delta, 0, 0), bloch_state(0, 0, delta))
    assert entropy == pytest.approx(delta / 2 * math.log((1 + delta) / (1 - delta)), abs=1e-12)
