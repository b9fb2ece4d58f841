"""The progress bar of an experiment."""

import contextlib
import threading
from collections.abc import Iterator

from tqdm.auto import tqdm

from qbandit_gym.play.trial import Trial


@contextlib.contextmanager
def progress_bar(trial: Trial, label: str) -> Iterator[None]:
    """Follow `trial.played` on standard error, if `trial.progress` asks for it."""
    if trial.progress is False:
        yield
        return
    bar = tqdm(
        total=len(trial.seeds) * trial.task.problem.horizon,
        desc=label,
        unit=" rounds",
        unit_scale=True,
        leave=False,
        disable=False if trial.progress else None,
    )
    finished = threading.Event()

    def follow() -> None:
        while not finished.wait(0.2):
            bar.update(int(trial.played.sum()) - bar.n)

    follower = threading.Thread(target=follow, daemon=True)
    with bar:
        follower.start()
        try:
            yield
        finally:
            finished.set()
            follower.join()
