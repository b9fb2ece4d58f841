"""The agents that play when none are named.

Times are estimated from sizes, to within a few times, so that the list is the same on any machine.
"""

import math
from collections.abc import Mapping

from qbandit_gym import registry
from qbandit_gym.checks import whole_number
from qbandit_gym.tasks.task import Task

_SECONDS = 10.0  # of one core
_FOR_ANY_STATE = ["ucb", "auto", "random", "thompson", "moss", "kl-ucb", "epsilon-greedy", "pls"]
_FOR_ANY_STATE += ["linucb-vn", "linucb", "linear-thompson", "phased-elimination"]
_FOR_MOTION = ["sliding-window-ucb", "discounted-thompson", "dither"]
_FOR_IDENTIFYING = ["lucb", "successive-elimination", "top-two"]


def default_lineup(
    tasks: list[Task], runs: int, identifies: bool
) -> tuple[list[str], dict[str, str]]:
    """Return the names of those that play, and a reason for each other one that could."""
    able = [registry.names_that_can_play(task.problem) for task in tasks]
    names = [name for name in able[0] if all(name in each for each in able)]
    wanted = _FOR_ANY_STATE[:3] + _FOR_MOTION * tasks[0].moves + _FOR_ANY_STATE[3:]
    reasons = dict.fromkeys(names, "auto chooses among these")
    reasons |= dict.fromkeys(_FOR_MOTION, "for states that move")
    reasons |= dict.fromkeys(_FOR_IDENTIFYING[: 3 - identifies], "for finding the best arm")
    if identifies:
        wanted = ["auto", "random", *_FOR_IDENTIFYING[:2]]
        reasons |= dict.fromkeys(_FOR_ANY_STATE, "for a low regret")
    times: dict[str, float] = {}
    runs, budget = whole_number("runs", runs, 1), _SECONDS
    for name in (name for name in wanted if name in names):
        # A search ends when it is sure, however long its horizon.
        seconds = 0.0 if identifies else runs * sum(nanoseconds(name, t) for t in tasks) / 1e9
        budget = budget if times else max(budget, 2.5 * seconds)
        spent = 0.0 if name == "auto" else sum(times.values())  # it yields only if slow by itself
        if spent + seconds <= budget:
            times[name] = seconds
        else:
            reasons[name] = "too slow at this size"
    playing = sorted(times, key=lambda name: name == "auto")  # a second core compiles the last
    return playing, {name: reasons[name] for name in names if name not in playing}


def nanoseconds(name: str, task: Task) -> float:
    """Return about how long one run takes."""
    problem, state_size = task.actual, math.prod(task.state_class.shape)
    rounds, dim, arms = problem.horizon, problem.dim, problem.arms.n_arms or 0
    is_pauli = problem.arms.kind == "Pauli"
    table = 4 * (arms + state_size) + (not is_pauli) * arms * state_size
    changes = rounds * min(1.0, 20 * math.sqrt(problem.drift) + problem.jumps)
    shared = (2 + changes) * table + state_size * problem.rank / 8 + 4 * rounds
    span = min(arms or math.inf, dim**2)  # the dimension of a linear model
    model = 0.0 if problem.arms.orthogonal else span * (span + arms)
    if arms and model < 2**17:  # it fits in the cache
        model /= 12
    if name == "auto" and arms:
        return (
            shared + 150 * arms + (600 + 15 * min(arms, 1000)) * (math.sqrt(rounds) + changes / 4)
        )
    a_round = {
        "auto": (22_000 if dim <= 8 else 120) * dim**2 / math.sqrt(rounds),
        "random": 0 if arms else 15 * dim + state_size,
        "thompson": 30 + 3 * arms,
        "kl-ucb": 130,
        "pls": 10 * dim**3 / rounds,
        "linucb-vn": 60,
        "linucb": model if arms else 100 * model,
        "linear-thompson": 4 * arms + (model if arms else 3 * model),
        "phased-elimination": model * span / rounds,
        "sliding-window-ucb": 30,
        "discounted-thompson": 50 + 10 * arms,
        "dither": 50 * dim,
    }
    return shared + rounds * a_round.get(name, 0)


def footnote(left_out: Mapping[str, str]) -> str:
    """Return the lines that follow a table, each after a line break."""
    lines = [
        f"  {reason}: {', '.join(name for name in left_out if left_out[name] == reason)}"
        for reason in sorted(set(left_out.values()))
    ]
    return "\n".join(["", "Left out, unless you name them:", *lines]) if lines else ""
