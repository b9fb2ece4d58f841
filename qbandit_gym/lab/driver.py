"""Run an agent's `ask` and `tell` against a back end."""

import math
import os
from typing import Any

from qbandit_gym.checks import InputError, true_or_false, whole_number
from qbandit_gym.lab.backend import (
    Backend,
    Observable,
    checked_backend,
    checked_job_sizes,
    take_bits,
    take_shots,
)
from qbandit_gym.lab.jobs import AnyJob, Job, JobLog, SharedJob, rounds_played
from qbandit_gym.lab.reference import Reference
from qbandit_gym.lab.verdict import ArmVerdict, moved_arm, verdict_on
from qbandit_gym.problems.confidence import longest_batch
from qbandit_gym.problems.problem import require_fixed_means
from qbandit_gym.problems.shared_shots import new_planner


class Driver:
    """Asks the agent for a batch, has the back end measure it, and tells the agent the result.

    Args:
        agent: A bandit agent, such as `Auto(problem)`. It keeps what it has learned so far.
        backend: A function `measure(observable, shots)`, or a `QiskitBackend`.
        min_shots, max_shots: Bounds on the shots asked for in one job.
        reference_state: The state that the source is known to emit. Only `regret` uses it.
        folder: Where the agent and the jobs are saved after each job. If it already holds a run,
            `agent` is loaded from it and the run goes on.
        shared: Whether one shot serves many Pauli strings. The back end then measures
            `observable.setting`, and returns {bit string: count}.

    Attributes:
        jobs: Every finished job, in order.
        verdict: What the last `run` found, if it was given a confidence.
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
        shared: bool = False,
    ) -> None:
        if isinstance(agent, type) or not hasattr(agent, "ask"):
            raise InputError(
                f"Expected an agent with ask and tell, such as Auto(problem), not {agent!r}. "
                "Other agents and RL policies play a back end through LabEnv."
            )
        self.agent, self.backend = agent, checked_backend(backend)
        self.min_shots, self.max_shots = checked_job_sizes(min_shots, max_shots)
        self.shared = true_or_false("shared", shared)
        self.verdict: ArmVerdict | None = None
        if self.shared:
            new_planner(agent.problem.arms)
            require_fixed_means(agent.problem)
        has_reference = reference_state is not None
        self._reference = Reference(agent.problem, reference_state) if has_reference else None
        self._log = None if folder is None else JobLog(folder)
        self.jobs: list[AnyJob] = self._log.resume(agent) if self._log else []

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

    def run(
        self, max_jobs: int | None = None, *, confidence: float | None = None, tolerance: float = 0
    ) -> "Driver":
        """Play to the horizon, or for `max_jobs` more jobs, and return the driver.

        With a `confidence`, stop once the agent is sure of an arm within `tolerance` of the best,
        or the data show that the state has moved, and print the `verdict`.

        An error from the back end passes through. Earlier shots are kept, and calling `run` again
        repeats the job that failed.
        """
        more = math.inf if max_jobs is None else whole_number("max_jobs", max_jobs, 0)
        if confidence is None and tolerance:
            raise InputError("tolerance= is for stopping when sure. Pass confidence=0.95 with it.")
        aim = () if confidence is None else (confidence, tolerance)
        if aim:
            self.agent.is_sure(*aim)  # refuses what cannot be certified
            self.agent.aim_for(confidence)
        goal, self.verdict = len(self.jobs) + more, None
        self._write()
        while not (aim and self._is_decided(*aim)):
            if not self.agent.rounds_left or len(self.jobs) >= goal:
                break
            self._run_job(aim)
            self._write()
        if aim:
            self.verdict = verdict_on(self.agent, self.jobs, *aim)
            print(self.verdict)
        return self

    def __repr__(self) -> str:
        regret = "" if self._reference is None else f", regret {self.regret:.5g}"
        return (
            f"<Driver of {self.agent!r}: {self.shots:,} shots in {len(self.jobs):,} jobs, "
            f"total reward {self.total_reward:.6g}{regret}>"
        )

    def _is_decided(self, confidence: float, tolerance: float) -> bool:
        if self.agent.is_sure(confidence, tolerance):
            return True
        is_due = len(self.jobs).bit_count() == 1  # the test reads all jobs
        return is_due and moved_arm(self.agent.problem.arms, self.jobs) is not None

    def _run_job(self, aim: tuple[float, ...]) -> None:
        agent, arms, played = self.agent, self.agent.problem.arms, rounds_played(self.agent)
        action, shots = agent.ask(self.min_shots, self.max_shots)
        if aim:
            shots = min(shots, max(longest_batch(played), self.min_shots))
        job: AnyJob
        if self.shared:
            setting = agent.setting_for(action, *aim)
            bits = take_bits(self.backend, Observable(arms, action, played, setting), shots)
            job = SharedJob.of(arms, action, played, setting, bits)
        else:
            totals = take_shots(self.backend, arms, action, shots, played).totals
            counts = {r: n for r, n in zip(arms.outcomes(action).tolist(), totals.tolist()) if n}
            job = Job(arms.check_action(action), counts, played)
        job.tell(agent)
        self.jobs.append(job)

    def _write(self) -> None:
        if self._log:
            self._log.catch_up(self.jobs, self.agent)
