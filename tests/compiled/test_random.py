import numpy as np
import pytest
from scipy import stats

from qbandit_gym._compiled import kernel, random
from qbandit_gym._compiled.random import bits, exponential, integer, uniform
from qbandit_gym.seeds import Salt, seed_array


@kernel
def draw_bits(streams, out):
    for i in range(len(out)):
        out[i] = bits(streams, 0)


@kernel
def draw_others(streams, out):
    for i in range(len(out)):
        out[i, 0] = uniform(streams, 0)
        out[i, 1] = exponential(streams, 0)
        out[i, 2] = integer(streams, 0, 7)


def test_splitmix64_gives_its_known_answers():
    out = np.zeros(5, np.uint64)
    draw_bits(np.array([1234567], np.uint64), out)
    assert out.tolist() == [
        6457827717110365317,
        3203168211198807973,
        9817491932198370423,
        4593380528125082431,
        16408922859458223821,
    ]


def test_numpy_and_kernels_draw_the_same_stream():
    seed, out = seed_array(9), np.zeros(20, np.uint64)
    draw_bits(random.stream_key(seed, Salt.ARMS), out)
    assert (random.words(seed, Salt.ARMS, 15, start=5)[0] == out[5:]).all()


def test_uniform_exponential_and_integer_follow_their_laws():
    out = np.zeros((100_000, 3))
    draw_others(np.array([1], np.uint64), out)
    assert stats.kstest(out[:, 0], "uniform").pvalue > 0.001
    assert stats.kstest(out[:, 1], "expon").pvalue > 0.001
    assert stats.chisquare(np.bincount(out[:, 2].astype(int), minlength=7)).pvalue > 0.001


def test_normals_are_right_in_the_body_and_the_tails():
    draws = random.complex_normals(seed_array(0), Salt.STATE, 2_000_000).view(float).ravel()
    edges = np.array([-np.inf, *np.linspace(-4.4, 4.4, 89), np.inf])
    expected = np.diff(stats.norm.cdf(edges)) * len(draws)
    assert stats.chisquare(np.histogram(draws, edges)[0], expected).pvalue > 0.001


def test_salts_and_neighbouring_seeds_share_no_numbers():
    seeds = np.arange(50, dtype=np.uint64)
    draws = np.concatenate([random.words(seeds, salt, 200).ravel() for salt in Salt])
    assert len(np.unique(draws)) == len(draws)


@pytest.mark.parametrize("seed", [-1, 1.5, "7", True])
def test_a_bad_seed_is_refused(seed):
    with pytest.raises(ValueError, match="seed must be"):
        seed_array(seed)


def test_seeds_beyond_64_bits_stay_distinct():
    assert len({int(seed_array(seed)[0]) for seed in (0, 2**64, 2**65, 2**200)}) == 4
