"""Play a trial with anyone's agent, through `reset`, `act` and `update`."""

import contextlib
import dataclasses
import time
from collections.abc import Callable, Iterator
from typing import Any

from qbandit_gym.checks import NoEstimate
from qbandit_gym.envs.single import QuantumBanditEnv
from qbandit_gym.play.batched_loop import Actor, Match
from qbandit_gym.play.contracts import PlainAgent
from qbandit_gym.play.trial import Trial
from qbandit_gym.play.workers.processes import code_behind, play_in_processes
from qbandit_gym.problems.problem import Problem

# Processes take about this long to start, so shorter jobs stay in this one.
_SECONDS_WORTH_PROCESSES = 4.0
_SECONDS_A_PART = 0.5


@dataclasses.dataclass(frozen=True)
class PlainPlayer:
    """Every run gets a new agent, so the result cannot depend on the workers."""

    new_agent: Callable[[Problem], PlainAgent]
    plays_runs_apart = True

    def play_trial(self, trial: Trial, workers: int = 1) -> None:
        runs = len(trial.runs)
        # Taken now, since playing may fill a user's caches, which a new worker's would lack.
        code = code_behind(self, trial.task.sources) if workers > 1 and runs > 3 else None
        for done, _ in enumerate(self._runs_of(trial), 1):
            if done == 1:  # the first run also pays for loading kernels
                clock = time.perf_counter()
            elif code and runs - done > 1:
                pace = (time.perf_counter() - clock) / (done - 1)
                if pace * (runs - done) > _SECONDS_WORTH_PROCESSES:
                    size = max(1, int(_SECONDS_A_PART / pace))
                    return play_in_processes(self.play_trial, code, trial, done, size, workers)

    def _runs_of(self, trial: Trial) -> Iterator[None]:
        env = QuantumBanditEnv(trial.task.with_observation("last"))  # which agents never see
        for run in trial.parts(1):
            seed, agent = int(run.seeds[0]), self.new_agent(trial.task.problem)
            observation, _ = env.reset(seed=seed)
            agent.reset(seed=seed)
            Match(env, run).play(_actor_of(agent), observation)
            yield


def _actor_of(agent: PlainAgent) -> Actor:
    def recommend() -> Any:
        with contextlib.suppress(NoEstimate):
            return getattr(agent, "best_action", lambda: None)()

    act = agent.act
    return Actor(lambda observation: act(), agent.update, recommend)
