import copy
import json
import os
import subprocess
import sys
from pathlib import Path

import gymnasium as gym
import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from batch_play import AGENTS_ON_PROBLEMS, Source, assert_same_state, play, rewrite, started
from qbandit_agents import MOSS, UCB, Agent
from qbandit_agents.per_arm.moss import MOSSRule
from qbandit_gym import InputError, make_problem


@pytest.fixture
def path(tmp_path):
    agent = started("ucb", "PauliMixed")
    play(agent, Source(agent.problem), 10)
    agent.save(tmp_path / "agent.npz")
    return tmp_path / "agent.npz"


def test_every_agent_goes_on_in_another_process_with_the_same_choices(tmp_path):
    expected = {}
    for name, env_id in AGENTS_ON_PROBLEMS:
        agent = started(name, env_id)
        play(agent, Source(agent.problem), 12)
        agent.ask()
        agent.save(tmp_path / f"{name} on {env_id}")
        expected[f"{name} on {env_id}"] = play(agent, Source(agent.problem, 1), 40)
    script = (
        "import json, os\n"
        "from batch_play import Source, play\n"
        "from agents import Agent\n"
        "agents = {name: Agent.load(name) for name in os.listdir()}\n"
        "print(json.dumps({n: play(a, Source(a.problem, 1), 40) for n, a in agents.items()}))"
    )
    env = os.environ | {"PYTHONPATH": str(Path(__file__).parents[2])}
    output = subprocess.check_output([sys.executable, "-c", script], cwd=tmp_path, env=env)
    assert json.loads(output) == json.loads(json.dumps(expected))


@pytest.mark.parametrize(("name", "env_id"), AGENTS_ON_PROBLEMS)
def test_loading_replaces_what_an_agent_knew(name, env_id, tmp_path):
    saved, other = started(name, env_id), started(name, env_id)
    play(saved, Source(saved.problem), 12)
    play(other, Source(other.problem, 5), 30)
    saved.save(tmp_path / "a")
    assert other.load(tmp_path / "a") is other
    assert_same_state(other, saved)
    assert play(other, Source(other.problem), 20) == play(saved, Source(saved.problem), 20)


@pytest.mark.parametrize(
    ("env_id", "options"),
    [
        ("PauliPure", {"paulis": ["-XY", "ZI"], "readout_error": (0.01, 0.02)}),
        ("ProjectorsMixed", {"dim": 3, "rank": 2, "arm_seed": 5, "depolarizing": 0.1}),
        ("ObservablesMixed", {"observables": ["y", 1e-9 * np.diag([1, 3])], "horizon": 77}),
    ],
)
def test_the_file_brings_its_problem_and_options_but_no_hidden_state(env_id, options, tmp_path):
    problem = make_problem(env_id, **options)
    UCB(problem, sigma=np.float32(0.5)).save(tmp_path / "a")
    agent = Agent.load(str(tmp_path / "a"))
    assert repr(agent) == "UCB(sigma=0.5)"
    for field in ("horizon", "rank", "depolarizing", "readout_error"):
        assert getattr(agent.problem, field) == getattr(problem, field)
    assert agent.problem.arms.labels == problem.arms.labels
    np.testing.assert_array_equal(agent.problem.arms.features(), problem.arms.features())


def test_a_class_loads_on_its_own_or_on_a_given_environment(path):
    env = gym.make("qbandit/PauliMixed-v0", horizon=10_000)
    assert UCB.load(path).rounds_left == 10_000 - 20
    assert UCB.load(path, env).problem is env.unwrapped.problem
    assert UCB(env, sigma=1).load(path).rounds_left == 10_000 - 20  # the default, spelt out


def test_a_users_subclass_loads_by_its_class_alone(tmp_path):
    class Timid(UCB):
        def __init__(self, problem, *, courage):
            super().__init__(problem, sigma=courage)

    Timid(make_problem("PauliMixed"), courage=0.25).save(tmp_path / "a")
    assert Timid.load(tmp_path / "a").sigma == 0.25
    with pytest.raises(InputError, match="'Timid', which is not installed"):
        Agent.load(tmp_path / "a")
    with pytest.raises(InputError, match="'Timid', not 'ucb'"):
        UCB.load(tmp_path / "a")


@pytest.mark.parametrize(
    ("agent_class", "env_id", "changes", "options", "message"),
    [
        (MOSS, "PauliMixed", {}, {}, "holds the agent 'ucb', not 'moss'"),
        (UCB, "PauliMixed", {}, {"sigma": 0.5}, "sigma=1.0, but this agent has sigma=0.5"),
        (UCB, "PauliMixed", {"horizon": 5}, {}, "horizon=10000, but this agent has horizon=5"),
        (UCB, "PauliMixed", {"depolarizing": 0.1}, {}, "depolarizing"),
        (UCB, "PauliMixed", {"paulis": list("ZYX")}, {}, "arms differ"),
        (UCB, "PauliMixed", {"paulis": ["X", "-Y", "Z"]}, {}, "arms differ"),
        (UCB, "PauliPure", {}, {}, "rank"),
        (UCB, "ProjectorsMixed", {"n_arms": 3}, {}, "arms='Pauli'"),
    ],
)
def test_the_wrong_agent_is_told_why_and_left_alone(
    path, agent_class, env_id, changes, options, message
):
    agent = agent_class(make_problem(env_id, **{"horizon": 10_000} | changes), **options)
    agent.tell(0, [1])
    before = copy.deepcopy(agent)
    with pytest.raises(InputError, match=message):
        agent.load(path)
    assert_same_state(agent, before)


