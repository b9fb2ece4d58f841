import csv
import importlib
import json
import os
import subprocess
import sys

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

import qbandit_gym
from qbandit_gym import InputError, load, simulate
from qbandit_gym.play.workers.identity import code_of
from qbandit_gym.sweeps.account import SweepWarning
from qbandit_gym.sweeps.run import scheduling
from qbandit_gym.sweeps.store.folder import Folder
from qbandit_gym.sweeps.store.pieces import DamagedPiece, read_piece


@pytest.fixture(autouse=True)
def pieces_do_not_depend_on_the_clock(monkeypatch):
    monkeypatch.setattr(scheduling, "_SECONDS_TO_TIME", 1e6)
    monkeypatch.setattr(scheduling, "SECONDS_A_PIECE", 1e6)


@pytest.fixture
def small_pieces(monkeypatch):
    monkeypatch.setattr(scheduling, "_MAX_RUNS_A_PIECE", 2)


@pytest.mark.parametrize(
    ("env", "agent"), [("PauliPure", "ucb"), ("PauliPure", "dice:Dice"), ("Rank1Pure", "random")]
)
def test_pieces_join_into_what_simulate_gives(desk, small_pieces, env, agent):
    desk.sweep(env=env, agents=[agent], runs=7, seed=3, horizon=400)
    direct = simulate(env, agent, 7, seed=3, horizon=400, workers=1)
    runs, rounds = load("out"), load("out", per="round")
    assert len(desk.pieces()) >= 4
    assert runs.run.tolist() == list(range(7))
    np.testing.assert_array_equal(runs.seed, direct.seeds)
    np.testing.assert_array_equal(runs.regret, direct.regret[:, -1])
    np.testing.assert_array_equal(runs.rounds[6], direct.rounds)
    np.testing.assert_array_equal(np.stack(runs.regret_curve), direct.regret)
    table = rounds.pivot(index="run", columns="round", values="regret")
    np.testing.assert_array_equal(table, direct.regret)
    if direct.trace_regret is not None:
        np.testing.assert_array_equal(np.stack(runs.trace_regret_curve), direct.trace_regret)


def test_a_run_that_outlasts_a_piece_is_saved_by_itself(desk, monkeypatch):
    monkeypatch.setattr(scheduling, "_SECONDS_TO_TIME", 0)
    monkeypatch.setattr(scheduling, "SECONDS_A_PIECE", 0)
    desk.sweep(runs=3)
    assert [path.stem for path in desk.pieces()] == ["runs-0-0", "runs-1-1", "runs-2-2"]


def test_a_piece_is_plain_numpy_and_json(desk):
    desk.sweep(n_qubits=1, seed=4, agents=["ucb(sigma=0.5)"])
    (path,) = desk.pieces()
    with np.load(path, allow_pickle=False) as piece:
        about = json.loads(piece["about.json"])
        assert piece["regret"].shape == (len(piece["seeds"]), len(piece["rounds"])) == (6, 20)
    assert (about["options"], about["agent_options"]) == ({"n_qubits": 1}, {"sigma": 0.5})
    assert (about["seed"], about["libraries"]["numpy"]) == (4, np.__version__)


def test_more_runs_and_agents_extend_a_study(desk):
    desk.sweep()
    before = desk.pieces()
    assert desk.sweep().new_runs == 0
    assert desk.sweep(runs=10, agents=["dice:Dice", "ucb"]).new_runs == 4 + 10
    assert before.items() <= desk.pieces().items()
    desk.sweep("at-once", runs=10, agents=["dice:Dice", "ucb"])
    desk.assert_same("out", "at-once")
    assert desk.sweep(runs=3, agents={"renamed": "UCB"}).new_runs == 0
    assert load("out").run.tolist() == [0, 1, 2]


def test_one_agent_under_two_labels_is_played_once(desk, small_pieces):
    assert desk.sweep(agents={"a": "ucb", "b": "ucb"}).new_runs == 6
    assert load("out", agent="a").regret.tolist() == load("out", agent="b").regret.tolist()


@pytest.mark.parametrize(
    "change",
    [{"seed": 1}, {"horizon": 21}, {"depolarizing": 0.5}, {"agents": {"A": "ucb(sigma=0)"}}],
)
def test_changed_settings_neither_mix_nor_overwrite(desk, change):
    study = {"agents": {"A": "ucb"}}
    desk.sweep(**study)
    before, old = desk.pieces(), load("out")
    outcome = desk.sweep(**study | change)
    assert (outcome.new_runs, outcome.earlier_cells) == (6, 1)
    assert before.items() <= desk.pieces().items()
    desk.sweep("fresh", **study | change)
    desk.assert_same("out", "fresh")
    assert load("out", earlier=True, current=False).regret.tolist() == old.regret.tolist()
    assert desk.sweep(**study).new_runs == 0


