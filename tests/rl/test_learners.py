"""The RL learners, under both protocols."""

import os
import pickle
import subprocess
import sys

import numpy as np
import pytest
import torch
from scipy import stats

from plain import make
from qbandit_gym import InputError, load, make_problem, registry, simulate, sweep
from qbandit_gym.checks import CannotPlay
from qbandit_gym.cli import main
from qbandit_gym.envs.episodes import Episodes
from qbandit_gym.envs.single import QuantumBanditEnv
from qbandit_gym.experiments.simulation import play
from qbandit_gym.rl import learners, protocols
from qbandit_gym.tasks.options import make_task

TRAINED = [("ppo", "Rank1Mixed"), ("dqn", "PauliMixedHard"), ("sac", "Rank1Pure")]
TRAINED += [("recurrent-ppo", "PauliPure")]
ONLINE = [("ppo-online", "PauliMixed"), ("dqn-online", "PauliPure"), ("sac-online", "Rank1Pure")]


@pytest.fixture
def episodes(monkeypatch):
    """The seed and the hidden state of every episode that begins."""
    begun, restart = [], Episodes.restart

    def watched(self, runs, seeds, states):
        restart(self, runs, seeds, states)
        begun.extend(zip(seeds.tolist(), self.states[runs]))

    monkeypatch.setattr(Episodes, "restart", watched)
    return begun


def test_ppo_really_learns():
    before, after = (
        simulate("PauliPure", f"ppo(steps={steps})", runs=500, horizon=20) for steps in (0, 30_000)
    )
    assert before.mean() > 9.5  # random play costs 10.6
    assert after.mean() + 3 * after.sem() < 5.5


@pytest.mark.parametrize("learner", ["ppo-online", "dqn-online"])
def test_online_learners_learn_within_the_run(learner):
    regret = simulate("PauliPure", learner, runs=2, workers=1, horizon=300, state=[1, 0]).regret
    assert (regret[:, 29] > 3).all()
    assert (regret[:, -1] - regret[:, 199] < 15).all()  # random play costs 67


@pytest.mark.parametrize(("learner", "name"), TRAINED + ONLINE)
def test_results_depend_on_the_seed_and_not_on_the_runs(learner, name):
    def regret(runs, seed):
        return simulate(name, f"{learner}(steps=128)", runs, seed, workers=1, horizon=20).regret

    torch.manual_seed(1)
    generator, few = torch.get_rng_state(), regret(2, 0)
    assert torch.equal(generator, torch.get_rng_state())
    torch.manual_seed(2)
    np.testing.assert_array_equal(regret(3, 0)[:2], few)
    assert (np.diff(few) >= 0).all() and few[:, -1].any()


def test_training_seeds_make_one_row_whose_error_covers_them(tmp_path):
    def played(train_seed, seed=0):
        return simulate("PauliPure", f"ppo(steps=64, train_seed={train_seed})", 30, seed, horizon=8)

    several, alone = played([7, 8, 9]), played(8)
    np.testing.assert_allclose(several.regret[1::3], alone.regret[1::3])
    weights = [each.policy.parameters_to_vector() for each in (*several.model, played(8, 1).model)]
    assert [np.array_equal(each, weights[3]) for each in weights[:3]] == [False, True, False]
    again = simulate("PauliPure", pickle.loads(pickle.dumps(alone)).model, 30, horizon=8)
    np.testing.assert_array_equal(again.regret, alone.regret)
    assert again.model is None

    learner = {"name": "ppo", "steps": 64, "train_seed": [7, 8, 9]}
    sweep({"env": "PauliPure", "horizon": 8, "runs": 30, "agents": [learner]}, tmp_path, workers=1)
    assert load(tmp_path).train_seed.tolist() == several.train_seeds.tolist() == [7, 8, 9] * 10
    assert load(tmp_path, per="cell").regret_sem.tolist() == [several.sem()]
    several.regret[:, -1] += 100 * several.train_seeds  # as if the models differed far more
    means = several.regret[:, -1].reshape(10, 3).mean(axis=0)
    assert several.sem() == pytest.approx(stats.sem(means)) == several.summary()["regret_sem"]


