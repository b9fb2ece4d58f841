import os
import signal
import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest

from plain import IDS, kron
from qbandit_gym import compare, make_problem, registry
from qbandit_gym.cli import main

QBANDIT = Path(sys.executable).with_name("qbandit")


def test_list_names_every_id_and_agent(capsys):
    assert main(["list"]) == 0
    lines = [line.split() for line in capsys.readouterr().out.splitlines() if line.startswith(" ")]
    assert {line[0] for line in lines} == {*IDS, *registry.names()}
    assert all(len(line) > 3 for line in lines)


def test_run_prints_the_table_of_compare_and_saves_a_plot(capsys, tmp_path):
    arguments = "run paulipure --agents ucb(sigma=0.5),random --runs 7 --horizon 1e2 --seed 3"
    settings = ["--set", "paulis=xz, -YI", "--plot", str(tmp_path / "regret.png")]
    assert main([*arguments.split(), *settings]) == 0
    study = compare(
        "PauliPure", ["ucb(sigma=0.5)", "random"], 7, 3, horizon=100, paulis=["XZ", "-YI"]
    )
    assert str(study) in capsys.readouterr().out
    assert (tmp_path / "regret.png").read_bytes().startswith(b"\x89PNG")


def test_without_agents_each_that_can_play_does_or_is_named_with_a_reason(capsys):
    assert main(["run", "Rank1Pure", "--runs", "2", "--horizon", "20"]) == 0
    table, _, notes = capsys.readouterr().out.partition("Left out, unless you name them:\n")
    played = {line.split()[0] for line in table.splitlines()[2:]}
    left_out = {name for line in notes.splitlines() for name in line.split(": ")[1].split(", ")}
    assert played ^ left_out == set(registry.names_that_can_play(make_problem("Rank1Pure")))
    assert "posterior" in left_out
    assert {"random", "linucb", "pls", "auto"} <= played and not {"ucb", "ppo"} & played


def test_npy_files_give_states_and_arms(capsys, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    np.save("my state.npy", np.array([[0.6], [0.8j]], np.complex64))
    np.save("both.npy", [kron("Y"), kron("Z")])
    np.save("y.npy", kron("Y"))
    expected = compare("ObservablesPure", "ucb", state=[0.6, 0.8j], observables=["Y", "Z"])
    for observables in ("both.npy", "y.npy,Z", "[{'Y': 1}, [[1, 0], [0, -1]]]"):
        settings = ["--set", "state=my state.npy", "--set", f"observables={observables}"]
        assert main(["run", "ObservablesPure", "--agents", "ucb", *settings]) == 0
        assert str(expected) in capsys.readouterr().out


@pytest.mark.parametrize(
    ("arguments", "cause"),
    [
        ("run", "ENV"),
        ("rn PauliPure", "No such command"),
        ("run PauliPur", "Did you mean 'PauliPure'"),
        ("run PauliPure --agent ucb", "--agents"),
        ("run PauliPure --agents ubc", "Did you mean 'ucb'"),
        ("run Rank1Pure --agents ucb", "These can"),
        ("run PauliPure --runs many", "whole number"),
        ("run PauliPure --set n_qubits", "key=value"),
        ("run PauliPure --set n_qubits=40", "limit"),
        ("run PauliPure --set dim=2 --set dim=4", "twice"),
        ("run PauliPure --horizon 5 --set horizon=6", "clashes"),
        ("run PauliPure --set state=missing.npy", "missing.npy"),
        ("run PauliPure --set state=text.npy", "numpy.save"),
        ("run PauliPure --set state=pickled.npy", "numpy.save"),
        ("run PauliPure --set state=0,0,1", "ambiguous"),
        ("run PauliPure --plot regret.doc", "figure format"),
    ],
)
def test_a_mistake_gets_one_line_and_status_2(arguments, cause, capsys, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    Path("text.npy").write_text("1, 0")
    np.save("pickled.npy", np.array([{}, None]))
    assert main(arguments.split()) == 2
    output = capsys.readouterr()
    assert output.out == "" and output.err.count("\n") == 1 and cause in output.err


def test_an_agent_from_the_current_folder_runs_and_ctrl_c_stops_it(tmp_path):
    (tmp_path / "mine.py").write_text(
        "class Stubborn:\n"
        "    def __init__(self, problem): pass\n"
        "    def reset(self, seed): print('playing', flush=True)\n"
        "    def act(self): return 0\n"
        "    def update(self, action, reward): pass\n"
    )
    command = [QBANDIT, "run", "PauliPure", "--agents", "mine:Stubborn", "--horizon", "1e12"]
    pipes = {"stdout": subprocess.PIPE, "stderr": subprocess.PIPE, "text": True}
    with subprocess.Popen(command, cwd=tmp_path, **pipes) as process:
        try:
            assert process.stdout.readline() == "playing\n"
            process.send_signal(signal.SIGINT)
            assert process.communicate(timeout=30)[1].strip() == "qbandit: interrupted"
        finally:
            process.kill()
    assert process.returncode == 130


def test_a_figure_that_cannot_be_written_is_refused_before_any_run(capsys, tmp_path):
    (tmp_path / "file").touch()
    assert main(["run", "PauliPure", "--plot", str(tmp_path / "file/regret.png")]) == 2
    assert capsys.readouterr().out == ""


def test_one_saved_matrix_is_one_observable(tmp_path):
    np.save(tmp_path / "H.npy", np.diag([1, 2, 3]))
    options = ["--agents", "ucb", "--set", f"observables={tmp_path / 'H.npy'}"]
    assert main(["run", "ObservablesPure", *options]) == 0


def test_a_console_that_lacks_our_symbols_gets_them_spelt_out():
    script = "import sys, qbandit_gym.cli as cli; cli.main(['list']); print('√n ± 1')"
    environment = os.environ | {"PYTHONIOENCODING": "cp1252"}
    printed = subprocess.check_output([sys.executable, "-c", script], env=environment)
    assert b"Rank1Pure" in printed
    assert printed.decode("cp1252").split()[-3:] == [
        r"\u221an",
        "±",
        "1",
    ]


def test_an_agents_end_of_file_is_not_taken_for_ctrl_c(monkeypatch):
    def cut_short(name):
        raise EOFError("Ran out of input")

    monkeypatch.setattr(registry, "find", cut_short)
    with pytest.raises(EOFError, match="Ran out of input"):
        main(["run", "PauliPure", "--agents", "ucb"])


def test_simple_regret_joins_the_table(capsys):
    assert main(["run", "PauliPure", "--agents", "ucb", "--record", "simple_regret"]) == 0
    expected = compare("PauliPure", ["ucb"], record=["simple_regret"])
    assert capsys.readouterr().out == f"{expected}\n" and "simple regret" in str(expected)
    assert main(["run", "PauliPure", "--record", "counts"]) == 2
