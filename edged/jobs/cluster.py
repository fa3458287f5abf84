"""Jobs on a Dask cluster. Dask schedules, runs a lost task again, and takes its TLS settings from its own files."""

import sys
import time
import warnings
from collections.abc import Callable, Iterable, Iterator
from concurrent.futures import CancelledError
from contextlib import suppress
from typing import Any

import edged
from edged.api.errors import BadRequestError, EdgedError
from edged.core.memory import keep_freed
from edged.jobs.executor import Executor, Result, batches, in_order

try:
    import dask
    import distributed
    from distributed.comm.core import CommClosedError
    from distributed.versions import VersionMismatchWarning
except ImportError as error:
    raise BadRequestError('--scheduler needs Dask: in the checkout, run pip install ".[cluster]".') from error

FIRST_WORKER_SECONDS = 120
"""Seconds to wait for a first worker: long enough for a cluster that starts its workers on demand."""
RECOUNT_SECONDS = 5
"""How soon workers that join midway are given their share."""


class Parcel:
    """Keeps Dask from searching the values for tasks, which is slow and rebuilds tuples and dataclasses."""

    def __init__(self, values: Iterable[Any]) -> None:
        self.values = tuple(values)


class ClusterExecutor(Executor):
    def __init__(self, scheduler: str) -> None:
        self._scheduler = scheduler
        try:
            with warnings.catch_warnings(action="ignore", category=VersionMismatchWarning):
                self._client: Any = distributed.Client(scheduler, set_as_default=False)  # type: ignore[no-untyped-call]
        except (OSError, ValueError, TypeError, RuntimeError) as error:
            raise BadRequestError(f"Cannot reach a Dask scheduler at {scheduler}: {error}") from error
        try:
            self._client.wait_for_workers(1, FIRST_WORKER_SECONDS)
            self._require_same_python()
        except BaseException as error:
            self.close()
            if isinstance(error, TimeoutError):
                raise BadRequestError(f"The Dask scheduler at {scheduler} has no workers.") from error
            raise
        self._counted = (0.0, 1)

    def map(
        self, function: Callable[..., Result], items: Iterable[Any], *shared: Any, batch: int = 1
    ) -> Iterator[Result]:
        # Unlike scattered data, a task's result can be made again when the workers that held it die.
        common = self._submit(_unwrap, Parcel(shared))
        submissions = (
            self._submit(_run, edged.__version__, function, Parcel(some), common) for some in batches(items, batch)
        )
        try:
            for results in in_order(submissions, self._cores):
                yield from results.values
        except Exception as error:
            with suppress(OSError):
                self._require_same_python()  # of the workers that joined since
            if isinstance(cause := error.__cause__ or error, ImportError):
                message = f"Install this edged on every machine of the Dask cluster, the scheduler's too: {cause}."
                raise BadRequestError(message, reason="cluster_version") from error
            if isinstance(error, distributed.KilledWorker | CommClosedError | CancelledError):
                raise EdgedError(f"The Dask cluster at {self._scheduler} gave up on the job: {error}") from error
            raise

    def close(self) -> None:
        self._client.close()

    def _require_same_python(self) -> None:
        """Asks without pickles, which are what fails between two versions."""
        if self._client.status != "running":
            return
        versions = self._client.get_versions()
        machines = {f"worker at {address}": each for address, each in versions["workers"].items()}
        needed = "{}.{}".format(*sys.version_info)
        for machine, own in {f"scheduler at {self._scheduler}": versions["scheduler"], **machines}.items():
            if (found := ".".join(own["host"]["python"].split(".")[:2])) != needed:
                message = (
                    f"The Dask {machine} has Python {found}, but this command has {needed}. They must be the same."
                )
                raise BadRequestError(message, reason="cluster_version")

    def _submit(self, *call: Any) -> Any:
        """Dask would warn of any large argument, and advise scattering it."""
        with dask.config.set({"distributed.admin.large-graph-warning-threshold": "1TB"}):
            return self._client.submit(*call, pure=False)

    def _cores(self) -> int:
        when, cores = self._counted
        if time.monotonic() - when > RECOUNT_SECONDS:
            cores = max(1, sum(self._client.nthreads().values()))
            self._counted = (time.monotonic(), cores)
        return cores


def _unwrap(parcel: Parcel) -> Parcel:
    return parcel


def _run(version: str, function: Callable[..., Any], items: Parcel, shared: Parcel) -> Parcel:
    if version != edged.__version__:
        raise EdgedError(f"A Dask worker has edged {edged.__version__}, but this job needs {version}.")
    keep_freed()  # Dask has glibc return every large array to the system
    return Parcel(function(item, *shared.values) for item in items.values)
