"""Play on real apparatus. A back end is one function, `measure(observable, shots)`."""

from qbandit_gym.lab.backend import Backend, Observable
from qbandit_gym.lab.driver import Driver
from qbandit_gym.lab.environment import LabEnv
from qbandit_gym.lab.jobs import Job
from qbandit_gym.lab.polarisation import orthogonal_ket, transmitted_ket, waveplate_angles
from qbandit_gym.lab.sampler import QiskitBackend

__all__ = [
    "Backend",
    "Driver",
    "Job",
    "LabEnv",
    "Observable",
    "QiskitBackend",
    "orthogonal_ket",
    "transmitted_ket",
    "waveplate_angles",
]
