"""Jobs, and their log on disk: a line of JSON for each, beside the agent."""

import json
import os
import warnings
from pathlib import Path
from typing import Any, BinaryIO, NamedTuple

from qbandit_gym.checks import InputError, whole_number
from qbandit_gym.lab.backend import outcome_of_reward
from qbandit_gym.problems.shared_shots import checked_bits, read_strings

_REMEDY = "Put the whole file back, or load the agent with Agent.load and go on in a new folder."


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

    def readings(self, arms: Any) -> dict[int, dict[float, int]]:
        """Return the counts of each finite arm that the job measured."""
        return {self.action: self.counts}

    def tell(self, agent: Any) -> None:
        agent.tell(self.action, counts=self.counts)


class SharedJob(NamedTuple):
    """A job that read every qubit. `counts` are those of the arm that was asked for."""

    action: int
    counts: dict[float, int]
    first_round: int
    setting: str
    bits: dict[str, int]

    @classmethod
    def of(cls, arms: Any, action: int, first_round: int, setting: str, bits: Any) -> "SharedJob":
        job = cls(action, {}, first_round, setting, checked_bits(bits, len(setting)))
        return job._replace(counts=job.readings(arms)[action])

    @property
    def shots(self) -> int:
        return sum(self.bits.values())

    def readings(self, arms: Any) -> dict[int, dict[float, int]]:
        read, counts = (part.tolist() for part in read_strings(arms, self.setting, self.bits))
        return {arm: {-1.0: minus, 1.0: plus} for arm, (minus, plus) in zip(read, counts)}

    def tell(self, agent: Any) -> None:
        agent.tell(self.setting, bits=self.bits)


AnyJob = Job | SharedJob


