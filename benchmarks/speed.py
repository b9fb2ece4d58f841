"""Time every id, agent and interface on one core, beside the rivals. Prints Markdown.

    make benchmark
    python benchmarks/speed.py --rivals .venv-rivals/bin/python steps vectors

Run it on an idle machine. All sections together take about ten minutes.
"""

import argparse
import os
import subprocess
import sys
import tempfile
import time
from pathlib import Path

import numpy as np
import threadpoolctl

import interfaces
from interfaces import simulated_round, step, vector_step
from qbandit_gym import make_problem, registry
from qbandit_gym.tasks.ids import all_ids
from timing import best_seconds, duration, print_table, use_one_core, verdict

HERE = Path(__file__).parent
RACE = ["Job", "Ours", "Rival", "Its time", "Ratio", "Target"]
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
    return printed(args.rivals, HERE / "rivals" / f"{script}.py", *map(str, arguments)) * 1e-9


def race(job, ours, rival_name, theirs, target):
    ratio = theirs / ours
    cells = [job, duration(ours), rival_name, duration(theirs), f"{ratio:.1f}×"]
    return [*cells, verdict(ratio, at_least=target)]


def limit(job, value, unit, most):
    return [job, f"{value:.3g}{unit}", verdict(value, at_most=most)]


def steps():
    cartpole = step("CartPole-v1")
    for n_qubits in (1, 2, 3):
        job, ours = f"{4**n_qubits - 1} Pauli arms", step("PauliMixed", n_qubits=n_qubits)
        yield race(job, ours, "CartPole", cartpole, 5)
        if n_qubits != 2:
            for library in ("Qiskit", "QuTiP"):
                theirs = rival("libraries", f"{library.lower()}_step", n_qubits, 1)
                yield race(job, ours, f"{library} environment", theirs, 2)
            bare = rival("libraries", "qutip_step", n_qubits, 0)
            yield race(job, ours, "QuTiP's `expect` and a coin, no environment", bare, 2)
    for name, target in [
        ("ProjectorsPure", 5),
        ("ObservablesMixed", 5),
        ("Rank1Pure", 3),
        ("Rank1Mixed", 3),
    ]:
        yield race(name, step(name), "CartPole", cartpole, target)
    yield race("3 Pauli arms, horizon 10", step("PauliMixed", horizon=10), "CartPole", cartpole, 2)


def vectors():
    for size, target in [(64, 3), (1024, 3), (16_384, 2)]:
        cartpole = vector_step("CartPole-v1", size)
        ours = {n: vector_step("PauliMixed", size, n_qubits=n) for n in (1, 2)}
        for n, seconds in ours.items():
            yield race(f"{size:,} × {4**n - 1} arms", seconds, "CartPole", cartpole, target)
        for in_scan, name in enumerate(["gymnax", "gymnax in `lax.scan`"]):
            theirs = rival("libraries", "gymnax_step", size, in_scan)
            yield race(f"{size:,} × 3 arms", ours[1], name, theirs, 2)
        for name in ("Rank1Pure", "Rank1Mixed"):
            yield race(f"{size:,} × {name}", vector_step(name, size), "CartPole", cartpole, 1)
    for name in ("PauliMixed", "Rank1Pure"):
        ours, theirs = (interfaces.sb3_step(name, 128, native=native) for native in (True, False))
        yield race(f"`make_sb3_vec`, 128 × {name}", ours, "`make_vec_env`", theirs, 5)


def simulations():
    for agent, arms, runs in [
        ("ucb", 15, 256),
        ("ucb", 255, 256),
        ("thompson", 15, 64),
        ("thompson", 255, 16),
        ("linucb", 100, 32),
    ]:
        name, dim = (
            ("ProjectorsMixed", 4) if agent == "linucb" else ("PauliMixed", int((arms + 1) ** 0.5))
        )
        for horizon in (10_000, 100_000):
            job = f"`{agent}`, {arms} arms, {runs} × {horizon:,}"
            ours = simulated_round(name, agent, horizon, runs, dim=dim, n_arms=arms)
            flags = f"--agent {agent} --arms {arms} --runs {runs} --horizon {horizon}".split()
            yield race(job, ours, "JAX float32", rival("jax_simulations", *flags), 2)
            if (agent == "ucb") == (horizon == 100_000):
                yield race(job, ours, "JAX float64", rival("jax_simulations", *flags, "--x64"), 2)
            if agent != "linucb" and horizon == 10_000:
                theirs = rival("libraries", "pymab_round", arms, int(agent == "thompson"))
                yield race(job, ours, "pymab (Rust)", theirs, 2)


def pauli_means():
    for n_qubits in (10, 11):
        ket = interfaces.random_ket(n_qubits)
        states = np.outer(ket, ket.conj())[None] / np.vdot(ket, ket)
        arms = make_problem("PauliMixed", n_qubits=n_qubits).arms
        ours = best_seconds(lambda arms=arms, states=states: arms.chances(states))
        theirs = rival("libraries", "qiskit_all_means", n_qubits)
        yield race(f"All strings, {n_qubits} qubits", ours, "`from_operator`", theirs, 2)
    ours = interfaces.reset("PauliPure", n_arms=1000, state=interfaces.random_ket(20))
    theirs = rival("libraries", "qiskit_some_means", 20, 1000)
    yield race("1,000 strings, 20 qubits (a whole `reset`)", ours, "`expectation_value`", theirs, 5)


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
        subprocess.run(command, env=environment, cwd=HERE.parent, check=True, capture_output=True)
        return time.perf_counter() - start

    added = min(printed(sys.executable, "-c", IMPORT) for _ in range(3))
    yield limit("`import qbandit_gym` after Gymnasium", added * 1e3, " ms", 50)
    for job, command, targets in [
        ("Start of Python to the first `step`", [sys.executable, "-c", FIRST_STEP], (5, 1)),
        ("`make demo`, once installed", ["make", "demo"], (60, 15)),
    ]:
        with tempfile.TemporaryDirectory() as cache:
            for state, target in zip(("empty", "warm"), targets):
                seconds = wall_seconds(command, NUMBA_CACHE_DIR=cache)
                yield limit(f"{job}, {state} cache", seconds, " s", target)
    for arguments in ("--help", "list", "run PauliMixed --agents ucb"):
        command = [Path(sys.executable).with_name("qbandit"), *arguments.split()]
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
    steps: ("A step through `gymnasium.make`, resets included", RACE),
    vectors: ("A step of one environment in a batch, resets included", RACE),
    simulations: ("A round of `simulate`, set-up included", RACE),
    pauli_means: ("Pauli means, against Qiskit", RACE),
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
    parser.add_argument("sections", nargs="*", help=", ".join(s.__name__ for s in SECTIONS))
    args = parser.parse_args()
    use_one_core()
    threadpoolctl.threadpool_limits(1)
    for section, (title, header) in SECTIONS.items():
        if section.__name__ in args.sections or not args.sections:
            print_table(title, header, section())