def test_an_online_learners_training_seed_changes_its_networks_alone():
    one, other = (
        simulate("Rank1Pure", f"ppo-online(train_seed={s})", 1, horizon=8) for s in (1, 2)
    )
    assert one.seeds == other.seeds and one.mean() != other.mean()


def test_online_results_do_not_depend_on_the_workers(monkeypatch):
    monkeypatch.setattr(protocols, "_ROUNDS_WORTH_PROCESSES", 0)
    one, two = (simulate("Rank1Pure", "ppo-online", 3, workers=n, horizon=20) for n in (1, 2))
    np.testing.assert_array_equal(one.trace_regret, two.trace_regret)
    np.testing.assert_array_equal(one.regret, two.regret)


def test_training_never_meets_a_seed_or_a_state_of_the_evaluation(episodes):
    result = simulate("PauliPure", "ppo(steps=256)", runs=128, horizon=4)
    training, scored = episodes[:-128], episodes[-128:]
    assert len(training) > 64 and min(seed for seed, _ in training) >= 2**63
    assert [seed for seed, _ in scored] == result.seeds.tolist()
    assert result.seeds.tolist() == simulate("PauliPure", "ucb", 128, horizon=4).seeds.tolist()


@pytest.mark.parametrize(
    ("options", "train_on", "meets_them"),
    [
        ({"state": [1, 0]}, "class", False),
        ({"state": [1, 0]}, "env", False),
        ({"draw_from": [[1, 0], [0, 1]]}, "class", False),
        ({"draw_from": [[1, 0], [0, 1]]}, "env", True),
    ],
)
def test_given_states_are_not_trained_on_unless_asked(episodes, options, train_on, meets_them):
    simulate("PauliPure", f"ppo(steps=64, train_on={train_on!r})", horizon=4, **options)
    assert {0 in state for _, state in episodes[:-128]} == {meets_them}
    assert all(0 in state for _, state in episodes[-128:])


@pytest.mark.parametrize(("learner", "name"), TRAINED[:2])
def test_the_budget_is_nearly_used_never_exceeded_and_spent_once(learner, name):
    task = make_task(name, horizon=10)
    built = registry.Named(learner, {"steps": 3.5e2})(task.problem)
    model = built.train(task, seed=0)
    assert 280 <= model.num_timesteps <= 350
    whole = play(task, built, learner, runs=5, seed=0)
    part = play(task, built, learner, runs=2, seed=0, first_run=3)
    np.testing.assert_array_equal(part.regret, whole.regret[3:])
    assert built.train(task.with_source(task.source), seed=0) is model


@pytest.mark.parametrize("learner", ["ppo-online", "ppo-online(steps=10)", "dqn-online(steps=0)"])
def test_every_online_step_is_a_scored_round_of_the_one_episode(learner, monkeypatch):
    actions, step = [], QuantumBanditEnv.step
    monkeypatch.setattr(QuantumBanditEnv, "step", lambda *a: actions.append(a[1]) or step(*a))
    result = simulate("PauliMixed", learner, runs=1, horizon=37)
    gaps = make("PauliMixed", per_arm_info=True).reset(seed=int(result.seeds[0]))[1]["gaps"]
    assert len(actions) == 37
    np.testing.assert_allclose(result.regret[0], gaps[np.array(actions)].cumsum())


@pytest.mark.parametrize("learner", ["ppo(steps=256)", "dqn-online"])
def test_units_do_not_matter(learner):
    arms = np.array([np.diag([1.0, -1.0]), [[0, 1], [1, 0]]])
    plain, scaled = (
        simulate("ObservablesPure", learner, 2, workers=1, horizon=30, observables=observables)
        for observables in (arms, 1024 * arms + 2**40 * np.eye(2))
    )
    np.testing.assert_allclose(scaled.regret, 1024 * plain.regret, rtol=1e-6)


@pytest.mark.parametrize("progress", [True, False])
def test_training_shows_progress_when_the_experiment_does(progress, capsys, tmp_path, monkeypatch):
    monkeypatch.setenv("SB3_LOGDIR", str(tmp_path / "log"))
    simulate("PauliPure", "ppo(steps=64)", horizon=4, progress=progress)
    assert ("training ppo" in capsys.readouterr().err) == progress
    assert not os.listdir(tmp_path)


