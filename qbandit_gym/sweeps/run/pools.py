"""Where jobs are computed: in this process, in others on this machine, or on a Ray cluster."""

import contextlib
import importlib.util
import logging
import os
import signal
import socket
import threading
import time
import traceback
import warnings
from abc import ABC, abstractmethod
from collections.abc import Iterator
from concurrent.futures import Future
from urllib.parse import urlsplit

import threadpoolctl
from joblib.externals import loky

from qbandit_gym.checks import InputError
from qbandit_gym.sweeps.run.computing import Computed, Job, compute_piece, forget_tasks
from qbandit_gym.sweeps.run.parcels import Codebase, Parcel, compute_parcel

# More threads would crowd the workers, and could change the last bits of a result.
_ONE_THREAD = {f"{name}_NUM_THREADS": "1" for name in ("OMP", "OPENBLAS", "MKL", "NUMBA")} | {
    "VECLIB_MAXIMUM_THREADS": "1"
}


class Pool(ABC):
    """Computes jobs. `deaths` are the errors by which it says that a worker died."""

    deaths: tuple[type[BaseException], ...] = ()

    @property
    @abstractmethod
    def workers(self) -> int: ...

    @property
    def capacity(self) -> int:
        """How many jobs to hand over at a time, so that no worker waits for the next."""
        return 2 * self.workers

    @abstractmethod
    def submit(self, job: Job) -> Future[Computed]: ...

    @abstractmethod
    def close(self, unfinished: bool) -> None:
        """Let go of the workers, at once if jobs are `unfinished`."""


class ThisProcess(Pool):
    workers = capacity = 1

    def __init__(self) -> None:
        self._limit = threadpoolctl.threadpool_limits(1, user_api="blas")

    def submit(self, job: Job) -> Future[Computed]:
        return _finished(compute_piece(job))

    def close(self, unfinished: bool) -> None:
        self._limit.restore_original_limits()
        forget_tasks()


class _Elsewhere(Pool):
    def __init__(self, codebase: Codebase) -> None:
        self._codebase = codebase

    def submit(self, job: Job) -> Future[Computed]:
        try:
            parcel = Parcel.of(job, self._codebase)
        except Exception:
            hint = "It cannot be sent to a worker; workers=1 plays it in this process."
            return _finished(Computed(failure=f"{traceback.format_exc().rstrip()}. {hint}"))
        return self._send(parcel)

    @abstractmethod
    def _send(self, parcel: Parcel) -> Future[Computed]: ...


class Processes(_Elsewhere):
    """joblib's processes. They are new for each sweep: reused ones could hold older code."""

    deaths = (loky.BrokenProcessPool,)

    def __init__(self, codebase: Codebase, workers: int) -> None:
        super().__init__(codebase)
        self._workers = workers
        self._executor = self._start()
        self._warnings = contextlib.ExitStack()
        self._warnings.enter_context(warnings.catch_warnings())
        # joblib renews, between jobs, a worker that has grown, as one that compiles a lot does.
        warnings.filterwarnings("ignore", "A worker stopped while some jobs")

    @property
    def workers(self) -> int:
        return self._workers

    def _start(self) -> loky.ProcessPoolExecutor:
        executor = loky.ProcessPoolExecutor(
            self._workers, initializer=_follow_parent, initargs=(os.getpid(),), env=_ONE_THREAD
        )
        with _deaf_to_ctrl_c():  # the first job starts the workers, which inherit this
            executor.submit(int)
        return executor

    def _send(self, parcel: Parcel) -> Future[Computed]:
        try:
            return self._executor.submit(compute_parcel, parcel)
        except loky.BrokenProcessPool:
            self._executor.shutdown(kill_workers=True)
            self._executor = self._start()
            return self._executor.submit(compute_parcel, parcel)

    def close(self, unfinished: bool) -> None:
        with self._warnings:
            self._executor.shutdown(kill_workers=unfinished)
        # An exit straight after Ctrl-C would report the semaphores of its queue as leaked.
        for thread in threading.enumerate():
            if thread.name == "QueueFeederThread":
                thread.join(0.3)


@contextlib.contextmanager
def _deaf_to_ctrl_c() -> Iterator[None]:
    with contextlib.ExitStack() as stack:
        if threading.current_thread() is threading.main_thread():
            stack.callback(
                signal.signal, signal.SIGINT, signal.signal(signal.SIGINT, signal.SIG_IGN)
            )
        yield


def _follow_parent(parent: int) -> None:
    """Leave Ctrl-C to the parent, and end when it does, even if it is killed."""
    signal.signal(signal.SIGINT, signal.SIG_IGN)

    def watch() -> None:
        while os.getppid() == parent:
            time.sleep(0.5)
        os._exit(1)

    if os.name == "posix":  # elsewhere a process keeps the id of a parent that has gone
        threading.Thread(target=watch, daemon=True).start()


class RayCluster(_Elsewhere):
    """A running cluster. Ray plays a job again elsewhere when its worker or machine is lost."""

    def __init__(self, codebase: Codebase, address: str) -> None:
        import ray

        super().__init__(codebase)
        self._ray = ray
        self._is_ours = not ray.is_initialized()
        if self._is_ours:
            try:
                ray.init(address, logging_level=logging.ERROR)
            except (ConnectionError, RuntimeError, ValueError) as error:
                raise InputError(f"Cannot join the Ray cluster at {address}: {error}") from None
        self.deaths = (ray.exceptions.WorkerCrashedError, ray.exceptions.NodeDiedError)
        self._remote = ray.remote(num_cpus=1, max_retries=3)(compute_parcel)
        self._running: dict[Future[Computed], object] = {}
        self._counted = (-float("inf"), 1)

    @property
    def workers(self) -> int:
        if time.monotonic() - self._counted[0] > 5:  # machines may join and leave
            cores = int(self._ray.cluster_resources().get("CPU", 0))
            self._counted = time.monotonic(), max(cores, 1)
        return self._counted[1]

    def _send(self, parcel: Parcel) -> Future[Computed]:
        reference = self._remote.remote(parcel)
        future = reference.future()
        self._running[future] = reference
        future.add_done_callback(self._running.pop)
        return future

    def close(self, unfinished: bool) -> None:
        for reference in list(self._running.values()):
            self._ray.cancel(reference, force=True)
        if self._is_ours:
            self._ray.shutdown()


def check_ray(address: object) -> None:
    """Refuse what cannot be a running cluster: Ray itself would try for many minutes."""
    if importlib.util.find_spec("ray") is None:
        raise InputError(
            "A sweep on a cluster needs Ray. Install qbandit-gym with its extra: [ray]."
        )
    if address == "auto":
        return
    try:
        place = urlsplit(f"//{str(address).removeprefix('ray://')}")
        if not (place.hostname and place.port):
            raise ValueError("it is not HOST:PORT")
        socket.create_connection((place.hostname, place.port), timeout=10).close()
    except (OSError, ValueError) as error:
        raise InputError(
            f"Cannot reach a Ray cluster at {address!r} ({error}). Give the HOST:PORT that "
            "`ray start --head` printed, or auto."
        ) from None


def _finished(computed: Computed) -> Future[Computed]:
    future: Future[Computed] = Future()
    future.set_result(computed)
    return future
