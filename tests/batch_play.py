"""What the tests of batches, storage and back ends share: a plain source, and every agent."""

import json
import zipfile

import numpy as np

from qbandit_gym import make_problem, registry

KET = np.array([0.8, 0.168 + 0.576j])  # Bloch vector (0.27, 0.92, 0.28)


def _problems_of(name):
    """One finite and one continuous problem, as far as the agent plays them."""
    ids = ("PauliMixed", "Rank1Pure")
    return [env_id for env_id in ids if name in registry.names_that_can_play(make_problem(env_id))]


AGENTS_ON_PROBLEMS = [
    (name, env_id) for name in registry.bandit_agent_names() for env_id in _problems_of(name)
]


class Source:
    """Born's rule on `KET`, from the matrices alone, for arms with two outcomes."""

    def __init__(self, problem, seed=0):
        self.arms, self.generator = problem.arms, np.random.default_rng(seed)

    def mean(self, action):
        return np.vdot(KET, self.arms.matrix(action) @ KET).real

    def gap(self, action):
        finite = range(self.arms.n_arms or 0)
        return max(map(self.mean, finite), default=1.0) - self.mean(action)

    def counts(self, action, shots):
        low, high = self.arms.outcomes(action)
        highs = self.generator.binomial(shots, min((self.mean(action) - low) / (high - low), 1))
        return {low: shots - highs, high: highs}

    def __call__(self, action, shots):
        counts = self.counts(action, shots)
        return self.generator.permutation(np.repeat(list(counts), list(counts.values())))


def started(name, env_id, horizon=10_000):
    agent = registry.find(name)(make_problem(env_id, horizon=horizon))
    agent.reset(seed=3)
    return agent


def play(agent, source, batches):
    """Play some batches, each of which gives half the shots asked for, and return the asks."""
    asks = []
    for _ in range(batches):
        action, shots = agent.ask(min_shots=4, max_shots=200)
        agent.tell(action, source(action, shots // 2))
        asks.append((np.asarray(action).tolist(), shots))
    return asks


def rewrite(path, edit):
    """Let `edit` change the header and the arrays."""
    with np.load(path) as file:
        arrays = dict(file)
    header = json.loads(arrays.pop("agent.json"))
    edit(header, arrays)
    np.savez(path, **arrays)
    with zipfile.ZipFile(path, "a") as archive:
        archive.writestr("agent.json", json.dumps(header))


def arrays_of(state):
    if isinstance(state, tuple):
        return [array for part in state for array in arrays_of(part)]
    return [state] if isinstance(state, np.ndarray) else []


def assert_same_state(agent, other):
    assert agent.rounds_left == other.rounds_left
    for own, others in zip(arrays_of(agent.state), arrays_of(other.state), strict=True):
        np.testing.assert_array_equal(own, others)
