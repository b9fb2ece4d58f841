"""What is measured and claimed for each of the paper's results, and for pure states beyond them."""

from collections.abc import Callable, Iterator
from typing import Any

from qbandit_gym import theory
from qbandit_gym.experiments.claims.findings import Finding, exponent_of, scope
from qbandit_gym.experiments.claims.measurement import Bench, Experiment, Panel
from qbandit_gym.experiments.claims.verdicts import FINE_TOLERANCE
from qbandit_gym.tasks.options import make_task

PLS_FOR_REGRET = "pls(budget='regret')"
AGENTS = ("auto", "linucb", "moss", "phased-elimination", "pls", "ucb")
# With fewer arms an optimistic agent gives the best one a large share of the rounds, and its worst
# regret grows faster than √k on its way up to the bound.
_MANY_ARMS = 255


def _result_1(bench: Bench) -> Finding:
    finding = Finding("1", "Ω(√n) for generic observables")
    _lower(finding, bench, "ObservablesMixedHard", dim=bench.pick(full=3, quick=2), n_arms=10)
    _lower(finding, bench, "ProjectorsMixedHard", dim=2, n_arms=10)
    return finding


def _result_2(bench: Bench) -> Finding:
    finding = Finding("2", "Ω(√(kn)) and Ω(d√n) for Pauli strings")
    _lower(finding, bench, "PauliMixedHard", dim=4)
    _lower(finding, bench, "PauliMixedHard", "k", (15, 63, 255, 1023), dim=32, horizon=20_000)
    _lower(finding, bench, "PauliMixedHard", "d", (4, 8, 16, 32), exponent=1, horizon=20_000)
    return finding


def _result_3(bench: Bench) -> Finding:
    finding = Finding("3", "Ω(√n) for a pure qubit with arms X, Y and Z")
    # Ruling out Y costs of order log n, which masks √n at short horizons. Y has mean 0 in
    # both states, so taking it away hides nothing from an agent, and can only lower its regret.
    _lower(finding, bench, "PauliPureHard", is_in_reach=not bench.quick)
    _lower(finding, bench, "PauliPureHard", paulis=("X", "Z"))
    return finding


def _result_4(bench: Bench) -> Finding:
    finding = Finding("4", "Ω(√n) for all rank-1 projectors")
    agents = bench.pick(full=("linucb", "auto"), quick=("linucb",))
    _lower(finding, bench, "Rank1MixedHard", agents=agents, dim=2)
    return finding


def _result_5(bench: Bench) -> Finding:
    finding = Finding("5", "O(d²√n log n) by LinUCB")
    runs = {"linucb": bench.pick(full=24, quick=12)}
    horizons = bench.pick(
        full=(1000, 20_000, 80_000, 320_000), quick=(1000, 10_000, 25_000, 60_000)
    )
    for env, options in (("ProjectorsMixed", {"n_arms": 10}), ("Rank1Mixed", {})):
        for panel in _ladder(finding, bench, env, "n", horizons, runs, dim=2, **options):
            finding.grows_at_most(panel, "linucb", 1 / 2, over="log n")
    horizon = bench.pick(full=2_000_000, quick=100_000)
    for panel in _ladder(finding, bench, "PauliMixed", "d", (2, 4, 8), runs, horizon=horizon):
        finding.report_exponent(panel, "linucb")  # of fewer arms than _MANY_ARMS
    if not bench.quick:
        for panel in _ladder(finding, bench, "Rank1Mixed", "d", (2, 3, 4), runs, horizon=1000):
            finding.report_exponent(panel, "linucb")  # beyond a qubit, no bound applies
    return finding


def _result_6(bench: Bench) -> Finding:
    finding = Finding("6", "O(√(kn)) by MOSS, up to logs by UCB; Õ(d√n) by Phased Elimination")
    count = bench.pick(full=48, quick=24)
    horizons = [1000 * 4**power for power in range(bench.pick(full=6, quick=5))]
    runs = {"ucb": count, "moss": 4 * count}
    for panel in _ladder(finding, bench, "PauliMixed", "n", horizons, runs, dim=4):
        finding.grows_at_most(panel, "ucb", 1 / 2, over="√log n")
        finding.grows_at_most(panel, "moss", 1 / 2, regime_of="ucb")

    runs = {"ucb": bench.pick(full=16, quick=6), "moss": bench.pick(full=96, quick=24)}
    arms = (_MANY_ARMS, 1023, 4095)
    for panel in _ladder(finding, bench, "PauliMixed", "k", arms, runs, dim=64, horizon=1_000_000):
        finding.grows_at_most(panel, "ucb", 1 / 2)
        finding.grows_at_most(panel, "moss", 1 / 2, regime_of="ucb")

    # Phases grow fourfold, so steps of four in n or k meet them at the same stage.
    runs, horizons = {"phased-elimination": count}, [4 * horizon for horizon in horizons]
    for panel in _ladder(finding, bench, "ProjectorsMixed", "n", horizons, runs, dim=2, n_arms=100):
        finding.grows_at_most(panel, "phased-elimination", 1 / 2, over="√log(nk)")
    for panel in _ladder(finding, bench, "PauliMixed", "d", (4, 8, 16), runs, horizon=horizons[-1]):
        finding.grows_at_most(panel, "phased-elimination", 1, over="√log(nk)")
    return finding


