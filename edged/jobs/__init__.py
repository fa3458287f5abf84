"""Runs one function over many items: on this machine's cores, or on a Dask cluster."""

from edged.jobs.executor import Executor

__all__ = ["Executor", "open_executor"]


def open_executor(scheduler: str | None = None) -> Executor:
    """An executor, for a `with` block. `scheduler` is a Dask address, such as `tls://head:8786`."""
    if scheduler is None:
        from edged.jobs.local import LocalExecutor

        return LocalExecutor()
    from edged.jobs.cluster import ClusterExecutor

    return ClusterExecutor(scheduler)
