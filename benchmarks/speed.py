"""Time every id, agent and interface on one core, beside the rivals. Prints Markdown.

    make benchmark
    python benchmarks/speed.py --rivals .venv-rivals/bin/python overview

Run it on an idle machine. All sections together take about ten minutes.
"""

import argparse
import os
import subprocess
import sys
import tempfile
import time
from functools import partial
from pathlib import Path

import numpy as np
import threadpoolctl

import interfaces
from interfaces import simulated_round, step, vector_step
from qbandit_gym import make_problem, registry
from qbandit_gym.tasks.ids import all_ids
from timing import best_seconds, duration, print_table, use_all_cores, use_one_core, verdict

HERE = Path(__file__).parent
RACE = ["Job", "Ours", "Rival", "Its time", "Ratio"]
FIRST_STEP = """
import gymnasium
env = gymnasium.make("qbandit_gym:qbandit/PauliMixed-v0")
env.reset()
env.step(0)
"""
IMPORT = """
import time, gymnasium
start = time.perf_counter()
import qbandit_gym
print(time.perf_counter() - start)
"""
# Linux only. `getrusage` would report this script's peak, which its children inherit.
PEAK = "\nprint(int(open('/proc/self/status').read().split('VmHWM:')[1].split()[0]) / 1024)"


def printed(*command, **environment):
    """Return the number that a command prints last."""
    environment = os.environ | environment
    done = subprocess.run(command, env=environment, check=True, stdout=subprocess.PIPE, text=True)
    return float(done.stdout.split()[-1])


def rival(script, *arguments):
    command = args.rivals, HERE / "rivals" / f"{script}.py", *map(str, arguments)
    return lambda: printed(*command) * 1e-9


def race(job, ours, rival_name, theirs):
    """Time two functions in turns, so that both meet the same load, and keep the best of each."""
    ours, theirs = map(min, zip(*[(ours(), theirs()) for _ in range(args.turns)]))
    return [job, duration(ours), rival_name, duration(theirs), f"{theirs / ours:.1f}×"]


def limit(job, value, unit, most):
    return [job, f"{value:.3g}{unit}", verdict(value, at_most=most)]


def steps():
    pauli, cartpole = partial(step, "PauliMixed", n_qubits=3), partial(step, "CartPole-v1")
    qutip = rival("libraries", "qutip_step", 3, 1)
    yield race("`step`, 63 Pauli arms", pauli, "QuTiP environment", qutip)
    yield race("`step`, Rank1 qubit", partial(step, "Rank1Pure"), "CartPole", cartpole)


def vectors():
    for size, horizon in [(1024, 1000), (64, 10), (1024, 10), (16_384, 10)]:
        job = f"Vector step, {size:,} × 3 arms, horizon {horizon:,}"
        ours = partial(vector_step, "PauliMixed", size, horizon=horizon)
        theirs = rival("libraries", "gymnax_step", size, 1, horizon)
        yield race(job, ours, "gymnax in `lax.scan`", theirs)
    ours, theirs = (partial(vector_step, name, 16_384) for name in ("Rank1Pure", "CartPole-v1"))
    yield race("Vector step, 16,384 × Rank1 qubit", ours, "Native CartPole", theirs)
    ours = partial(interfaces.sb3_step, "PauliMixed", 128)
    yield race("`make_sb3_vec`, 128 × 3 arms", ours, "`make_vec_env`", partial(ours, native=False))


def simulations():
    for agent, arms, runs, name, dim in [
        ("ucb", 15, 256, "PauliMixed", 4),
        ("ucb", 255, 256, "PauliMixed", 16),
        ("thompson", 15, 64, "PauliMixed", 4),
        ("linucb", 100, 32, "ProjectorsMixed", 4),
    ]:
        ours = partial(simulated_round, name, agent, 10_000, runs, dim=dim, n_arms=arms)
        flags = f"--agent {agent} --arms {arms} --runs {runs} --horizon 10000".split()
        job = f"Round of `{agent}`, {arms} arms, {runs} runs"
        yield race(job, ours, "JAX float32", rival("jax_simulations", *flags))


