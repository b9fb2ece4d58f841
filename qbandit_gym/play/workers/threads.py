"""Share a trial among threads, while the calling thread stays free to hear Ctrl-C."""

import contextlib
import functools
import threading
from collections.abc import Callable

import threadpoolctl

from qbandit_gym.play.trial import Trial


def one_blas_thread() -> contextlib.AbstractContextManager[object]:
    """More would crowd the workers, and could change the last bits of a result."""
    return _thread_pools().limit(limits=1, user_api="blas")


@functools.cache
def _thread_pools() -> threadpoolctl.ThreadpoolController:
    import scipy.linalg  # noqa: F401  (loads the BLAS that kernels use, so that it is found)

    return threadpoolctl.ThreadpoolController()


def play_in_threads(play: Callable[[Trial], None], trial: Trial, workers: int) -> None:
    """Call `play`, which must release the GIL and heed `trial.stop`, on parts of `trial`."""
    runs = len(trial.seeds)
    workers = min(workers, runs)
    errors: list[BaseException] = []

    def work(worker: int) -> None:
        try:
            play(trial.part(runs * worker // workers, runs * (worker + 1) // workers))
        except BaseException as error:
            errors.append(error)
            trial.stop[0] = True

    # Daemons, because a thread that is compiling cannot be stopped and must not delay an exit.
    threads = [threading.Thread(target=work, args=(i,), daemon=True) for i in range(workers)]
    with one_blas_thread():
        try:
            for thread in threads:
                thread.start()
            for thread in threads:
                while thread.is_alive():
                    thread.join(0.1)
        except BaseException:
            trial.stop[0] = True
            raise
    if errors:
        raise errors[0]
