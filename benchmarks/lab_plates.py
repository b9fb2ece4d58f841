"""The lab page's polariser: how far the mounts turn, and what imperfect plates cost.

python benchmarks/lab_plates.py
"""

import numpy as np
from scipy import stats

from qbandit_agents import Auto
from qbandit_gym import lab, make_problem

PHOTONS, RUNS = 100_000, 20
LIGHTS = {"horizontal": [1, 0], "vertical": [0, 1], "left": [1, 1j], "right": [1, -1j]}
PLATES = {
    "ideal": {},
    "offsets": {"offsets": (1, -1)},
    "retardances": {"retardances": (93, 176)},
}


def align(light, plates, declared, stays_near, seed):
    """Return the photons lost, the degrees turned, and the estimate's error and its bar."""
    problem = make_problem("Rank1Pure", horizon=PHOTONS, readout_error=0.01)
    agent, rng = Auto(problem), np.random.default_rng(seed)
    agent.reset(seed=seed)
    light, lost, path = np.array(light) / np.linalg.norm(light), 0.0, [(0, 0)]
    while agent.rounds_left:
        action, photons = agent.ask(min_shots=10)
        near = path[-1] if stays_near else None
        angles = lab.waveplate_angles(problem.arms.decode(action), near=near, **declared)
        path.append(np.round(angles, 1))
        chance = abs(np.vdot(lab.transmitted_ket(*path[-1], **plates), light)) ** 2
        passed = rng.binomial(photons, 0.01 + 0.98 * chance)
        measured = problem.arms.encode(lab.transmitted_ket(*path[-1], **declared))
        agent.tell(measured, counts={1: passed, 0: photons - passed})
        lost += photons * (1 - chance)
    moves = np.abs(np.diff(path, axis=0)).max(axis=1)
    estimate = agent.estimate()
    error = np.sqrt(1 - abs(np.vdot(estimate.ket, light)) ** 2)
    return lost, moves.sum(), error, estimate.error


def main():
    print(
        f"Means of {RUNS} runs of {PHOTONS:,} photons. A move is that of the mount that turns more."
    )
    print(
        f"{'light':11}{'plates':13}{'declared':10}{'near':7}{'lost':>12}{'travel':>9}  error    bar"
    )
    for name, light in LIGHTS.items():
        for kind, plates in PLATES.items():
            for declared in [{}, plates] if plates else [{}]:
                for stays_near in [True] if declared else [False, True]:
                    runs = [align(light, plates, declared, stays_near, s) for s in range(RUNS)]
                    (lost, travel, error, bar), sem = np.mean(runs, axis=0), stats.sem(runs)[0]
                    print(
                        f"{name:11}{kind:13}{bool(declared)!s:10}{stays_near!s:7}"
                        f"{lost:6.0f} ± {sem:3.0f}{travel:8,.0f}°  {error:.3f}  {bar:.3f}"
                    )


if __name__ == "__main__":
    main()
