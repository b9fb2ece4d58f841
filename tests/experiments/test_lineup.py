import pytest

from qbandit_agents import Auto
from qbandit_gym import compare, registry
from qbandit_gym.experiments.lineup import default_lineup
from qbandit_gym.tasks.options import make_task


def lineup(env, runs=100, identifies=False, **options):
    return default_lineup([make_task(env, **options)], runs, identifies)


@pytest.mark.parametrize("env", ["PauliPure", "ProjectorsMixed", "Rank1Pure"])
@pytest.mark.parametrize("options", [{}, {"n_qubits": 5}, {"drift": 1e-3}, {"horizon": 10**9}])
def test_no_algorithm_plays_twice_and_none_is_dropped_in_silence(env, options):
    problem = make_task(env, **options).problem
    playing, left_out = lineup(env, **options)
    assert "auto" in playing and Auto(problem).chosen.name in left_out
    assert sorted([*playing, *left_out]) == registry.names_that_can_play(problem)
    assert all("too slow" in why or name != "thompson" for name, why in left_out.items())


def test_the_list_follows_the_job():
    assert "dither" in lineup("Rank1Pure", drift=1e-3)[0]
    assert lineup("Rank1Pure")[1]["dither"] == "for states that move"
    playing, left_out = lineup("PauliPure", identifies=True, horizon=10**9)
    assert "lucb" in playing and left_out["top-two"] == "auto chooses among these"


def test_a_slow_agent_gives_way_only_at_a_size_where_it_is_slow():
    assert "linucb" in lineup("Rank1Mixed", dim=4, runs=10)[0]
    assert lineup("Rank1Mixed", dim=8, runs=1000)[1]["linucb"] == "too slow at this size"


def test_asking_for_one_that_was_left_out_says_why():
    study = compare("Rank1Pure", runs=2, horizon=20, workers=1)
    with pytest.raises(KeyError, match="auto chooses"):
        study["posterior"]
