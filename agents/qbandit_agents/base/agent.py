"""The base class, which turns one algorithm into every interface that users call."""

import inspect
import os
from abc import abstractmethod
from collections.abc import Callable, Mapping
from types import MethodType
from typing import Any, ClassVar, Self

import numpy as np

from qbandit_agents.base.certifying import Certifying
from qbandit_agents.base.checked import checked
from qbandit_agents.base.predict import PredictState
from qbandit_agents.base.rewards import as_reward, reward_totals
from qbandit_agents.base.saving.migration import restored_run
from qbandit_agents.base.saving.storage import SavedAgent, write_agent
from qbandit_agents.base.turns import LEDGER_FULL, Run
from qbandit_gym import registry
from qbandit_gym._compiled import bytes_in, is_ours
from qbandit_gym.checks import CannotPlay, InputError, NoEstimate, whole_number
from qbandit_gym.problems.algorithm import Algorithm
from qbandit_gym.problems.arms.rank1 import FLOAT32
from qbandit_gym.problems.problem import Problem, problem_of
from qbandit_gym.problems.shared_shots import read_strings
from qbandit_gym.seeds import seed_array


class _ClassOrInstanceMethod:
    """A method whose first argument is whichever it was called on."""

    def __init__(self, function: Callable[..., Any]) -> None:
        self._function = function

    def __get__(self, instance: Any, owner: type) -> Callable[..., Any]:
        return MethodType(self._function, owner if instance is None else instance)


