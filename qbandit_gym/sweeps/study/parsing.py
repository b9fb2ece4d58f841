"""Turn a sweep file, or the same as a dict, into a `Grid`."""

import dataclasses
import itertools
import math
import os
import re
import sys
import tomllib
from collections.abc import Mapping
from pathlib import Path
from typing import Any

import numpy as np

from qbandit_gym import registry
from qbandit_gym.checks import InputError, suggestion, whole_number
from qbandit_gym.experiments.contestants import name_of
from qbandit_gym.play.scores import SCORES, checked_record
from qbandit_gym.sweeps.study.grid import Block, Entry, Grid, blaming
from qbandit_gym.sweeps.study.typed_values import (
    LIST_OPTIONS,
    read_if_file,
    read_option,
    split_list,
)
from qbandit_gym.tasks.ids import find_id
from qbandit_gym.tasks.task import MAX_HORIZON

SUITES = ("standard", "short-horizon")
MAX_CELLS = 10**6
MAX_RUNS = 10**7

# A list of these can only mean one setting for each item.
_SCALAR_OPTIONS = (
    "n_qubits",
    "dim",
    "n_arms",
    "rank",
    "arm_seed",
    "observation",
    "depolarizing",
    "drift",
    "jumps",
    "declare",
)
_OPTIONS = (*_SCALAR_OPTIONS, *LIST_OPTIONS, "state", "readout_error")
_BLOCK_KEYS = (
    "env",
    "horizon",
    "agents",
    "tuned",
    "capability",
    "runs",
    "record",
    "grid",
    *_OPTIONS,
)
_STUDY_KEYS = ("title", "seed", "problems")
_SPELLINGS = {"envs": "env", "horizons": "horizon", "agent": "agents", "problem": "problems"}
_TOML_HINTS = [
    (r"\\", "Write paths with / or in 'single quotes'."),
    ("[“”‘’]", "Use straight quotes."),
    ("\xa0", "Replace the no-break space with a plain one."),
    (r"\d,\d", "Write numbers as 10_000 or 0.5, without commas."),
    (r"[=\[,]\s*[A-Za-z]", "Text needs quotes."),
]


def read_grid(study: Any, more_agents: Any = None, runs: Any = None) -> Grid:
    """Read a study, adding `more_agents` to each of its problems and replacing their `runs`."""
    extra = [] if more_agents is None else _entries(more_agents, "agents", Path())
    runs = runs if runs is None else whole_number("runs", runs, 1, MAX_RUNS)
    if isinstance(study, Mapping):
        return _grid(study, "", Path(), extra, runs)
    if not isinstance(study, str | os.PathLike):
        raise InputError(
            f"A study is the path of a TOML file, a dict or 'standard', not {study!r}."
        )
    suite = study if isinstance(study, str) and study in SUITES else None
    path = Path(__file__).with_name(f"{suite}.toml") if suite else Path(study).expanduser()
    with blaming(str(study)):
        table = _read_toml(path)
        folder = path.absolute().parent
        if not suite and str(folder) not in sys.path:  # agents may lie beside the file
            sys.path.append(str(folder))
        grid = _grid(table, str(study), folder, extra, runs)
    if suite and runs is not None:
        grid = dataclasses.replace(grid, title=f"{grid.title}, changed to {runs:,} runs")
    return dataclasses.replace(grid, suite=suite)


def _read_toml(path: Path) -> dict[str, Any]:
    try:
        text = path.read_text(encoding="utf-8-sig")
    except OSError as error:
        raise InputError(f"{error.strerror}. Give a TOML file, or the word standard.") from None
    except UnicodeDecodeError:
        raise InputError("This is not UTF-8 text, which TOML must be. Save it as UTF-8.") from None
    try:
        return tomllib.loads(text)
    except tomllib.TOMLDecodeError as error:
        place = re.search(r"at line (\d+)", str(error))
        line = text.split("\n")[int(place[1]) - 1] if place else ""
        hint = next((f" {hint}" for sign, hint in _TOML_HINTS if re.search(sign, line)), "")
        raise InputError(
            f"This is not valid TOML: {error}{f' in {line[:80]!r}' if line else ''}.{hint}"
        ) from None


