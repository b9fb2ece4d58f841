"""The cells of a study, gathered by setting: the agents that met the same hidden states."""

import dataclasses
import functools

import numpy as np

from qbandit_gym.checks import InputError
from qbandit_gym.experiments.ranking import Standing, standings
from qbandit_gym.play.scores import Scores
from qbandit_gym.sweeps.store.folder import Folder
from qbandit_gym.sweeps.store.settings import Cell, problem_name, restored
from qbandit_gym.sweeps.store.summaries import playable, status_of
from qbandit_gym.tasks.options import make_task
from qbandit_gym.tasks.task import Task


@dataclasses.dataclass(frozen=True, eq=False)
class Contest:
    """One setting, with a cell for each agent that can play it. Results are read on demand."""

    folder: Folder
    cells: list[Cell]
    shows_seed: bool

    @property
    def setting(self) -> Cell:
        return self.cells[0]

    def name(self, without: tuple[str, ...] = ()) -> str:
        seed = f", seed={self.setting['seed']}" if self.shows_seed else ""
        return problem_name(self.setting, without) + seed

    def read(self, curves: bool) -> dict[str, Scores]:
        """Return the runs of each agent. Those of one that failed are left out: they are biased."""
        found = [(cell, self.folder.stored(cell, curves)) for cell in self.cells]
        return {
            cell["agent"]: stored
            for cell, stored in found
            if stored and status_of(self.folder, cell, stored) != "failed"
        }

    @functools.cached_property
    def finals(self) -> dict[str, Scores]:
        return self.read(curves=False)

    def standings(self) -> list[Standing]:
        """Rank the agents on the runs that all of them have finished."""
        runs = {agent: stored.arrays["run"] for agent, stored in self.finals.items()}
        common = functools.reduce(np.intersect1d, runs.values()) if runs else np.empty(0)
        paired = {a: stored.rows(np.isin(runs[a], common)) for a, stored in self.finals.items()}
        return standings(paired) if len(common) else []

    def task(self) -> Task | None:
        """Return the task, if it can be built again from the folder."""
        setting = self.setting
        try:
            options = {k: restored(v, self.folder.path) for k, v in setting["options"].items()}
            return make_task(setting["env"], horizon=setting["horizon"], **options)
        except (InputError, FileNotFoundError):
            return None


def contests_in(folder: Folder) -> list[Contest]:
    by_setting: dict[str, list[Cell]] = {}
    for cell in playable(folder.cells()):
        by_setting.setdefault(cell["setting"], []).append(cell)
    shows_seed = len({cells[0]["seed"] for cells in by_setting.values()}) > 1
    return [Contest(folder, cells, shows_seed) for cells in by_setting.values()]
