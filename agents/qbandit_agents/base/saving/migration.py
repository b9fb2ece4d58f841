"""Go on from a saved run: copy its arrays if they fit today's algorithm, or replay its ledger."""

import math
from typing import Any

import numpy as np

from qbandit_agents.base.saving import version_1
from qbandit_agents.base.saving.storage import (
    ROUNDING,
    SavedAgent,
    agree,
    damaged,
    description,
    leaves_of,
    name_on_disk,
)
from qbandit_agents.base.turns import BoundTurns, Run
from qbandit_gym._compiled import is_ours
from qbandit_gym.checks import InputError
from qbandit_gym.seeds import seed_array

_CLOCK = ("actions", "shots_left", "rounds_played")


def restored_run(saved: SavedAgent, agent: Any) -> Run:
    """Return the run in a file, for an agent that has its class, problem and options."""
    try:
        return _restored_run(saved, agent)
    except InputError:
        raise
    except (KeyError, ValueError, IndexError, TypeError) as error:
        raise damaged(saved.path, error) from None


def _restored_run(saved: SavedAgent, agent: Any) -> Run:
    header, player = saved.header, agent._algorithm()
    if header["version"] == 1:
        algorithm = (
            header["agent"] if player is agent else version_1.algorithm_of_auto(saved.arrays)
        )
    else:
        algorithm = header["algorithm"]
    former = None
    if algorithm == "pls" and player is not agent:  # its data are in no ledger
        player = former = version_1.former_pls(agent.problem)
    run = Run(player, former)
    run.seed = seed_array(header["seed"])
    leaves, is_built_in = dict(leaves_of(run.turns)), is_ours(type(run.turns.state))

    def copy(name: str) -> None:
        array = saved.array(name)
        if description(array) != description(leaves[name]):
            raise ValueError(f"{name} has another type or shape than its header says")
        if header["version"] == 1 and (is_built_in or name in _CLOCK):
            n_arms = agent.problem.arms.n_arms
            array = version_1.checked_indices(name, saved.arrays, leaves[name], n_arms)
        leaves[name][...] = array

    if algorithm != name_on_disk(type(player)):
        misfit = f"it played {algorithm!r}"
    elif header["state_version"] != player.state_version:
        misfit = "the algorithm's state has another meaning now"
    else:
        own = _own_arrays(leaves, player)
        misfit = _misfit(saved, leaves, own, may_lack=is_built_in)
    for name in _CLOCK if misfit else own & header["fields"].keys():
        copy(name)
    _restore_ledger(saved, run, agent.problem, is_built_in)
    if misfit and run.ledger.unlisted:
        raise saved.other_release(misfit)
    if misfit:
        run.relearn()
    return run


def _own_arrays(leaves: dict[str, Any], player: Any) -> set[str]:
    """Name the arrays of a run. Those that it shares with a twin are constants."""
    twins = dict(leaves_of(BoundTurns(player, 1).turns))
    return {
        name
        for name, leaf in leaves.items()
        if isinstance(leaf, np.ndarray)
        and leaf.flags.writeable
        and not np.may_share_memory(leaf, twins[name])
    }


def _misfit(saved: SavedAgent, leaves: dict[str, Any], own: set[str], may_lack: bool) -> str:
    """Return why the file's state is not today's, or "".

    Built-in algorithms allocate a new field so that it serves a file which lacks it.
    """
    fields = saved.header["fields"]
    for name in fields if may_lack else fields | leaves:
        if name not in fields or name not in leaves:
            return f"only one of the two has {name}"
        then, now = fields[name], description(leaves[name])
        are_floats = isinstance(then, float) and isinstance(now, float)
        if then != now and not (are_floats and math.isclose(then, now, rel_tol=ROUNDING)):
            return f"{name} was {then}, and is now {now}"
        is_constant = isinstance(leaves[name], np.ndarray) and name not in own
        if is_constant and not agree(saved.array(name), leaves[name]):
            return f"the constants in {name} differ"
    return ""


def _restore_ledger(saved: SavedAgent, run: Run, problem: Any, is_built_in: bool) -> None:
    ledger, header = run.ledger, saved.header
    if header["version"] > 1:
        ledger.restore(**{name: saved.array(f"ledger/{name}") for name in ledger.stored()})
        ledger.unlisted = header["unlisted_shots"]
        return
    if is_built_in and (parts := version_1.derive_ledger(saved.arrays, header["fields"], problem)):
        ledger.restore(**parts)
    ledger.unlisted = run.turns.rounds_played.item() - int(ledger.counts.sum())
    if ledger.unlisted < 0:
        raise ValueError("it counts more shots than were played")
