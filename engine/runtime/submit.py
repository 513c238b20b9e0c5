"""Run a job on a Ray cluster through the Jobs API."""

import asyncio
import logging
import shlex
import shutil
import sys
import tempfile
import threading
import time
from collections.abc import Mapping
from contextlib import suppress
from datetime import date
from pathlib import Path
from typing import Any

import aiohttp
import tomli_w
from ray.exceptions import AuthenticationError
from ray.job_submission import JobDetails, JobStatus, JobSubmissionClient

from engine import InputError, RunError
from engine.job import Job, load_job
from engine.job.database import without_password
from engine.job.load import JobLike
from engine.job.sources import sources
from engine.runtime.files import as_path
from engine.runtime.fingerprint import sources_to_ship
from engine.runtime.loopback import environment, reread_settings
from engine.runtime.ray_connection import NOT_SHIPPED

PATIENCE_SECONDS = 300
"""How long the cluster may be out of reach before we stop waiting for the job."""
ANSWER_SECONDS = 60
"""How long it may stay silent in one request."""


class _Client(JobSubmissionClient):
    """Ray's own waits for ever on a server that takes the connection and never answers."""

    def _do_request(self, *args: Any, **options: Any) -> Any:
        options.setdefault("timeout", ANSWER_SECONDS)
        return super()._do_request(*args, **options)


def submit(
    job_path: JobLike,
    address: str,
    out: str | Path,
    as_of: date | None = None,
    settings: Mapping[str, Any] | None = None,
) -> int:
    """Ship the code and the job, print the job's log, and return its exit status. Data is not shipped."""
    job = load_job(job_path, {**(settings or {}), "run.executor": "ray", "run.address": "auto"})
    job_file = portable(job)
    try:
        client = _client(address)
        with tempfile.TemporaryDirectory() as folder:
            shipped = _pack(job, job_file, Path(folder))
            name = client.submit_job(entrypoint=entry_point(out, as_of), runtime_env=shipped)
    except AuthenticationError as error:
        raise RunError(f"{address} needs its token, in RAY_AUTH_TOKEN or RAY_AUTH_TOKEN_PATH. {error}") from None
    except (OSError, RuntimeError) as error:
        raise RunError(f"Cannot submit to the Ray cluster at {address}: {error}") from None
    print(f"Submitted {name} to {address}.", file=sys.stderr, flush=True)
    try:
        ended = _follow(client, name)
    except KeyboardInterrupt:
        client.stop_job(name)
        raise
    if ended.status == JobStatus.SUCCEEDED:
        return 0
    if ended.driver_exit_code not in (1, 2, 3):  # With those, the log has said why.
        print(f"{name}: {ended.status}. {ended.message}", file=sys.stderr)
    return ended.driver_exit_code if ended.driver_exit_code in (2, 3) else 1


def portable(job: Job) -> str:
    """The job as TOML, with absolute paths."""
    text = tomli_w.dumps(job.model_dump(mode="json", exclude_unset=True, exclude_none=True))
    if '"<frame>"' in text:
        raise InputError(
            "A frame cannot be sent to a cluster. Write it where the cluster can read it, and give the path."
        )
    if job.forecast.model_objects:
        raise InputError('A model object cannot be submitted. Put it in a module, and name it "module:Class".')
    databases = [job.output, job.monitor.current, *(source for _, source in sources(job))]
    if any(without_password(url := getattr(each, "url", "")) != url for each in databases):
        raise InputError("A password is not sent to a cluster. Write ${NAME} in the URL, and set NAME on its nodes.")
    return text


def entry_point(out: str | Path, as_of: date | None) -> str:
    """A shell command, which is all that the Jobs API takes."""
    words = ["python", "-m", "engine", "run", "job.toml", "--out", str(as_path(out))]
    command = shlex.join([*words, *(["--as-of", str(as_of)] if as_of else [])])
    if sys.prefix == sys.base_prefix:
        return command
    # A cluster on this machine, or on a shared disk, may have been started without activating the environment.
    return f'PATH={shlex.quote(str(Path(sys.executable).parent))}:"$PATH" {command}'


def _pack(job: Job, job_file: str, folder: Path) -> dict[str, Any]:
    """The job's runtime environment. The Jobs API takes only folders as modules, so lone files go beside the job."""
    (folder / "job.toml").write_text(job_file, encoding="utf-8")
    packages = []
    for source in sources_to_ship(job):
        if Path(source).is_dir():
            packages.append(source)
        else:
            shutil.copy(source, folder)
    return {"working_dir": str(folder), "py_modules": packages, "excludes": NOT_SHIPPED}


def _client(address: str) -> JobSubmissionClient:
    url = address if "://" in address else f"http://{address}"
    if not url.startswith(("http://", "https://")):
        raise InputError(
            f'--address is the URL of the cluster\'s dashboard, such as http://head:8265. Got "{address}".'
        )
    logging.getLogger("ray").setLevel(logging.ERROR)
    logging.getLogger("ray.dashboard.modules.dashboard_sdk").setLevel(logging.ERROR)
    reread_settings()
    # Ray would let these two overrule the address that it is given.
    with environment({"RAY_ADDRESS": None, "RAY_API_SERVER_ADDRESS": None}):
        return _Client(url)


def _follow(client: JobSubmissionClient, name: str) -> JobDetails:
    # The log has its own thread: losing it must not end the wait, and a notebook's thread already has an event loop.
    log = threading.Thread(target=asyncio.run, args=(_print_log(client, name),), daemon=True)
    log.start()
    last_seen = time.monotonic()
    while time.monotonic() - last_seen < PATIENCE_SECONDS:
        with suppress(OSError, RuntimeError):
            details, last_seen = client.get_job_info(name), time.monotonic()
            if details.status.is_terminal():
                log.join(30)
                return details
        time.sleep(1)
    raise RunError(f"Lost contact with the cluster. Job {name} may still be running there.")


async def _print_log(client: JobSubmissionClient, name: str) -> None:
    try:
        async for lines in client.tail_job_logs(name):
            print(lines, end="", flush=True)
    except (OSError, RuntimeError, aiohttp.ClientError) as error:
        print(f"Lost the log of {name} ({error}). Still waiting for the job.", file=sys.stderr, flush=True)
