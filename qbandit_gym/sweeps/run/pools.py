"""Where pieces are computed: in this process, in others on this machine, or on a Ray cluster."""

import contextlib
import dataclasses
import functools
import importlib.util
import logging
import os
import socket
import time
import traceback
from abc import ABC, abstractmethod
from collections.abc import Mapping
from concurrent.futures import Future
from pathlib import Path
from typing import Any
from urllib.parse import urlsplit

from qbandit_gym.checks import InputError
from qbandit_gym.play.workers.parcels import Codebase, OtherValues, Parcel, written
from qbandit_gym.play.workers.processes import Processes
from qbandit_gym.play.workers.threads import one_blas_thread
from qbandit_gym.rl.saved import files_of_model
from qbandit_gym.sweeps.run.computing import Assignment, Computed, compute_piece, forget_tasks


class Pool(ABC):
    """Computes pieces. `deaths` are the errors by which it says that a worker died."""

    deaths: tuple[type[BaseException], ...] = ()

    @property
    @abstractmethod
    def workers(self) -> int: ...

    @property
    def capacity(self) -> int:
        """How many assignments to hand over at a time, so that no worker waits for the next."""
        return 2 * self.workers

    @abstractmethod
    def submit(self, assignment: Assignment) -> Future[Computed | OtherValues]: ...

    def close(self, unfinished: bool) -> None:
        """Let go of the workers, at once if assignments are `unfinished`."""
        forget_tasks()


def compute_here(assignment: Assignment) -> Computed:
    with one_blas_thread():
        return compute_piece(assignment)


class ThisProcess(Pool):
    workers = capacity = 1

    def submit(self, assignment: Assignment) -> Future[Computed | OtherValues]:
        return _finished(compute_here(assignment))


class _Elsewhere(Pool):
    def __init__(self, codebase: Codebase) -> None:
        self._codebase = codebase

    def submit(self, assignment: Assignment) -> Future[Computed | OtherValues]:
        contestant, codes = assignment.recipe.contestant, assignment.recipe.codes
        try:
            model = files_of_model(contestant) if isinstance(contestant, Path) else {}
            compute = functools.partial(_compute_with, model, assignment)
            parcel = Parcel.of(compute, codes, self._codebase)
        except Exception:
            hint = "It cannot be sent to a worker; workers=1 plays it in this process."
            return _finished(Computed(failure=f"{traceback.format_exc().rstrip()}. {hint}"))
        return self._send(parcel)

    @abstractmethod
    def _send(self, parcel: Parcel) -> Future[Computed | OtherValues]: ...


def _compute_with(model: Mapping[str, bytes], assignment: Assignment) -> Computed:
    if model:
        path = written(model) / next(iter(model))
        recipe = dataclasses.replace(assignment.recipe, contestant=path)
        assignment = dataclasses.replace(assignment, recipe=recipe)
    return compute_piece(assignment)


class ThisMachine(_Elsewhere):
    deaths = (Processes.Died,)

    def __init__(self, codebase: Codebase, workers: int) -> None:
        super().__init__(codebase)
        self._processes = Processes(workers)

    @property
    def workers(self) -> int:
        return self._processes.workers

    def _send(self, parcel: Parcel) -> Future[Computed | OtherValues]:
        return self._processes.submit(parcel.call)

    def close(self, unfinished: bool) -> None:
        super().close(unfinished)
        self._processes.close(unfinished)


class RayCluster(_Elsewhere):
    """A running cluster. Ray plays a piece again elsewhere when its worker or machine is lost."""

    def __init__(self, codebase: Codebase, address: str) -> None:
        import ray

        super().__init__(codebase)
        self._ray = ray
        self._is_ours = not ray.is_initialized()
        if self._is_ours:
            try:
                ray.init(address, logging_level=logging.ERROR)
            except (OSError, RuntimeError, ValueError, ImportError) as error:
                raise InputError(f"Cannot join {address}: {error} {_ADDRESSES}") from None
        self.deaths = (ray.exceptions.WorkerCrashedError, ray.exceptions.NodeDiedError)
        self._remote = ray.remote(num_cpus=1, max_retries=3)(_open)
        self._running: dict[Future[Any], object] = {}
        self._counted = (-float("inf"), 1)

    @property
    def workers(self) -> int:
        if time.monotonic() - self._counted[0] > 5:  # machines may join and leave
            cores = int(self._ray.cluster_resources().get("CPU", 0))
            self._counted = time.monotonic(), max(cores, 1)
        return self._counted[1]

    def _send(self, parcel: Parcel) -> Future[Computed | OtherValues]:
        reference = self._remote.remote(parcel)
        future = reference.future()
        self._running[future] = reference
        future.add_done_callback(self._running.pop)
        return future

    def close(self, unfinished: bool) -> None:
        super().close(unfinished)
        for reference in list(self._running.values()):
            self._ray.cancel(reference, force=True)
        if self._is_ours:
            self._ray.shutdown()


def _open(parcel: Parcel) -> Any:
    return parcel.call()


_ADDRESSES = (
    "On a machine of the cluster, give the HOST:PORT that `ray start --head` printed, or auto. "
    "On another, give ray://HOST:10001."
)


def check_ray(address: object) -> None:
    """Refuse what cannot be a running cluster: Ray itself would try for many minutes."""
    if importlib.util.find_spec("ray") is None:
        raise InputError(
            "A sweep on a cluster needs Ray. Install qbandit-gym with its extra: [ray]."
        )
    meant = address
    try:
        meant = _meant_by_auto() if address == "auto" else address
        if meant is not None:
            place = urlsplit(f"//{str(meant).removeprefix('ray://')}")
            if not (place.hostname and place.port):
                raise ValueError("it is not HOST:PORT")
            socket.create_connection((place.hostname, place.port), timeout=10).close()
    except (OSError, ValueError) as error:
        origin = "" if meant == address else ", from RAY_ADDRESS or the last `ray start`"
        raise InputError(
            f"Cannot reach a Ray cluster at {meant!r}{origin} ({error}). {_ADDRESSES}"
        ) from None


def _meant_by_auto() -> str | None:
    """Return the address that Ray would try, unless it has joined a cluster already."""
    import ray

    if ray.is_initialized():
        return None
    meant = os.environ.get("RAY_ADDRESS")
    with contextlib.suppress(AttributeError, TypeError):  # Ray has no public way to ask
        meant = ray._private.services.get_ray_address_from_environment("auto", None)
    return None if meant in ("", "auto", "local") else meant


def _finished(computed: Computed) -> Future[Computed | OtherValues]:
    future: Future[Computed | OtherValues] = Future()
    future.set_result(computed)
    return future