def test_by_name_on_the_command_line(capsys):
    command = "run PauliPure --agents ppo(steps=64),dqn-online --runs 2 --horizon 8"
    assert main(command.split()) == 0
    table = capsys.readouterr().out
    assert "ppo(steps=64)" in table and "dqn-online" in table


@pytest.mark.parametrize(
    ("name", "options", "settings", "rounds"),
    [
        ("PauliPure", {"horizon": 30}, {}, 30),
        ("PauliMixedHard", {}, {"train_on": "env"}, 100),
        ("PauliPure", {"n_qubits": 2}, {}, 150),
        ("PauliPure", {}, {"train_horizon": 7}, 7),
    ],
)
def test_training_episodes_are_short(name, options, settings, rounds):
    task = make_task(name, **options)
    envs = learners.PPO(task.problem, steps=0, **settings).train(task, 0).get_env()
    assert envs.problem.horizon == rounds
    assert (envs.get_attr("task")[0].source is task.source) or "Hard" not in name


@pytest.mark.parametrize("horizon", [5, 30])
def test_a_built_learner_plays_another_horizon(horizon):
    learner = learners.OnlineDQN(make_problem("PauliPure", horizon=10))
    result = simulate("PauliPure", learner, runs=2, workers=1, horizon=horizon)
    assert (np.diff(result.regret) >= 0).all() and result.regret[:, -1].all()


def test_settings_reach_the_algorithm():
    task = make_task("PauliPure", horizon=4)
    model = learners.PPO(task.problem, steps=0, n_envs=3, gamma=0.5).train(task, 0)
    assert (model.gamma, model.n_envs) == (0.5, 3)


@pytest.mark.parametrize(
    ("learner", "name", "options", "error", "message"),
    [
        ("dqn", "Rank1Pure", {}, CannotPlay, "use ppo or sac"),
        ("sac-online", "PauliPure", {}, CannotPlay, "use ppo-online or dqn-online"),
        ("ppo", "PauliPure", {"n_qubits": 7}, CannotPlay, "past the limit"),
        ("ppo(step=5)", "PauliPure", {}, InputError, "Did you mean 'steps'"),
        ("ppo(seed=5)", "PauliPure", {}, InputError, "no option 'seed'"),
        ("ppo(train_seed=[1, 1])", "PauliPure", {}, InputError, "repeats a seed"),
        ("ppo(train_seed=[])", "PauliPure", {}, InputError, "number of seeds"),
        ("ppo(train_seed=0.5)", "PauliPure", {}, InputError, "train_seed"),
        ("ppo(steps=-1)", "PauliPure", {}, InputError, "at least 0"),
        ("ppo(train_on='all')", "PauliPure", {}, InputError, "train_on"),
        ("ppo(batch_size=1)", "PauliPure", {}, InputError, "batch_size"),
        ("ppo-online(learning_rate=fast)", "PauliPure", {}, InputError, "refuses"),
        ("dqn(buffer_size=1e10)", "PauliPure", {}, InputError, "GiB"),
    ],
)
def test_mistakes_show_when_the_learner_is_built(learner, name, options, error, message):
    with pytest.raises(error, match=message):
        registry.Named.parse(learner)(make_problem(name, **options))


WITHOUT_THE_EXTRA = """
import sys
sys.modules.update(dict.fromkeys(["torch", "stable_baselines3", "sb3_contrib"]))
import numpy as np, pytest, qbandit_gym as q

for name in "ppo dqn sac recurrent-ppo ppo-online dqn-online sac-online model.zip".split():
    with pytest.raises(q.InputError, match="pip install 'qbandit-gym.sb3.'"):
        q.simulate("Rank1Pure" if "sac" in name else "PauliPure", name)
with pytest.raises(q.InputError, match="pip install"):
    q.make_sb3_vec("PauliPure")
first = q.Policy(lambda rows: np.zeros(len(rows), int))
assert q.simulate("PauliPure", first, state=[1, 0], horizon=3).mean() == 3
"""


def test_without_the_extra_names_say_what_to_install():
    done = subprocess.run([sys.executable, "-c", WITHOUT_THE_EXTRA], capture_output=True, text=True)
    assert done.returncode == 0, done.stderr
