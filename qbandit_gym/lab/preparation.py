"""The user's circuit: checked, fitted to the device once, and shared by every job."""

import itertools
from collections.abc import Callable, Sequence
from typing import Any

import numpy as np
from qiskit import ClassicalRegister, QuantumCircuit
from qiskit.circuit import Gate, Instruction
from qiskit.circuit.library import get_standard_gate_name_mapping
from qiskit.converters import circuit_to_dag, dag_to_circuit
from qiskit.primitives import StatevectorSampler
from qiskit.transpiler import Layout

from qbandit_gym.checks import InputError, whole_number
from qbandit_gym.lab.backend import Observable
from qbandit_gym.lab.circuits import Readout, readout_of
from qbandit_gym.problems.arms.projectors import ProjectorArms

REGISTER = "qbandit_readout"
_CHOOSERS = ("SetLayout", "TrivialLayout", "DenseLayout", "VF2Layout", "CSPLayout")
_IDLE = ("barrier", "delay")
_STANDARD = {*get_standard_gate_name_mapping(), "unitary"}


class Preparation:
    """A circuit, and the `qubits` on which it leaves the state, rightmost letter first."""

    def __init__(self, circuit: Any, sampler: Any, passes: Any, qubits: Sequence[int] | None):
        places = _final_places(circuit)
        self.qubits = [
            places[whole_number("Each of qubits", qubit, 0, len(places) - 1)]
            for qubit in (range(len(places)) if qubits is None else np.ravel(qubits))
        ]
        if not 0 < len(set(self.qubits)) == len(self.qubits):
            raise InputError(f"qubits={qubits} is empty or names a qubit twice. List each once.")
        self._places = list(range(circuit.num_qubits))
        opened = _opened(circuit, lambda step: type(step) in (Gate, Instruction))
        _refuse_final_measurements(opened, self.qubits)
        if passes is not None:
            opened = _opened(opened, lambda step: step.name == "initialize")
        opened = _with_exact_kets(opened)
        if isinstance(sampler, StatevectorSampler):
            _refuse_branching(opened)
        if passes is not None:
            opened = dag_to_circuit(circuit_to_dag(opened))  # drops the layout, which is used up
            layout = passes.run(_as_used(opened, self.qubits)).layout
            opened = _fitted(opened, passes, layout and layout.initial_index_layout(True))
            ends = _final_places(opened)
            self._places = sorted(ends)  # of the device's qubits, those that the circuit has
            self.qubits = [ends[qubit] for qubit in self.qubits]
        elif names := getattr(getattr(sampler, "_backend", None), "operation_names", None):
            known = _STANDARD.union(names, ["initialize"])
            opened = _opened(opened, lambda step: step.name not in known)
        self._circuit, self._passes = opened, passes

    def followed_by(self, readout: Readout) -> QuantumCircuit:
        """Return a job's circuit. The halves are fitted apart, so the first is always the same."""
        register = ClassicalRegister(len(readout.qubits), REGISTER)
        ending = QuantumCircuit(len(self._places))
        qubits = [self._places.index(qubit) for qubit in self.qubits]
        ending.add_register(register)
        ending.compose(readout.rotation, qubits, inplace=True)
        ending.measure([qubits[qubit] for qubit in readout.qubits], register)
        if self._passes is not None:
            ending = _fitted(ending, self._passes, self._places)
        circuit = self._circuit.copy()
        circuit.add_register(register)
        circuit.barrier(self.qubits)
        return circuit.compose(ending, clbits=register)


def _final_places(circuit: QuantumCircuit) -> list[int]:
    """Return where each qubit of the circuit as it was written ends up, if it is transpiled."""
    layout = circuit.layout
    return list(range(circuit.num_qubits)) if layout is None else layout.final_index_layout()


