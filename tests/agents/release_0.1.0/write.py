"""Write saved.zip. Run it with version 0.1.0 installed: the tests hold later versions to it."""

import json
import tempfile
import zipfile
from pathlib import Path

import numpy as np

from qbandit_gym import make_problem, registry
from qbandit_gym.lab import Driver

PROBLEMS = {
    "Pauli": ("PauliMixed", {"n_qubits": 2, "n_arms": 6, "readout_error": (0.01, 0.02)}),
    "Projectors": ("ProjectorsPure", {"n_arms": 5}),
    "Observables": ("ObservablesMixed", {"observables": ["ZI", {"XX": 1, "IX": 1}, "II"]}),
    "Rank1": ("Rank1Pure", {"depolarizing": 0.05}),
    "Qutrit": ("Rank1Mixed", {"dim": 3}),
}
SPECIAL = [
    ("auto", "Large", "Rank1Pure", {"dim": 33}, {}),
    ("auto", "Many", "ProjectorsPure", {"n_arms": 100}, {}),
    ("posterior", "Pooled", "Rank1Pure", {}, {"max_settings": 24}),
]


def source(seed):
    """Return a back end that measures the first basis state."""
    random = np.random.default_rng(seed)

    def measure(observable, shots):
        values, vectors = np.linalg.eigh(observable.matrix)
        chances = abs(vectors[0]) ** 2
        return random.choice(values, shots, p=chances / chances.sum()).round(9)

    return measure


def log_of(driver):
    return [[np.asarray(job.action).tolist(), list(job.counts.items())] for job in driver.jobs]


def main(root):
    cases = [
        (name, kind, env_id, options, {})
        for kind, (env_id, options) in PROBLEMS.items()
        for name in registry.names_that_can_play(make_problem(env_id, **options))
    ]
    expected = {}
    for name, kind, env_id, options, settings in cases + SPECIAL:
        agent = registry.find(name)(make_problem(env_id, horizon=10_000, **options), **settings)
        agent.reset(seed=3)
        key = f"{name} on {kind}"
        sizes = {"min_shots": 8, "max_shots": 20}
        folder = root / f"folder of {key}" if name == "auto" else None
        jobs = log_of(Driver(agent, source(1), folder=folder, **sizes).run(40))
        action, shots = agent.ask()
        agent.save(root / f"{key}.npz")
        best = None if name == "random" and "Rank1" in env_id else agent.best_action()
        expected[key] = {
            "jobs": jobs,
            "asked": [np.asarray(action).tolist(), shots],
            "best": np.asarray(best).tolist(),
            "later": log_of(Driver(agent, source(2), **sizes).run(25)),
        }
    (root / "expected.json").write_text(json.dumps(expected))
    with zipfile.ZipFile(Path(__file__).with_name("saved.zip"), "w", zipfile.ZIP_LZMA) as archive:
        for path in sorted(root.rglob("*.*")):
            archive.write(path, path.relative_to(root))


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as folder:
        main(Path(folder))
