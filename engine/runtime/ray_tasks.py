"""Tasks on Ray. They read and write shards in shared storage, and only small results come back."""

import gc
import pickle
from collections.abc import Callable, Generator, Sequence
from contextlib import ExitStack
from dataclasses import dataclass, field
from functools import lru_cache
from typing import Any
from uuid import UUID, uuid4

import numpy as np
import psutil
import ray
from ray import cloudpickle, exceptions
from upath import UPath

from engine import InputError, RunError
from engine.job import Job
from engine.panel.arrays import Ints
from engine.runtime.executor import started_ahead
from engine.runtime.memory import keep_freed_memory
from engine.runtime.ray_connection import connect, restore_home, task_environment

GRACE_SECONDS = 15
NO_CPU_SECONDS = 900
"""How long a cluster with no CPUs is given to add a node."""
LOST = (
    exceptions.WorkerCrashedError,
    exceptions.NodeDiedError,
    exceptions.OutOfMemoryError,
    exceptions.LocalRayletDiedError,
    exceptions.ObjectLostError,
)


@dataclass(frozen=True)
class _Parcel:
    """A pickle with its arrays apart, which Ray's object store takes and hands over without copying them again."""

    name: UUID
    """Parcels are compared by this alone."""
    pickled: bytes = field(compare=False)
    arrays: list[Ints] = field(compare=False)

    @staticmethod
    def of(value: Any) -> "_Parcel":
        buffers: list[pickle.PickleBuffer] = []
        pickled = cloudpickle.dumps(value, protocol=5, buffer_callback=buffers.append)
        return _Parcel(uuid4(), pickled, [np.frombuffer(buffer.raw(), np.uint8) for buffer in buffers])

    def open(self) -> Any:
        """With copies: the store's own arrays are read-only, and every kernel would be compiled again for them."""
        return pickle.loads(self.pickled, buffers=[array.copy() for array in self.arrays])


class RayExecutor:
    def __init__(self, job: Job, witness: UPath) -> None:
        """`witness` is a file in the run's folder, which every task must be able to see."""
        self._settings, self._witness = job.run, witness
        self._in_flight: set[ray.ObjectRef] = set()
        self._retries, self._worker_mib, self._nodes = 0, 0, set[str]()
        with ExitStack() as stack:
            stack.enter_context(connect(job))
            self._refuse_tasks_too_large()
            cpus = job.run.task_cpus
            # Retries are ours, since Ray's own have no bound when a worker runs out of memory.
            remote = ray.remote(num_cpus=cpus, max_retries=0, runtime_env=task_environment(cpus))
            self._task: Any = remote(_run_task)
            self._connection = stack.pop_all()

    def map(
        self, function: Callable[..., Any], items: Sequence[Any], shared: tuple[Any, ...]
    ) -> Generator[Any, None, None]:
        work = ray.put(_Parcel.of((self._witness, function, shared)))
        for item, task in started_ahead(((item, self._start(item, work)) for item in items), self._window):
            yield self._result(task, item, work)

    def describe(self) -> dict[str, Any]:
        return {
            "name": "ray",
            "ray": ray.__version__,
            "task_cpus": self._settings.task_cpus,
            "nodes": len(self._nodes),
            "retries": self._retries,
            "worker_mib": self._worker_mib,
        }

    def close(self) -> None:
        with self._connection:
            # Ray aborts the driver if a task is cancelled just as it ends, so short ones are left to finish.
            slow = _unfinished_after(GRACE_SECONDS, list(self._in_flight))
            for task in slow:
                ray.cancel(task, force=True)
            _unfinished_after(60, slow)

    def _start(self, item: Any, work: ray.ObjectRef) -> ray.ObjectRef:
        task = self._task.remote(cloudpickle.dumps(item), work)
        self._in_flight.add(task)
        return task

    def _result(self, task: ray.ObjectRef, item: Any, work: ray.ObjectRef) -> Any:
        for retries_left in range(self._settings.retries, -1, -1):
            try:
                result, node, memory = self._wait_for(task)
                break
            except exceptions.RayTaskError as error:
                # The user's mistake reads as it does locally. A fault of ours keeps the worker's traceback.
                raise error.cause from (None if isinstance(error.cause, InputError | RunError) else error)
            except LOST as error:
                self._in_flight.discard(task)
                if not retries_left:
                    raise RunError(
                        f"A task lost its worker {self._settings.retries + 1} times ({type(error).__name__}). "
                        "If memory ran out, lower run.shard_size or raise run.task_cpus. Finished shards are kept."
                    ) from error
                self._retries += 1
                task = self._start(item, work)
        self._in_flight.discard(task)
        self._nodes.add(node)
        self._worker_mib = max(self._worker_mib, memory)
        return result.open()

    def _wait_for(self, task: ray.ObjectRef) -> Any:
        while _unfinished_after(NO_CPU_SECONDS, [task]):
            if ray.cluster_resources().get("CPU", 0) < self._settings.task_cpus:
                raise RunError("The Ray cluster has no CPUs to run tasks on. Add a worker node, and run again.")
        return ray.get(task)

    def _window(self) -> int:
        """Twice what fits, so that no worker waits for the driver, and a cluster that can grow sees a reason to."""
        if self._settings.workers and self._settings.address:
            return self._settings.workers
        return 2 * max(1, int(ray.cluster_resources().get("CPU", 0)) // self._settings.task_cpus)

    def _refuse_tasks_too_large(self) -> None:
        largest = max(node["Resources"].get("CPU", 0) for node in ray.nodes() if node["Alive"])
        if 0 < largest < self._settings.task_cpus:
            raise InputError(
                f"run.task_cpus is {self._settings.task_cpus}, but the largest node has {largest:g} CPUs. Lower it."
            )


def _unfinished_after(seconds: float, tasks: list[ray.ObjectRef]) -> list[ray.ObjectRef]:
    return ray.wait(tasks, num_returns=len(tasks), timeout=seconds, fetch_local=False)[1] if tasks else []


@lru_cache(maxsize=1)
def _unpack(work: _Parcel) -> Any:
    """Once for each worker and stage."""
    gc.set_threshold(100_000)  # As on the command line: this imports the libraries, which makes no garbage.
    keep_freed_memory()
    restore_home()
    return work.open()


def _run_task(item: bytes, work: _Parcel) -> tuple[_Parcel, str, int]:
    witness, function, shared = _unpack(work)
    if not witness.exists():
        raise RunError(
            f"The Ray node at {ray.util.get_node_ip_address()} cannot see {witness.parent}. "
            "Put --out and the input on a disk that every node mounts at the same path, or in S3."
        )
    result = _Parcel.of(function(pickle.loads(item), *shared))
    return result, ray.get_runtime_context().get_node_id(), psutil.Process().memory_info().rss >> 20
