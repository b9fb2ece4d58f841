import json
import shutil
from pathlib import Path

import numpy as np
import pytest

from batch_play import KET, Source, assert_same_state, started
from qbandit_agents import UCB, Agent
from qbandit_gym import InputError, make_problem
from qbandit_gym.lab import Driver


class Apparatus:
    """A back end that keeps its own log, and fails at the calls that it is told to."""

    def __init__(self, problem, fails_at=()):
        self.source, self.fails_at, self.calls, self.log = Source(problem), fails_at, 0, []

    def __call__(self, observable, shots):
        self.calls += 1
        if self.calls in self.fails_at:
            raise TimeoutError("the job was lost")
        self.log.append((observable.action, self.source(observable.action, shots)))
        return self.log[-1][1]


def driver_for(name="thompson", env_id="PauliMixed", apparatus=None, **options):
    agent = started(name, env_id, 1000)
    return Driver(agent, apparatus or Apparatus(agent.problem), **{"min_shots": 30} | options)


def listed(driver):
    return [(np.asarray(job.action).tolist(), *job[1:]) for job in driver.jobs]


@pytest.mark.parametrize(("name", "env_id"), [("ucb", "PauliMixed"), ("pls", "Rank1Pure")])
def test_a_run_accounts_for_every_shot(name, env_id):
    driver = driver_for(name, env_id, max_shots=200, reference_state=KET).run()
    log, source = driver.backend.log, driver.backend.source
    assert driver.shots == 1000 and driver.agent.rounds_left == 0
    assert [job.shots for job in driver.jobs] == [len(rewards) for _, rewards in log]
    assert all(30 <= job.shots <= 200 for job in driver.jobs[:-1])
    assert driver.total_reward == sum(rewards.sum() for _, rewards in log)
    regret = sum(len(rewards) * source.gap(action) for action, rewards in log)
    assert driver.regret == pytest.approx(regret) and "regret" in repr(driver)


def test_regret_is_never_invented_and_a_reference_changes_no_choice():
    blind, informed = driver_for().run(), driver_for(reference_state=[1, 0]).run()
    assert blind.regret is None and "regret" not in repr(blind)
    assert listed(blind) == listed(informed)


def test_a_reference_meets_the_declared_noise_and_may_be_mixed():
    problem = make_problem("PauliPure", horizon=30, depolarizing=0.5)
    driver = Driver(
        UCB(problem), Apparatus(problem), min_shots=10, reference_state=np.diag([0.9, 0.1])
    )
    assert driver.run().regret == pytest.approx(20 * 0.8 * 0.5)


def test_a_failed_job_loses_nothing_and_the_run_goes_on():
    driver = driver_for(apparatus=Apparatus(make_problem("PauliMixed"), fails_at=(4, 9)))
    for finished in (3, 7):
        with pytest.raises(TimeoutError):
            driver.run()
        assert len(driver.jobs) == finished and driver.agent.rounds_left == 1000 - 30 * finished
    assert listed(driver.run()) == listed(driver_for().run())


def test_a_counter_may_give_more_or_fewer_shots_than_asked():
    sizes = iter([10, 700, 500])
    driver = driver_for(apparatus=lambda observable, shots: {1: next(sizes)}).run()
    assert [(job.first_round, job.shots) for job in driver.jobs] == [(0, 10), (10, 700), (710, 500)]


@pytest.mark.parametrize(("name", "env_id"), [("thompson", "PauliMixed"), ("random", "Rank1Pure")])
def test_a_run_resumes_from_its_folder(name, env_id, tmp_path):
    first = driver_for(name, env_id, folder=tmp_path / "run").run(max_jobs=5)
    second = driver_for(name, env_id, first.backend, folder=tmp_path / "run", reference_state=KET)
    assert second.shots == 150
    whole = driver_for(name, env_id, reference_state=KET).run()
    assert listed(second.run()) == listed(whole) and second.regret == whole.regret
    assert Agent.load(tmp_path / "run/agent.npz").rounds_left == 0
    lines = (tmp_path / "run/jobs.jsonl").read_text().splitlines()
    assert sum(sum(json.loads(line)["counts"]) for line in lines) == 1000