def _grid(raw: Any, source: str, folder: Path, extra: list[Entry], runs: int | None) -> Grid:
    shared = _with_axes(_table(raw, (*_STUDY_KEYS, *_BLOCK_KEYS)), "", folder)
    seed = whole_number("seed", shared.get("seed", 0), 0, 2**63 - 1)
    title = str(shared.get("title") or Path(source).stem)
    blocks = []
    for number, problem in enumerate(_listed("problems", shared.get("problems", {})), 1):
        key = f"problems #{number}" if "problems" in shared else ""
        with blaming(key):
            table = shared | _with_axes(_table(problem, _BLOCK_KEYS), key, folder)
            blocks.append(_block(table, key, extra, runs))
    if (n_cells := sum(block.n_cells for block in blocks)) > MAX_CELLS:
        raise InputError(
            f"The grid has {n_cells:,} cells, past the limit of {MAX_CELLS:,}. "
            "Shorten its lists, or split it into several sweeps."
        )
    return Grid(source, title, seed, blocks)


def _table(raw: Any, known: tuple[str, ...]) -> dict[str, Any]:
    """Return a table with each key in its one spelling."""
    if not isinstance(raw, Mapping):
        raise InputError(f"Expected a table of keys and values, not {raw!r}.")
    table = {}
    for typed, value in raw.items():
        key = str(typed).strip().lower().replace("-", "_")
        key = _SPELLINGS.get(key, key)
        if key in _STUDY_KEYS and key not in known:
            raise InputError(f"{typed} holds for the whole study. Move it to the top of the file.")
        if key not in known:
            raise InputError(f"Unknown key {typed!r}. {suggestion(typed, known)}")
        if key in table:
            raise InputError(f"{typed} is given twice, in two spellings. Keep one.")
        table[key] = value
    return table


def _with_axes(table: dict[str, Any], where: str, folder: Path) -> dict[str, Any]:
    """Return a table with its agents read, and with the list of values that each option takes."""
    with blaming("grid"):
        swept = _table(table.get("grid", {}), ("env", "horizon", *_OPTIONS))
    if twice := swept.keys() & table.keys():
        raise InputError(f"{min(twice)} is given both by itself and in grid. Keep one.")
    read = {}
    for key, value in (table | swept).items():
        if key in ("agents", "tuned"):
            read[key] = _entries(value, f"{where}, {key}" if where else key, folder)
        elif key in ("runs", "seed", "record"):
            read[key] = read_option(key, value, folder)
        elif key in ("env", "horizon", *_OPTIONS):
            values = _listed(key, value) if key in swept or _is_axis(key, value) else [value]
            with blaming(key):
                read[key] = [read_option(key, each, folder) for each in values]
    return table | read


def _is_axis(key: str, value: Any) -> bool:
    if key == "readout_error" and len(pair := _listed(key, value)) == 2:
        if not any(isinstance(item, list | tuple) for item in pair):
            raise InputError(
                f"readout_error = {pair} is ambiguous. Write readout_error = [{pair}] for one "
                f"detector with two error rates, or grid.readout_error = {pair} for two settings."
            )
        return True
    return key not in (*LIST_OPTIONS, "state")


def _listed(key: str, value: Any) -> list[Any]:
    is_list = isinstance(value, list | tuple | range) or np.ndim(value) > 0
    if is_list and not 0 < len(value) <= MAX_CELLS:
        raise InputError(f"{key} has {len(value):,} values. Give from 1 to {MAX_CELLS:,}.")
    return list(value) if is_list else [value]


