"""Files and Driver folders that version 0.1.0 wrote, and files of algorithms that have changed."""

import json
import runpy
import shutil
import zipfile
from pathlib import Path

import numpy as np
import pytest

from batch_play import Source, assert_same_state, play, rewrite, started
from qbandit_agents import Agent, Auto, Thompson, auto
from qbandit_gym import InputError
from qbandit_gym.lab import Driver

RELEASE = Path(__file__).parents[1] / "release_0.1.0"
WRITER = runpy.run_path(str(RELEASE / "write.py"))
EXPECTED = json.loads(zipfile.Path(RELEASE / "saved.zip", "expected.json").read_text())
SIZES = {"min_shots": 8, "max_shots": 20}
CHANGED_SINCE = ("auto", "bayes-index", "posterior")


@pytest.fixture(scope="module")
def files(tmp_path_factory):
    folder = tmp_path_factory.mktemp("release")
    shutil.unpack_archive(RELEASE / "saved.zip", folder)
    return folder


def shots_in(jobs):
    return sum(count for _, counts in jobs for _, count in counts)


def assert_ledger_holds(agent, jobs):
    """Compare, for each reward, the sum of the observables that gave it."""
    arms, ledger, sums = agent.problem.arms, agent._ledger, {}
    for action, counts in jobs:
        for reward, count in counts:
            sums[reward] = sums.get(reward, 0) + count * arms.matrix(action)
    for action, counts in zip(ledger.actions, ledger.counts):
        for reward, count in zip(arms.outcomes(action), counts):
            sums[reward] = sums.get(reward, 0) - count * arms.matrix(action)
    assert max(abs(total).max() for total in sums.values()) < 1e-3


@pytest.mark.parametrize("key", EXPECTED)
def test_a_file_of_the_release_opens_with_all_it_holds_and_goes_on(key, files, tmp_path):
    Agent.load(files / f"{key}.npz").save(tmp_path / "again")
    agent, expected = Agent.load(tmp_path / "again"), EXPECTED[key]
    played = shots_in(expected["jobs"])
    assert agent.rounds_left == 10_000 - played
    action, shots = agent.ask()
    assert [np.asarray(action).tolist(), shots] == expected["asked"]
    assert agent._ledger.counts.sum() + agent._ledger.unlisted == played
    if agent.name in (*CHANGED_SINCE, "thompson") or key.endswith("Pauli"):
        assert not agent._ledger.unlisted or key == "auto on Large"
    if not agent._ledger.unlisted and "Pooled" not in key:
        assert_ledger_holds(agent, expected["jobs"])
    if expected["best"] is not None:
        best, then = (agent.problem.arms.matrix(a) for a in (agent.best_action(), expected["best"]))
        assert agent.name in CHANGED_SINCE or abs(best - then).max() < 1e-6
    later = WRITER["log_of"](Driver(agent, WRITER["source"](2), **SIZES).run(25))
    assert len(later) == 25
    if agent.name not in CHANGED_SINCE or key == "auto on Large":
        for (action, counts), (then, counts_then) in zip(later, expected["later"]):
            np.testing.assert_allclose(action, then, atol=1e-5)
            np.testing.assert_allclose(counts, counts_then)


@pytest.mark.parametrize("key", [key for key in EXPECTED if key.startswith("auto")])
def test_a_drivers_folder_of_the_release_resumes(key, files):
    folder = files / f"folder of {key}"
    agent = Auto(Agent.load(folder / "agent.npz").problem)
    driver = Driver(agent, WRITER["source"](2), folder=folder, **SIZES)
    assert driver.shots == shots_in(EXPECTED[key]["jobs"]) == 10_000 - agent.rounds_left
    driver.run(5)
    assert len(Driver(Auto(agent.problem), print, folder=folder).jobs) == 45


