"""What kernels ask of an agent."""

from typing import Any, Protocol


class Algorithm(Protocol):
    """A `@compiled` NamedTuple of arrays with a leading run axis.

    An action is an arm's number, or on Rank1 an array of a ket's real, then imaginary parts.
    """

    def start(self, run: int, key: Any) -> None:
        """Forget everything. `key`, a uint64, begins the run's random stream."""

    def choose(self, run: int, rounds_played: int) -> tuple[Any, int]:
        """Return an action, and how many shots of it to take."""

    def learn(self, run: int, action: Any, outcome: int, count: int) -> None:
        """Take in `count` shots that gave the outcome with this index."""


class Recommender(Algorithm, Protocol):
    def recommend(self, run: int) -> Any:
        """Return the action that looks best, and change no later choice."""