def _result_7(bench: Bench) -> Finding:
    finding = Finding("7", "Ω(√n) trace-distance regret on pure states")
    agents = ("pls", "linucb", "auto")
    _lower(finding, bench, "Rank1PureHard", agents=agents, metric="trace_regret", dim=2)
    return finding


def _result_8(bench: Bench) -> Finding:
    finding = Finding("8", "n^(2/3) trace-distance regret by Bandit PLS, against LinUCB's n^(3/4)")
    horizons = (1000, 10_000, 30_000, 100_000, *bench.pick(full=(300_000, 10**6), quick=()))
    runs = {"pls": 400, "linucb": bench.pick(full=16, quick=12)}
    for panel in finding.until_settled(bench, _pure_qubit(horizons, runs, "trace_regret")):
        for agent in runs:
            finding.under_ceiling(panel, agent)
        pls, linucb = (exponent_of(panel, agent) for agent in runs)
        subject = f"{scope(panel)}: the exponent in n of"
        limits = 2 / 3 - FINE_TOLERANCE, 2 / 3 + FINE_TOLERANCE
        finding.claim(f"{subject} pls's trace regret", [pls], *limits)
        finding.grows_at_most(panel, "linucb", 3 / 4, over="√log n")
        # The paper compares two upper bounds, which proves nothing about the agents' order.
        finding.claim(
            f"{subject} linucb's trace regret less pls's", [linucb.minus(pls)], 0, proved=False
        )

    task = make_task("Rank1Pure", horizon=10_000)
    worst = bench.worst_state(task, "pls", "trace_regret", runs["pls"])
    bound = theory.upper_bound(task, "pls", "trace_regret")
    assert bound is not None
    subject = (
        "Rank1Pure, d = 2, n = 10,000, worst state found: pls's trace regret / its upper bound"
    )
    finding.claim(subject, [worst.over(bound)], most=1)
    return finding


def _pure_states(bench: Bench) -> Finding:
    finding = Finding("pure", "log n regret and √n trace-distance regret: measured, not proved")
    horizons, count = (1000, 10_000, 100_000, 10**6), bench.pick(full=600, quick=100)
    runs = {"auto": count, PLS_FOR_REGRET: count}
    for panel in finding.until_settled(bench, _pure_qubit(horizons, runs, "regret")):
        finding.above_floors(panel)
        slope = exponent_of(panel, "auto", over="log n")
        subject = f"{scope(panel)}: the exponent in n of auto's regret / log n"
        finding.claim(subject, [slope], most=FINE_TOLERANCE, proved=False)

    runs = {"auto": count, "pls": count}
    for panel in finding.until_settled(bench, _pure_qubit(horizons, runs, "trace_regret")):
        finding.above_floors(panel)
        subject = f"{scope(panel)}: the exponent in n of auto's trace regret"
        finding.claim(
            subject, [exponent_of(panel, "auto")], most=1 / 2 + FINE_TOLERANCE, proved=False
        )
    return finding


def _lower(
    finding: Finding,
    bench: Bench,
    env: str,
    variable: str = "n",
    sizes: tuple[int, ...] = (),
    *,
    agents: tuple[str, ...] = (),
    exponent: float = 1 / 2,
    is_in_reach: bool = True,
    metric: str = "regret",
    paulis: tuple[str, ...] = (),
    **options: int,
) -> None:
    """Play a hard family, and check its floors and its exponent."""
    sizes = sizes or bench.pick(full=(100, 1000, 10_000, 100_000), quick=(100, 1000, 10_000))
    agents = agents or ("ucb", "moss", "linucb", *bench.pick(full=("auto",), quick=()))
    runs = dict.fromkeys(agents, bench.pick(full=200, quick=100))
    experiment = Experiment(env, variable, sizes, runs, options, metric, paulis=paulis)
    for panel in finding.until_settled(bench, experiment):
        finding.above_floors(panel)
        finding.grows_at_least(panel, exponent, is_in_reach)


def _ladder(
    finding: Finding,
    bench: Bench,
    env: str,
    variable: str,
    sizes: Any,
    runs: dict[str, int],
    **options: int,
) -> Iterator[Panel]:
    """Play each agent in its worst state of a ladder, and claim its upper bound."""
    experiment = Experiment(env, variable, sizes, runs, options, on_ladder=True)
    for panel in finding.until_settled(bench, experiment):
        for agent in runs:
            finding.under_ceiling(panel, agent)
        yield panel


def _pure_qubit(horizons: tuple[int, ...], runs: dict[str, int], metric: str) -> Experiment:
    return Experiment("Rank1Pure", "n", horizons, runs, {"dim": 2}, metric)


RESULTS: dict[str, Callable[[Bench], Finding]] = {
    "1": _result_1,
    "2": _result_2,
    "3": _result_3,
    "4": _result_4,
    "5": _result_5,
    "6": _result_6,
    "7": _result_7,
    "8": _result_8,
    "pure": _pure_states,
}
# Longest first, except that 7 comes second: it shares no kernel with 6, so both compile at once.
WORK_ORDER = ("6", "7", "5", "1", "4", "pure", "8", "2", "3")
