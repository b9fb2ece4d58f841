import numpy as np
import pytest
from hypothesis import example, given
from hypothesis import strategies as st

from qbandit_gym import InputError, bloch_state, make_problem
from qbandit_gym.lab import orthogonal_ket, transmitted_ket, waveplate_angles

parts = st.floats(-1, 1)
kets = st.tuples(parts, parts, parts, parts).filter(lambda p: np.linalg.norm(p) > 0.01)
PERIOD = np.arange(64) * 2 * np.pi / 64


def power_passed(ket, quarter, half):
    """Follow the real field through one period: a plate delays it along its slow axis."""
    field = (np.outer(ket, np.exp(-1j * PERIOD))).real
    for degrees, delay in ((quarter, 16), (half, 32)):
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
    with pytest.raises(InputError, match="half must be a finite"):
        transmitted_ket(0, np.nan)