def motion():
    for name, options in [("PauliMixed", {"drift": 1e-4}), ("Rank1Pure", {"drift": 1e-2})]:
        still = partial(vector_step, name, 1024)
        job = f"Vector step, 1,024 × {name}, `drift={options['drift']}`"
        yield race(job, partial(still, **options), "The same, still", still)


def more_rivals():
    pauli = partial(step, "PauliMixed", n_qubits=3)
    for name, function, as_environment in [
        ("Qiskit environment", "qiskit_step", 1),
        ("QuTiP's `expect` and a coin, no environment", "qutip_step", 0),
    ]:
        theirs = rival("libraries", function, 3, as_environment)
        yield race("`step`, 63 Pauli arms", pauli, name, theirs)
    ours, theirs = (
        partial(vector_step, "PauliMixed", 1024),
        rival("libraries", "gymnax_step", 1024, 0),
    )
    yield race("Vector step, 1,024 × 3 arms", ours, "gymnax", theirs)
    for is_thompson, agent in enumerate(["ucb", "thompson"]):
        ours = partial(simulated_round, "PauliMixed", agent, 10_000, 64, n_qubits=2)
        theirs = rival("libraries", "pymab_round", 15, is_thompson)
        yield race(f"Round of `{agent}`, 15 arms", ours, "pymab (Rust)", theirs)
    ours = partial(interfaces.reset, "PauliPure", n_arms=1000, state=interfaces.random_ket(20))
    theirs = rival("libraries", "qiskit_some_means", 20, 1000)
    yield race("`reset`, 1,000 strings on 20 qubits", ours, "Qiskit", theirs)


def pauli_means():
    ket = interfaces.random_ket(10)
    states = np.outer(ket, ket.conj())[None] / np.vdot(ket, ket)
    ours = partial(make_problem("PauliMixed", n_qubits=10).arms.chances, states)
    theirs = rival("libraries", "qiskit_all_means", 10)
    yield race("All Pauli means, 10 qubits", partial(best_seconds, ours), "Qiskit", theirs)


def overview():
    for section in (steps, vectors, simulations, pauli_means, motion):
        yield from section()


