"""How many threads the code that is running may use."""

import threading
from collections.abc import Iterator
from contextlib import contextmanager

import polars as pl
from threadpoolctl import threadpool_limits

_task = threading.local()


def usable_cores() -> int:
    """Inside a task, its share. Elsewhere, what CPU affinity and a container's quota leave, which Polars works out."""
    return getattr(_task, "cores", None) or pl.thread_pool_size()


@contextmanager
def task_threads(cores: int) -> Iterator[None]:
    """Hold the calling thread to its share. OpenMP's limit is per thread, so each task has to set its own."""
    before, _task.cores = getattr(_task, "cores", None), cores
    try:
        with threadpool_limits(cores, user_api="openmp"):
            yield
    finally:
        _task.cores = before