FIXED = """
import dice
class Fixed(dice.Dice):
    def act(self):
        from tools import choice
        return choice.ARM
"""


def test_an_edit_to_any_file_that_an_agent_imports_is_other_code(desk):
    desk.write("fixed.py", FIXED)
    desk.write("tools/choice.py", "ARM = 0")
    study = {"agents": ["fixed:Fixed"], "state": [1, 0]}
    desk.sweep(**study)
    assert set(load("out").regret) == {20}
    desk.write("unrelated.py", "ARM = 1")
    assert desk.sweep(**study).new_runs == 0

    desk.write("tools/choice.py", "ARM = 2  # Z")
    with pytest.raises(InputError, match=r"choice\.py was edited after Python imported it"):
        desk.sweep(**study)
    importlib.reload(sys.modules["tools.choice"])
    desk.sweep(**study)
    assert set(load("out").regret) == {0}
    assert set(load("out", earlier=True).regret) == {0, 20}


SCRIPT = """
import functools, numpy as np
ARM = {arm}
RUNS = {runs}
def pick():
    return ARM if "a" in {{"a", "b", "c"}} else 0
class Agent:
    weights = np.ones(2)
    def __init__(self, problem): super().__init__()
    @property
    def arm(self): return pick()
    def act(self): return self.arm
subjects = [Agent, lambda problem: Agent(problem), functools.partial(Agent), Agent(None)]
"""


def test_code_from_a_script_is_known_by_what_it_does():
    def digests(**values):
        namespace = {"__name__": "__main__"}
        exec(SCRIPT.format(**values), namespace)
        return [code_of(subject).digest for subject in namespace["subjects"]]

    assert digests(arm=0, runs=5) == digests(arm=0, runs=50)
    assert len({*digests(arm=0, runs=5), *digests(arm=1, runs=5)}) == 8


def test_code_has_the_same_digest_in_another_process():
    script = SCRIPT.format(arm=0, runs=5) + (
        "from qbandit_agents import UCB\n"
        "from qbandit_gym import make_problem\n"
        "from qbandit_gym.play.workers.identity import code_of\n"
        "subjects += [UCB(make_problem('PauliPure')), functools.partial(UCB, sigma=2)]\n"
        "print(*(code_of(subject).digest for subject in subjects))"
    )
    first, second = (
        subprocess.check_output(
            [sys.executable, "-c", script], env=os.environ | {"PYTHONHASHSEED": seed}
        )
        for seed in "12"
    )
    assert first == second and len(set(first.split())) == 6


LEARNER = """
trials = []
class Learner:
    plays_runs_apart = False
    def __init__(self, problem): pass
    def play_trial(self, trial, workers):
        trials.append(trial)
        trial.scores.regret.T[:] = range(len(trial.seeds))  # each run's place in the batch
"""


def test_a_learner_trains_once_and_arms_are_built_once(desk, small_pieces):
    desk.write("learner.py", LEARNER)
    desk.sweep(agents=["learner:Learner"], horizon=[10, 20])
    short, long = sys.modules["learner"].trials
    assert len(short.seeds) == len(long.seeds) == 6
    assert short.task.problem.arms is long.task.problem.arms
    sys.modules["learner"].trials.clear()  # the learner reads it, so it counts as code
    assert desk.sweep(agents=["learner:Learner"], runs=9).new_runs == 3
    assert load("out").regret.tolist() == list(range(9))


def test_pairs_that_cannot_play_are_listed(desk):
    desk.write("wrap.py", "from qbandit_agents import UCB\ndef make(p): return UCB(p, sigma=2)")
    outcome = desk.sweep(env=["PauliPure", "Rank1Pure"], agents=["ucb", "wrap:make"])
    assert "Skipped ucb on Rank1Pure, horizon=20: it needs a finite list of arms." in str(outcome)
    with open("out/skipped.csv") as file:
        assert [row["agent"] for row in csv.DictReader(file)] == ["ucb", "wrap:make"]
    assert set(load("out").env) == {"PauliPure"}


