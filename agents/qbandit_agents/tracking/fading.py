"""Counts of finite arms that fade as fast as the state is found to move.

Under a random walk, one over the strength of a belief about a mean grows steadily with time, at a
rate that is the same for every observable of a pure state. That rate is called the blur.
"""

from typing import NamedTuple

import numpy as np

from qbandit_agents.tracking.motions import Motions, log_chance, new_motions
from qbandit_gym._compiled import compiled
from qbandit_gym._compiled.hints import keep_small
from qbandit_gym.problems.problem import Problem

MOST_WATCHED = 32
LEAST_PULLS = 8.0  # of an arm that is watched, and of a chunk of its shots that is weighed
CHUNK_SHARE = 0.3  # of the arm's pulls; a chunk ends sooner if it is SURPRISE deviations off
SURPRISE = 1.6
JUMP_MEMORY = 24.0  # shots since a suspected jump; with more it could not follow a second
UNSEEN_JUMPS = 0.3  # the share that leave the watched means as they were
ARM, PULLS, WINS, MEAN, STRENGTH, TIME = range(6)


@compiled
class Fading(NamedTuple):
    """Watches the most pulled arms for motion. Rewards are fractions of each arm's range."""

    counts: np.ndarray  # (runs, arms, outcomes)
    fractions: np.ndarray
    priors: np.ndarray  # (arms, 2): the wins and losses that the class of states stands for
    motions: Motions
    batches: np.ndarray  # (runs, 3): the open batch's arm or -1, its pulls and its wins
    watched: np.ndarray  # (runs, slots, 6): the same for a chunk, then the arm's belief and time
    beliefs: np.ndarray  # (runs, slots, accounts, 2): the wins and losses under each account
    faded_at: np.ndarray
    weighed_at: np.ndarray
    blur_per_drift: float
    decay_per_drift: float

    def start(self, run: int) -> None:
        self.motions.start(run)
        self.faded_at[run] = self.weighed_at[run] = 0.0
        self.batches[run, ARM] = -1.0
        self.forget(run)

    @compiled(inline=False)
    def forget(self, run: int) -> None:
        keep_small()
        for arm in range(self.counts.shape[1]):
            for outcome in range(self.counts.shape[2]):
                self.counts[run, arm, outcome] = 0.0
        for slot in range(self.watched.shape[1]):
            self.watched[run, slot, ARM] = -1.0

    def add(self, run: int, arm: int, outcome: int, count: int) -> None:
        """Add to the open batch. Close that of another arm first."""
        if self.batches[run, ARM] < 0.0:
            self.batches[run, ARM] = arm
            self.batches[run, PULLS] = self.batches[run, WINS] = 0.0
        self.counts[run, arm, outcome] += count
        self.batches[run, PULLS] += count
        self.batches[run, WINS] += count * self.fractions[arm, outcome]

    def totals(self, run: int, arm: int) -> tuple[float, float]:
        pulls = wins = 0.0
        for outcome in range(self.counts.shape[2]):
            pulls += self.counts[run, arm, outcome]
            wins += self.counts[run, arm, outcome] * self.fractions[arm, outcome]
        return pulls, wins

    def longest_batch(self, run: int) -> float:
        """A jump takes several batches of one arm to notice, so these are shorter than a ket's."""
        return 0.25 * self.motions.longest_batch(run)

    def blur(self, run: int) -> float:
        motions = self.motions
        return self.blur_per_drift * motions.rate(run) + UNSEEN_JUMPS * motions.hazard(run)

    @compiled(inline=False)
    def fade(self, run: int) -> None:
        """Bring all counts up to the present."""
        keep_small()
        motions = self.motions
        rounds = motions.clock[run] - self.faded_at[run]
        self.faded_at[run] += rounds
        blur = rounds * self.blur(run)
        decay = self.decay_per_drift * motions.rate(run) + UNSEEN_JUMPS * motions.hazard(run)
        for arm in range(self.counts.shape[1] if blur > 0.0 else 0):
            kept = 1.0 / (1.0 + blur * self.totals(run, arm)[0] + rounds * decay)
            for outcome in range(self.counts.shape[2]):
                count = kept * self.counts[run, arm, outcome]
                self.counts[run, arm, outcome] = count * (count > 1e-12)  # or its inverse overflows

    @compiled(inline=False)
    def close_batch(self, run: int) -> bool:
        """Watch the open batch for motion. If the state has jumped, forget all and say so."""
        batch = self.batches[run]
        arm, batch[ARM] = int(batch[ARM]), -1.0
        if arm < 0:
            return False
        self.motions.clock[run] += batch[PULLS]
        slot = arm % self.watched.shape[1]
        own = self.watched[run, slot]
        if own[ARM] != arm:
            self.adopt(run, arm, slot)
            return False
        own[PULLS] += batch[PULLS]
        own[WINS] += batch[WINS]
        variance = own[PULLS] * own[MEAN] * (1.0 - own[MEAN])
        is_surprising = (own[WINS] - own[PULLS] * own[MEAN]) ** 2 > SURPRISE**2 * variance
        is_full = own[PULLS] >= max(CHUNK_SHARE * own[STRENGTH], LEAST_PULLS)
        return (is_surprising or is_full) and self.weigh(run, slot)

    def adopt(self, run: int, arm: int, slot: int) -> None:
        """Begin to watch an arm, if it has more pulls than the one in its slot."""
        own, beliefs = self.watched[run, slot], self.beliefs[run, slot]
        pulls, wins = self.totals(run, arm)
        least = LEAST_PULLS if self.blur(run) == 0.0 else 0.0
        if pulls >= (self.totals(run, int(own[ARM]))[0] if own[ARM] >= 0.0 else least):
            wins, losses = wins + self.priors[arm, 0], pulls - wins + self.priors[arm, 1]
            for i in range(len(beliefs)):
                beliefs[i, 0], beliefs[i, 1] = wins, losses
            beliefs[-1, 0] = beliefs[-1, 1] = own[WINS] = own[PULLS] = 0.0
            own[ARM], own[TIME] = arm, self.motions.clock[run]
            own[MEAN], own[STRENGTH] = wins / (wins + losses), wins + losses

    @compiled(inline=False)
    def weigh(self, run: int, slot: int) -> bool:
        keep_small()
        motions, own, beliefs = self.motions, self.watched[run, slot], self.beliefs[run, slot]
        weights, wins, losses = motions.weights[run, 0], own[WINS], own[PULLS] - own[WINS]
        now, prior, since = motions.clock[run], self.priors[int(own[ARM])], beliefs[-1]
        rounds, blur = now - self.weighed_at[run], self.blur_per_drift * (now - own[TIME])
        self.weighed_at[run] = own[TIME] = now
        if_earlier = log_chance(wins, losses, prior[0] + since[0], prior[1] + since[1])
        if_now = log_chance(wins, losses, prior[0], prior[1])
        if motions.weigh_jump(run, rounds, if_earlier, if_now):
            for other in range(self.watched.shape[1]):
                self.beliefs[run, other, -1, 0] = self.beliefs[run, other, -1, 1] = 0.0
        kept = min(JUMP_MEMORY / (since[0] + since[1] + own[PULLS]), 1.0)
        since[0], since[1] = kept * (since[0] + wins), kept * (since[1] + losses)
        for i in range(len(motions.rates)):
            kept = 1.0 / (1.0 + blur * motions.rates[i] * (beliefs[i, 0] + beliefs[i, 1]))
            earlier_wins = kept * beliefs[i, 0] + (1.0 - kept) * prior[0]
            earlier_losses = kept * beliefs[i, 1] + (1.0 - kept) * prior[1]
            weights[i] += log_chance(wins, losses, earlier_wins, earlier_losses)
            beliefs[i, 0], beliefs[i, 1] = earlier_wins + wins, earlier_losses + losses
        if motions.settle(run):
            self.forget(run)
            return True
        best, floor = beliefs[motions.leaders[run]], motions.floor(run, rounds)
        for i in range(len(motions.rates)):
            if weights[i] < floor:
                weights[i], beliefs[i, 0], beliefs[i, 1] = floor, best[0], best[1]
        own[WINS] = own[PULLS] = 0.0
        own[MEAN], own[STRENGTH] = best[0] / (best[0] + best[1]), best[0] + best[1]
        return False


