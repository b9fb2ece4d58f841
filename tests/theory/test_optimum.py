"""The exact optimum, against a recursion that uses no symmetry and no quadrature."""

import functools
import math
from fractions import Fraction

import gymnasium as gym
import numpy as np
import pytest
from hypothesis import example, given, settings
from hypothesis import strategies as st
from scipy import integrate

from plain import make
from qbandit_gym import InputError, make_problem, simulate
from qbandit_gym.theory import optimal_regret, optimum


def odd_product(n):
    return math.prod(range(n, 0, -2))


def evidence(history, is_pure, centre, slope):
    """Expand the likelihood into monomials, whose means on the sphere and in the ball are known."""
    terms = {0: 1}
    for wins, losses in history:
        polynomial = np.array([Fraction(1)])
        for factor in [[centre, slope]] * wins + [[1 - centre, -slope]] * losses:
            polynomial = np.convolve(polynomial, factor)
        before, terms = terms, {}
        for degree, weight in before.items():
            for power in range(0, len(polynomial), 2):
                term = weight * polynomial[power] * odd_product(power - 1)
                terms[degree + power] = terms.get(degree + power, 0) + term
    radial = {n: 1 if is_pure else Fraction(3, n + 3) for n in terms}
    return sum(weight * radial[n] / odd_product(n + 1) for n, weight in terms.items())


@functools.cache
def mean_largest_coordinate(n_arms):
    def largest_at(z):
        angles = (np.arange(2000) + 0.5) * np.pi / 1000
        x, y = np.sqrt(1 - z * z) * np.array([np.cos(angles), np.sin(angles)])
        return np.max([x, y, np.full_like(x, z)][:n_arms], axis=0).mean()

    latitudes = np.linspace(-np.pi / 2, np.pi / 2, 801)
    means = [largest_at(np.sin(latitude)) * np.cos(latitude) for latitude in latitudes]
    return integrate.simpson(means, x=latitudes) / 2


def brute_force(horizon, n_arms, is_pure, depolarizing, errors):
    def chance_of_win(coordinate):
        born = (1 + (1 - depolarizing) * coordinate) / 2
        return born * (1 - errors[1]) + (1 - born) * errors[0]

    centre, slope = chance_of_win(0), chance_of_win(1) - chance_of_win(0)
    weight = functools.cache(lambda history: evidence(history, is_pure, centre, slope))

    @functools.cache
    def best(history, left):
        values = []
        for arm, (wins, losses) in enumerate(history if left else ()):
            won = (*history[:arm], (wins + 1, losses), *history[arm + 1 :])
            lost = (*history[:arm], (wins, losses + 1), *history[arm + 1 :])
            chance = weight(won) / weight(history)
            values += [
                chance * (best(won, left - 1) + 1) + (1 - chance) * (best(lost, left - 1) - 1)
            ]
        return max(values, default=0)

    oracle = 2 * chance_of_win(mean_largest_coordinate(n_arms) * (1 if is_pure else 0.75)) - 1
    return horizon * oracle - best(((0, 0),) * n_arms, horizon)


@given(
    st.integers(1, 6),
    st.sampled_from([["X", "Y", "Z"], ["Z", "-Y", "X"], ["-X", "Z"], ["Y"]]),
    st.booleans(),
    st.sampled_from([0, 0.2, 1]),
    st.sampled_from([(0, 0), (0.3, 0.02), (0, 0.1)]),
)
@example(8, ["X", "Y", "Z"], True, 0, (0, 0))
@example(7, ["X", "Y", "Z"], False, 0.2, (0.3, 0.02))
@settings(max_examples=20)
def test_it_equals_a_brute_force_recursion(horizon, paulis, is_pure, depolarizing, errors):
    options = {"paulis": paulis, "depolarizing": depolarizing, "readout_error": errors}
    env = make("PauliPure" if is_pure else "PauliMixed", horizon=horizon, **options)
    expected = brute_force(horizon, len(paulis), is_pure, depolarizing, errors)
    assert optimal_regret(env) == pytest.approx(expected, abs=1e-5)


@pytest.mark.parametrize("is_pure", [True, False])
def test_the_evidence_of_long_histories_is_exact(is_pure):
    centre, slope = Fraction(9, 16), Fraction(7, 16)
    blocks = dict(optimum._last_evidence(optimum._Game(3, 41, is_pure, 9 / 16, 7 / 16)))
    for pulls, wins in [
        ((41, 0, 0), (0, 0, 0)),
        ((14, 14, 13), (14, 0, 13)),
        ((30, 8, 3), (25, 2, 1)),
    ]:
        history = [(won, count - won) for won, count in zip(wins, pulls)]
        exact = float(evidence(history, is_pure, centre, slope))
        assert blocks[pulls][wins] == pytest.approx(exact, rel=1e-10, abs=0)


@pytest.mark.parametrize("name", ["PauliPure", "PauliMixed"])
def test_the_environment_draws_from_the_same_prior_with_the_same_noise(name):
    """In one round nothing is known, so every learner has the optimum."""
    env = make(name, horizon=1, depolarizing=0.1, readout_error=(0.2, 0.05))
    result = simulate(env, "random", runs=40_000, workers=1)
    assert result.mean() == pytest.approx(optimal_regret(env), abs=0.008)


def test_rank_one_is_the_pure_prior_and_a_vector_environment_will_do():
    envs = gym.make_vec("qbandit/PauliMixed-v0", 2, horizon=12, rank=1, declare=False)
    assert optimal_regret(envs) == optimal_regret(make("PauliPure", horizon=12))


@pytest.mark.parametrize(
    ("name", "options"),
    [
        ("PauliPure", {"state": [1, 0]}),
        ("PauliPure", {"draw_from": [[1, 0], [3, 4j]]}),
        ("PauliMixed", {"draw_from": lambda rng: rng.normal(size=2)}),
        ("PauliPure", {"drift": 1e-4}),
        ("PauliPure", {"drift": 1e-4, "declare": False}),
        ("PauliMixed", {"jumps": 0.01}),
        ("PauliMixed", {"jumps": 0.01, "declare": False}),
        ("PauliPure", {"trajectory": [[1, 0], [3, 4j]], "horizon": 2}),
        ("PauliPure", {"depolarizing": 0.1, "declare": False}),
        ("PauliPure", {"readout_error": 0.1, "declare": False}),
        ("PauliPure", {"paulis": ["X", "Z", "-Z"]}),
        ("PauliPure", {"paulis": ["XI", "YI", "ZI"]}),
        ("PauliPureHard", {}),
        ("PauliMixedHard", {}),
        ("ProjectorsPure", {}),
        ("Rank1Pure", {}),
    ],
)
def test_elsewhere_it_is_unknown(name, options):
    assert optimal_regret(make(name, **options)) is None


def test_a_long_horizon_or_a_bare_problem_is_refused():
    with pytest.raises(InputError, match="limit of 150"):
        optimal_regret(make("PauliPure", horizon=151))
    with pytest.raises(InputError, match="Pass the environment"):
        optimal_regret(make_problem("PauliPure", horizon=5))


def test_a_progress_bar_shows_when_asked_and_never_in_a_pipe(capsys):
    for progress in (True, None, False):
        optimal_regret(make("PauliPure", horizon=5), progress=progress)
        assert ("histories" in capsys.readouterr().err) == bool(progress)
