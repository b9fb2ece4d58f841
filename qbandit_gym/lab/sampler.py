"""A back end on Qiskit's `SamplerV2`. Qiskit is imported only once there is a circuit."""

import copy
from collections.abc import Callable, Sequence
from typing import Any

import numpy as np

from qbandit_gym.checks import InputError, whole_number
from qbandit_gym.lab.backend import Observable
from qbandit_gym.problems.arms import FiniteArms

_MAX_KEPT_CIRCUITS = 1024


class QiskitBackend:
    """Measures observables on the state that a circuit prepares, one sampler job a call.

    Matrices, kets and Pauli labels mean what they do in Qiskit: qubit 0 is the rightmost letter.

    Args:
        circuit: Prepares the state, and does not measure it. It may be transpiled already.
        sampler: Any `SamplerV2`: `StatevectorSampler`, Aer's, or a provider's.
        pass_manager: Fits circuits to the device, as `generate_preset_pass_manager` does.
        qubits: Those that hold the state, rightmost letter first, numbered as they were before
            any transpiling. Default: all.
    """

    def __init__(
        self,
        circuit: Any,
        sampler: Any,
        pass_manager: Any = None,
        *,
        qubits: Sequence[int] | None = None,
    ) -> None:
        _check_circuit(circuit)
        _check_sampler(sampler)
        if pass_manager is not None and not hasattr(pass_manager, "to_flow_controller"):
            raise InputError(
                f"Expected a pass manager, not a {type(pass_manager).__name__}. "
                "generate_preset_pass_manager(backend=...) makes one."
            )
        from qbandit_gym.lab.preparation import Preparation

        self._preparation = Preparation(circuit, sampler, pass_manager, qubits)
        self._sampler, self._for_device = sampler, pass_manager is not None
        seed = getattr(sampler, "seed", None)
        self._seeds = None if seed is None else np.random.default_rng(seed)
        self._kept: dict[Any, tuple[Any, Callable[[np.ndarray], np.ndarray]]] = {}

    def __call__(self, observable: Observable, shots: int) -> np.ndarray | dict[str, int]:
        """Return the reward of each shot in order, or for a setting {bit string: count}."""
        shots = whole_number("shots", shots, 1)
        circuit, rewards = self._job_for(observable)
        result = self._next_sampler(observable.first_round).run([circuit], shots=shots).result()[0]
        readings = result.data[circuit.cregs[-1].name]
        if observable.setting:
            return readings.get_counts()
        bits = readings.to_bool_array(order="little")
        if (
            bits.shape[1] > 62
        ):  # no integer holds them, and of a Pauli string only the parity counts
            bits = bits.sum(axis=1, keepdims=True) % 2
        return rewards(bits @ (1 << np.arange(bits.shape[1])))

    def _job_for(self, observable: Observable) -> tuple[Any, Callable[[np.ndarray], np.ndarray]]:
        if not isinstance(observable.arms, FiniteArms):
            return self._build(observable)
        key = (observable.arms, observable.setting or observable.action)
        job = self._kept.pop(key) if key in self._kept else self._build(observable)
        self._kept[key] = job
        if len(self._kept) > _MAX_KEPT_CIRCUITS:
            del self._kept[next(iter(self._kept))]  # the one that has gone unused longest
        return job

    def _build(self, observable: Observable) -> tuple[Any, Callable[[np.ndarray], np.ndarray]]:
        from qbandit_gym.lab.circuits import readout_of

        n_qubits = len(self._preparation.qubits)
        if observable.arms.dim != 2**n_qubits:
            raise InputError(
                f"The problem has dimension {observable.arms.dim}, but the circuit's state has "
                f"dimension {2**n_qubits}. Pass n_qubits={n_qubits} to make_problem, or name the "
                "qubits that hold the state with QiskitBackend(..., qubits=[...])."
            )
        readout = readout_of(observable, n_qubits, basic_gates=self._for_device)
        return self._preparation.followed_by(readout), readout.rewards

    def _next_sampler(self, first_round: int) -> Any:
        """A seed restarts at every job, so each job gets a seed drawn from it.

        The round is added, or a resumed run would meet its own first shots again.
        """
        if self._seeds is None:
            _check_sampler(self._sampler)  # its options may have changed
            return self._sampler
        sampler = copy.copy(self._sampler)
        # Simulators have no public setter.
        sampler._seed = int(self._seeds.integers(2**62)) + first_round
        return sampler


def _check_circuit(circuit: Any) -> None:
    if not hasattr(circuit, "remove_final_measurements"):
        raise InputError(
            f"Expected the QuantumCircuit that prepares the state, not a {type(circuit).__name__}. "
            "For a ket, call prepare_state(ket) on an empty circuit."
        )
    if circuit.parameters:
        names = ", ".join(parameter.name for parameter in circuit.parameters)
        raise InputError(f"The circuit has unbound parameters ({names}). Use assign_parameters.")


def _check_sampler(sampler: Any) -> None:
    from qiskit.primitives import BaseSamplerV2

    if not isinstance(sampler, BaseSamplerV2):
        raise InputError(
            f"Expected a SamplerV2, such as StatevectorSampler(), not {sampler!r}. "
            "A Qiskit backend goes in BackendSamplerV2(backend=...)."
        )
    if getattr(sampler, "seed", None) is None and _has_seed_simulator(sampler):
        raise InputError(
            "The sampler's seed_simulator would give every job the same random numbers. Leave it "
            "out, or use StatevectorSampler(seed=...) or Aer's SamplerV2(seed=...)."
        )


def _has_seed_simulator(sampler: Any) -> bool:
    """Look wherever Qiskit, Aer and IBM's runtime keep that option."""
    options = getattr(sampler, "options", None)
    simulator = getattr(sampler, "_backend", None)
    holders = [options, getattr(options, "simulator", None), getattr(simulator, "options", None)]
    seeds = [getattr(holder, "seed_simulator", None) for holder in holders]
    seeds.append((getattr(options, "run_options", None) or {}).get("seed_simulator"))
    return any(isinstance(seed, int | np.integer) for seed in seeds)