def new_fading(
    problem: Problem, fractions: np.ndarray, centres: np.ndarray, squares: np.ndarray, runs: int
) -> Fading:
    """Allocate the counts of arms whose means have these centres and squared lengths."""
    motions, dim = new_motions(problem, runs), problem.dim
    slots = min(len(fractions), MOST_WATCHED)
    length = (dim + 1) / (dim * problem.rank + 1)  # of the class's Bloch vectors, squared
    # A prior that is too weak makes a lucky arm's return to its mean look like motion.
    variances = np.maximum(squares * length / (dim * (dim + 1)), 1e-12)
    flips = (centres * (1 - centres) / variances - 1).clip(2, 16)
    return Fading(
        counts=np.zeros((runs, *fractions.shape)),
        fractions=fractions,
        priors=np.column_stack([flips * centres, flips * (1 - centres)]).clip(0.5),
        motions=motions,
        batches=np.zeros((runs, 3)),
        watched=np.zeros((runs, slots, 6)),
        beliefs=np.zeros((runs, slots, len(motions.rates) + 1, 2)),
        faded_at=np.zeros(runs),
        weighed_at=np.zeros(runs),
        blur_per_drift=2 * length * problem.noise_scale**2 / (dim - 1),
        decay_per_drift=dim / (dim - 1),
    )