def scaling():
    short, long = (simulated_round("PauliMixed", "ucb", n, 10**7 // n) for n in (100, 10**7))
    yield limit("`ucb`: 100,000 runs of 100 rounds / one run of 10⁷", short / long, "×", 5)
    ucb = simulated_round("PauliMixed", "ucb", 10**5, 64)
    linucb = simulated_round("Rank1Mixed", "linucb", 10**5, 4)
    yield limit("A round of `linucb` on the Rank1 qubit / of `ucb`", linucb / ucb, "×", 300)
    ucb = simulated_round("PauliMixed", "ucb", 10**6, 1, n_qubits=2)
    auto = simulated_round("Rank1Pure", "auto", 10**6, 1)
    yield limit(
        "A run of 10⁶: `auto` on the Rank1Pure qubit / `ucb` on 15 arms", auto / ucb, "×", 5
    )
    few, many = (step("PauliPure", n_qubits=n, observation="last", horizon=10**9) for n in (1, 10))
    yield limit('A step at 4¹⁰ arms / at 3, with `observation="last"`', many / few, "×", 2)
    run = "import qbandit_gym; qbandit_gym.simulate('PauliMixed', 'ucb', 1, horizon={})"
    peaks = (printed(sys.executable, "-c", run.format(n) + PEAK) for n in (10, 10**4, 10**9))
    _, small, large = peaks  # the first may have to compile
    yield limit("Extra memory of 10⁹ rounds over 10⁴", large - small, " MB", 100)
    big = FIRST_STEP.replace('Mixed-v0"', 'Pure-v0", n_qubits=20, n_arms=1000')
    yield limit(
        "Memory for 1,000 strings on 20 qubits",
        printed(sys.executable, "-c", big + PEAK),
        " MB",
        1000,
    )


def start_up():
    def wall_seconds(command, **environment):
        start = time.perf_counter()
        environment = os.environ | environment
        run = partial(subprocess.run, cwd=HERE.parent, check=True, capture_output=True)
        run(command, env=environment, preexec_fn=use_all_cores)
        return time.perf_counter() - start

    qbandit = Path(sys.executable).with_name("qbandit")
    added = min(printed(sys.executable, "-c", IMPORT) for _ in range(3))
    yield limit("`import qbandit_gym` after Gymnasium", added * 1e3, " ms", 50)
    for job, command, targets in [
        ("Start of Python to the first `step`", [sys.executable, "-c", FIRST_STEP], (5, 1)),
        ("`qbandit run PauliPure`", [qbandit, "run", "PauliPure"], (8, 2)),
        ("`make demo`, once installed", ["make", "demo"], (60, 15)),
    ]:
        with tempfile.TemporaryDirectory() as cache:
            for state, target in zip(("empty", "warm"), targets):
                seconds = wall_seconds(command, NUMBA_CACHE_DIR=cache)
                yield limit(f"{job}, {state} cache", seconds, " s", target)
    for arguments in ("--help", "list", "run PauliMixed --agents ucb"):
        command = [qbandit, *arguments.split()]
        yield [f"`qbandit {arguments}`", duration(min(wall_seconds(command) for _ in range(2))), ""]


def ids():
    for name in all_ids():
        for options in [{}] if name.endswith("Hard") else [{}, {"n_qubits": 4}]:
            times = [
                interfaces.make(name, **options),
                interfaces.reset(name, **options),
                step(name, **options),
                *(vector_step(name, 256, horizon=n, **options) for n in (10, 100)),
                interfaces.sb3_step(name, 128, horizon=100, **options),
                *(interfaces.render(name, mode, **options) for mode in ("ansi", "rgb_array")),
            ]
            yield [name + ", 4 qubits" * bool(options), *map(duration, times)]


def agents():
    for name, n_qubits in [
        ("PauliPure", 1),
        ("PauliMixed", 3),
        ("Rank1Pure", 1),
        ("Rank1Mixed", 2),
    ]:
        for agent in registry.names_that_can_play(make_problem(name, n_qubits=n_qubits)):
            options = {"n_qubits": n_qubits}
            times = [
                *(simulated_round(name, agent, n, **options) for n in (10, 100, 10_000)),
                *(interfaces.played_round(name, agent, way, **options) for way in ("act", "ask")),
                interfaces.predicted_round(name, agent, **options),
            ]
            yield [f"{name}, {n_qubits}", f"`{agent}`", *map(duration, times)]


SECTIONS = {
    overview: ("Beside the rivals", RACE),
    more_rivals: ("Beside more rivals", RACE),
    scaling: ("Scaling", ["Job", "Measured", "Target"]),
    start_up: ("Start-up, by the wall clock", ["Job", "Measured", "Target"]),
    ids: (
        "Every id",
        ["Id", "make", "reset", "step", "vector, horizon 10", "100", "SB3", "ansi", "rgb_array"],
    ),
    agents: (
        "Every agent, for each round",
        ["Id, qubits", "Agent", "simulate, horizon 10", "100", "10,000", "act", "ask", "predict"],
    ),
}

if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("--rivals", required=True, help="a Python that has rivals/requirements.txt")
    parser.add_argument("--turns", type=int, default=2, help="how often each side is timed")
    parser.add_argument("sections", nargs="*", help=", ".join(s.__name__ for s in SECTIONS))
    args = parser.parse_args()
    use_one_core()
    threadpoolctl.threadpool_limits(1)
    for section, (title, header) in SECTIONS.items():
        if section.__name__ in args.sections or not args.sections:
            print_table(title, header, section())
