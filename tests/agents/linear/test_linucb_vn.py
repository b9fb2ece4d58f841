import numpy as np
import pytest

from plain import make, play_episode
from plain_linear import action_along, bloch
from qbandit_agents import LinUCBVN
from qbandit_gym import make_problem
from qbandit_gym.checks import InputError


def unit(vector):
    return vector / np.linalg.norm(vector)


@pytest.mark.parametrize("weight", [0.5, 0.068, "printed"])
def test_batches_follow_the_plain_algorithm(weight):
    env = make("Rank1Pure", horizon=1200)
    agent = LinUCBVN(env, weight=weight, ridge=3)
    actions, rewards, _ = play_episode(env, agent, 0)
    batches = np.reshape([bloch(agent.problem, action) for action in actions], (-1, 4, 3))
    design, totals, omega, compared = 3 * np.eye(3), np.zeros(3), 1.0, 0
    for batch, values in zip(batches, 2 * np.reshape(rewards, (-1, 4)) - 1):
        lengths, axes = np.linalg.eigh(design)
        if np.diff(lengths).min() > 1e-6:  # or the eigenvectors are not unique
            centre, steps = unit(np.linalg.solve(design, totals)), axes.T[:2] / lengths[0] ** 0.5
            for step in *steps, *-steps:
                assert abs(batch - unit(centre + step)).max(axis=1).min() < 1e-5
            compared += 1
        design += omega * batch.T @ batch
        totals += omega * values @ batch
        least, _, greatest = np.linalg.eigvalsh(design)
        if weight == "printed":
            assert least >= np.sqrt(greatest / 3)  # the authors' Theorem 3
            root = 3**0.5 + np.sqrt(2 * np.log(1200) + np.log(np.linalg.det(design) / 27))
            omega = greatest**0.5 / (12 * 2**0.5 * root**2)
        else:
            omega = weight * greatest**0.5
    assert compared > 250


def test_tuned_weight_learns_much_faster_than_the_printed_one():
    env = make("Rank1Pure", horizon=2000)
    tuned, printed = (
        np.mean([play_episode(env, agent, seed)[2][-1]["regret"] for seed in range(5)])
        for agent in (LinUCBVN(env), LinUCBVN(env, weight="printed"))
    )
    assert tuned < 40 and printed > 4 * tuned


def test_only_shots_near_the_estimate_get_its_weight():
    problem = make_problem("Rank1Pure", horizon=10**6)
    agent = LinUCBVN(problem)
    for axis, hits in zip(np.eye(3), [200, 200, 400]):
        agent.tell(action_along(problem, axis), counts={1: hits, 0: 400 - hits})
    for _ in range(5):
        action = agent.act()
        assert bloch(problem, action)[2] > 0.99
        before = np.trace(agent.state.model.designs[0])
        agent.tell(action.round(2), [1])
    agent.tell(action_along(problem, [1, 0, 0]), [1])
    gained = np.trace(agent.state.model.designs[0]) - before
    assert gained == pytest.approx(0.5 * 406**0.5 + 1, rel=1e-3)


def test_refuses_other_problems_and_bad_options():
    for problem in make_problem("Rank1Pure", dim=3), make_problem("PauliPure"):
        with pytest.raises(InputError, match="one qubit"):
            LinUCBVN(problem)
    for options in {"weight": 0}, {"weight": "paper"}, {"ridge": 1}, {"delta": 0.1}:
        with pytest.raises(InputError, match=next(iter(options))):
            LinUCBVN(make_problem("Rank1Pure"), **options)