def test_an_agent_that_raises_costs_no_other_result(desk, command):
    desk.write("s.toml", 'env = "PauliPure"\nhorizon = 9\nagents = ["dice:Raises", "ucb"]')
    arguments = "sweep", "s.toml", "--out", "out", "--workers", "1", "--runs", "4"
    status, _, errors = command(*arguments)
    assert status == 1
    assert "FAILED dice:Raises on PauliPure, horizon=9: ZeroDivisionError: no" in errors
    assert load("out", per="cell").status.tolist() == ["failed", "done"]
    (traceback,) = desk.path.glob("out/results/*/failure.txt")
    assert "in act" in traceback.read_text()
    with pytest.warns(SweepWarning, match="1 of the 2 cells lack runs"):
        assert load("out").agent.tolist() == ["ucb"] * 4
    desk.write("mended", "")
    assert command(*arguments)[0] == 0
    assert not traceback.exists()


@pytest.mark.parametrize("damage", ["truncate", "flip", "empty", "swap"])
def test_a_damaged_piece_is_named_and_played_again(desk, small_pieces, damage):
    desk.sweep()
    desk.sweep("whole")
    (path, content), (_, other), *_ = desk.pieces().items()
    at = content.index(b"regret.npy") + 300
    flipped = content[:at] + bytes([content[at] ^ 1]) + content[at + 1 :]
    ruined = {"truncate": content[:-30], "flip": flipped, "empty": b"", "swap": other}
    path.write_bytes(ruined[damage])
    with pytest.raises(InputError, match=f"{path.name} is damaged .*Run the sweep again"):
        load("out")
    outcome = desk.sweep()
    assert outcome.new_runs == 2 and f"{path.name} was damaged" in str(outcome)
    desk.assert_same("out", "whole")


def test_no_changed_byte_gives_other_numbers_or_a_crash(desk):
    desk.sweep(runs=1, horizon=2, agents=["ucb"])
    ((path, content),) = desk.pieces().items()
    whole = read_piece(path)
    for at in range(len(content)):
        path.write_bytes(content[:at] + bytes([content[at] ^ 0x0C]) + content[at + 1 :])
        try:
            piece = read_piece(path)
        except DamagedPiece:
            continue
        assert piece.about == whole.about and (piece.scores.regret == whole.scores.regret).all()


@given(st.lists(st.tuples(st.integers(0, 20), st.integers(1, 6))), st.integers(1, 25))
def test_missing_runs_are_those_that_no_piece_holds(pieces, wanted):
    folder = Folder("unused")
    held = [range(first, first + count) for first, count in sorted(pieces)]
    folder.pieces_of = lambda cell: [(runs, "") for runs in held]
    missing = [run for gap in folder.missing_runs("cell", wanted) for run in gap]
    assert missing == [run for run in range(wanted) if not any(run in runs for runs in held)]


def test_a_folder_that_is_not_ours_to_write_is_left_alone(desk):
    desk.write("theirs/summary.csv", "precious")
    with pytest.raises(InputError, match=r"holds other files, such as summary\.csv"):
        desk.sweep("theirs")
    assert os.listdir("theirs") == ["summary.csv"]
    with pytest.raises(InputError, match="There is no study in theirs"):
        load("theirs")
    with pytest.raises(InputError, match="is a file"):
        desk.sweep("dice.py")

    desk.write("newer/format.json", '{"format": "qbandit-study", "version": 3}')
    for use in (desk.sweep, load, qbandit_gym.report):
        with pytest.raises(InputError, match=r"format version 3.*Upgrade"):
            use("newer")
    assert os.listdir("newer") == ["format.json"]


def test_a_damaged_index_costs_no_result(desk):
    desk.sweep()
    desk.write("out/cells.jsonl", '{"title": "cut sh')
    with pytest.raises(InputError, match=r"cells\.jsonl is missing or damaged"):
        load("out")
    assert desk.sweep().new_runs == 0
    assert len(load("out")) == 6


def test_load_names_what_can_be_chosen(desk):
    desk.sweep(horizon=[5, 10, 20])
    assert load("out", horizon=[5, 20], env="paulipure").horizon.unique().tolist() == [5, 20]
    with pytest.raises(InputError, match=r"No cell has horizon=7. Choose from: \[5, 10, 20\]"):
        load("out", horizon=7)
    with pytest.raises(InputError, match="Did you mean 'agent'"):
        load("out", agnet="ucb")


