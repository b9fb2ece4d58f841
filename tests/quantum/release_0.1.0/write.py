"""Write a Driver's folder on complex64 observables. Run it here, with version 0.1.0 installed."""

import numpy as np

from qbandit_agents import Auto
from qbandit_gym import make_problem
from qbandit_gym.lab import Driver

random = np.random.default_rng(0)
basis = np.linalg.qr(random.normal(size=(4, 4)) + 1j * random.normal(size=(4, 4)))[0]
rotated = np.complex64((basis * [1, -1, -1, 1]) @ basis.conj().T)
np.save("observable.npy", rotated)
agent = Auto(make_problem("ObservablesMixed", observables=[rotated, "XI"], horizon=200))
agent.reset(seed=0)
Driver(agent, lambda seen, n: random.choice(seen.outcomes, n), min_shots=10, folder="run").run(8)
