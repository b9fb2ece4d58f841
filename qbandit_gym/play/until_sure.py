"""Play each run until its answer is certified, or the horizon ends."""

import contextlib
import dataclasses
from collections.abc import Callable
from typing import Any, NamedTuple

import numpy as np

from qbandit_gym._compiled import compiled, kernel
from qbandit_gym._compiled.random import stream_key
from qbandit_gym.checks import NoEstimate
from qbandit_gym.envs.single import QuantumBanditEnv
from qbandit_gym.play.contracts import CompiledAgent, PlainAgent
from qbandit_gym.play.trial import Trial
from qbandit_gym.problems.algorithm import Algorithm
from qbandit_gym.problems.confidence import (
    Certificate,
    certifies,
    evidence_of,
    longest_batch,
    new_certificate,
    surest_arm,
)
from qbandit_gym.problems.problem import Problem
from qbandit_gym.problems.shared_shots import Planner, new_planner
from qbandit_gym.seeds import Salt
from qbandit_gym.tasks.engines.bandits import Bandits
from qbandit_gym.tasks.engines.engine import Engine
from qbandit_gym.tasks.engines.qubits import Qubits, new_qubits

_AGENT = int(Salt.AGENT)
_ONLY: Any = np.uint64(0)  # the algorithm and the certificate hold one run at a time
_SHOTS_BETWEEN_CHECKS = 2**20  # for Ctrl-C
_BYTES_AT_ONCE = 2**23


class Endings(NamedTuple):
    """A row for each run."""

    shots: np.ndarray
    jobs: np.ndarray
    sure: np.ndarray
    answers: np.ndarray
    simple_regret: np.ndarray

    @classmethod
    def empty(cls, runs: int) -> "Endings":
        return cls(*(np.zeros(runs, kind) for kind in (int, int, bool, int, float)))


