"""Check every cell of a grid before any is played, and give each its record."""

import json
from collections.abc import Iterator
from typing import IO, Any

from qbandit_gym import registry
from qbandit_gym.checks import CannotPlay, InputError
from qbandit_gym.experiments.contestants import player_for
from qbandit_gym.experiments.simulation import check_runs
from qbandit_gym.sweeps.run.computing import Cell, plays_all_at_once
from qbandit_gym.sweeps.store.folder import Folder
from qbandit_gym.sweeps.store.identity import Code, code_of, digest_of
from qbandit_gym.sweeps.store.settings import Describer, Record, problem_name
from qbandit_gym.sweeps.study.grid import Block, Entry, Grid, blaming
from qbandit_gym.tasks.options import make_task
from qbandit_gym.tasks.task import Task


def slot_of(record: Record) -> tuple[str, str]:
    """Return a cell's place in a study: its setting and its agent's label."""
    return record["setting"], record["agent"]


class Plan:
    """A checked grid. Its records wait in the file `spool`, so that they take no memory."""

    def __init__(self, grid: Grid, folder: Folder, spool: IO[str]) -> None:
        self.grid = grid
        self.describer = Describer()
        self._folder = folder
        self._spool = spool
        self._agents: dict[Entry, tuple[Record, Code]] = {}
        self._at_once: dict[Entry, bool] = {}
        self._more_runs: dict[str, int] = {}  # for the cells that several blocks ask for
        with blaming(grid.source):
            for entry in (entry for block in grid.blocks for entry in block.entries):
                if entry not in self._agents:
                    self._agents[entry] = self._identify(entry)
            self._check()

    @property
    def modules(self) -> dict[str, str | None]:
        """The digests of all the files that the study's code rests on."""
        codes = [code for _, code in self._agents.values()]
        return self.describer.modules | {m: d for code in codes for m, d in code.modules.items()}

    def records(self) -> Iterator[Record]:
        return (record for record, *_ in self._spooled())

    def cells(self) -> Iterator[Cell]:
        """Yield the cells that can be played."""
        for record, entry, options in self._spooled():
            if "skipped" not in record:
                modules = self.describer.modules | self._agents[entry][1].modules
                yield Cell(record, options, entry.contestant, modules, self._at_once[entry])

    def _spooled(self) -> Iterator[tuple[Record, Entry, dict[str, Any]]]:
        self._spool.seek(0)
        for block in self.grid.blocks:
            for _, options in block.problems():
                for entry in (entry for _ in block.horizons for entry in block.entries):
                    record = json.loads(self._spool.readline())
                    if record:
                        record["runs"] = self._more_runs.get(record.get("cell"), record["runs"])
                        yield record, entry, options

    def _identify(self, entry: Entry) -> tuple[Record, Code]:
        subject = entry.contestant
        with blaming(entry.key):
            try:
                code = code_of(subject)
            except InputError:
                raise
            except Exception as error:
                raise InputError(
                    f"Importing {entry.label} raised {type(error).__name__}: {error}. "
                    "Fix its module."
                ) from error
            is_named = isinstance(subject, registry.Named)
            options = self.describer.describe_all(subject.options if is_named else {})
        name = subject.name if is_named else None
        name = registry.canonical(name) if name and ":" not in name else name
        about = {"agent": entry.label, "agent_name": name, "agent_options": options}
        return about | {"code": code.digest}, code

    def _check(self) -> None:
        seen: dict[int, tuple[int, int]] = {}
        objection: str | None = None
        can_play = False
        for block in self.grid.blocks:
            for task, setting in self._settings(block):
                for entry in block.entries:
                    record = setting | self._agents[entry][0] | {"runs": block.runs}
                    record["cell"] = digest_of(
                        [record[key] for key in ("setting", "code", "agent_options")]
                    )
                    if self._is_repeat(record, entry, seen):
                        self._spool.write("null\n")
                        continue
                    with blaming(f"{entry.key} ({entry.label}) on {problem_name(setting)}"):
                        objection = self._objection(task, entry, record)
                    if objection:
                        record["skipped"] = objection
                        del record["cell"]
                    can_play |= not objection
                    self._spool.write(f"{json.dumps(record)}\n")
        if not can_play:
            raise InputError(f"No agent can play any of the problems: {objection}.")

    def _is_repeat(self, record: Record, entry: Entry, seen: dict[int, tuple[int, int]]) -> bool:
        slot, cell = hash(slot_of(record)), record["cell"]
        if slot not in seen:
            seen[slot] = hash(cell), record["runs"]
            return False
        if seen[slot][0] != hash(cell):
            raise InputError(
                f"{entry.key}: two different agents have the label {entry.label!r}. "
                "Give each a label of its own."
            )
        self._more_runs[cell] = max(self._more_runs.get(cell, 0), seen[slot][1], record["runs"])
        return True

    def _settings(self, block: Block) -> Iterator[tuple[Task, Record]]:
        for env, options in block.problems():
            typed = [f"{key}={value}" for key, value in options.items() if _is_scalar(value)]
            where = ", ".join(filter(None, [block.key, env, *typed]))
            with blaming(where):
                first = make_task(env, horizon=block.horizons[0], **_checked(options))
                described = self.describer.describe_all(
                    {key: _whole(value) for key, value in options.items() if value is not None}
                )
            arms = first.problem.arms
            sizes = {
                "dim": arms.dim,
                "n_arms": arms.n_arms,
            }
            for horizon in block.horizons:
                with blaming(f"{where}, horizon={horizon}"):
                    task = first if horizon == block.horizons[0] else first.with_horizon(horizon)
                setting = {"env": env, "options": described, "horizon": horizon}
                setting["seed"] = self.grid.seed
                yield task, {"setting": digest_of(setting), **setting, **sizes}

    def _objection(self, task: Task, entry: Entry, record: Record) -> str | None:
        """Build an agent, so that its mistakes show now, and return why it cannot play."""
        if entry in self._at_once and not self._folder.missing_runs(record["cell"], record["runs"]):
            return None
        subject = entry.contestant
        maker = registry.find(subject.name) if isinstance(subject, registry.Named) else subject
        try:
            if hasattr(maker, "objection") and (objection := maker.objection(task.problem)):
                return objection
            at_once = plays_all_at_once(player_for(subject, task.problem))
        except CannotPlay as error:
            return str(error).partition(". These can")[0].removesuffix(".")
        except InputError as error:
            raise InputError(f"{error}{_grid_hint(record['agent_options'])}") from None
        except (Exception, SystemExit):  # it raises again when it is played, and is reported then
            at_once = False
        if at_once:
            check_runs(task, record["runs"], record["seed"], 1)
        self._at_once[entry] = at_once or self._at_once.get(entry, False)
        return None


def _grid_hint(options: dict[str, Any]) -> str:
    lists = [key for key, value in options.items() if isinstance(value, list)]
    return f" To try each value of a list, write grid.{lists[0]} = [...]." if lists else ""


def _checked(options: dict[str, Any]) -> dict[str, Any]:
    state = options.get("state")
    if isinstance(state, list) and state and all(getattr(row, "ndim", 0) for row in state):
        raise InputError(
            "state is a list of arrays. Write grid.state = [...] for a setting with each, or "
            "draw_from = [...] to draw one for each run."
        )
    return options


def _is_scalar(value: Any) -> bool:
    return isinstance(value, int | float | str)


def _whole(value: Any) -> Any:
    """Let 2 and 2.0 be one setting."""
    if isinstance(value, list):
        return [_whole(item) for item in value]
    return int(value) if isinstance(value, float) and value.is_integer() else value
