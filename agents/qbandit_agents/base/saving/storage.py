"""Agents on disk: a ZIP archive of `agent.json` and NumPy `.npy` arrays, with no pickle.

A file describes every field of the state that it holds, and has the run's ledger beside them.
"""

import dataclasses
import hashlib
import importlib.metadata
import inspect
import json
import os
import secrets
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import numpy as np

from qbandit_agents.base.turns import Run
from qbandit_gym import registry
from qbandit_gym.checks import InputError
from qbandit_gym.files import DAMAGE, read_archive, replacing, write_archive
from qbandit_gym.problems.kinds import arms_class
from qbandit_gym.problems.problem import Problem

FORMAT, VERSION = "qbandit-agent", 2
_RELEASE = importlib.metadata.version("qbandit-gym")
_HEADER = "agent.json"
_HEADER_TYPES = {
    "written_by": str,
    "agent": str,
    "state_version": int,
    "options": dict,
    "problem": dict,
    "seed": int,
    "fields": dict,
}
_ADDED_SINCE = {"drift": 0.0, "jumps": 0.0, "goal": "regret"}  # to the problems of version 1
ROUNDING = 1e-9  # constants may differ in their last bits between machines

PathLike = str | os.PathLike[str]


def name_on_disk(agent_class: type) -> str:
    """Return an agent's registered name, or for a subclass without one, that of its class."""
    return vars(agent_class).get("name", agent_class.__name__)


def write_agent(path: PathLike, agent: Any, run: Run) -> None:
    """Write the file in one step: whatever goes wrong, an earlier one at `path` stays whole."""
    problem, leaves = agent.problem, dict(leaves_of(run.turns))
    player = run.former or agent._algorithm()
    header = {
        "format": FORMAT,
        "version": VERSION,
        "written_by": _RELEASE,
        "agent": name_on_disk(type(agent)),
        "algorithm": name_on_disk(type(player)),
        "state_version": player.state_version,
        "options": _options_of(agent),
        "problem": _summary(problem),
        "seed": run.seed.item(),
        "unlisted_shots": run.ledger.unlisted,
        "fields": {name: description(leaf) for name, leaf in leaves.items()},
    }
    header |= {k: v for k, v in problem.arms.stored().items() if k not in problem.arms.arrays}
    arrays = _arrays_of_arms(problem)
    arrays |= {name: leaf for name, leaf in leaves.items() if isinstance(leaf, np.ndarray)}
    arrays |= {f"ledger/{name}": array for name, array in run.ledger.stored().items()}
    header["checksum"] = _checksum(header, arrays)

    target = Path(path).expanduser().resolve()
    if target.is_dir():
        raise InputError(f"{path} is a folder. Give a file's name, such as {target / 'agent.npz'}.")
    draft = target.with_name(f".agent-{secrets.token_hex(8)}.part")
    with replacing(target, draft, "xb", flush=True) as file:
        write_archive(file, _HEADER, header, arrays, compress=True)


@dataclasses.dataclass(frozen=True)
class SavedAgent:
    """The contents of a file."""

    path: PathLike
    header: dict[str, Any]
    arrays: dict[str, np.ndarray]

    @classmethod
    def read(cls, path: PathLike) -> "SavedAgent":
        with Path(path).expanduser().open("rb") as file:
            try:
                header, arrays = read_archive(file, _HEADER)
                header = _checked_header(header, path)
                if header["version"] > 1 and header["checksum"] != _checksum(header, arrays):
                    raise ValueError("it was changed after it was saved")
            except InputError:
                raise
            except DAMAGE as error:
                raise damaged(path, error) from None
        header["problem"] = _ADDED_SINCE | header["problem"]
        return cls(path, header, arrays)

    def installed_class(self, base: type) -> Any:
        """Return the agent's class. A file must not make us import a module of its choice."""
        name = self.header["agent"]
        found = registry.find(name) if name in registry.names() else None
        if not (isinstance(found, type) and issubclass(found, base)):
            raise InputError(
                f"{self.path} holds the agent {name!r}, which is not installed under that name. "
                "Call load(path) on its class, or install the package that has it."
            )
        return found

    def problem(self) -> Problem:
        """Build the problem that the agent was saved on."""
        summary = self.header["problem"]
        try:
            kind = arms_class(summary["arms"])
            arrays = {k.removeprefix("arms/"): v for k, v in self.arrays.items() if "arms/" in k}
            arms = kind.restored(summary["dim"], self.header | arrays)
            noise = summary["depolarizing"], tuple(summary["readout_error"])
            later = {name: summary[name] for name in _ADDED_SINCE}
            return Problem(arms, summary["horizon"], summary["rank"], *noise, **later)
        except KeyError as error:
            raise damaged(self.path, f"{error} is missing") from None

    def unsharpened(self, problem: Problem) -> Problem | None:
        """Return `problem` with the file's arms, if those are its own before they were sharpened.

        Version 0.1 took complex64 observables as exact. Its agents keep the outcomes that gave.
        """
        passed, saved = getattr(problem.arms, "unsharpened", None), self.arrays.get("arms/matrices")
        if passed is None or saved is None or not agree(saved, passed):
            return None
        return dataclasses.replace(problem, arms=self.problem().arms)

    def options_for(self, agent_class: type) -> dict[str, Any]:
        """Return the keywords that build the saved agent, even where a default has changed."""
        if self.header["agent"] != name_on_disk(agent_class):
            raise InputError(
                f"{self.path} holds the agent {self.header['agent']!r}, not "
                f"{name_on_disk(agent_class)!r}. Agent.load(path) builds the one that it holds."
            )
        defaults, saved = _defaults_of(agent_class), self.header["options"]
        options = {k: v for k, v in saved.items() if k not in defaults or v != _plain(defaults[k])}
        try:
            inspect.signature(agent_class.__init__).bind(None, None, **options)  # type: ignore[misc]
        except TypeError as error:
            raise self.other_release(f"its options do not fit ({error})") from None
        return options

    def check_fits(self, agent: Any) -> None:
        """Refuse an agent that is not the saved one: its class, its problem and its options."""
        saved_options = _plain(_defaults_of(type(agent))) | self.options_for(type(agent))
        comparisons = [
            ("on another problem", self.header["problem"], _summary(agent.problem)),
            ("with other options", saved_options, _options_of(agent)),
        ]
        remedy = (
            f"{type(agent).__name__}.load(path), on the class, builds the agent as it was saved. "
            "To go on with other settings, tell your data to a new agent."
        )
        for how, saved, own in comparisons:
            for key in own | saved:
                if saved.get(key) != own.get(key):
                    raise InputError(
                        f"{self.path} was saved {how}: it has {key}={saved.get(key)!r}, but this "
                        f"agent has {key}={own.get(key)!r}. {remedy}"
                    )
        for name, array in _arrays_of_arms(agent.problem).items():
            if not agree(self.array(name), array):
                raise InputError(
                    f"{self.path} was saved on another problem: its arms differ, or come in "
                    f"another order. {remedy}"
                )

    def array(self, name: str) -> np.ndarray:
        if name not in self.arrays:
            raise damaged(self.path, f"{name} is missing")
        return self.arrays[name]

    def other_release(self, reason: str) -> InputError:
        return InputError(
            f"{self.path} was written by qbandit-gym {self.header['written_by']}, and its state "
            f"does not fit {self.header['agent']!r} as installed now ({_RELEASE}): {reason}. "
            "Load it with the release that wrote it, or tell your data to a new agent."
        )


