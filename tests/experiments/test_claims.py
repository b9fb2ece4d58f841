import math

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from qbandit_gym.experiments.claims import ClaimKind, Verdict, reproduce
from qbandit_gym.experiments.claims.findings import Finding
from qbandit_gym.experiments.claims.measurement import Bench, Experiment
from qbandit_gym.experiments.claims.verdicts import Estimate, closest_call, fit_exponent, judge

SIZES = [100, 1000, 10_000]


@given(st.floats(-1, 2), st.floats(1e-3, 1e3))
def test_a_power_law_gives_back_its_exponent(exponent, constant):
    means = [Estimate(constant * size**exponent, 0, 10) for size in SIZES]
    assert fit_exponent(SIZES, means).interval == pytest.approx((exponent, exponent), abs=1e-9)


def test_the_interval_of_an_exponent_has_its_stated_coverage():
    rng, covered, trials = np.random.default_rng(0), 0, 4000
    for _ in range(trials):
        samples = rng.gamma(4, np.sqrt(SIZES)[:, None], (3, 100))
        means = [Estimate(row.mean(), row.std(ddof=1) / 10, 100) for row in samples]
        low, high = fit_exponent(SIZES, means).interval
        covered += low <= 0.5 <= high
    assert 0.985 < covered / trials < 0.996


def test_one_failing_point_decides_a_claim_even_beside_a_lower_noisy_one():
    failing, noisy, safe = Estimate(0.9, 0.001, 50), Estimate(0.5, 1, 50), Estimate(3, 0.1, 50)
    assert closest_call([safe, noisy, failing], 1, math.inf) == failing
    assert closest_call([Estimate(9, 0.1, 50), safe], 1, math.inf) == safe


def test_no_regret_has_no_exponent():
    slope = fit_exponent(SIZES, [Estimate(0, 0, 10)] * 3)
    assert judge(slope, least=0.4) is judge(slope, most=0.6) is Verdict.INCONCLUSIVE


def verdicts_on_ucb_s_claims(horizons, **stand_ins):
    experiment = Experiment("PauliMixed", "n", horizons, {"ucb": 24}, on_ladder=True)
    panel, finding = Bench(workers=1, stand_ins=stand_ins).measure(experiment), Finding("6", "")
    finding.under_ceiling(panel, "ucb")
    finding.grows_at_most(panel, "ucb", 1 / 2, over="√log n")
    return [claim.verdict for claim in finding.claims]


def test_upper_claims_hold_for_ucb_and_fail_for_an_agent_that_never_learns():
    horizons = 4000, 16_000, 64_000
    assert verdicts_on_ucb_s_claims(horizons) == [Verdict.HOLDS] * 2
    assert verdicts_on_ucb_s_claims(horizons, ucb="random") == [Verdict.FAILS] * 2


def test_a_vacuous_bound_never_holds():
    assert verdicts_on_ucb_s_claims((20, 40, 80)) == [Verdict.VACUOUS, Verdict.OUT_OF_REACH]


def test_a_bound_that_the_worst_arm_would_meet_is_vacuous():
    # UCB's bound is 1.4 a round here: below the range of the rewards, but above any gap.
    assert verdicts_on_ucb_s_claims((640, 660, 680))[0] is Verdict.VACUOUS


def test_a_rate_of_two_thirds_does_not_pass_for_root_n_log_n():
    horizons = 10_000, 40_000, 160_000
    experiment = Experiment("Rank1Mixed", "n", horizons, {"linucb": 12}, {"dim": 2}, on_ladder=True)
    bench = Bench(workers=1, stand_ins={"linucb": "pls"})
    finding = Finding("5", "")
    for panel in finding.until_settled(bench, experiment):
        finding.grows_at_most(panel, "linucb", 1 / 2, over="log n")
    assert [claim.verdict for claim in finding.claims] == [Verdict.FAILS]
    assert finding.panels == [panel] and panel.experiment.runs["linucb"] > 12


def test_what_holds_for_any_agent_is_not_counted_as_a_claim():
    found = reproduce(3, quick=True, stand_ins=dict.fromkeys(["ucb", "moss", "linucb"], "random"))
    assert (found.tally(ClaimKind.CLAIM), found.tally(ClaimKind.CHECK)) == ("none", "holds: 5")


def test_a_claim_without_a_theorem_is_measured_or_fails():
    finding = Finding("pure", "")
    for value in 1, 5:
        finding.claim("x", [Estimate(value, 0.01, 50)], most=3.2, proved=False)
    assert [claim.verdict for claim in finding.claims] == [Verdict.MEASURED, Verdict.FAILS]


def test_results_repeat_for_a_seed_whatever_the_workers():
    first, again, other = (
        reproduce(3, quick=True, seed=seed, workers=workers).claims
        for seed, workers in ((0, 1), (0, 2), (1, 1))
    )
    assert first == again != other