class JobLog:
    """A folder with `agent.npz`, `jobs.jsonl` and `told.txt`.

    The last holds how many of the agent's shots came from no job, so that any others without a
    line are known to be lost. The agent is written last, so a crash in between loses nothing.
    """

    def __init__(self, folder: str | os.PathLike[str]) -> None:
        self._folder = Path(folder).expanduser().absolute()
        self._agent_path, self._jobs_path = self._folder / "agent.npz", self._folder / "jobs.jsonl"
        self._told_path = self._folder / "told.txt"
        self._size = self._n_jobs = self._shots = 0  # of the lines read or written so far
        self._newline = b""  # owed to a last line that an editor left without one
        self._told: int | None = None  # as this object last wrote it

    def resume(self, agent: Any) -> list[AnyJob]:
        """Bring `agent` up to date with the folder, and return the jobs recorded there."""
        if self._folder.is_file():
            raise InputError(f"{self._folder} is a file. The record needs a folder.")
        jobs = self._read_jobs(agent.problem.arms)
        if not self._agent_path.exists():
            if jobs:
                raise InputError(
                    f"{self._folder} has jobs but no agent.npz. Use a new folder, and tell the "
                    "old jobs to the agent if you want it to know them."
                )
            self._folder.mkdir(parents=True, exist_ok=True)
            self.catch_up(jobs, agent)
            return jobs
        if not self._jobs_path.exists():
            raise InputError(f"{self._folder} has an agent but no jobs.jsonl. {_REMEDY}")
        saved = type(agent).load(self._agent_path, agent.problem)
        self._check_whole(jobs, saved)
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
            job.tell(agent)
        return jobs

    def catch_up(self, jobs: list[AnyJob], agent: Any) -> None:
        """Append those of `jobs` that are not on disk yet, then save the agent."""
        if rounds_played(agent) < min(_end_of(jobs), agent.problem.horizon):
            raise InputError(
                f"The agent was reset, and no longer knows the jobs in {self._folder}. Make a new "
                "Driver: on that folder to resume, or on another to start again."
            )
        with self._jobs_path.open("a+b") as file:
            if file.tell() < self._size:  # cut during the run, so all is written again
                self._size, self._n_jobs, self._shots, self._newline = 0, 0, 0, b""
            new_jobs = jobs[self._n_jobs :]
            new_lines = self._newline + "".join(map(_line_of, new_jobs)).encode()
            file.seek(self._size)
            if not new_lines.lstrip().startswith(file.read().rpartition(b"\n")[0].strip()):
                raise InputError(
                    f"Another Driver or an editor has changed {self._jobs_path}. Make a new Driver "
                    "on that folder to go on from what it holds, and run only one at a time."
                )
            shots = self._shots + sum(job.shots for job in new_jobs)
            self._write_told(max(rounds_played(agent), _end_of(jobs)) - shots)
            file.truncate(self._size)  # drops a line that a crash cut short
            _write_through(file, new_lines)
        self._size, self._n_jobs = self._size + len(new_lines), len(jobs)
        self._shots, self._newline = shots, b""
        agent.save(self._agent_path)

    def _write_told(self, told: int) -> None:
        if told == self._told:
            return
        # Only a Driver that writes clears drafts: one that just looks may be beside a live run.
        for stale in self._folder.glob(".agent-*.part"):
            stale.unlink(missing_ok=True)
        draft = self._folder / ".agent-told.part"
        with draft.open("wb") as file:
            _write_through(file, b"%d\n" % told)
        draft.replace(self._told_path)
        self._told = told

    def _check_whole(self, jobs: list[AnyJob], saved: Any) -> None:
        unlisted = max(rounds_played(saved), _end_of(jobs)) - self._shots
        if not unlisted:
            return
        if not self._told_path.exists():  # version 0.1 did not write it
            warnings.warn(
                f"{self._jobs_path} has no jobs for {unlisted:,} of the agent's shots. They count "
                "as told to it directly, outside the Driver's totals. If they were not, lines are "
                "lost: put the whole file back before you run.",
                stacklevel=4,
            )
            return
        told = self._told_path.read_bytes().strip()
        if not told.isdigit():
            raise InputError(f"{self._told_path} is damaged: it holds no number. Delete it.")
        if unlisted > int(told):
            raise InputError(
                f"{self._jobs_path} has lost lines: its jobs have {self._shots:,} shots, but the "
                f"run took {self._shots + unlisted - int(told):,}. {_REMEDY}"
            )

    def _read_jobs(self, arms: Any) -> list[AnyJob]:
        text = self._jobs_path.read_bytes() if self._jobs_path.exists() else b""
        jobs: list[AnyJob] = []
        for number, line in enumerate(text.splitlines(keepends=True), start=1):
            has_end = line.endswith((b"\n", b"\r"))
            try:
                if line.strip():
                    jobs.append(_job_of(json.loads(line), arms, _end_of(jobs)))
            except (ValueError, KeyError, TypeError) as error:
                if not has_end and isinstance(error, json.JSONDecodeError):
                    break  # a crash cut it short, before the agent was saved
                raise InputError(
                    f"Line {number} of {self._jobs_path} is damaged, or is of another problem "
                    f"({error}). Repair it, or use a new folder."
                ) from None
            self._size, self._newline = self._size + len(line), b"" if has_end else b"\n"
        self._n_jobs, self._shots = len(jobs), sum(job.shots for job in jobs)
        return jobs


def _write_through(file: BinaryIO, data: bytes) -> None:
    file.write(data)
    file.flush()
    os.fsync(file.fileno())


def _end_of(jobs: list[AnyJob]) -> int:
    return jobs[-1].first_round + jobs[-1].shots if jobs else 0


def _job_of(entry: Any, arms: Any, earliest: int) -> AnyJob:
    action, counts = arms.check_action(entry["action"]), {}
    for reward, count in zip(entry["rewards"], entry["counts"], strict=True):
        if outcome_of_reward(arms.outcome_table, action, float(reward)) < 0:
            raise ValueError(f"its action cannot give the reward {reward}")
        counts[float(reward)] = whole_number("a count", count, 0)
    first_round = whole_number("first_round", entry["first_round"], 0)
    if first_round < earliest:
        raise ValueError(
            f"it begins at round {first_round:,}, but the job above ends at {earliest:,}: "
            "a line is doubled or out of order"
        )
    if "setting" in entry:
        return SharedJob.of(arms, action, first_round, entry["setting"], entry["bits"])
    return Job(action, counts, first_round)


def _line_of(job: AnyJob) -> str:
    entry = {
        "first_round": job.first_round,
        "action": job.action if isinstance(job.action, int) else job.action.tolist(),
        "rewards": list(job.counts),
        "counts": list(job.counts.values()),
    }
    if isinstance(job, SharedJob):
        entry |= {"setting": job.setting, "bits": job.bits}
    return json.dumps(entry) + "\n"


def rounds_played(agent: Any) -> int:
    return agent.problem.horizon - agent.rounds_left
