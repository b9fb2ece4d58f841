import csv

import pytest

from qbandit_gym.cli import main
from qbandit_gym.experiments.claims import reproduction
from qbandit_gym.experiments.claims.findings import Finding
from qbandit_gym.experiments.claims.verdicts import Estimate

ORACLE = '''
from qbandit_gym.envs.single import QuantumBanditEnv

class Oracle:
    """Cheats: it reads the best action from the info that is meant for whoever evaluates."""

    plays_runs_apart = True

    def __init__(self, problem):
        pass

    def play_trial(self, trial, workers):
        env = QuantumBanditEnv(trial.task)
        for run, seed in enumerate(trial.seeds.tolist()):
            _, info = env.reset(seed=seed)
            gap = env.step(info["optimal_action"])[-1]["gap"]
            trial.scores.regret[run] = trial.scores.rounds * gap
'''


@pytest.fixture
def run(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    monkeypatch.syspath_prepend(tmp_path)
    return lambda *args: main(["reproduce", "--quick", "--workers", "1", "--out", "out", *args])


def read(path):
    with open(path, encoding="utf-8", newline="") as file:
        return list(csv.DictReader(file))


def test_honest_agents_pass_and_everything_is_written(run, tmp_path, capsys):
    assert run("--results", "8, 3") == 0
    names = {"claims.csv", "measurements.csv", "table.md", "result-3.png", "result-8.png"}
    assert {path.name for path in (tmp_path / "out").iterdir()} == names
    claims = read("out/claims.csv")
    assert list(claims[0]) == ["result", "claim", "measured", "low", "high", "verdict", "kind"]
    assert all(float(c["low"]) <= float(c["measured"]) <= float(c["high"]) for c in claims)
    assert {(c["kind"], c["verdict"]) for c in claims} >= {
        ("claim", "holds"),
        ("check", "holds"),
        ("measurement", "vacuous"),
        ("measurement", "out of reach"),
    }
    assert not any(" is at " in c["claim"] for c in claims if c["kind"] == "measurement")
    for point in read("out/measurements.csv"):
        assert (
            float(point["lower_bound"])
            < float(point["mean"])
            < float(point["upper_bound"] or "inf")
        )
    assert (tmp_path / "out/table.md").read_text("utf-8") in capsys.readouterr().out


def test_a_cheating_oracle_breaks_the_lower_bounds(run, tmp_path, capsys):
    (tmp_path / "cheating_oracle.py").write_text(ORACLE)
    assert run("--results", "3", "--replace", "moss=cheating_oracle:Oracle") == 1
    floors = [c for c in read("out/claims.csv") if "every agent" in c["claim"]]
    assert len(floors) == 4 and {c["verdict"] for c in floors} == {"fails"}
    printed = capsys.readouterr()
    assert "4 of the claims failed" in printed.err and "played for `moss`" in printed.out


def test_a_broken_agent_breaks_the_upper_bounds(run):
    # With three shots it never learns the state, so its regret is linear.
    assert run("--results", "8", "--replace", "pls=pls(budget=3)") == 1
    about_pls = [c for c in read("out/claims.csv") if "pls's" in c["claim"]]
    assert len(about_pls) == 4 and {c["verdict"] for c in about_pls} == {"fails"}


@pytest.mark.parametrize(("quick", "status"), [([], 1), (["--quick"], 0)])
def test_only_a_quick_run_may_leave_a_claim_inconclusive(quick, status, tmp_path, monkeypatch):
    finding = Finding("5", "")
    finding.claim("x", [Estimate(1.0, 0.1, 50)], most=1)
    monkeypatch.setattr(reproduction, "_find", lambda *_: finding)
    assert main(["reproduce", *quick, "--results", "5", "--out", str(tmp_path)]) == status


@pytest.mark.parametrize(
    ("args", "message"),
    [
        (["--results", "9"], "Unknown result '9'"),
        (["--replace", "ucb"], "Write it as ucb="),
        (["--replace", "thompson=ucb"], "Unknown agent to replace"),
        (["--replace", "ucb=nowhere:Agent"], "Cannot find the module"),
        (["--seed", "-1"], "seed must be at least 0"),
        (["--out", "taken"], "Cannot make the folder"),
    ],
)
def test_mistakes_get_one_line_before_any_work(run, tmp_path, capsys, args, message):
    (tmp_path / "taken").touch()
    assert run(*args) == 2
    (line,) = capsys.readouterr().err.splitlines()
    assert message in line and not (tmp_path / "out").exists()
