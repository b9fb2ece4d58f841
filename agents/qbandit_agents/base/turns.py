"""Drive an algorithm's state from Python, one call at a time, for a batch of runs."""

import functools
from collections.abc import Callable
from typing import Any, NamedTuple

import numpy as np

from qbandit_agents.base.checked import checked
from qbandit_agents.base.ledger import new_ledger
from qbandit_gym._compiled import by_ndim, compiled, kernel
from qbandit_gym._compiled.random import stream_key
from qbandit_gym.problems.outcomes import Outcomes
from qbandit_gym.seeds import Salt

_AGENT = int(Salt.AGENT)
_FIRST = np.zeros(1, np.int64)
LEDGER_FULL = -2


def _store_arm(action: int, actions: np.ndarray, run: int) -> None:
    actions[run] = action


def _store_ket(action: np.ndarray, actions: np.ndarray, run: int) -> None:
    for i in range(len(action)):
        actions[run, i] = action[i]


_store = by_ndim(scalar=_store_arm, vector=_store_ket)


@compiled
class Turns(NamedTuple):
    """An algorithm's state, with the unfinished batch and the clock of each run.

    Runs are passed on unsigned, as `simulate` passes them, so that each method is typed only once.
    """

    state: Any
    outcomes: Outcomes
    actions: np.ndarray
    shots_left: np.ndarray
    rounds_played: np.ndarray

    def restart(self, run: int, seed: np.uint64) -> None:
        self.state.start(np.uint64(run), stream_key(seed, _AGENT))
        self.shots_left[run] = self.rounds_played[run] = 0

    def propose(self, run: int) -> int:
        """Leave the next action in `actions`, and return how many shots of it are wanted."""
        if self.shots_left[run] == 0:
            action, shots = self.state.choose(np.uint64(run), self.rounds_played[run])
            _store(action, self.actions, run)
            self.shots_left[run] = shots
        return self.shots_left[run]

    def absorb(self, run: int, action: Any, outcome: int, count: int) -> None:
        self.state.learn(np.uint64(run), action, outcome, count)
        self.rounds_played[run] += count
        self.shots_left[run] = max(self.shots_left[run] - count, 0)


@kernel
def _restart(turns: Turns, runs: np.ndarray, seeds: np.ndarray) -> None:
    for i in range(len(runs)):
        turns.restart(runs[i], seeds[i])


@kernel
def _absorb_reward(turns: Turns, book: Any, action: Any, reward: float, count: int) -> int:
    outcome = turns.outcomes.outcome_of_reward(action, reward)
    if outcome >= 0 and count > 0:
        if not book.add(action, outcome, count, turns.rounds_played[0]):
            return LEDGER_FULL
        turns.absorb(0, action, outcome, count)
    return outcome


@kernel
def _absorb_counts(turns: Turns, actions: np.ndarray, counts: np.ndarray) -> None:
    for record in range(len(counts)):
        for outcome in range(counts.shape[1]):
            if counts[record, outcome]:
                turns.absorb(0, actions[record], outcome, counts[record, outcome])


@kernel
def _advance(turns: Turns, horizon: int, outcomes: np.ndarray) -> None:
    for run in range(len(outcomes)):
        if outcomes[run] >= 0:
            turns.absorb(run, turns.actions[run], outcomes[run], 1)
        if turns.rounds_played[run] < horizon:
            turns.propose(run)


@kernel
def _aim(state: Any, confidence: float) -> None:
    state.aim(np.uint64(0), confidence)


@kernel
def _recommend(state: Any, out: np.ndarray) -> None:
    _store(state.recommend(np.uint64(0)), out, 0)


_propose = kernel(Turns.propose)


class BoundTurns:
    """`Turns` with its kernels bound, so that a call costs a fraction of a microsecond.

    Kernels take `playing`, which shares the arrays of `turns` and checks a user's choices.
    """

    def __init__(self, agent: Any, runs: int) -> None:
        problem, state = agent.problem, agent.new_state(runs)
        self.turns = Turns(
            state,
            problem.arms.outcome_table,
            problem.arms.empty_actions(runs),
            np.zeros(runs, np.int64),
            np.zeros(runs, np.int64),
        )
        self.playing = self.turns._replace(state=checked(agent, state))

    def restart(self, runs: np.ndarray, seeds: np.ndarray) -> None:
        if self.playing.state is not self.turns.state:  # a user's globals may have changed
            self.__dict__ = self.__getstate__()
        _restart(self.playing, runs, seeds)

    @functools.cached_property
    def advance(self) -> Callable[[Turns, int, np.ndarray], None]:
        """(playing, horizon, outcomes): learn each run's outcome, unless negative, and propose."""
        return _advance.bind(self.playing, 0, self.turns.shots_left)

    def __getstate__(self) -> dict[str, Any]:
        """Leave out the bound kernels."""
        return {name: value for name, value in vars(self).items() if not callable(value)}


class Run(BoundTurns):
    """The one run that an agent's `act` and `ask` play, with its ledger.

    Attributes:
        former: The agent whose algorithm it plays, if `auto` has since stopped picking that one.
    """

    seed: np.ndarray

    def __init__(self, agent: Any, former: Any = None) -> None:
        super().__init__(agent, 1)
        self.ledger, self.former = new_ledger(agent.problem.arms), former

    def begin(self, seed: np.ndarray) -> None:
        self.seed = seed
        self.ledger.clear()
        self.restart(_FIRST, seed)

    def relearn(self) -> None:
        """Start the algorithm afresh and tell it the ledger. The clock and a pending ask stay."""
        turns, actions, counts = self.turns, self.ledger.actions, self.ledger.counts
        clock = turns.rounds_played.item(), turns.shots_left.item()
        self.restart(_FIRST, self.seed)
        _absorb_counts(self.playing, actions, np.ascontiguousarray(counts))
        turns.rounds_played[0], turns.shots_left[0] = clock

    def absorb_shared(self, arms: np.ndarray, counts: np.ndarray) -> int:
        """Learn what the same shots gave each of `arms`, and return how many shots they were."""
        turns, shots = self.turns, int(counts[0].sum())
        clock = turns.rounds_played.item() + shots, max(turns.shots_left.item() - shots, 0)
        _absorb_counts(self.playing, arms, counts)
        self.ledger.counts[arms] += counts
        turns.rounds_played[0], turns.shots_left[0] = clock
        return shots

    def aim(self, confidence: float) -> None:
        _aim(self.playing.state, confidence)

    def recommend(self) -> Any:
        out = self.turns.actions.copy()
        _recommend(self.playing.state, out)
        return out[0]

    @functools.cached_property
    def propose(self) -> Callable[[Turns, int], int]:
        """(playing, run) -> shots."""
        return _propose.bind(self.playing, 0)

    @functools.cached_property
    def absorb_reward(self) -> Callable[[Turns, Any, Any, float, int], int]:
        """(playing, book, action, reward, count) -> outcome. If negative, nothing was learned."""
        return _absorb_reward.bind(self.playing, self.ledger.book, self.turns.actions[0], 0.0, 0)
