import io
from pathlib import Path

import numpy as np
import pytest

import qbandit_gym
from qbandit_gym import InputError, load, simulate
from qbandit_gym.sweeps.run.planning import Plan
from qbandit_gym.sweeps.store.folder import Folder
from qbandit_gym.sweeps.study.parsing import SUITES, read_grid
from qbandit_gym.tasks.ids import all_ids

START = 'env = "PauliPure"\nhorizon = 20\nruns = 3\n'
SMALL = START + 'agents = ["random"]\n'


def play(path):
    qbandit_gym.sweep(path, "out", workers=1)
    return load("out", per="cell")


def test_a_file_spans_its_grid(desk):
    cells = play(
        desk.write(
            "study.toml",
            """
            runs = 3
            horizons = [10, 2e1]
            agents = ["random", {name = "ucb", label = "U", delta = 0.1, grid.sigma = [0.5, 2]}]

            [[problems]]
            envs = ["PauliPure", "qbandit/PauliPure-v0"]
            n-qubits = [1, 2]

            [[problems]]
            env = "PauliPure"
            n_qubits = 1
            horizon = 10
            runs = 5
            agents = ["random"]
            """,
        )
    )
    assert set(zip(cells.n_qubits, cells.horizon, cells.agent)) == {
        (n_qubits, horizon, agent)
        for n_qubits in (1, 2)
        for horizon in (10, 20)
        for agent in ("random", "U(sigma=0.5)", "U(sigma=2)")
    }
    assert cells.runs.tolist() == [5] + [3] * 11  # a cell that is asked for twice gets the most
    direct = simulate("PauliPure", "ucb(delta=0.1, sigma=2)", 3, n_qubits=2, horizon=20)
    assert cells.regret_mean.iloc[-1] == direct.mean()
    assert cells.agent_sigma.iloc[-1] == 2


@pytest.mark.parametrize(
    ("text", "message"),
    [
        (SMALL + "n_qubit = 2", "Unknown key 'n_qubit'. Did you mean 'n_qubits'"),
        (SMALL + "horizons = [5]", "horizons is given twice"),
        (SMALL + "n_qubits = []", "n_qubits has 0 values"),
        (SMALL + "seed = 1.5", "seed must be a whole number"),
        (SMALL + "[[problems]]\n[[problems]]\nn_qubits = [1, 40]", "problems #2.*n_qubits=40"),
        (SMALL + "[[problems]]\nseed = 1", "problems #1: seed holds for the whole study"),
        (SMALL + '[[problems]]\nhorizon = "1,500"', "horizon must be a whole number"),
        (SMALL + '[[problems]]\nenv = "PauliPur"', "env: Unknown environment.*'PauliPure'"),
        (SMALL + "[[problems]]\nruns = 1e12", "runs=.* is past the limit"),
        (SMALL + "readout_error = [0.01, 0.02]", "readout_error = .* is ambiguous"),
        (SMALL + 'state = "absent.npy"', "state: Cannot open .*absent.npy"),
        (SMALL + 'state = "C:\\Users\\rho.npy"', "line 5.*Write paths with /"),
        (SMALL + "title = “Study”", "line 5.*straight quotes"),
        (START, "agents is missing"),
        (START + 'agents = ["random", "ubc"]', "agents #2: Unknown agent 'ubc'"),
        (START + 'agents = [{name = "ucb", sigm = 1}]', "agents #1.*Did you mean 'sigma'"),
        (START + 'agents = [{name = "ucb", sigma = [1, 2]}]', r"write grid\.sigma"),
        (START + 'agents = [{name = "ucb(sigma=1)", sigma = 2}]', "sigma is given twice"),
        (START + "agents = [{sigma = 2}]", "agents #1: name is missing"),
        (START + 'agents = ["ucb", {name = "random", label = "ucb"}]', "two different agents"),
        (START + 'agents = ["broken:Agent"]', "agents #1: Importing broken:Agent raised Syntax"),
        (START + 'agents = ["model.zip"]', "agents #1: There is no saved model"),
        ('env = "Rank1Pure"\nagents = ["ucb"]', "No agent can play"),
    ],
)
def test_a_mistake_is_named_before_anything_is_written(desk, command, text, message):
    desk.write("broken.py", "def (")
    desk.write("study.toml", text)
    with pytest.raises(InputError, match=f"^study.toml: .*{message}"):
        qbandit_gym.sweep("study.toml", "out")
    status, _, errors = command("sweep", "study.toml", "--out", "out")
    assert (status, errors.count("\n")) == (2, 1)
    assert not (desk.path / "out").exists()


