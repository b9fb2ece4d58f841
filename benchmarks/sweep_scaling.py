"""Sweeps at scale: two workers against one, resuming 10,000 cells, and memory against cells.

Each figure is of the whole `qbandit sweep` command, start-up included. It needs two idle cores.
"""

import argparse
import os
import subprocess
import sys
import tempfile
import time
from pathlib import Path
from typing import NamedTuple

from timing import verdict

COMMAND = [sys.executable, "-c", "import sys, qbandit_gym.cli as cli; sys.exit(cli.main())"]


class Cost(NamedTuple):
    seconds: float
    cpu_seconds: float
    megabytes: float


def sweep(folder: Path, study: str, out: str, workers: int) -> Cost:
    """Return the wall and CPU time of a sweep, and the peak memory of its largest process."""
    (folder / "study.toml").write_text(study)
    arguments = ["sweep", "study.toml", "--out", out, "--workers", str(workers)]
    start = time.perf_counter()
    process = subprocess.Popen([*COMMAND, *arguments], cwd=folder, stdout=subprocess.DEVNULL)
    _, status, usage = os.wait4(process.pid, 0)
    if status:
        sys.exit("The sweep failed.")
    unit = 1 if sys.platform == "darwin" else 1024
    cpu_seconds = usage.ru_utime + usage.ru_stime
    return Cost(time.perf_counter() - start, cpu_seconds, usage.ru_maxrss * unit / 1e6)


def long_study(runs: int) -> str:
    return f'env = "PauliPure"\nn_qubits = [2, 3]\nhorizon = 1e6\nruns = {runs}\nagents = ["ucb"]'


def wide_study(cells: int) -> str:
    """Return a study of 100 small cells for each level of noise."""
    noise = [level / 1000 for level in range(cells // 100)]
    return (
        f'env = "PauliPure"\nruns = 10\nagents = ["random", "ucb"]\n'
        f"horizons = {list(range(10, 60))}\ndepolarizing = {noise}"
    )


def compare_workers(folder: Path, seconds: float) -> None:
    sweep(folder, long_study(1), "compiling", 1)
    idle, timed = (sweep(folder, long_study(runs), f"timing-{runs}", 1) for runs in (1, 81))
    runs = max(int(80 * seconds / max(timed.seconds - idle.seconds, 0.5)), 2)
    one, two = (sweep(folder, long_study(runs), f"workers-{n}", n).seconds for n in (1, 2))
    if len({(folder / f"workers-{n}/summary.csv").read_text() for n in (1, 2)}) != 1:
        sys.exit("Two workers gave other numbers than one.")
    print(
        f"{2 * runs:,} runs of 10^6 rounds: one worker {one:.1f} s, two {two:.1f} s, "
        f"speed-up {one / two:.2f}  {verdict(one / two, at_least=1.7)}"
    )


def compare_sizes(folder: Path, cells: int) -> None:
    sweep(folder, wide_study(100), "compiling", 1)
    few, many = (sweep(folder, wide_study(n), f"cells-{n}", 1) for n in (cells // 10, cells))
    resumed = sweep(folder, wide_study(cells), f"cells-{cells}", 1)
    print(
        f"{cells:,} small cells, by CPU time: played in {many.cpu_seconds:.1f} s, "
        f"resumed in {resumed.cpu_seconds:.1f} s  {verdict(resumed.cpu_seconds, at_most=10)}"
    )
    print(
        f"Peak memory: {few.megabytes:.0f} MB for {cells // 10:,} cells, {many.megabytes:.0f} MB "
        f"for {cells:,}"
    )


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--seconds", type=float, default=40, help="length of the one-worker sweep")
    parser.add_argument("--cells", type=int, default=10_000, help="a multiple of 1,000")
    arguments = parser.parse_args()
    with tempfile.TemporaryDirectory() as folder:
        compare_workers(Path(folder), arguments.seconds)
        compare_sizes(Path(folder), arguments.cells)


if __name__ == "__main__":
    main()
