"""Files of format version 1 have no ledger and no checksum, so their fields stand in for both."""

import math
from collections.abc import Mapping
from typing import Any

import numpy as np

from qbandit_gym import registry
from qbandit_gym.problems.arms.rank1 import actions_of
from qbandit_gym.problems.problem import Problem
from qbandit_gym.quantum.basis import matrix_from

Arrays = Mapping[str, np.ndarray]
_COUNTERS = ("shots_left", "rounds_played", "chosen", "window_end", "phases")


def algorithm_of_auto(arrays: Arrays) -> str:
    """Return the name of the agent that `auto` had picked."""
    if "state/beliefs/priors" in arrays:
        return "bayes-index"
    return "posterior" if "state/chains/vectors" in arrays else "pls"


def former_pls(problem: Problem) -> Any:
    """Return the agent that `auto` picked for Rank1 past dimension 32."""
    budget = math.ceil(problem.dim * math.sqrt(2 * problem.horizon))
    return registry.find("pls")(problem, budget=budget)


def derive_ledger(arrays: Arrays, fields: Mapping[str, Any], problem: Problem) -> dict[str, Any]:
    """Return as much of a ledger as a built-in algorithm's state holds, or nothing."""
    if "state/history/tallies" in arrays:
        return _from_history(arrays, problem)
    if "state/arms/weights" in arrays:
        counts = np.maximum(arrays["state/arms/weights"][0] - fields["state/prior"], 0)
    elif "state/beliefs/shots/counts" in arrays:
        counts = arrays["state/beliefs/shots/counts"][0]
    elif "state/events/arms" in arrays:
        counts = arrays["state/counts"][0]
    elif "state/survivors" in arrays:
        phase, values = arrays["state/counts"][0], arrays["state/values"]
        totals = arrays["state/history"][0] + [phase.sum(axis=1), (phase * values).sum(axis=1)]
        counts = _from_totals(totals, values, problem)
    elif tables := [name for name in arrays if name.endswith("/tallies/table")]:
        counts = _from_totals(arrays[tables[0]][0].T, problem.arms.outcome_table.scaled, problem)
    else:
        return {}
    is_possible = np.arange(counts.shape[1]) < problem.arms.outcome_table.sizes[:, None]
    if np.rint(counts * ~is_possible).any():
        raise ValueError("it counts outcomes that cannot happen")
    return {"counts": _whole(counts)}


def _from_totals(tallies: np.ndarray, values: np.ndarray, problem: Problem) -> np.ndarray:
    """Pulls and a total tell the counts of two outcomes. Arms with more are left out."""
    pulls, totals = tallies
    sizes, counts = problem.arms.outcome_table.sizes, np.zeros((len(pulls), values.shape[1]))
    steps = np.where(sizes == 2, values[:, 1] - values[:, 0], np.inf)
    counts[:, 1] = np.rint((totals - pulls * values[:, 0]) / steps).clip(0, pulls)
    counts[:, 0] = np.where(sizes <= 2, pulls - counts[:, 1], 0)
    return counts


def _from_history(arrays: Arrays, problem: Problem) -> dict[str, Any]:
    """Read `posterior`'s records, whose effects hold the declared noise and may be pooled."""
    size, dim = arrays["state/history/sizes"].item(), problem.dim
    if not 0 <= size <= arrays["state/history/tallies"].shape[2]:
        raise ValueError("state/history/sizes is out of range")
    hits, misses, _ = _whole(arrays["state/history/tallies"][0, :, :size])
    effects = arrays["state/history/effects"][0, : dim**2, :size].T.copy()
    effects[:, 0] -= problem.noise_offsets[0, 1] * math.sqrt(dim)
    actions, counts = [], []
    for effect, totals in zip(effects, np.stack([misses, hits], axis=1)):
        weights, vectors = np.linalg.eigh(matrix_from(effect) / (problem.noise_scale or 1.0))
        # No ket has a pooled effect. Two kets either side of its top eigenvector share its shots.
        amplitudes = np.sqrt(np.where(weights > 1e-12, weights, 0))
        top, aside = amplitudes[-1] * vectors[:, -1], vectors[:, :-1] @ amplitudes[:-1]
        half = (totals + np.array([0, 1])) // 2 * aside.any()
        for ket, share in ((top + aside, totals - half), (top - aside, half)):
            if share.any():
                actions.append(problem.arms.check_action(actions_of(ket)))
                counts.append(share)
    table = np.array(counts, np.int64).reshape(-1, 2)
    return {
        "actions": np.reshape(actions, (-1, 2 * dim)),
        "counts": table,
        "first_rounds": table.sum(axis=1).cumsum() - table.sum(axis=1),
    }


def _whole(counts: np.ndarray) -> np.ndarray:
    if not ((counts >= 0) & (counts < 2.0**62)).all():
        raise ValueError("it has counts that are negative or not finite")
    return np.rint(counts).astype(np.int64)


def checked_indices(name: str, arrays: Arrays, allocated: np.ndarray, n_arms: int) -> np.ndarray:
    """Return a stored array of a built-in algorithm, unless a kernel could stray by its indices."""
    array, field = arrays[name], name.rpartition("/")[2]
    if name == "state/hazards/nodes":
        is_safe = (array >= 0).all() and not array[0, array.shape[1] // 2 + n_arms :].any()
    elif array.dtype != np.int64 or name == "state/history/sizes":  # which the ledger checks
        return array
    elif field == "nodes":
        return _rebuilt_tournament(array, allocated, n_arms)
    elif field == "n_contenders":
        is_safe = array[0] == np.count_nonzero(arrays["state/is_contender"])
    elif field == "next_settings":
        is_safe = 0 <= array[0] <= arrays["state/counts"].shape[1]
    elif field in ("actions", "contenders", "next_arms", "changed_arm"):
        is_safe = ((array >= -(field == "changed_arm")) & (array < n_arms)).all()
    else:
        is_safe = array.min() >= 0 if field in _COUNTERS else np.array_equal(array, allocated)
    if not is_safe:
        raise ValueError(f"{name} is out of range")
    return array


def _rebuilt_tournament(stored: np.ndarray, allocated: np.ndarray, n_arms: int) -> np.ndarray:
    """Trust the leaves' scores alone. Their last bits name an arm, as in the allocated leaves."""
    nodes, width = allocated.copy(), (stored.shape[1] - 8) // 2
    scores = stored[0, width : width + n_arms]
    if (scores < 0).any():
        raise ValueError("an arm's index is out of range")
    nodes[0, width : width + n_arms] |= scores & ~allocated[0, width]
    while width > 1:
        nodes[0, width // 2 : width] = nodes[0, width : 2 * width].reshape(-1, 2).max(axis=1)
        width //= 2
    return nodes
