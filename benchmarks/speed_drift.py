"""What a moving state costs, beside a still one: python benchmarks/speed_drift.py"""

import interfaces
import qbandit_gym
from timing import best_seconds, duration, print_table, use_one_core, verdict

IDS = ("PauliPure", "PauliMixed", "Rank1Pure", "Rank1Mixed")
MOTIONS = ({"drift": 1e-6}, {"drift": 1e-4}, {"drift": 1e-2}, {"jumps": 1e-2})


def ratios(measure, limit):
    for name in IDS:
        options = ({}, *MOTIONS)
        turns = [[measure(name, **each) for each in options] for _ in range(3)]
        still, *moving = map(min, zip(*turns))
        cells = [f"{t / still:.2f} ({verdict(t / still, at_most=limit)})" for t in moving]
        yield name, duration(still), *cells


def vector_step(name, **options):
    return interfaces.vector_step(name, 1024, **options)


def simulations():
    """A million moving rounds of an agent with batches, beside 10^8 still rounds of ucb."""

    def seconds(name, agent, **options):
        return best_seconds(lambda: qbandit_gym.simulate(name, agent, workers=1, **options), 3)

    ucb = seconds("PauliPure", "ucb", runs=100, horizon=10**6)
    for name in IDS:
        agent = "pls" if name.startswith("Rank1") else "phased-elimination"
        each = [
            seconds(name, agent, runs=1, horizon=10**6, **options) for options in ({}, *MOTIONS)
        ]
        yield f"{name}, {agent}", *(f"{duration(t)} ({t / ucb:.1%})" for t in each)


if __name__ == "__main__":
    use_one_core()
    header = ["Id", "Still", *(f"{k}={v:g}" for motion in MOTIONS for k, v in motion.items())]
    print_table("A step through gymnasium.make", header, ratios(interfaces.step, 1.3))
    print_table("A step in a vector of 1,024", header, ratios(vector_step, 3))
    print_table("10^6 rounds, and their share of 10^8 of ucb", header, simulations())
