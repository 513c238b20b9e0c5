"""How many threads the code that is running may use."""

import sys
import threading
from collections.abc import Iterator
from contextlib import AbstractContextManager, contextmanager
from functools import lru_cache

import polars as pl
from threadpoolctl import ThreadpoolController, threadpool_limits

_task = threading.local()


def usable_cores() -> int:
    """Inside a task, its share. Elsewhere, what CPU affinity and a container's quota leave, which Polars works out."""
    return getattr(_task, "cores", None) or pl.thread_pool_size()


def one_blas_thread() -> AbstractContextManager[object]:
    """For the whole process. Our matrices are small, and BLAS threads spin badly on a machine that is shared."""
    import scipy.linalg  # noqa: F401  (SciPy has its own BLAS, and only a loaded one can be limited)

    return threadpool_limits(1, user_api="blas")


@contextmanager
def task_threads(cores: int) -> Iterator[None]:
    """Hold the calling thread to its share. OpenMP's limit is per thread, so each task has to set its own."""
    before, _task.cores = getattr(_task, "cores", None), cores
    try:
        with _openmp_libraries(len(sys.modules)).limit(limits=cores):
            yield
    finally:
        _task.cores = before


@lru_cache(maxsize=1)
def _openmp_libraries(modules_imported: int) -> ThreadpoolController:
    """Finding them takes milliseconds, so it is done again only after an import."""
    return ThreadpoolController().select(user_api="openmp")