@pytest.mark.parametrize(("unit", "shift"), [(1e-24, 0), (1, 1e9)])
def test_other_observables_are_noticed_in_any_units(unit, shift, tmp_path):
    def agent(*diagonals):
        matrices = [unit * np.diag(diagonal) + shift * np.eye(2) for diagonal in diagonals]
        return UCB(make_problem("ObservablesMixed", observables=matrices))

    agent([0, 1], [1, 0]).save(tmp_path / "a")
    with pytest.raises(InputError, match="arms differ"):
        agent([1, 0], [0, 1]).load(tmp_path / "a")


TABLE = "state/tallies/table"


@pytest.mark.parametrize(
    ("edit", "message"),
    [
        (lambda h, a: h.update(version=3, written_by="9.0"), "9.0.*Upgrade"),
        (lambda h, a: h["problem"].update(horizon=5), "changed after it was saved"),
        (lambda h, a: a["state/indices/ties/order"].fill(99), "changed after it was saved"),
        (lambda h, a: a["ledger/counts"].fill(1), "changed after it was saved"),
        (lambda h, a: a.update({TABLE: np.array([print])}), "damaged"),
        (lambda h, a: a.pop(TABLE), "damaged"),
        (lambda h, a: h.pop("checksum"), "damaged"),
        (lambda h, a: h.pop("fields"), "damaged"),
        (lambda h, a: h.update(version=1, agent="os:getcwd"), "not installed"),
        (lambda h, a: h.update(version=1, options={"warmup": 3}), "warmup"),
    ],
)
def test_an_edited_file_is_refused(path, edit, message):
    rewrite(path, lambda header, arrays: None)
    Agent.load(path)
    rewrite(path, edit)
    with pytest.raises(InputError, match=message):
        Agent.load(path)


@pytest.mark.parametrize(
    "change",
    [
        lambda state: state._replace(rule=state.rule._replace(width=3.0)),
        lambda state: state._replace(rule=MOSSRule(100.0, 4.0)),
    ],
    ids=["constant", "fields"],
)
def test_another_layout_is_learned_anew_and_never_misread(path, change, monkeypatch):
    new_state, saved = UCB.new_state, Agent.load(path)
    monkeypatch.setattr(UCB, "new_state", lambda self, runs: change(new_state(self, runs)))
    agent = Agent.load(path)
    np.testing.assert_array_equal(agent.state.tallies.table, saved.state.tallies.table)
    assert (agent.state.indices.nodes != saved.state.indices.nodes).any()


def test_a_default_that_has_changed_keeps_its_saved_value(path, monkeypatch):
    monkeypatch.setitem(UCB.__init__.__kwdefaults__, "sigma", 2.0)
    assert Agent.load(path).sigma == 1.0


def test_a_damaged_file_is_refused_unless_the_damage_is_harmless(path):
    whole, original = path.read_bytes(), Agent.load(path)

    @given(st.integers(0, len(whole) - 1), st.integers(1, 255), st.booleans())
    def check(position, flips, is_cut):
        rest = bytes([whole[position] ^ flips]) + whole[position + 1 :]
        path.write_bytes(whole[:position] + (b"" if is_cut else rest))
        try:
            agent = Agent.load(path)
        except InputError as error:
            assert "damaged" in str(error)  # noqa: PT017
        else:
            assert not is_cut
            assert_same_state(agent, original)

    check()


def test_other_files_are_refused(tmp_path):
    np.savez(tmp_path / "arrays.npz", a=np.ones(3))
    with pytest.raises(InputError, match="not a file from an agent's save"):
        Agent.load(tmp_path / "arrays.npz")
    with pytest.raises(FileNotFoundError):
        Agent.load(tmp_path / "absent.npz")


def test_a_failed_save_keeps_the_earlier_file(path, monkeypatch):
    def disk_full(*args, **options):
        raise OSError("No space left on device")

    whole, agent = path.read_bytes(), Agent.load(path)
    agent.tell(0, [1])
    monkeypatch.setattr(np, "save", disk_full)
    with pytest.raises(OSError, match="No space"):
        agent.save(path)
    assert path.read_bytes() == whole and list(path.parent.iterdir()) == [path]


def test_paths_are_taken_as_typed(tmp_path, monkeypatch):
    monkeypatch.setenv("HOME", str(tmp_path))
    agent = started("ucb", "PauliMixed")
    agent.save("~/new folder/monday.agent")
    assert os.listdir(tmp_path / "new folder") == ["monday.agent"]
    assert_same_state(Agent.load("~/new folder/monday.agent"), agent)
    with pytest.raises(InputError, match="is a folder"):
        agent.save(tmp_path)