class Agent(Certifying):
    """A bandit algorithm on one problem.

    A subclass gives `new_state`, which returns a `@compiled` NamedTuple of arrays with a leading
    run axis and three methods:

    - `start(run, key)` forgets everything; `key` begins the run's random stream.
    - `choose(run, rounds_played)` returns an action and how many shots of it to take.
    - `learn(run, action, outcome, count)` takes in `count` shots that gave one outcome.
    - `recommend(run)`, which is optional, returns the best action and changes no later choice.

    Attributes:
        plans_batches: Whether `choose` may ask for more than one shot. If so, `learn` must come to
            the same state whether a batch arrives shot by shot or as totals.
        options: The options that the agent was built with.
        state_version: Raise it when a release changes what the state's arrays mean but not their
            names or shapes, so that older files replay their ledgers and are not misread.
    """

    name: ClassVar[str]
    plans_batches = False
    state_version = 1
    options: dict[str, Any]

    def __new__(cls, *args: Any, **options: Any) -> Self:
        agent = super().__new__(cls)
        if len(args) > 1:
            options |= zip(list(inspect.signature(cls.__init__).parameters)[2:], args[1:])
        agent.options = {key: value for key, value in options.items() if key != "problem"}
        return agent

    def __init__(self, problem: Any) -> None:
        """Take an environment, a vector environment or a problem."""
        self.problem: Problem = problem_of(problem)
        if objection := self.objection(self.problem):
            able = ", ".join(registry.names_that_can_play(self.problem))
            raise CannotPlay(
                f"{type(self).__name__} cannot play this problem: {objection}. These can: {able}."
            )
        self._is_finite = bool(self.problem.arms.n_arms)
        self._run: Run | None = None
        self._predicting: PredictState | None = None
        self._played = 0

    @classmethod
    def objection(cls, problem: Problem) -> str | None:
        """Return why the algorithm cannot play `problem`, or None. It must be quick."""
        return None

    @abstractmethod
    def new_state(self, runs: int) -> Any:
        """Allocate the algorithm's state for `runs` independent runs."""

    def _check_told(self, action: Any) -> None:
        """Raise an `InputError` if the algorithm can make no use of data from `action`."""

    @property
    def state(self) -> Any:
        """What the agent has learned since `reset`, as run 0 of the algorithm's state."""
        return self._started().turns.state

    @property
    def rounds_left(self) -> int:
        """The rounds of the horizon that no data has been given for yet."""
        return max(self.problem.horizon - self._played, 0)

    def reset(self, seed: int | None = None) -> None:
        """Forget everything. The same seed as the environment's is safe: it is salted apart."""
        seeds = seed_array(seed)
        if self._run is None or self._run.former:
            self._run = Run(self)
        self._run.begin(seeds)
        self._predicting, self._played = None, 0

    def act(self) -> Any:
        """Return the next action. It stays the same until `update` or `tell` is called."""
        return self._propose()[0]

    def update(self, action: Any, reward: float) -> None:
        """Learn that `action` gave `reward`."""
        if self._is_finite or not self._is_proposed_ket(action):
            action = self.problem.arms.check_action(action)
        self._check_told(action)
        self._absorb(action, reward, 1)

    def ask(self, min_shots: int = 1, max_shots: int | None = None) -> tuple[Any, int]:
        """Return the next action and how many shots of it to take, never past the horizon."""
        least = whole_number("min_shots", min_shots, 1)
        most = (
            self.rounds_left if max_shots is None else whole_number("max_shots", max_shots, least)
        )
        action, shots = self._propose()
        return action, min(max(shots, least), most, self.rounds_left)

    def tell(
        self,
        action: Any,
        rewards: Any = None,
        *,
        counts: Mapping[float, int] | None = None,
        bits: Mapping[str, int] | None = None,
    ) -> None:
        """Learn from any number of shots of any action: their `rewards`, or `counts` of each.

        With `bits`, {bit string: count}, the action is a setting such as "XZY", and every Pauli
        string that it reads learns. If any of it is refused, nothing is learned.
        """
        if bits is not None:
            if rewards is not None or counts is not None:
                raise InputError("bits= holds all that the shots gave. Pass no rewards or counts.")
            self._played += self._started().absorb_shared(
                *read_strings(self.problem.arms, action, bits)
            )
            return
        action = self.problem.arms.check_action(action)
        self._check_told(action)
        totals = reward_totals(rewards, counts)
        outcomes = [self._absorb(action, reward, 0) for reward, _ in totals]
        for _, (reward, count) in sorted(zip(outcomes, totals)):
            self._absorb(action, reward, count)

    def best_action(self) -> Any:
        """Return the action that the data so far make look best, with no thought of exploring."""
        if hasattr(self, "_recommend"):
            raise InputError(
                f"{type(self).__name__}._recommend is not called. Move its code to a method "
                "recommend(run) of the state, or override best_action(), which can read self.state."
            )
        if not hasattr(self.state, "recommend"):
            raise NoEstimate(
                f"{type(self).__name__} keeps no estimate of the best action. Use Auto for one."
            )
        return self.problem.arms.check_action(self._started().recommend())

    def save(self, path: str | os.PathLike[str]) -> None:
        """Write the agent, its problem and any unfinished batch to one file, named as given."""
        write_agent(path, self, self._started())

    @_ClassOrInstanceMethod
    def load(self: Any, path: str | os.PathLike[str], problem: Any = None) -> Any:
        """Return the saved agent, which goes on with the choices that it would have made.

        `Agent.load(path)` and `UCB.load(path)` build it, on `problem` or else on the problem in
        the file. `agent.load(path)` replaces what `agent` has learned, unless the file is refused.
        """
        saved = SavedAgent.read(path)
        if isinstance(self, type):
            agent_class = saved.installed_class(Agent) if self is Agent else self
            options = saved.options_for(agent_class)
            self = agent_class(saved.problem() if problem is None else problem, **options)
        elif problem is not None:
            raise InputError("This agent has its problem. Call load(path, problem) on its class.")
        if (as_saved := saved.unsharpened(self.problem)) is not None:
            self.__dict__ = vars(type(self)(as_saved, **self.options).load(path))
            return self
        saved.check_fits(self)
        run = restored_run(saved, self)
        self._run, self._played, self._predicting = run, run.turns.rounds_played.item(), None
        return self

    def predict(
        self,
        observation: Any,
        state: Any = None,
        episode_start: Any = None,
        deterministic: bool = False,
    ) -> tuple[np.ndarray, Any]:
        """Act like a Stable-Baselines3 model, on one observation or a batch.

        Each row gets an agent of its own, which learns within the episode from the rewards in
        the observations. Exploring is the algorithm, so `deterministic` changes nothing.
        """
        rows = np.array(observation, np.float32, order="C", ndmin=2)
        # Loops written for memoryless models drop the state, so the last one is kept here too.
        episodes = state if isinstance(state, PredictState) else self._predicting
        if episodes is None or episodes.runs != len(rows):
            seed = seed_array(None) if self._run is None else self._run.seed
            episodes = PredictState(self, len(rows), seed)
        actions = episodes.advance(rows, episode_start)
        self._predicting = episodes
        return (actions if np.ndim(observation) > 1 else actions[0, ...]), episodes

    def plays_compiled(self) -> bool:
        """Tell whether the state alone decides the play: no method of the loop is replaced."""
        return all(
            getattr(getattr(self, name), "__func__", None) is getattr(Agent, name)
            for name in ("reset", "act", "update")
        )

    def recommends_compiled(self) -> bool:
        """Tell whether the state's `recommend` is what `best_action` returns."""
        return is_ours(type(self).best_action) and hasattr(self.new_state(1), "recommend")

    def playable_state(self, runs: int) -> Algorithm:
        """Return `new_state` for a kernel to play: a user's choices are checked on the way."""
        return checked(self, self.new_state(runs))

    def on_problem(self, problem: Problem) -> Self:
        """Return an agent with these options, built anew since defaults depend on the problem."""
        if problem is self.problem:
            return self
        original = type(self)(self.problem, **self.options)
        edited = {
            name: getattr(self, name)
            for name in list(inspect.signature(type(self).__init__).parameters)[2:]
            if isinstance(getattr(self, name, None), int | float | str)
            and getattr(self, name) != getattr(original, name, None)
        }
        return type(self)(problem, **self.options | edited)

    def bytes_per_run(self) -> int:
        """Return the memory that one more run adds to the algorithm's state."""
        return bytes_in(self.new_state(2)) - bytes_in(self.new_state(1))

    def __repr__(self) -> str:
        options = ", ".join(f"{key}={value!r}" for key, value in self.options.items())
        return f"{type(self).__name__}({options})"

    def _algorithm(self) -> "Agent":
        """Return the agent whose state this one plays."""
        return self

    def _started(self) -> Run:
        if self._run is None:
            self.reset()
        return self._run  # type: ignore[return-value]

    def _propose(self) -> tuple[Any, int]:
        if self._played >= self.problem.horizon:
            raise InputError(
                f"All {self.problem.horizon:,} rounds of the horizon are played. Call the agent's "
                "reset() for a new episode, or best_action() for its recommendation."
            )
        run = self._run or self._started()
        turns = run.playing
        shots = run.propose(turns, 0)
        return (turns.actions.item(0) if self._is_finite else turns.actions[0].copy()), shots

    def _is_proposed_ket(self, action: Any) -> bool:
        """Tell whether `action` is the agent's own, whose full check would outlast the round."""
        return (
            type(action) is np.ndarray
            and action.dtype is FLOAT32
            and action.strides == (4,)
            and action.tobytes() == self._started().turns.actions.tobytes()
        )

    def _absorb(self, action: Any, reward: Any, count: int) -> int:
        """Learn `count` shots with one reward, and return the index of that outcome."""
        run = self._run or self._started()
        value = reward if type(reward) is float else as_reward(reward)
        outcome = run.absorb_reward(run.playing, run.ledger.book, action, value, count)
        if outcome < 0:
            if outcome == LEDGER_FULL:
                run.ledger.thin()
                return self._absorb(action, reward, count)
            possible = ", ".join(f"{r:.6g}" for r in self.problem.arms.outcomes(action))
            raise InputError(
                f"That action cannot give the reward {reward!r}: its outcomes are {possible}. "
                "Pass single, unscaled rewards; totals go in tell(action, counts=...)."
            )
        self._played += count
        return outcome