def test_run_writes_the_same_format_and_adds_to_it(desk, command):
    np.save("ket.npy", [0.6, 0.8j])
    run = [
        "run",
        "PauliPure",
        "--runs",
        "6",
        "--horizon",
        "2e1",
        "--workers",
        "1",
        "--set",
        "state=ket.npy",
    ]
    run += ["--set", "readout_error=0.1,0.2"]
    _, plain, _ = command(*run, "--agents", "ucb")
    status, printed, _ = command(*run, "--agents", "ucb", "--out", "out")
    assert status == 0 and printed.startswith(plain)
    assert (desk.path / "out/regret.png").read_bytes().startswith(b"\x89PNG")
    _, printed, _ = command(*run, "--agents", "random", "--out", "out")
    assert "ucb" not in printed
    assert load("out", per="cell").agent.tolist() == ["ucb", "random"]
    same = desk.sweep(agents=["ucb", "random"], state="ket.npy", readout_error=[[0.1, 0.2]])
    assert same.new_runs == 0


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ("run PauliPure --horizon 1,500", "without commas"),
        ("run PauliPure --set n_qubits", "key=value"),
        ("run PauliPure --set dim=2 --set dim=2", "twice"),
        ("run PauliPure --set n_qubits=1,2 --out out", "whole number"),
        ("run Rank1Pure --agents random,ucb --out out", "finite list of arms"),
        ("sweep study.toml", "--out is missing"),
        ("sweep absent.toml --out out", "No such file"),
        ("sweep standard --out out --ray nowhere", "not HOST:PORT"),
        ("sweep standard --out out --ray auto --workers 2", "clashes"),
        ("report out", "There is no study"),
    ],
)
def test_a_mistaken_command_gets_one_line(desk, command, arguments, message):
    status, _, errors = command(*arguments.split())
    assert (status, errors.count("\n")) == (2, 1) and message in errors
    assert not (desk.path / "out").exists()


def test_a_model_is_known_by_its_weights_in_memory_and_by_its_files_on_disk(desk):
    sb3 = pytest.importorskip("stable_baselines3")
    model = sb3.PPO("MlpPolicy", qbandit_gym.make_sb3_vec("PauliPure", 2), seed=0, device="cpu")
    model.save("model.zip")
    agents = {"live": model, "saved": "model.zip"}
    assert desk.sweep(agents=agents).new_runs == 12
    assert desk.sweep(agents=agents).new_runs == 0
    assert load("out", agent="live").regret.tolist() == load("out", agent="saved").regret.tolist()
    model.policy.action_net.bias.data[0] += 1
    assert desk.sweep(agents=agents).new_runs == 6
    model.save("model.zip")
    assert desk.sweep(agents=agents).new_runs == 6


def test_adding_to_a_study_never_hides_its_runs(desk):
    desk.sweep(runs=9, agents=["ucb"])
    study = {"env": "PauliPure", "horizon": 20, "runs": 4, "agents": ["ucb", "random"]}
    qbandit_gym.sweep(study, "out", workers=1, keep=True)
    assert load("out", per="cell").runs.tolist() == [9, 4]


def test_a_table_that_a_spreadsheet_holds_open_stops_no_sweep(desk, monkeypatch):
    def as_on_windows(source, target, replace=os.replace):
        if str(target).endswith(".csv"):
            raise PermissionError(13, "Access is denied")
        replace(source, target)

    monkeypatch.setattr(os, "replace", as_on_windows)
    assert "summary.csv is out of date. Close it" in str(desk.sweep())
    assert len(load("out")) == 6


def test_counts_and_simple_regret_are_kept_loaded_and_drawn(desk, small_pieces):
    record = ["simple_regret", "counts"]
    study = {"env": ["PauliPure", "Rank1Pure"], "agents": ["random"], "record": record}
    desk.sweep(**study)
    direct = simulate("PauliPure", "random", 6, horizon=20, record=record)
    runs = load("out", env="PauliPure")
    np.testing.assert_array_equal(np.stack(runs.counts), direct.counts)
    np.testing.assert_array_equal(np.stack(runs.simple_regret_curve), direct.simple_regret)
    assert load("out").counts.isna().tolist() == [False] * 6 + [True] * 6
    assert load("out", per="round").simple_regret[:20].tolist() == direct.simple_regret[0].tolist()
    assert load("out", per="cell").simple_regret_mean[0] == direct.mean("simple_regret")
    assert "simple_regret_mean" in (desk.path / "out/summary.csv").read_text()
    page = qbandit_gym.report("out", max_problems=1).read_text("utf-8")
    assert "horizon20-simple_regret.pdf" in page and "horizon20-counts.pdf" in page
    assert desk.sweep(**study | {"record": "counts,simple_regret"}).new_runs == 0
    with pytest.raises(InputError, match="keeps nothing of each round"):
        desk.sweep(record=["actions"])
