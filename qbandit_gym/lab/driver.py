"""Run an agent's `ask` and `tell` against a back end."""

import math
import os
from typing import Any

from qbandit_gym.checks import InputError, whole_number
from qbandit_gym.lab.backend import Backend, checked_backend, checked_job_sizes, take_shots
from qbandit_gym.lab.record import Job, Record, rounds_played
from qbandit_gym.lab.reference import Reference


class Driver:
    """Asks the agent for a batch, has the back end measure it, and tells the agent the result.

    Args:
        agent: A bandit agent, such as `Auto(problem)`. It keeps what it has learned so far.
        backend: A function `measure(observable, shots)`, or a `QiskitBackend`.
        min_shots, max_shots: Bounds on the shots asked for in one job.
        reference_state: The state that the source is known to emit. Only `regret` uses it.
        folder: Where the agent and the jobs are saved after each job. If it already holds a run,
            `agent` is loaded from it and the run goes on.

    Attributes:
        jobs: Every finished job, in order.
    """

    def __init__(
        self,
        agent: Any,
        backend: Backend,
        *,
        min_shots: int = 1,
        max_shots: int | None = None,
        reference_state: Any = None,
        folder: str | os.PathLike[str] | None = None,
    ) -> None:
        if isinstance(agent, type) or not hasattr(agent, "ask"):
            raise InputError(
                f"Expected an agent with ask and tell, such as Auto(problem), not {agent!r}. "
                "Other agents and RL policies play a back end through LabEnv."
            )
        self.agent, self.backend = agent, checked_backend(backend)
        self.min_shots, self.max_shots = checked_job_sizes(min_shots, max_shots)
        has_reference = reference_state is not None
        self._reference = Reference(agent.problem, reference_state) if has_reference else None
        self._record = None if folder is None else Record(folder)
        self.jobs: list[Job] = self._record.resume(agent) if self._record else []

    @property
    def shots(self) -> int:
        return sum(job.shots for job in self.jobs)

    @property
    def total_reward(self) -> float:
        return math.fsum(reward * n for job in self.jobs for reward, n in job.counts.items())

    @property
    def regret(self) -> float | None:
        """The gaps of all shots in the reference state, or None if there is none."""
        if self._reference is None:
            return None
        return math.fsum(job.shots * self._reference.gap(job.action) for job in self.jobs)

    def run(self, max_jobs: int | None = None) -> "Driver":
        """Play to the horizon, or for `max_jobs` more jobs, and return the driver.

        An error from the back end passes through. Earlier shots are kept, and calling `run` again
        repeats the job that failed.
        """
        more = math.inf if max_jobs is None else whole_number("max_jobs", max_jobs, 0)
        goal = len(self.jobs) + more
        self._write()
        while self.agent.rounds_left and len(self.jobs) < goal:
            self._run_job()
            self._write()
        return self

    def __repr__(self) -> str:
        regret = "" if self._reference is None else f", regret {self.regret:.5g}"
        return (
            f"<Driver of {self.agent!r}: {self.shots:,} shots in {len(self.jobs):,} jobs, "
            f"total reward {self.total_reward:.6g}{regret}>"
        )

    def _run_job(self) -> None:
        agent, arms = self.agent, self.agent.problem.arms
        action, shots = agent.ask(self.min_shots, self.max_shots)
        totals = take_shots(self.backend, arms, action, shots, rounds_played(agent)).totals
        counts = {r: n for r, n in zip(arms.outcomes(action).tolist(), totals.tolist()) if n}
        job = Job(arms.check_action(action), counts, rounds_played(agent))
        agent.tell(action, counts=counts)
        self.jobs.append(job)

    def _write(self) -> None:
        if self._record:
            self._record.catch_up(self.jobs, self.agent)
