"""The cells of a study, gathered by setting: the agents that met the same hidden states."""

import dataclasses
import functools

import numpy as np

from qbandit_gym import theory
from qbandit_gym.checks import InputError
from qbandit_gym.play.scores import SCORES, Scores
from qbandit_gym.sweeps.store.folder import Folder
from qbandit_gym.sweeps.store.settings import Cell, problem_name, restored
from qbandit_gym.sweeps.store.summaries import playable, status_of
from qbandit_gym.tasks.options import make_task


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

    def paired_finals(self) -> dict[str, np.ndarray]:
        """Return each agent's final regret in the runs that all of them have finished."""
        finals = self.finals
        runs = [stored.arrays["run"] for stored in finals.values()]
        common = functools.reduce(np.intersect1d, runs) if runs else np.empty(0)
        return {
            agent: stored.regret[np.isin(stored.arrays["run"], common), -1]
            for agent, stored in finals.items()
            if len(common)
        }

    def bounds(self, metric: str) -> list[theory.Bound]:
        """Return the bounds that hold here, if the task can be built again from the folder."""
        setting = self.setting
        if not SCORES[metric].is_total:
            return []
        try:
            options = {k: restored(v, self.folder.path) for k, v in setting["options"].items()}
            task = make_task(setting["env"], horizon=setting["horizon"], **options)
        except (InputError, FileNotFoundError):
            return []
        # A label is the user's to choose, so it cannot vouch for an algorithm and its constants.
        plain = [c["agent_name"] for c in self.cells if c["agent_name"] and not c["agent_options"]]
        return theory.bounds_to_show(task, plain, metric)


def contests_in(folder: Folder) -> list[Contest]:
    by_setting: dict[str, list[Cell]] = {}
    for cell in playable(folder.cells()):
        by_setting.setdefault(cell["setting"], []).append(cell)
    shows_seed = len({cells[0]["seed"] for cells in by_setting.values()}) > 1
    return [Contest(folder, cells, shows_seed) for cells in by_setting.values()]
