"""The record of a run on disk: the agent, and a line of JSON for each job."""

import contextlib
import json
import os
from pathlib import Path
from typing import Any, NamedTuple

from qbandit_gym.checks import InputError


class Job(NamedTuple):
    """One call to a back end.

    Attributes:
        counts: How often each reward came.
        first_round: How many rounds the agent had data for before it.
    """

    action: Any
    counts: dict[float, int]
    first_round: int

    @property
    def shots(self) -> int:
        return sum(self.counts.values())


class Record:
    """A folder with `agent.npz` and `jobs.jsonl`.

    A job's line is written before the agent is, so a crash between the two loses nothing.
    """

    def __init__(self, folder: str | os.PathLike[str]) -> None:
        self._folder = Path(folder).expanduser().absolute()
        self._agent_path, self._jobs_path = self._folder / "agent.npz", self._folder / "jobs.jsonl"
        self._size = self._n_jobs = 0  # of the lines that this object has read or written

    def resume(self, agent: Any) -> list[Job]:
        """Bring `agent` up to date with the folder, and return the jobs recorded there."""
        if self._folder.is_file():
            raise InputError(f"{self._folder} is a file. The record needs a folder.")
        jobs = self._read_jobs(agent.problem)
        if not self._agent_path.exists():
            if jobs:
                raise InputError(
                    f"{self._folder} has jobs but no agent.npz. Use a new folder, and tell the "
                    "old jobs to the agent if you want it to know them."
                )
            self._folder.mkdir(parents=True, exist_ok=True)
            self._jobs_path.touch()
            agent.save(self._agent_path)
            return jobs
        if not self._jobs_path.exists():
            raise InputError(
                f"{self._folder} has an agent but no jobs.jsonl. Put that file back, or load the "
                "agent with Agent.load and go on in a new folder."
            )
        saved = type(agent).load(self._agent_path, agent.problem)
        missed = [job for job in jobs if job.first_round >= rounds_played(saved)]
        stages = {job.first_round + shots for job in jobs for shots in (0, job.shots)}
        if rounds_played(agent) not in {0, rounds_played(saved), *stages}:
            raise InputError(
                f"The agent has data that the run recorded in {self._folder} lacks, and resuming "
                "would drop it. Use a new folder, or a new agent to resume that run."
            )
        agent.load(self._agent_path)
        for job in missed:
            agent.ask()  # so that its random numbers are where they were
            agent.tell(job.action, counts=job.counts)
        return jobs

    def catch_up(self, jobs: list[Job], agent: Any) -> None:
        """Append those of `jobs` that are not on disk yet, then save the agent."""
        new_lines = "".join(map(_line_of, jobs[self._n_jobs :])).encode()
        if not new_lines.startswith(self._whole_lines(self._size)):
            raise InputError(
                f"Another Driver has added jobs to {self._folder}. Make a new Driver on that "
                "folder to go on from them, and run only one at a time."
            )
        if jobs and rounds_played(agent) <= jobs[-1].first_round:
            raise InputError(
                f"The agent was reset, and no longer knows the jobs in {self._folder}. Make a new "
                "Driver: on that folder to resume, or on another to start again."
            )
        with self._jobs_path.open("ab") as file:
            file.truncate(self._size)  # drops a line that a crash cut short
            file.write(new_lines)
            file.flush()
            os.fsync(file.fileno())
        self._size, self._n_jobs = self._size + len(new_lines), len(jobs)
        agent.save(self._agent_path)

    def _whole_lines(self, start: int) -> bytes:
        if not self._jobs_path.exists():
            return b""
        with self._jobs_path.open("rb") as file:
            file.seek(start)
            text = file.read()
        return text[: text.rfind(b"\n") + 1]

    def _end_last_line(self) -> None:
        """Tell a whole job that an editor left without its newline from one that was cut short."""
        with contextlib.suppress(FileNotFoundError, ValueError):
            json.loads(self._jobs_path.read_bytes().rpartition(b"\n")[2])
            with self._jobs_path.open("ab") as file:
                file.write(b"\n")

    def _read_jobs(self, problem: Any) -> list[Job]:
        self._end_last_line()
        text, jobs = self._whole_lines(0), []
        for number, line in enumerate(text.splitlines(), start=1):
            try:
                entry = json.loads(line)
                counts = dict(zip(entry["rewards"], entry["counts"], strict=True))
                action = problem.arms.check_action(entry["action"])
                jobs.append(Job(action, counts, entry["first_round"]))
            except (ValueError, KeyError, TypeError) as error:
                raise InputError(
                    f"Line {number} of {self._jobs_path} is damaged, or is of another problem "
                    f"({error}). Repair it, or use a new folder."
                ) from None
        self._size, self._n_jobs = len(text), len(jobs)
        return jobs


def _line_of(job: Job) -> str:
    entry = {
        "first_round": job.first_round,
        "action": job.action if isinstance(job.action, int) else job.action.tolist(),
        "rewards": list(job.counts),
        "counts": list(job.counts.values()),
    }
    return json.dumps(entry) + "\n"


def rounds_played(agent: Any) -> int:
    return agent.problem.horizon - agent.rounds_left