def _block(table: dict[str, Any], key: str, extra: list[Entry], runs: int | None) -> Block:
    tuned = [  # one label for an agent's options on every problem
        dataclasses.replace(entry, label=f"{entry.label.partition('(')[0]}, tuned")
        for entry in table.get("tuned", [])
    ]
    entries = [*table.get("agents", []), *tuned, *extra]
    for name, example, given in (("env", "PauliPure", "env" in table), ("agents", "ucb", entries)):
        if not given:
            raise InputError(
                f'{name} is missing. Add {name} = ["{example}"]; a key that all problems share '
                "must stand above the first [[table]]."
            )
    with blaming("env"):
        envs = [find_id(env).name for typed in table["env"] for env in _listed("env", typed)]
    return Block(
        key,
        envs,
        {name: table[name] for name in sorted(_OPTIONS) if name in table},
        [whole_number("horizon", each, 1, MAX_HORIZON) for each in table.get("horizon", [1000])],
        entries,
        runs or whole_number("runs", table.get("runs", 100), 1, MAX_RUNS),
        _record(table.get("record")),
        str(table.get("capability", "")),
    )


def _record(typed: Any) -> tuple[str, ...]:
    record = checked_record(typed)
    if large := [name for name in record if SCORES[name].per == "round"]:
        raise InputError(
            f"A sweep keeps nothing of each round, such as {large[0]}. Its run i is run i of "
            "simulate with the same seed, so record that there."
        )
    return record


def _entries(agents: Any, where: str, folder: Path) -> list[Entry]:
    """Read a list of agents, or a table that gives each a label."""
    given: list[tuple[str | None, Any]]
    if isinstance(agents, Mapping) and "name" not in agents:
        given = [(str(label), agent) for label, agent in agents.items()]
    else:
        listed = split_list(agents) if isinstance(agents, str) else agents
        given = [(None, agent) for agent in _listed("agents", listed)]
    entries = []
    for number, (label, agent) in enumerate(given, 1):
        key = f"#{number}" if label is None else repr(label)
        with blaming(f"agents {key}"):
            variants = _variants(agent, label, folder)
        entries += [Entry(f"{where} {key}", *variant) for variant in variants]
    return entries


def _variants(agent: Any, label: str | None, folder: Path) -> list[tuple[str, Any]]:
    """Return the labelled contestants that one item of `agents` stands for."""
    if isinstance(agent, str | os.PathLike):
        text = str(agent).strip()
        if text == "all" and label is None:
            return [(name, registry.Named(name)) for name in registry.bandit_agent_names()]
        agent = {"name": text}
    if not isinstance(agent, Mapping):
        return [(label or name_of(agent), agent)]

    options = dict(agent)
    name, label = options.pop("name", None), options.pop("label", label)
    if not isinstance(name, str):
        raise InputError('name is missing or is not text. Add name = "ucb", for example.')
    if name.lower().endswith(".zip") and not options:
        return [(str(label or name), folder / Path(name).expanduser())]
    swept = options.pop("grid", {})
    if not isinstance(swept, Mapping):
        raise InputError(f"grid is a table, as in grid.sigma = [0.5, 1], not {swept!r}.")
    axes = {key: _listed(f"grid.{key}", values) for key, values in swept.items()}
    if math.prod(map(len, axes.values())) > MAX_CELLS:
        raise InputError(f"grid is past the limit of {MAX_CELLS:,} cells. Shorten its lists.")
    named = registry.Named.parse(name)
    keys = [*named.options, *options, *axes]
    if twice := [key for key in keys if keys.count(key) > 1]:
        raise InputError(f"{twice[0]} is given twice. Keep one.")
    variants = []
    for values in itertools.product(*axes.values()):
        chosen = dict(zip(axes, values))
        typed = {**named.options, **options, **chosen}
        shown = (named.name, typed) if label is None else (str(label), chosen)
        read = {key: read_if_file(value, folder) for key, value in typed.items()}
        variants.append((name_of(registry.Named(*shown)), registry.Named(named.name, read)))
    return variants