def _fitted(circuit: QuantumCircuit, passes: Any, places: list[int] | None) -> QuantumCircuit:
    """Run a pass manager, overruling its choice of the qubits to start on."""

    def overrule(pass_: Any, dag: Any, property_set: Any, **_: Any) -> None:
        property_set["post_layout"] = property_set["VF2PostLayout_stop_reason"] = None
        if places and pass_.name() in _CHOOSERS:
            property_set["layout"] = Layout(dict(zip(dag.qubits, places)))

    fitted = passes.run(circuit, callback=overrule)
    if fitted.layout is not None and fitted.layout.initial_index_layout(True) != places:
        raise InputError(
            "This pass manager would move the state to other qubits from job to job. Begin its "
            "layout with SetLayout, or use generate_preset_pass_manager(backend=...)."
        )
    return fitted


def _as_used(circuit: QuantumCircuit, qubits: list[int]) -> QuantumCircuit:
    """Link and measure the state's qubits, so that they are placed side by side and read well."""
    used, groups = circuit.copy(), np.arange(circuit.num_qubits)
    links = [[circuit.find_bit(q).index for q in s.qubits] for s in circuit if s.name != "barrier"]
    used.barrier()
    for i, link in enumerate([*links, *map(list, itertools.pairwise(qubits))]):
        if len(set(groups[link])) > 1:
            groups[np.isin(groups, groups[link])] = groups[link[0]]
            if i >= len(links):
                used.cx(*link)
    used.add_register(register := ClassicalRegister(len(qubits), REGISTER))
    used.measure(qubits, register)
    return used


def _opened(circuit: QuantumCircuit, opens: Callable[[Any], bool]) -> QuantumCircuit:
    """Replace the chosen instructions by their definitions, at any depth."""
    out = circuit.copy_empty_like()
    for step in circuit.data:
        if opens(step.operation) and getattr(step.operation, "definition", None) is not None:
            inner = _opened(step.operation.definition, opens)
            out.compose(inner, step.qubits, step.clbits, inplace=True)
        else:
            out.append(step)
    return out


def _with_exact_kets(circuit: QuantumCircuit) -> QuantumCircuit:
    """Replace `prepare_state(ket)` on fresh qubits, which Qiskit gets wrong for some kets."""
    out, fresh = circuit.copy_empty_like(), set(circuit.qubits)
    for step in circuit.data:
        is_ket = step.name == "state_preparation" and len(step.params) == 2 ** len(step.qubits)
        if is_ket and fresh.issuperset(step.qubits):
            projector = Observable(ProjectorArms.given([step.params]), 0)
            undoing = readout_of(projector, len(step.qubits)).rotation
            out.compose(undoing.inverse(), step.qubits, inplace=True)
        else:
            out.append(step)
        if step.name not in _IDLE:
            (fresh.update if step.name == "reset" else fresh.difference_update)(step.qubits)
    return out


def _refuse_final_measurements(circuit: QuantumCircuit, qubits: list[int]) -> None:
    """A measurement is part of the preparation if a later step uses its qubit or its result."""
    dag = circuit_to_dag(circuit)

    def last_on(wire: Any) -> Any:
        nodes = [node for node in dag.nodes_on_wire(wire, only_ops=True) if node.name not in _IDLE]
        return nodes[-1] if nodes else None

    for qubit in qubits:
        node = last_on(circuit.qubits[qubit])
        if node is not None and node.name == "measure" and last_on(node.cargs[0]).name == "measure":
            # Qiskit's method would also take out measurements that later gates depend on.
            branches = any(step.is_control_flow() for step in circuit.data)
            method = "" if branches else " (remove_final_measurements does)"
            raise InputError(
                f"The circuit ends by measuring qubit {qubit}, which would destroy the state "
                f"before an observable is measured. Leave that out{method}, before any transpiling."
            )


def _refuse_branching(circuit: QuantumCircuit) -> None:
    linked: set[Any] = set()
    for step in circuit.data:
        if step.clbits or step.is_control_flow():
            raise InputError(
                "StatevectorSampler cannot measure in the middle of a circuit. Use Aer's SamplerV2."
            )
        if step.name in ("reset", "initialize") and linked.intersection(step.qubits):
            raise InputError(
                "StatevectorSampler draws one result of a reset for all shots of a job. Leave the "
                "reset out and name the other qubits with qubits=[...], or use Aer's SamplerV2."
            )
        if len(step.qubits) > 1 and step.name != "barrier":
            linked.update(step.qubits)
