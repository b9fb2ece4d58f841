"""Check every cell of a grid before any is played."""

from collections.abc import Iterator
from pathlib import Path
from typing import Any

from qbandit_gym import registry
from qbandit_gym.checks import CannotPlay, InputError
from qbandit_gym.experiments.contestants import player_for
from qbandit_gym.experiments.simulation import check_runs
from qbandit_gym.play.scores import bytes_per_run
from qbandit_gym.play.workers.identity import Code, code_of, digest_of
from qbandit_gym.play.workers.source_files import our_digest
from qbandit_gym.rl.saved import files_of_model
from qbandit_gym.sweeps.run.computing import Recipe
from qbandit_gym.sweeps.store.folder import Folder
from qbandit_gym.sweeps.store.settings import Cell, Describer, problem_name
from qbandit_gym.sweeps.store.summaries import playable
from qbandit_gym.sweeps.study.grid import Block, Entry, Grid, blaming
from qbandit_gym.tasks.options import make_task
from qbandit_gym.tasks.task import Task

_IDENTITY = ("setting", "code", "agent_options", "record")


def slot_of(cell: Cell) -> tuple[str, str]:
    """Return a cell's place in a study: its setting and its agent's label."""
    return cell["setting"], cell["agent"]


class Plan:
    """A checked grid.

    Attributes:
        recipes: By their slots. Those of skipped cells are among them.
    """

    def __init__(self, grid: Grid, folder: Folder) -> None:
        self.grid = grid
        self.describer = Describer()
        self.recipes: dict[tuple[str, str], Recipe] = {}
        self._folder = folder
        self._ours = our_digest()
        self._at_once: dict[Entry, bool] = {}
        with blaming(grid.source):
            entries = dict.fromkeys(entry for block in grid.blocks for entry in block.entries)
            self._agents = {entry: self._identify(entry) for entry in entries}
            for block in grid.blocks:
                for task, options, setting in self._settings(block):
                    self._add(block, task, options, setting)
            if not any(playable(self.cells())):
                reason = [*self.cells()][-1]["skipped"]
                raise InputError(f"No agent can play any of the problems: {reason}.")
        for _, codes in self._agents.values():
            codes += self.describer.codes.values()

    @property
    def codes(self) -> list[Code]:
        return [code for _, codes in self._agents.values() for code in codes]

    def cells(self) -> Iterator[Cell]:
        return (recipe.cell for recipe in self.recipes.values())

    def _identify(self, entry: Entry) -> tuple[Cell, list[Code]]:
        subject = entry.contestant
        with blaming(entry.key):
            try:
                is_file = isinstance(subject, Path)
                code = code_of([*files_of_model(subject).values()] if is_file else subject)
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
        return about | {"code": digest_of([code.digest, self._ours])}, [code]

    def _add(self, block: Block, task: Task, options: dict[str, Any], setting: Cell) -> None:
        run_bytes = bytes_per_run(task, block.record)
        for entry in block.entries:
            agent, codes = self._agents[entry]
            cell = setting | agent | {"record": block.record, "runs": block.runs}
            cell["cell"] = digest_of([cell[key] for key in _IDENTITY])
            if twin := self.recipes.get(slot_of(cell)):
                if any(twin.cell[key] != cell[key] for key in _IDENTITY):
                    raise InputError(
                        f"{entry.key}: two different agents, or one with two values of record, "
                        f"have the label {entry.label!r}. Give each a label of its own."
                    )
                twin.cell["runs"] = max(twin.cell["runs"], block.runs)
                continue
            with blaming(f"{entry.key} ({entry.label}) on {problem_name(setting)}"):
                if objection := self._objection(task, entry, cell):
                    cell["skipped"] = objection
                    del cell["cell"]
            at_once = self._at_once.get(entry, False)
            recipe = Recipe(cell, options, entry.contestant, codes, at_once, run_bytes)
            self.recipes[slot_of(cell)] = recipe

    def _settings(self, block: Block) -> Iterator[tuple[Task, dict[str, Any], Cell]]:
        for env, options in block.problems():
            typed = [f"{key}={value}" for key, value in options.items() if _is_scalar(value)]
            where = ", ".join(filter(None, [block.key, env, *typed]))
            with blaming(where):
                first = make_task(env, horizon=block.horizons[0], **_checked(options))
                described = self.describer.describe_all(
                    {key: _whole(value) for key, value in options.items() if value is not None}
                )
            arms = first.problem.arms
            about: Cell = {"dim": arms.dim, "n_arms": arms.n_arms}
            about |= {"capability": block.capability} if block.capability else {}
            for horizon in block.horizons:
                with blaming(f"{where}, horizon={horizon}"):
                    task = first if horizon == block.horizons[0] else first.with_horizon(horizon)
                setting = {"env": env, "options": described, "horizon": horizon}
                setting["seed"] = self.grid.seed
                yield task, options, {"setting": digest_of(setting), **setting, **about}

    def _objection(self, task: Task, entry: Entry, cell: Cell) -> str | None:
        """Build an agent, so that its mistakes show now, and return why it cannot play."""
        if entry in self._at_once and not self._folder.missing_runs(cell["cell"], cell["runs"]):
            return None
        subject = entry.contestant
        maker = registry.find(subject.name) if isinstance(subject, registry.Named) else subject
        try:
            if hasattr(maker, "objection") and (objection := maker.objection(task.problem)):
                return objection
            at_once = not player_for(subject, task.problem).plays_runs_apart
        except CannotPlay as error:
            return str(error).partition(". These can")[0].removesuffix(".")
        except InputError as error:
            raise InputError(f"{error}{_grid_hint(cell['agent_options'])}") from None
        except (Exception, SystemExit):  # it raises again when it is played, and is reported then
            at_once = False
        if at_once:
            check_runs([task], cell["runs"], cell["seed"], 1, cell["record"])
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