def test_a_crash_between_the_two_files_or_within_a_line_loses_no_recorded_job(tmp_path):
    first = driver_for(folder=tmp_path).run(4)
    older = (tmp_path / "agent.npz").read_bytes()
    first.run(2)
    (tmp_path / "agent.npz").write_bytes(older)
    with (tmp_path / "jobs.jsonl").open("a") as file:
        file.write('{"first_round": 18')
    second = driver_for(apparatus=first.backend, folder=tmp_path)
    assert_same_state(second.agent, first.agent)
    second.run()
    assert listed(driver_for(folder=tmp_path)) == listed(driver_for().run())


def test_a_job_that_could_not_be_written_is_written_later(tmp_path, monkeypatch):
    def disk_full(descriptor):
        if driver.jobs:
            raise OSError("No space left on device")

    driver = driver_for(folder=tmp_path)
    with monkeypatch.context() as patch, pytest.raises(OSError, match="No space"):  # noqa: PT012
        patch.setattr("os.fsync", disk_full)
        driver.run()
    driver.run()
    assert listed(driver_for(folder=tmp_path)) == listed(driver_for().run())


def test_a_recorded_run_is_never_overwritten(tmp_path):
    stale = driver_for(folder=tmp_path).run(1)
    latest = driver_for(folder=tmp_path).run(2)
    files = {path: path.read_bytes() for path in tmp_path.iterdir()}
    with pytest.raises(InputError, match="Another Driver"):
        stale.run()
    with pytest.raises(InputError, match="holds the agent 'thompson'"):
        driver_for("ucb", folder=tmp_path)
    with pytest.raises(InputError, match="lacks"):
        Driver(driver_for().run().agent, latest.backend, folder=tmp_path)
    latest.agent.reset()
    with pytest.raises(InputError, match="was reset"):
        latest.run()
    assert files == {path: path.read_bytes() for path in tmp_path.iterdir()}


def test_a_damaged_record_is_refused(tmp_path):
    driver_for(folder=tmp_path).run(2)
    (tmp_path / "agent.npz").unlink()
    with pytest.raises(InputError, match="no agent.npz"):
        driver_for(folder=tmp_path)
    with (tmp_path / "jobs.jsonl").open("a") as file:
        file.write("nonsense\n")
    with pytest.raises(InputError, match="Line 3"):
        driver_for(folder=tmp_path)


def test_mistakes_show_before_any_job():
    with pytest.raises(InputError, match="Expected an agent"):
        Driver(UCB, print)
    with pytest.raises(InputError, match="QiskitBackend"):
        driver_for(apparatus="device")
    with pytest.raises(InputError, match="max_shots"):
        driver_for(max_shots=5)
    with pytest.raises(InputError, match="reference_state has dimension 4"):
        driver_for(reference_state=[1, 0, 0, 0])


def test_a_log_without_its_last_newline_keeps_its_last_job(tmp_path):
    driver_for(folder=tmp_path).run(4)
    log = tmp_path / "jobs.jsonl"
    log.write_text(log.read_text().strip())
    assert driver_for(folder=tmp_path).run().shots == driver_for(folder=tmp_path).shots == 1000


def test_resuming_drops_neither_told_data_nor_a_missing_log(tmp_path):
    backend, agent = driver_for(folder=tmp_path).run(4).backend, driver_for().agent
    agent.tell(0, counts={1: 7})
    with pytest.raises(InputError, match="would drop it"):
        Driver(agent, backend, folder=tmp_path)
    (tmp_path / "jobs.jsonl").unlink()
    with pytest.raises(InputError, match="no jobs.jsonl"):
        driver_for(folder=tmp_path)


def edit_log(folder, edit):
    log = folder / "jobs.jsonl"
    log.write_bytes(b"".join(edit(log.read_bytes().splitlines(keepends=True))))


DAMAGE = {
    "emptied": (lambda lines: [], "have 0 shots, but the run took 120"),
    "cut at a line": (lambda lines: lines[:3], "have 90 shots, but the run took 120"),
    "cut in a line": (lambda lines: [*lines[:3], lines[3][:20]], "have 90 shots"),
    "first missing": (lambda lines: lines[1:], "have 90 shots"),
    "middle missing": (lambda lines: lines[:1] + lines[2:], "have 90 shots"),
    "doubled": (lambda lines: lines[:2] + lines[1:], "Line 3 .* doubled"),
    "last doubled": (lambda lines: lines + lines[-1:], "Line 5 .* doubled"),
    "doubled for another": (lambda lines: lines[:2] + lines[1:2] + lines[3:], "Line 3 .* doubled"),
    "swapped": (lambda lines: lines[::-1], "Line 2 .* out of order"),
    "other reward": (lambda lines: [line.replace(b"1.0", b"7.0") for line in lines], "Line 1 .*7"),
}


