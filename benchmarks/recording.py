"""What `record=` adds to a round of `simulate`, and our share of a round of a `BatchAgent`."""

import functools

import numpy as np

import qbandit_gym
from timing import best_seconds, duration, print_table, use_one_core

RECORDS = (["actions", "rewards"], ["counts"], ["simple_regret"], ["observations"])


def a_round(env, agent, runs, horizon, record=None, **options):
    options |= {"horizon": horizon, "workers": 1, "record": record}
    job = functools.partial(qbandit_gym.simulate, env, agent, runs, **options)
    return best_seconds(job) / (runs * horizon)


def recording_rows():
    for runs, horizon in (1000, 1000), (256, 4096), (100, 10_000):
        bare, *others = (
            a_round("PauliPure", "ucb", runs, horizon, record, n_qubits=2)
            for record in (None, *RECORDS)
        )
        yield f"{runs:,} × {horizon:,}", duration(bare), *(f"{t / bare:.2f}×" for t in others)


def idle_agent(actions):
    class Idle(qbandit_gym.BatchAgent):
        def reset(self, seeds): ...
        def update(self, actions, rewards): ...

        def act(self):
            return actions

    return Idle


def batch_rows():
    for env, actions, options in (
        ("PauliPure", np.arange(256) % 15, {"n_qubits": 2}),
        ("Rank1Pure", np.ones((256, 4), np.float32), {}),
        ("Rank1Pure", np.ones((256, 4)), {}),
    ):
        times = (a_round(env, idle_agent(actions), 256, n, **options) for n in (1000, 10_000))
        yield f"{env}, {actions.dtype}", *map(duration, times)


if __name__ == "__main__":
    use_one_core()
    header = ["Runs × rounds", "No record", *map(", ".join, RECORDS)]
    print_table("ucb on 15 arms", header, recording_rows())
    header = ["Actions", "1,000 rounds", "10,000 rounds"]
    print_table("A BatchAgent that does nothing, for each of 256 runs", header, batch_rows())
