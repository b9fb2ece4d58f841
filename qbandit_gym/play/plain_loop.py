"""Play a trial with anyone's agent, through `reset`, `act` and `update`."""

import sys
import time
from collections.abc import Callable
from typing import Any

import joblib
import numpy as np

from qbandit_gym.envs.single import QuantumBanditEnv
from qbandit_gym.play.changed_constants import changed_constants
from qbandit_gym.play.trial import Trial
from qbandit_gym.problems.problem import Problem
from qbandit_gym.tasks.task import Task

# Processes take about this long to start, so shorter jobs stay in this one.
_SECONDS_WORTH_PROCESSES = 4.0
_SECONDS_A_PIECE = 0.5


def play_plain(factory: Callable[[Problem], Any], trial: Trial, workers: int) -> None:
    """Fill in `trial`. Every run gets a new agent, so the result cannot depend on `workers`."""
    runs = len(trial.seeds)
    task = trial.task.with_observation("last")  # agents of this kind never see it
    env = QuantumBanditEnv(task)
    done, clock = 0, time.perf_counter()
    while done < runs and not trial.stop[0]:
        _play_run(factory(task.problem), env, trial, done)
        done += 1
        if done == 1:  # the first run also pays for loading kernels
            clock = time.perf_counter()
            continue
        seconds_a_run = (time.perf_counter() - clock) / (done - 1)
        if (
            workers > 1
            and runs - done > 1
            and seconds_a_run * (runs - done) > _SECONDS_WORTH_PROCESSES
        ):
            if any(changed_constants(list(sys.modules))):
                workers = 1
                continue
            size = max(1, int(_SECONDS_A_PIECE / seconds_a_run))
            _play_in_processes(factory, task, trial.part(done, runs), workers, size)
            return


def _play_in_processes(
    factory: Callable[[Problem], Any], task: Task, trial: Trial, workers: int, size: int
) -> None:
    parts = [trial.part(start, start + size) for start in range(0, len(trial.seeds), size)]
    with joblib.parallel_config("loky", inner_max_num_threads=1, max_nbytes=None):
        finished = joblib.Parallel(workers, return_as="generator")(
            joblib.delayed(_play_part)(factory, task, trial.seed, part.seeds) for part in parts
        )
    for part, (regret, trace_regret) in zip(parts, finished):
        part.regret[:], part.trace_regret[:], part.played[:] = regret, trace_regret, part.rounds[-1]


def _play_part(
    factory: Callable[[Problem], Any], task: Task, seed: int, seeds: np.ndarray
) -> tuple[np.ndarray, np.ndarray]:
    trial = Trial.empty(task, seed, seeds)
    play_plain(factory, trial, workers=1)
    return trial.regret, trial.trace_regret


def _play_run(agent: Any, env: QuantumBanditEnv, trial: Trial, run: int) -> None:
    seed = int(trial.seeds[run])
    env.reset(seed=seed)
    agent.reset(seed=seed)
    act, step, update = agent.act, env.step, agent.update
    played = 0
    for checkpoint, goal in enumerate(trial.rounds.tolist()):
        for _ in range(played, goal):
            action = act()
            _, reward, _, _, info = step(action)
            update(action, reward)
        trial.played[run] = played = goal
        trial.regret[run, checkpoint] = info["regret"]
        if "trace_regret" in info:
            trial.trace_regret[run, checkpoint] = info["trace_regret"]
