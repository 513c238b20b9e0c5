"""Connecting to Ray: a private one on this machine, or the cluster that the job names."""

import json
import logging
import os
import socket
from collections.abc import Iterator
from contextlib import AbstractContextManager, contextmanager, nullcontext
from typing import Any
from unittest.mock import DEFAULT, patch

import ray
from ray._private.node import Node

from engine import RunError
from engine.job import Job
from engine.runtime.fingerprint import sources_to_ship
from engine.runtime.loopback import NO_ACCELERATORS, environment, loopback_only, private_home, reread_settings
from engine.runtime.threads import usable_cores

NOT_SHIPPED = ["*.pyc"]
"""Compiled kernels do travel, which saves every node with the same kind of CPU from compiling them."""
THREAD_VARIABLES = (
    *("POLARS_MAX_THREADS", "NUMBA_NUM_THREADS", "OMP_NUM_THREADS"),
    *("OPENBLAS_NUM_THREADS", "MKL_NUM_THREADS", "VECLIB_MAXIMUM_THREADS"),
)
_REAL_HOME, _TASK_CPUS = "SHELFCAST_REAL_HOME", "SHELFCAST_PRIVATE_TASK_CPUS"


def connect(job: Job) -> AbstractContextManager[None]:
    """A connection that is open already, such as the caller's, is used and left open."""
    if ray.is_initialized():
        return nullcontext()
    return _join(job, job.run.address) if job.run.address else _start_private(job)


def thread_limits(cpus: int) -> dict[str, str]:
    return dict.fromkeys(THREAD_VARIABLES, str(cpus))


def task_environment(cpus: int) -> dict[str, Any]:
    """Ray's `runtime_env` for tasks of this size. Empty if the workers have their limits already."""
    return {} if os.environ.get(_TASK_CPUS) == str(cpus) else {"env_vars": thread_limits(cpus)}


def restore_home() -> None:
    """In a worker. Only Ray's own processes need the throwaway home. Tasks look for credentials in the real one."""
    real_home = json.loads(os.environ.get(_REAL_HOME, "{}"))
    os.environ.update({name: value for name, value in real_home.items() if value})


@contextmanager
def _without_cluster_services() -> Iterator[None]:
    """One machine needs no autoscaler and no API server, which take seconds to start and stop. Ray has no option."""
    with patch.multiple(Node, create=True, start_monitor=DEFAULT, start_api_server=DEFAULT):
        yield


@contextmanager
def _start_private(job: Job) -> Iterator[None]:
    run = job.run
    cpus = run.workers * run.task_cpus if run.workers else max(usable_cores(), run.task_cpus)
    real_home = {name: os.environ.get(name) for name in ("HOME", "USERPROFILE")}
    # Workers inherit all this, so they need no runtime environment, and Ray starts them while it starts itself.
    for_workers = thread_limits(run.task_cpus) | {_REAL_HOME: json.dumps(real_home)}
    for_workers |= dict.fromkeys(("RAY_enable_worker_prestart", "RAY_prestart_worker_first_driver"), "1")
    with private_home() as home, loopback_only(home):
        try:
            with environment(for_workers), _without_cluster_services():
                _init("start Ray", "local", num_cpus=cpus, include_dashboard=False, **NO_ACCELERATORS)
            with environment(real_home | {_TASK_CPUS: str(run.task_cpus)}):
                yield
        finally:
            ray.shutdown(wait_for_processes=True)


@contextmanager
def _join(job: Job, address: str) -> Iterator[None]:
    was_submitted = "RAY_JOB_CONFIG_JSON_ENV_VAR" in os.environ  # Then the code has been shipped already.
    code = None if was_submitted else {"py_modules": sources_to_ship(job), "excludes": NOT_SHIPPED}
    try:
        reread_settings()
        _init(f"join the Ray cluster at {address}", address, runtime_env=code)
        yield
    finally:
        ray.shutdown()


def _init(purpose: str, address: str, **options: Any) -> None:
    try:
        if address not in ("auto", "local"):  # Ray would keep trying a dead address for many minutes.
            host, _, port = address.rpartition(":")
            socket.create_connection((host.strip("[]"), int(port)), timeout=30).close()
        ray.init(address, logging_level=logging.ERROR, **options)
    except Exception as error:  # Ray raises the base class too.
        raise RunError(f"Cannot {purpose}: {error}") from error