def test_pooled_settings_keep_their_shots_and_their_mean(files):
    agent, jobs = (
        Agent.load(files / "posterior on Pooled.npz"),
        EXPECTED["posterior on Pooled"]["jobs"],
    )
    arms, ledger = agent.problem.arms, agent._ledger
    told = sum(shots_in([job]) * arms.matrix(job[0]) for job in jobs)
    kept = sum(n * arms.matrix(a) for a, n in zip(ledger.actions, ledger.counts.sum(axis=1)))
    assert len(ledger.counts) > 24 and abs(told - kept).max() < 0.005 * shots_in(jobs)


@pytest.mark.parametrize("key", ["thompson on Observables", "ucb on Pauli", "posterior on Qutrit"])
def test_a_changed_algorithm_learns_an_old_file_anew(key, files, monkeypatch):
    old = Agent.load(files / f"{key}.npz")
    monkeypatch.setattr(type(old), "state_version", 99)
    agent, told = Agent.load(files / f"{key}.npz"), type(old)(old.problem)
    told.reset(seed=3)
    for action, counts in zip(old._ledger.actions, old._ledger.counts):
        told.tell(action, counts=dict(zip(old.problem.arms.outcomes(action), counts)))
    assert_same_state(agent, told)
    np.testing.assert_equal(agent.ask(), old.ask())


def test_auto_tells_its_data_to_whatever_it_picks_now(files, monkeypatch):
    monkeypatch.setattr(auto, "_best_agent", Thompson)
    agent = Agent.load(files / "auto on Pauli.npz")
    np.testing.assert_array_equal(agent.state.arms.weights[0], agent._ledger.counts + 1)
    assert_ledger_holds(agent, EXPECTED["auto on Pauli"]["jobs"])


def test_a_changed_algorithm_refuses_a_file_whose_data_it_would_lose(files, monkeypatch):
    monkeypatch.setattr(Agent, "state_version", 99)
    with pytest.raises(InputError, match="another meaning"):
        Agent.load(files / "linucb on Projectors.npz")


@pytest.mark.parametrize("env_id", ["PauliMixed", "Rank1Pure"])
def test_a_new_file_outlives_a_change_of_any_algorithm(env_id, tmp_path, monkeypatch):
    agent = started("linucb", env_id)
    play(agent, Source(agent.problem), 30)
    asked = agent.ask()
    agent.save(tmp_path / "a")
    monkeypatch.setattr(Agent, "state_version", 99)
    loaded = Agent.load(tmp_path / "a")
    np.testing.assert_equal((loaded.ask(), loaded.rounds_left), (asked, agent.rounds_left))
    np.testing.assert_allclose(loaded.best_action(), agent.best_action(), atol=1e-6)
    np.testing.assert_array_equal(loaded._ledger.counts, agent._ledger.counts)


@pytest.mark.parametrize("value", [-7, 10**6])
@pytest.mark.parametrize(
    ("key", "name"),
    [
        ("ucb on Pauli", "actions"),
        ("thompson on Pauli", "state/contenders"),
        ("thompson on Pauli", "state/n_contenders"),
        ("thompson on Pauli", "state/hazards/nodes"),
        ("phased-elimination on Pauli", "state/next_arms"),
        ("pls on Rank1", "state/next_settings"),
        ("posterior on Rank1", "state/history/sizes"),
        ("posterior on Pauli", "state/counts"),
    ],
)
def test_an_edited_index_is_refused(key, name, value, files, tmp_path):
    path = shutil.copy(files / f"{key}.npz", tmp_path)
    rewrite(path, lambda header, arrays: arrays[name].fill(value))
    with pytest.raises(InputError, match="damaged"):
        Agent.load(path)


def test_an_edited_tournament_cannot_name_an_arm_that_does_not_exist(files, tmp_path):
    path = shutil.copy(files / "ucb on Pauli.npz", tmp_path)
    rewrite(path, lambda header, arrays: arrays["state/indices/nodes"].fill(2**40))
    assert {action for action, _ in play(Agent.load(path), lambda *_: [1], 30)} <= set(range(6))
