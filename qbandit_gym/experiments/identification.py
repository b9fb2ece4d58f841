"""`identify`: how many shots an agent needs to be sure of the best arm."""

import dataclasses
import functools
from collections.abc import Iterable
from typing import Any

import numpy as np

from qbandit_gym.checks import InputError, true_or_false
from qbandit_gym.experiments.contestants import Contestant, name_of, player_for
from qbandit_gym.experiments.simulation import check_runs, core_count, standard_error
from qbandit_gym.experiments.tables import text_table, with_error
from qbandit_gym.play.compiled_loop import CompiledPlayer
from qbandit_gym.play.plain_loop import PlainPlayer
from qbandit_gym.play.trial import Trial
from qbandit_gym.play.until_sure import Endings, Search
from qbandit_gym.play.workers.threads import play_in_threads
from qbandit_gym.problems.confidence import evidence_of, new_certificate
from qbandit_gym.problems.shared_shots import new_planner
from qbandit_gym.tasks.options import make_task
from qbandit_gym.tasks.task import Task


@dataclasses.dataclass(frozen=True, eq=False, repr=False)
class Identification:
    """How each run of one agent ended. Every array has an entry for each run.

    Attributes:
        shots, jobs: The shots that it took, and in how many batches.
        sure: Whether its answer was certified. If not, the horizon ended it.
        answers, simple_regret: The arm that it named, and how far that is below the best.
        seeds: Run i replays with `int(seeds[i])` for both environment and agent.
    """

    agent: str
    task: Task
    confidence: float
    tolerance: float
    seeds: np.ndarray
    shots: np.ndarray
    jobs: np.ndarray
    sure: np.ndarray
    answers: np.ndarray
    simple_regret: np.ndarray

    @property
    def wrong(self) -> np.ndarray:
        """Whether each answer, sure or not, is further than the tolerance below the best."""
        return self.simple_regret > self.tolerance

    def __repr__(self) -> str:
        return shots_table([self])


def shots_table(results: Iterable[Identification]) -> str:
    """Return results for one task as a table, fewest shots first."""
    results = sorted(results, key=lambda result: result.shots.mean())
    header = ["agent", "mean shots ± s.e.", "jobs", "sure", "wrong", "sure and wrong"]
    rows = [
        [
            each.agent,
            with_error(each.shots.mean(), float(standard_error(each.shots))),
            f"{each.jobs.mean():,.0f}",
            *(_percent(flags) for flags in (each.sure, each.wrong, each.sure & each.wrong)),
        ]
        for each in results
    ]
    first = results[0]
    lines = [
        f"{first.task.name}, {len(first.seeds):,} runs, until {100 * first.confidence:.10g}% sure "
        f"of an arm within {first.tolerance:g} of the best",
        text_table(header, rows),
    ]
    if not all(result.sure.all() for result in results):
        ties = "" if first.tolerance else " Exact ties can never be certified with tolerance 0."
        lines.append(
            f"Runs that are not sure ran out of their {first.task.problem.horizon:,} shots. "
            f"Raise the horizon or the tolerance.{ties}"
        )
    return "\n".join(lines)


def _percent(flags: np.ndarray) -> str:
    """Keep enough digits that one run in all still shows."""
    return f"{100 * flags.mean():.{max(len(str(len(flags) - 1)) - 2, 0)}f}%"


def identify(
    env: Any,
    agent: Contestant = "auto",
    confidence: float = 0.95,
    tolerance: float = 0.0,
    runs: int = 100,
    seed: int = 0,
    workers: int | None = None,
    progress: bool | None = False,
    *,
    shared: bool = False,
    **options: Any,
) -> Identification:
    """Play each run until the agent is sure of the best arm, or the horizon ends.

    The problem gets `goal="identify"`. The arguments not listed here are those of `simulate`.

    Args:
        confidence: A run is sure and wrong with a chance of at most 1 - `confidence`.
        tolerance: How far below the best an answer's mean may be, in the units of the rewards.
        shared: Whether every Pauli string that a shot reads learns from it.

    >>> result = identify("PauliPure", state=[1, 0], runs=5)
    >>> bool(result.sure.all()), result.answers.tolist()
    (True, [2, 2, 2, 2, 2])
    """
    task = make_task(env, **options)
    new_certificate(evidence_of(task.problem), confidence, tolerance)
    if task.moves:
        raise InputError(
            "identify needs a still state: in one that moves, an arm has no one mean to be sure "
            "of. Leave out drift=, jumps= and trajectory=."
        )
    if shared := true_or_false("shared", shared):
        new_planner(task.problem.arms)
    check_runs([task], runs, seed, workers)
    task = dataclasses.replace(task, problem=dataclasses.replace(task.problem, goal="identify"))
    player, label = player_for(agent, task.problem), name_of(agent)
    trial = Trial.empty(task, int(seed), range(int(runs)), progress=progress)
    search = Search(float(confidence), float(tolerance), shared, Endings.empty(int(runs)))
    with trial.followed(label):
        if isinstance(player, CompiledPlayer):
            play = functools.partial(search.play_compiled, player.agent)
            play_in_threads(play, trial, core_count(workers))
        elif isinstance(player, PlainPlayer) and not shared:
            search.play_plain(player.new_agent, trial)
        else:
            raise InputError(
                f"identify cannot play {label}. It takes subclasses of Agent and, unless shots "
                "are shared, other agents with reset(seed=), act() and update(action, reward)."
            )
    settings = search.confidence, search.tolerance, trial.scores.seeds
    return Identification(label, task, *settings, *search.found)