def damaged(path: PathLike, reason: object) -> InputError:
    return InputError(
        f"{path} is damaged, or is not a file from an agent's save(): {reason}. "
        "Use another copy, or tell your data to a new agent."
    )


def _checked_header(header: Any, path: PathLike) -> dict[str, Any]:
    if not isinstance(header, dict) or header.get("format") != FORMAT:
        raise ValueError(f"{_HEADER} is of another format")
    if header["version"] not in range(1, VERSION + 1):
        raise InputError(
            f"{path} has version {header['version']} of the file format, from qbandit-gym "
            f"{header.get('written_by')}; this release ({_RELEASE}) reads up to version {VERSION}. "
            "Upgrade qbandit-gym."
        )
    for key, kind in _HEADER_TYPES.items():
        if not isinstance(header.get(key), kind):
            raise ValueError(f"{_HEADER} has no valid {key!r}")
    return header


def _checksum(header: dict[str, Any], arrays: dict[str, np.ndarray]) -> str:
    """Kernels trust the indices in a state, and ZIP's own checksums follow any edit."""
    entries = {key: value for key, value in header.items() if key != "checksum"}
    digest = hashlib.sha256(json.dumps(entries).encode())
    for name, array in sorted(arrays.items()):
        digest.update(f"{name} {description(array)}".encode() + array.tobytes())
    return digest.hexdigest()


def leaves_of(value: Any, name: str = "") -> Iterator[tuple[str, Any]]:
    """Yield the arrays and scalars in a nest of tuples, with paths like `state/streams`."""
    if isinstance(value, tuple):
        for field, item in zip(getattr(value, "_fields", range(len(value))), value):
            yield from leaves_of(item, f"{name}/{field}" if name else str(field))
    else:
        yield name, value


def description(leaf: Any) -> Any:
    """Return an array's type and shape, or a scalar itself."""
    return f"{leaf.dtype.name}{list(leaf.shape)}" if isinstance(leaf, np.ndarray) else _plain(leaf)


def agree(saved: np.ndarray, own: np.ndarray) -> bool:
    if saved.shape != own.shape or np.array_equal(saved, own, equal_nan=True):
        return saved.shape == own.shape
    # Measured against the spread, so that neither small units nor a large shift hides a change.
    spread = np.abs(own - own.mean(axis=0)).max()
    return own.dtype.kind in "fc" and np.allclose(saved, own, 1e-13, ROUNDING * spread)


def _summary(problem: Problem) -> dict[str, Any]:
    return {
        "arms": problem.arms.kind,
        "dim": int(problem.dim),
        "n_arms": problem.arms.n_arms,
        "horizon": problem.horizon,
        "rank": problem.rank,
        "depolarizing": problem.depolarizing,
        "readout_error": list(problem.readout_error),
        **{name: getattr(problem, name) for name in _ADDED_SINCE},
    }


def _arrays_of_arms(problem: Problem) -> dict[str, np.ndarray]:
    arms = problem.arms
    return {f"arms/{name}": getattr(arms, name) for name in arms.arrays}


def _defaults_of(agent_class: type) -> dict[str, Any]:
    parameters = inspect.signature(agent_class.__init__).parameters.values()  # type: ignore[misc]
    return {item.name: item.default for item in parameters if item.default is not item.empty}


def _options_of(agent: Any) -> dict[str, Any]:
    return _plain(_defaults_of(type(agent)) | agent.options)


def _plain(value: Any) -> Any:
    """Return `value` as it would come back from JSON."""

    def convert(item: Any) -> Any:
        if isinstance(item, np.generic | np.ndarray) and item.dtype.kind in "fiubU":
            return item.tolist()
        raise InputError(
            f"An agent with the option value {item!r} cannot be saved. "
            "Files hold real numbers, text, booleans, None and lists of them."
        )

    return json.loads(json.dumps(value, default=convert))
