"""Settings under which a Ray started from this process listens on loopback only, and calls no outside host."""

import os
import secrets
import sys
import tempfile
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from pathlib import Path
from typing import Any

from ray._private import ray_constants
from ray._raylet import AuthenticationTokenLoader, Config  # type: ignore[attr-defined]

NO_ACCELERATORS: dict[str, Any] = {"num_gpus": 0, "resources": {"TPU": 0}}
"""Arguments for a new node. Left to look for accelerators, Ray may ask the cloud's metadata server."""


@contextmanager
def environment(changes: Mapping[str, str | None]) -> Iterator[None]:
    """Set these variables for a while. None removes one."""
    before = {name: os.environ.get(name) for name in changes}
    _apply(changes)
    try:
        yield
    finally:
        _apply(before)


@contextmanager
def private_home() -> Iterator[Path]:
    """A throwaway home for Ray's sockets, logs and token."""
    # Not under TMPDIR, which is often too long for a socket's path.
    parent = os.environ.get("RAY_TMPDIR") or ("/tmp" if os.name == "posix" else None)
    with tempfile.TemporaryDirectory(prefix="shelfcast-", dir=parent, ignore_cleanup_errors=True) as home:
        # Ray skips its cloud metadata probes only when this file exists.
        (Path(home) / "ray_bootstrap_config.yaml").write_text("{}\n")
        (Path(home) / "token").write_text(secrets.token_hex(32))
        yield Path(home)


@contextmanager
def loopback_only(home: Path) -> Iterator[None]:
    """Start, use and stop Ray inside this. Afterwards the caller has its own settings back."""
    settings = {
        "HOME": str(home),
        "USERPROFILE": str(home),
        "RAY_TMPDIR": str(home),
        "RAY_ENABLE_WINDOWS_OR_OSX_CLUSTER": "0",  # Otherwise Ray rewrites 127.0.0.1 to the routable address.
        "RAY_USAGE_STATS_ENABLED": "0",
        "RAY_USAGE_STATS_REPORT_URL": "disabled",  # A head posts once even with statistics off.
        "RAY_ENABLE_UV_RUN_RUNTIME_ENV": "0",
        "RAY_raylet_start_wait_time_s": "300",  # The usual 30 is too short for a busy machine.
        # Workers started ahead would lack our tasks' settings. Nothing reads the metrics or events.
        "RAY_enable_worker_prestart": "0",
        "RAY_prestart_worker_first_driver": "0",
        "RAY_enable_metrics_collection": "0",
        "RAY_task_events_report_interval_ms": "0",
        "RAY_AUTH_MODE": "token",
        "RAY_AUTH_TOKEN": (home / "token").read_text(),
        "RAY_ADDRESS": None,
        # Packages in the real home, and folders added to the path at run time, must stay importable.
        "PYTHONPATH": os.pathsep.join(str(Path(entry).absolute()) for entry in sys.path),
    }
    # Ray read the environment when it was imported, which may have been long ago.
    allowed, ray_constants.ENABLE_RAY_CLUSTER = ray_constants.ENABLE_RAY_CLUSTER, False
    try:
        with environment(settings):
            reread_settings()
            yield
    finally:
        ray_constants.ENABLE_RAY_CLUSTER = allowed


def reread_settings() -> None:
    """Before connecting: forget the token of any earlier Ray."""
    # The settings go first, or a thread of the earlier Ray may load the token again under the old ones.
    Config.initialize("")
    AuthenticationTokenLoader.instance().reset_cache()
    # Under `uv run`, Ray would upload the working directory and start its workers through uv.
    ray_constants.RAY_ENABLE_UV_RUN_RUNTIME_ENV = False


def _apply(values: Mapping[str, str | None]) -> None:
    for name, value in values.items():
        if value is None:
            os.environ.pop(name, None)
        else:
            os.environ[name] = value
