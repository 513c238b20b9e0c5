"""Connecting to Ray: a private one on this machine, or the cluster that the job names."""

import logging
import os
import socket
from collections.abc import Iterator
from contextlib import AbstractContextManager, contextmanager, nullcontext
from typing import Any

import ray

from engine import RunError
from engine.job import Job
from engine.runtime.fingerprint import sources_to_ship
from engine.runtime.loopback import NO_ACCELERATORS, environment, loopback_only, private_home, reread_settings
from engine.runtime.threads import usable_cores

NOT_SHIPPED = ["*.pyc"]
"""Compiled kernels do travel, which saves every node with the same kind of CPU from compiling them."""


def connect(job: Job) -> AbstractContextManager[None]:
    """A connection that is open already, such as the caller's, is used and left open."""
    if ray.is_initialized():
        return nullcontext()
    return _join(job, job.run.address) if job.run.address else _start_private(job)


@contextmanager
def _start_private(job: Job) -> Iterator[None]:
    run = job.run
    cpus = run.workers * run.task_cpus if run.workers else max(usable_cores(), run.task_cpus)
    real_home = {name: os.environ.get(name) for name in ("HOME", "USERPROFILE")}
    # Only Ray's own processes need the throwaway home. Ours look for storage credentials in the real one.
    for_tasks = {"env_vars": {name: value for name, value in real_home.items() if value}}
    with private_home() as home, loopback_only(home):
        try:
            _init(
                "start Ray", "local", num_cpus=cpus, include_dashboard=False, runtime_env=for_tasks, **NO_ACCELERATORS
            )
            with environment(real_home):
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
