"""A back end on Qiskit's `SamplerV2`. Qiskit is imported only once there is a circuit."""

import copy
from collections.abc import Callable, Sequence
from typing import Any

import numpy as np

from qbandit_gym.checks import InputError, whole_number
from qbandit_gym.lab.backend import Observable
from qbandit_gym.problems.arms import FiniteArms

_REGISTER = "qbandit_readout"
_MAX_KEPT_CIRCUITS = 1024


class QiskitBackend:
    """Measures observables on the state that a circuit prepares, one sampler job a call.

    Matrices, kets and Pauli labels mean what they do in Qiskit: qubit 0 is the rightmost letter.

    Args:
        circuit: Prepares the state, and does not measure it.
        sampler: Any `SamplerV2`: `StatevectorSampler`, Aer's, or a provider's.
        pass_manager: Fits each circuit to the device, as `generate_preset_pass_manager` does.
        qubits: Those that hold the state, rightmost letter first. Default: all.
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
        _check_sampler(sampler, circuit)
        if pass_manager is not None and not hasattr(pass_manager, "to_flow_controller"):
            raise InputError(
                f"Expected a pass manager, not a {type(pass_manager).__name__}. "
                "generate_preset_pass_manager(backend=...) makes one."
            )
        self._circuit, self._sampler, self._pass_manager = circuit.copy(), sampler, pass_manager
        self._qubits = [
            whole_number("Each of qubits", qubit, 0, circuit.num_qubits - 1)
            for qubit in (range(circuit.num_qubits) if qubits is None else np.ravel(qubits))
        ]
        if len(set(self._qubits)) < len(self._qubits):
            raise InputError(f"qubits={self._qubits} names a qubit twice. List each one once.")
        seed = getattr(sampler, "seed", None)
        self._seeds = np.random.default_rng(seed) if isinstance(seed, int | np.integer) else None
        self._kept: dict[Any, tuple[Any, Callable[[np.ndarray], np.ndarray]]] = {}

    def __call__(self, observable: Observable, shots: int) -> np.ndarray:
        """Return the reward of each shot, in order."""
        shots = whole_number("shots", shots, 1)
        circuit, rewards = self._job_for(observable)
        result = self._next_sampler(observable.first_round).run([circuit], shots=shots).result()[0]
        bits = result.data[_REGISTER].to_bool_array(order="little")
        return rewards(bits @ (1 << np.arange(bits.shape[1])))

    def _job_for(self, observable: Observable) -> tuple[Any, Callable[[np.ndarray], np.ndarray]]:
        if not isinstance(observable.arms, FiniteArms):
            return self._build(observable)
        key = (observable.arms, observable.action)
        job = self._kept.pop(key) if key in self._kept else self._build(observable)
        self._kept[key] = job
        if len(self._kept) > _MAX_KEPT_CIRCUITS:
            del self._kept[next(iter(self._kept))]  # the one that has gone unused longest
        return job

    def _build(self, observable: Observable) -> tuple[Any, Callable[[np.ndarray], np.ndarray]]:
        from qiskit import ClassicalRegister

        from qbandit_gym.lab.circuits import readout_of

        n_qubits = len(self._qubits)
        if observable.arms.dim != 2**n_qubits:
            raise InputError(
                f"The problem has dimension {observable.arms.dim}, but the circuit's state has "
                f"dimension {2**n_qubits}. Pass n_qubits={n_qubits} to make_problem, or name the "
                "qubits that hold the state with QiskitBackend(..., qubits=[...])."
            )
        readout = readout_of(observable, n_qubits)
        register = ClassicalRegister(len(readout.qubits), _REGISTER)
        circuit = self._circuit.copy()
        circuit.add_register(register)
        # Without it the transpiler would merge the two halves, and the state would never exist.
        circuit.barrier()
        circuit.compose(readout.rotation, self._qubits, inplace=True)
        circuit.measure([self._qubits[qubit] for qubit in readout.qubits], register)
        if self._pass_manager is not None:
            circuit = self._pass_manager.run(circuit)
        return circuit, readout.rewards

    def _next_sampler(self, first_round: int) -> Any:
        """An integer seed restarts at every job, so each job gets a seed drawn from it.

        The round is added, or a resumed run would meet its own first shots again.
        """
        if self._seeds is None:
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
    unmeasured = circuit.remove_final_measurements(inplace=False)
    if unmeasured.count_ops().get("measure") != circuit.count_ops().get("measure"):
        raise InputError(
            "The circuit ends in measurements, which would destroy the state before an observable "
            "is measured. Pass circuit.remove_final_measurements(inplace=False)."
        )


def _check_sampler(sampler: Any, circuit: Any) -> None:
    from qiskit.primitives import BaseSamplerV2, StatevectorSampler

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
    if isinstance(sampler, StatevectorSampler) and _resets_an_entangled_qubit(circuit):
        raise InputError(
            "StatevectorSampler draws one result of a reset for all shots of a job. Leave the "
            "reset out and name the other qubits with qubits=[...], or use Aer's SamplerV2."
        )


def _has_seed_simulator(sampler: Any) -> bool:
    """Look wherever Qiskit, Aer and IBM's runtime keep that option."""
    options = getattr(sampler, "options", None)
    simulator = getattr(sampler, "_backend", None)
    holders = [options, getattr(options, "simulator", None), getattr(simulator, "options", None)]
    seeds = [getattr(holder, "seed_simulator", None) for holder in holders]
    seeds.append((getattr(options, "run_options", None) or {}).get("seed_simulator"))
    return any(isinstance(seed, int | np.integer) for seed in seeds)


def _resets_an_entangled_qubit(circuit: Any) -> bool:
    linked: set[Any] = set()
    for step in circuit.data:
        if step.name in ("reset", "initialize") and linked.intersection(step.qubits):
            return True
        if len(step.qubits) > 1 and step.name != "barrier":
            linked.update(step.qubits)
    return False
