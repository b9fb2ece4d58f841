"""Compiled agents that users write: their choices are checked in every interface."""

from typing import NamedTuple

import numpy as np
import pytest

from plain import make
from qbandit_agents import Agent, compiled
from qbandit_gym import InputError, simulate


@compiled
class Stubborn(NamedTuple):
    action: object
    shots: float

    def start(self, run, key):
        pass

    def choose(self, run, rounds_played):
        return self.action, self.shots

    def learn(self, run, action, outcome, count):
        pass

    def recommend(self, run):
        return self.action


def agent_of(state, plans_batches=False):
    members = {"new_state": lambda self, runs: state}
    return type("Mine", (Agent,), members | {"plans_batches": plans_batches})


@pytest.mark.parametrize(
    ("action", "shots", "plans_batches", "message"),
    [
        *[(arm, 1.0, False, "arm that does not exist") for arm in (3.0, -1.0, 0.5, np.nan)],
        (3.0, 2.0, True, "arm that does not exist"),
        *[(0.0, shots, True, "shots that cannot") for shots in (0.0, -5.0, 1.5, np.nan)],
        (0.0, 2.0, False, "Set plans_batches = True"),
        (np.ones(3), 1.0, False, "no ket"),
        *[(np.array([0, x, 0, 0]), 1.0, False, "NaN or inf") for x in (np.nan, 1e200, 1e-200)],
    ],
)
def test_a_choice_that_cannot_be_played_is_refused(action, shots, plans_batches, message):
    env = make("Rank1Pure" if np.ndim(action) else "PauliPure")
    agent = agent_of(Stubborn(action, shots), plans_batches)(env)
    observation, _ = env.reset(seed=0)
    for use in (
        lambda: simulate(env, agent, 2, workers=1),
        agent.act,
        agent.ask,
        lambda: agent.predict(observation),
    ):
        with pytest.raises(InputError, match=message):
            use()


def test_a_recommendation_is_checked_too():
    assert agent_of(Stubborn(2.0, 1.0))(make("PauliPure")).best_action() == 2
    with pytest.raises(InputError, match="arm that does not exist"):
        agent_of(Stubborn(3.0, 1.0))(make("PauliPure")).best_action()
    outdated = type("Mine", (agent_of(Stubborn(2.0, 1.0)),), {"_recommend": lambda self, state: 0})
    with pytest.raises(InputError, match=r"Move its code to a method recommend\(run\)"):
        outdated(make("PauliPure")).best_action()


def test_a_batch_may_outlast_the_horizon():
    agent = agent_of(Stubborn(0.0, np.inf), plans_batches=True)
    assert simulate("PauliPure", agent, 2, state=[1, 0], horizon=50).mean() == 50
    assert agent(make("PauliPure", horizon=50)).ask() == (0, 50)
