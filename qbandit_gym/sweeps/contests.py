"""The cells of a study, gathered by setting: the agents that met the same hidden states."""

import dataclasses
import functools

import numpy as np

from qbandit_gym import theory
from qbandit_gym.checks import InputError
from qbandit_gym.sweeps.store.folder import Folder, Stored
from qbandit_gym.sweeps.store.settings import Record, problem_name, restored
from qbandit_gym.sweeps.store.summaries import playable, status_of
from qbandit_gym.tasks.options import make_task


@dataclasses.dataclass(frozen=True, eq=False)
class Contest:
    """One setting, with the record of each agent that can play it. Results are read on demand."""

    folder: Folder
    records: list[Record]
    shows_seed: bool

    @property
    def setting(self) -> Record:
        return self.records[0]

    def name(self, without: tuple[str, ...] = ()) -> str:
        seed = f", seed={self.setting['seed']}" if self.shows_seed else ""
        return problem_name(self.setting, without) + seed

    def read(self, curves: bool) -> dict[str, Stored]:
        """Return the runs of each agent. Those of one that failed are left out: they are biased."""
        found = [(record, self.folder.stored(record, curves)) for record in self.records]
        return {
            record["agent"]: stored
            for record, stored in found
            if stored and status_of(self.folder, record, stored) != "failed"
        }

    @functools.cached_property
    def finals(self) -> dict[str, Stored]:
        return self.read(curves=False)

    def paired_finals(self) -> dict[str, np.ndarray]:
        """Return each agent's final regret in the runs that all of them have finished."""
        finals = self.finals
        runs = [stored.runs for stored in finals.values()]
        common = functools.reduce(np.intersect1d, runs) if runs else np.empty(0)
        return {
            agent: stored.regret[np.isin(stored.runs, common), -1]
            for agent, stored in finals.items()
            if len(common)
        }

    def bounds(self, metric: str) -> list[theory.Bound]:
        """Return the bounds that hold here, if the task can be built again from the folder."""
        setting = self.setting
        try:
            options = {k: restored(v, self.folder.path) for k, v in setting["options"].items()}
            task = make_task(setting["env"], horizon=setting["horizon"], **options)
        except (InputError, FileNotFoundError):
            return []
        # A label is the user's to choose, so it cannot vouch for an algorithm and its constants.
        plain = [
            r["agent_name"] for r in self.records if r["agent_name"] and not r["agent_options"]
        ]
        return theory.bounds_to_show(task, plain, metric)


def contests_in(folder: Folder) -> list[Contest]:
    by_setting: dict[str, list[Record]] = {}
    for record in playable(folder.records()):
        by_setting.setdefault(record["setting"], []).append(record)
    shows_seed = len({records[0]["seed"] for records in by_setting.values()}) > 1
    return [Contest(folder, records, shows_seed) for records in by_setting.values()]
