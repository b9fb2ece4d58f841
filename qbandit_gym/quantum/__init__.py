"""Quantum mechanics on arrays: states, observables, Pauli strings and the Born rule."""
