import numpy as np
import pytest
from hypothesis import example, given, settings
from hypothesis import strategies as st
from scipy import optimize

from qbandit_gym import InputError, bloch_state, make_problem
from qbandit_gym.lab import orthogonal_ket, transmitted_ket, waveplate_angles

parts = st.floats(-1, 1)
kets = st.tuples(parts, parts, parts, parts).filter(lambda p: np.linalg.norm(p) > 0.01)
PERIOD = np.arange(64) * 2 * np.pi / 64


def power_passed(ket, quarter, half, delays=(16, 32)):
    """Follow the real field through one period: a plate delays it along its slow axis."""
    field = (np.outer(ket, np.exp(-1j * PERIOD))).real
    for degrees, delay in zip((quarter, half), delays):
        angle = np.radians(degrees)
        fast, slow = np.array([[np.cos(angle), np.sin(angle)], [-np.sin(angle), np.cos(angle)]])
        field = np.outer(fast, fast @ field) + np.outer(slow, np.roll(slow @ field, delay))
    return (field[0] ** 2).sum() / (field**2).sum()


@given(kets)
@example((1, 0, 0, 1))
@example((1, 0, 0, -1))
@example((0, 1, 0, 0))
@example((1, -1e-17, 0, 0))
def test_the_angles_pass_the_ket_and_block_its_opposite(parts):
    ket = np.array(parts[:2]) + 1j * np.array(parts[2:])
    quarter, half = waveplate_angles(ket)
    assert 0 <= quarter < 180 and 0 <= half < 90
    assert power_passed(ket, quarter, half) == pytest.approx(1)
    assert power_passed(orthogonal_ket(ket), quarter, half) == pytest.approx(0)


@given(st.floats(-360, 360), st.floats(-360, 360))
def test_any_angles_pass_light_by_borns_rule(quarter, half):
    light = np.array([0.6, 0.48 + 0.64j])
    chance = abs(np.vdot(transmitted_ket(quarter, half), light)) ** 2
    assert power_passed(light, quarter, half) == pytest.approx(chance, abs=1e-9)


@given(kets, st.tuples(st.floats(-400, 400), st.floats(-400, 400)))
@example((1, 0, 0, 1), (10, 20))
def test_near_gives_the_least_travel_of_all_settings_that_pass(parts, near):
    ket = np.array(parts[:2]) + 1j * np.array(parts[2:])
    angles = waveplate_angles(ket, near=near)
    assert power_passed(ket, *angles) == pytest.approx(1)
    quarter, half = waveplate_angles(ket)
    # Along the ellipse's other axis, the half-wave plate's angle is mirrored about half the tilt.
    for other in ((quarter, half), (quarter + 90, quarter - half)):
        assert power_passed(ket, *other) == pytest.approx(1)
        periods = np.array([180, 90])
        travel = np.abs((np.subtract(other, near) + periods / 2) % periods - periods / 2).sum()
        assert np.abs(np.subtract(angles, near)).sum() <= travel + 1e-6


def test_light_near_horizontal_keeps_the_mounts_still():
    angles, rng = (0, 0), np.random.default_rng(0)
    for error in rng.normal(size=(50, 2)) @ [0.01, 0.01j]:
        angles = waveplate_angles([1, error], near=angles)
        assert np.abs(angles).max() < 3


@given(kets, st.sampled_from([(16, 32), (17, 31), (15, 32), (16, 34)]))
@example((1, 0, 0, 1), (16, 32))
@example((1, 0, 0, 1), (17, 31))
@example((1, 0, 0, -1), (15, 32))
@settings(max_examples=8)
def test_declared_plates_pass_the_most_light_that_they_can(parts, delays):
    ket = np.array(parts[:2]) + 1j * np.array(parts[2:])
    plates = {"offsets": (-1, 1), "retardances": np.array(delays) * 360 / 64}
    quarter, half = waveplate_angles(ket, **plates)
    passed = power_passed(ket, quarter + 1, half - 1, delays)
    chance = abs(np.vdot(transmitted_ket(quarter, half, **plates), ket / np.linalg.norm(ket))) ** 2
    assert passed == pytest.approx(chance)
    for start in np.random.default_rng(0).uniform(0, 180, (4, 2)):
        best = optimize.minimize(lambda angles: -1e4 * power_passed(ket, *angles, delays), start)
        assert passed >= -best.fun / 1e4 - 1e-8


def test_known_settings():
    assert waveplate_angles([1, 0]) == (0, 0)
    assert waveplate_angles([0, 1]) == (90, 45)
    assert waveplate_angles(bloch_state(1, 0, 0)) == pytest.approx((45, 22.5))
    # The fast axis at 45° turns the circle that runs from x to y into horizontal light.
    assert abs(np.vdot(transmitted_ket(45, 0), [1, 1j])) ** 2 == pytest.approx(2)


def test_what_is_no_polarisation_is_refused():
    action = make_problem("Rank1Pure").arms.encode([1, 1j])
    for value, message in ((action, "decode"), (np.eye(2) / 2, "mixed"), ([0, 0], "zero")):
        with pytest.raises(InputError, match=message):
            waveplate_angles(value)
    for options in ({"near": 3}, {"offsets": (1, 2, 3)}, {"retardances": (0.25, 0.5)}):
        with pytest.raises(InputError, match=next(iter(options))):
            waveplate_angles([1, 0], **options)
    with pytest.raises(InputError, match="half must be a finite"):
        transmitted_ket(0, np.nan)
