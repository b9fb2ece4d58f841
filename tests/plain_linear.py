"""Slow, plain linear models, and the arms that the linear agents are tested on."""

import numpy as np

from plain import PAULIS, random_ket


def scaled(problem, action):
    """The observable mapped so that rewards span [-1, 1], as real numbers with Tr(AB) as dot."""
    low, high = problem.arms.reward_range
    matrix = (2 * problem.arms.matrix(action) - (low + high) * np.eye(problem.dim)) / (high - low)
    return (matrix.real + matrix.imag).ravel()


def all_scaled(problem):
    return np.array([scaled(problem, arm) for arm in range(problem.action_space.n)])


def scaled_reward(problem, reward):
    low, high = problem.arms.reward_range
    return (2 * reward - low - high) / (high - low)


def as_matrix(theta):
    square = theta.reshape(round(len(theta) ** 0.5), -1)
    return (square + square.T) / 2 + 1j * (square - square.T) / 2


def bloch(problem, action):
    return np.array([np.trace(problem.arms.matrix(action) @ PAULIS[p]).real for p in "XYZ"])


def action_along(problem, vector):
    matrix = sum(x * PAULIS[p] for x, p in zip(vector, "XYZ"))
    return problem.arms.encode(np.linalg.eigh(matrix)[1][:, -1])


def fidelity(problem, action, ket):
    return abs(np.vdot(problem.arms.decode(action), ket)) ** 2


class PlainRidge:
    def __init__(self, problem, ridge=1.0):
        self.problem = problem
        self.design, self.totals = ridge * np.eye(problem.dim**2), np.zeros(problem.dim**2)

    def add(self, action, reward, count=1):
        features = scaled(self.problem, action)
        self.design += count * np.outer(features, features)
        self.totals += count * scaled_reward(self.problem, reward) * features

    @property
    def estimate(self):
        return np.linalg.solve(self.design, self.totals)

    def variances(self, rows):
        return (rows * np.linalg.solve(self.design, rows.T).T).sum(axis=-1)

    def bounds(self, rows, width):
        return rows @ self.estimate + width * np.sqrt(self.variances(rows))


def random_hermitians(count, dim, seed=0):
    rng = np.random.default_rng(seed)
    squares = [random_ket(rng, dim * dim).reshape(dim, dim) for _ in range(count)]
    return [square + square.conj().T for square in squares]