def test_a_grid_past_the_limit_is_refused_without_being_walked(desk):
    with pytest.raises(InputError, match="100,000,000 cells"):
        desk.sweep(horizon=range(1, 10_001), arm_seed=range(10_000))


def test_a_file_reads_the_same_as_editors_save_it(desk):
    text = SMALL + 'title = "Größe"\n'
    path = desk.write("study.toml", text)
    expected = play(path)
    path.write_bytes(text.replace("3", '"3"').replace("\n", " \t\r\n").encode("utf-8-sig"))
    assert play(path).equals(expected)
    assert read_grid(path).title == "Größe"
    path.write_bytes(text.encode("utf-16"))
    with pytest.raises(InputError, match="Save it as UTF-8"):
        play(path)


@pytest.mark.parametrize(
    ("line", "options"),
    [
        ('state = [1, "1j"]', [{"state": [1, 1j]}]),
        ('state = "ket.npy"', [{"state": [0.6, 0.8j]}]),
        ('grid.state = ["ket.npy", [1, 0]]', [{"state": [0.6, 0.8j]}, {"state": [1, 0]}]),
        ('paulis = "X,-z"', [{"paulis": ["X", "-Z"]}]),
        ('paulis = ["X", "Z"]', [{"paulis": ["X", "Z"]}]),
        ("readout_error = [[0.1, 0.2]]", [{"readout_error": (0.1, 0.2)}]),
        ("grid.readout_error = [0.1, 0.2]", [{"readout_error": 0.1}, {"readout_error": 0.2}]),
    ],
)
def test_values_mean_what_they_do_in_python(desk, line, options):
    path = desk.write("elsewhere/study.toml", SMALL + line)
    np.save(path.with_name("ket.npy"), [0.6, 0.8j])
    expected = [simulate("PauliPure", "random", 3, horizon=20, **each).mean() for each in options]
    assert play(path).regret_mean.tolist() == expected


def test_an_array_is_one_setting_however_it_is_laid_out(desk):
    rho = np.array([[0.5, 0.5j], [-0.5j, 0.5]])
    np.save("rho.npy", rho)
    desk.sweep(state="rho.npy")
    np.save("rho.npy", np.asfortranarray(rho).astype(">c16"))
    assert desk.sweep(state="rho.npy").new_runs == 0
    np.save("rho.npy", rho.T)
    assert desk.sweep(state="rho.npy").new_runs == 6
    old, new = load("out", per="cell", earlier=True).state
    assert old != new and old[:4] == new[:4] == "rho#"


def test_a_pickle_in_an_npy_file_is_refused(desk):
    saved = io.BytesIO()
    np.save(saved, np.array([1, None]))
    (desk.path / "state.npy").write_bytes(saved.getvalue())
    with pytest.raises(InputError, match="not an array of numbers"):
        desk.sweep(state="state.npy")


@pytest.mark.parametrize(
    "study", [*SUITES, *sorted(Path(__file__).parents[2].glob("benchmarks/sweeps/*.toml"))]
)
def test_the_files_that_we_ship_pass_every_check(desk, study):
    assert len(Plan(read_grid(study), Folder("out")).recipes) > 20


def test_the_standard_suite_has_each_capability_and_every_bandit_agent():
    grid = read_grid("standard", ["my_module:MyAgent"])
    capabilities = {"exploration", "structure", "continuous", "noise", "drift", "scale"}
    assert {block.capability for block in grid.blocks} == capabilities
    too_hard = {name for name in all_ids() if name.endswith("MixedHard")}
    assert {env for block in grid.blocks for env in block.envs} == {*all_ids()} - too_hard
    for block in grid.blocks:
        labels = [entry.label for entry in block.entries if not entry.label.endswith(", tuned")]
        assert labels == [*qbandit_gym.registry.bandit_agent_names(), "my_module:MyAgent"]
    assert "changed to 2 runs" in read_grid("standard", runs=2).title