@compiled
def _next_check(played: int, plans_batches: bool) -> int:
    """Agents of single shots are asked for their answer when the shots have grown by 1%."""
    return played + 1 + (0 if plans_batches else played // 100)


@compiled
class _OneArm(NamedTuple):
    engine: Engine
    totals: np.ndarray

    def start(self) -> None:
        pass

    def take(self, run: int, arm: int, shots: int, leader: int, pupils: Any) -> None:
        setting = self.engine.aim(run, arm)
        for _ in range(shots):
            self.totals[np.uint64(self.engine.fire(run, setting))] += 1
        for outcome in range(len(self.totals)):
            pupils.learn(arm, outcome, self.totals[outcome])
            self.totals[outcome] = 0


@compiled
class _ManyStrings(NamedTuple):
    engine: Engine
    qubits: Qubits
    planner: Planner

    def start(self) -> None:
        self.planner.ceilings[:, 0] = -1.0

    def take(self, run: int, arm: int, shots: int, leader: int, pupils: Any) -> None:
        planner, streams = self.planner, self.engine.streams
        planner.plan(pupils.certificate, leader, arm)
        self.qubits.measure(streams, run, planner.setting, shots)
        for read in range(len(planner.signs)):
            if planner.worths[read] > 0.0:
                ups = self.qubits.ups(streams, run, planner.letters[read], planner.signs[read])
                pupils.learn(read, 0, shots - ups)
                pupils.learn(read, 1, ups)


@compiled
class _Pupils(NamedTuple):
    """All that learns from a shot."""

    algorithm: Algorithm
    certificate: Certificate
    key: np.ndarray

    def start(self, key: Any) -> None:
        self.algorithm.start(_ONLY, key)
        self.certificate.evidence.clear(0)
        self.key[0] = key

    def recommend(self, run: int) -> int:
        """Answer for an algorithm that has no `recommend`."""
        return self.certificate.surest(self.key[0])

    def learn(self, arm: int, outcome: int, count: int) -> None:
        if count:
            self.algorithm.learn(_ONLY, arm, outcome, count)
            self.certificate.evidence.counts[0, arm, outcome] += count


@kernel(nogil=True)
def _play(
    pupils: _Pupils,
    recommender: Any,
    aimer: Any,
    confidence: float,
    device: _OneArm | _ManyStrings,
    plans_batches: bool,
    horizon: int,
    seeds: np.ndarray,
    stop: np.ndarray,
    found: Endings,
) -> None:
    for run in range(np.uint64(len(seeds))):
        device.start()
        pupils.start(stream_key(seeds[run], _AGENT))
        if aimer is not None:
            aimer.aim(_ONLY, confidence)
        played = due = wanted = arm = answer = 0
        while not stop[0]:
            if played >= min(due, horizon):
                answer, due = recommender.recommend(_ONLY), _next_check(played, plans_batches)
                found.sure[run] = pupils.certificate.holds(answer)
                if found.sure[run] or played == horizon:
                    break
            if not wanted:
                arm, wanted = pupils.algorithm.choose(_ONLY, played)
            shots = min(wanted, horizon - played, longest_batch(played), _SHOTS_BETWEEN_CHECKS)
            device.take(run, arm, shots, answer, pupils)
            played, wanted = played + shots, wanted - shots
            found.jobs[run] += 1
        found.shots[run], found.answers[run] = played, answer
        found.simple_regret[run] = device.engine.aim(run, answer)[0]


@dataclasses.dataclass(frozen=True)
class Search:
    """Fills in the rows of `found` that a trial's runs have."""

    confidence: float
    tolerance: float
    shared: bool
    found: Endings

    def play_compiled(self, agent: CompiledAgent, trial: Trial) -> None:
        """Play a group of runs at a time, so that memory stays small."""
        task, horizon, certificate = (
            trial.task,
            trial.task.problem.horizon,
            self._certificate(trial),
        )
        pupils = _Pupils(agent.playable_state(1), certificate, np.zeros(1, np.uint64))
        recommender = pupils.algorithm if agent.recommends_compiled() else pupils
        aimer = pupils.algorithm if hasattr(pupils.algorithm, "aim") else None
        size = max(1, min(len(trial.runs), 256, _BYTES_AT_ONCE // Bandits.bytes_per_run(task)))
        bandits = Bandits(task, size, keeps_states=self.shared)
        device: Any = _OneArm(bandits.engine, np.zeros_like(certificate.evidence.counts[0, 0]))
        for part in trial.parts(size):
            bandits.load(np.arange(len(part.runs)), part.seeds, task.source.draw(part.seeds))
            if self.shared:
                qubits = new_qubits(task.actual, bandits.states)
                device = _ManyStrings(bandits.engine, qubits, new_planner(task.problem.arms))
            found = Endings(*(array[part.runs.start : part.runs.stop] for array in self.found))
            settings = agent.plans_batches, horizon, part.seeds, part.stop
            _play(pupils, recommender, aimer, self.confidence, device, *settings, found)
            part.played[:] = horizon

    def play_plain(self, new_agent: Callable[[Problem], PlainAgent], trial: Trial) -> None:
        problem, certificate = trial.task.problem, self._certificate(trial)
        env = QuantumBanditEnv(trial.task.with_observation("last"), per_arm_info=True)
        counts, table = certificate.evidence.counts[0], problem.arms.outcome_table.rewards
        for run, seed in zip(trial.runs, trial.seeds.tolist()):
            agent, played, due = new_agent(problem), 0, 1
            env.reset(seed=seed)
            agent.reset(seed=seed)
            counts[...], is_sure = 0, False
            while not is_sure and played < problem.horizon:
                action = agent.act()
                _, reward, _, _, info = env.step(action)
                arm, played = problem.arms.check_action(action), played + 1
                counts[arm, table[min(arm, len(table) - 1)].searchsorted(reward)] += 1
                agent.update(action, reward)
                if played >= min(due, problem.horizon):
                    answer = surest_arm(certificate, np.uint64(seed))
                    with contextlib.suppress(NoEstimate):
                        if hasattr(agent, "best_action"):
                            answer = problem.arms.check_action(agent.best_action())
                    is_sure, due = certifies(certificate, answer), _next_check(played, False)
            for array, value in zip(self.found, (played, played, is_sure, answer)):
                array[run] = value
            self.found.simple_regret[run], trial.played[run] = info["gaps"][answer], problem.horizon

    def _certificate(self, trial: Trial) -> Certificate:
        return new_certificate(evidence_of(trial.task.problem), self.confidence, self.tolerance)