@pytest.mark.parametrize("told", [0, 50])
@pytest.mark.parametrize("damage", DAMAGE)
def test_a_log_that_is_not_whole_is_refused_and_left_alone(damage, told, tmp_path):
    driver = driver_for(folder=tmp_path)
    driver.agent.tell(0, counts={1: told})
    driver.run(4)
    edit, message = DAMAGE[damage]
    edit_log(tmp_path, edit)
    files = {path: path.read_bytes() for path in tmp_path.iterdir()}
    with pytest.raises(InputError, match=message):
        driver_for(folder=tmp_path)
    assert files == {path: path.read_bytes() for path in tmp_path.iterdir()}


@pytest.mark.parametrize(
    "edit",
    [
        lambda lines: [*lines, b"\n"],
        lambda lines: [b"\n", *lines[:2], b" \n", *lines[2:], b"  "],
        lambda lines: [b"\xef\xbb\xbf", *(line[:-1] + b"\r\n" for line in lines), b"\r\n"],
        lambda lines: [line[:-1] + b"\r" for line in lines],
    ],
)
def test_a_log_that_an_editor_saved_means_the_same(edit, tmp_path):
    backend = driver_for(folder=tmp_path).run(4).backend
    edit_log(tmp_path, edit)
    driver_for(apparatus=backend, folder=tmp_path).run(4)
    assert listed(driver_for(folder=tmp_path)) == listed(driver_for().run(8))


@pytest.mark.parametrize("edit", [lambda lines: [], lambda lines: [lines[0], lines[1][:9]]])
def test_a_log_that_is_cut_during_a_run_is_written_again(edit, tmp_path):
    driver = driver_for(folder=tmp_path).run(4)
    edit_log(tmp_path, edit)
    assert listed(driver.run(1)) == listed(driver_for(folder=tmp_path))


@pytest.mark.filterwarnings("error")
def test_shots_told_before_between_and_after_jobs_are_no_damage(tmp_path):
    agent = driver_for().agent
    agent.tell(0, counts={1: 7})
    driver = Driver(agent, Apparatus(agent.problem), min_shots=30, folder=tmp_path)
    for more_jobs in (2, 1, 0):
        assert listed(driver_for(folder=tmp_path)) == listed(driver)
        agent.tell(1, counts={-1: 5})
        driver.run(more_jobs)
    resumed = driver_for(folder=tmp_path)
    assert (resumed.shots, resumed.agent.rounds_left) == (90, 1000 - 90 - 22)


def test_drafts_that_kills_left_are_cleared_by_running_but_not_by_looking(tmp_path):
    driver_for(folder=tmp_path).run(1)
    for name in (".agent-0123456789abcdef.part", "mine.part"):
        (tmp_path / name).touch()
    driver = driver_for(folder=tmp_path)
    assert len(list(tmp_path.glob("*.part"))) == 2
    driver.run(1)
    assert [path.name for path in tmp_path.glob("*.part")] == ["mine.part"]


def released(name, tmp_path):
    """Copy a folder that version 0.1.0 wrote, with UCB and three jobs of 30 shots."""
    return shutil.copytree(Path(__file__).parent / "folders_of_0.1.0" / name, tmp_path / name)


@pytest.mark.filterwarnings("error")
def test_a_folder_of_the_first_release_goes_on(tmp_path):
    folder = released("plain", tmp_path)
    assert driver_for("ucb", folder=folder).shots == 90
    assert driver_for("ucb", folder=folder).run().shots == 1000


def test_one_with_told_shots_goes_on_too_and_is_checked_from_then_on(tmp_path):
    folder = released("told", tmp_path)
    with pytest.warns(UserWarning, match="no jobs for 21 of the agent's shots"):
        driver = driver_for("ucb", folder=folder)
    assert (driver.shots, driver.agent.rounds_left) == (90, 1000 - 90 - 21)
    assert driver.run(1).shots == driver_for("ucb", folder=folder).shots == 120
    edit_log(folder, lambda lines: lines[1:])
    with pytest.raises(InputError, match="lost lines"):
        driver_for("ucb", folder=folder)
