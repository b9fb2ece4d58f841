import copy

import numpy as np
from hypothesis import given
from hypothesis import strategies as st

from batch_play import started
from qbandit_agents.base.ledger import MOST_RECORDS


@given(st.lists(st.tuples(st.integers(0, 2), st.integers(0, 1), st.integers(0, 10**10))))
def test_finite_arms_count_every_shot_since_the_reset(batches):
    agent, expected = started("ucb", "PauliMixed", 10**12), np.zeros((3, 2))
    agent.update(0, 1.0)
    agent.reset()
    for arm, outcome, count in batches:
        agent.tell(arm, counts={2 * outcome - 1: count})
        expected[arm, outcome] += count
    np.testing.assert_array_equal(agent._ledger.counts, expected)


def test_a_stretch_of_one_ket_is_one_record():
    agent = started("random", "Rank1Pure")
    for action, rewards in [([1, 0, 0, 0], [1, 1, 0]), ([1, 0, 0, 0], [1]), ([0, 1, 0, 0], [0])]:
        agent.tell(action, rewards)
    agent = copy.deepcopy(agent)
    agent.update([1, 0, 0, 0], 0)
    ledger = agent._ledger
    assert ledger.counts.tolist() == [[1, 3], [1, 0], [1, 0]]
    assert ledger.first_rounds.tolist() == [0, 4, 5] and ledger.actions[:, 0].tolist() == [1, 0, 1]


def test_a_full_ledger_keeps_the_newest_the_heaviest_and_a_sample_of_all_times():
    agent, rounds = started("random", "Rank1Pure", 10**12), 8 * MOST_RECORDS
    agent.tell([0, 1, 0, 0], counts={0: 2, 1: 3})
    for _ in range(rounds):
        agent.update(agent.act(), 1.0)
    ledger, newest = agent._ledger, MOST_RECORDS // 4
    assert len(ledger.counts) <= MOST_RECORDS and ledger.counts[0].tolist() == [2, 3]
    assert (np.diff(ledger.first_rounds) > 0).all()
    assert ledger.first_rounds[-newest:].tolist() == list(range(5 + rounds - newest, 5 + rounds))
    assert np.histogram(ledger.first_rounds, 8)[0].min() > 100


def test_a_list_of_settings_that_is_cycled_loses_no_shot():
    agent, actions = started("random", "Rank1Pure", 10**12), np.eye(4, dtype=np.float32)[:3]
    for turn in range(3 * MOST_RECORDS):
        agent.update(actions[turn % 3], float(turn % 3 == 1))
    totals = agent._ledger.actions[:, :3].T @ agent._ledger.counts
    np.testing.assert_array_equal(totals / MOST_RECORDS, [[1, 0], [0, 1], [1, 0]])
