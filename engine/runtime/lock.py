"""One run at a time in a folder. A lock never outlives a killed holder for long."""

import json
import os
import socket
import threading
import time
from contextlib import suppress

import filelock
import psutil
from upath import UPath

from engine import RunError
from engine.runtime.files import files_under, is_local, remove_files

RENEW_SECONDS = 15
EXPIRE_SECONDS = 180


def acquire(path: UPath, root: UPath) -> "DiskLock | Lease":
    try:
        return DiskLock(path) if is_local(path) else Lease(path)
    except (filelock.Timeout, _Held):
        mend = "" if is_local(path) else f" If it was killed, its lock ends within {EXPIRE_SECONDS} seconds."
        raise RunError(f"Another run is writing to {root}. Wait for it, or choose another --out.{mend}") from None


class _Held(Exception):
    pass


class DiskLock:
    """The operating system's lock, which ends with its process."""

    def __init__(self, path: UPath) -> None:
        path.parent.mkdir(parents=True, exist_ok=True)
        self._lock = filelock.FileLock(path.path, thread_local=False)
        self._lock.acquire(blocking=False)

    def confirm(self) -> None:
        """It cannot be lost."""

    def release(self) -> None:
        self._lock.release()


class Lease:
    """An object that its holder renews. Leases are numbered, and only one writer can create the next number."""

    def __init__(self, folder: UPath) -> None:
        self._folder = folder
        earlier = files_under(folder)
        if earlier and _is_alive(folder / earlier[-1]):
            raise _Held
        self._path = folder / f"{int(earlier[-1]) + 1 if earlier else 0:012d}"
        try:
            self._write(time.time(), "create")
        except OSError:
            if self._path.exists():  # Stores differ in the error that they give the loser.
                raise _Held from None
            raise
        if files_under(folder)[-1] != self._path.name:
            raise _Held
        remove_files(folder, earlier)
        self._released = threading.Event()
        self._renewer = threading.Thread(target=self._renew, name="lease", daemon=True)
        self._renewer.start()

    def confirm(self) -> None:
        if files_under(self._folder)[-1:] != [self._path.name]:
            raise RunError("This run stalled for so long that another took over its folder. Nothing was published.")

    def release(self) -> None:
        self._released.set()
        self._renewer.join()
        with suppress(Exception):  # A lease that cannot be given back expires.
            self._write(0)  # Deleting it would let its number be used twice.

    def _renew(self) -> None:
        while not self._released.wait(RENEW_SECONDS):
            with suppress(Exception):  # The next renewal may get through, and `confirm` has the last word.
                self._write(time.time())

    def _write(self, renewed: float, mode: str = "overwrite") -> None:
        holder = {"machine": _machine(), "pid": os.getpid(), "renewed": renewed}
        self._path.fs.pipe_file(self._path.path, json.dumps(holder).encode(), mode=mode)


def _is_alive(lease: UPath) -> bool:
    try:
        holder = json.loads(lease.read_bytes())
    except FileNotFoundError:  # Its successor has just removed it.
        return True
    if holder["machine"] == _machine() and not psutil.pid_exists(holder["pid"]):
        return False
    return time.time() - holder["renewed"] < EXPIRE_SECONDS


def _machine() -> str:
    """Containers can share a host name and not their process numbers."""
    with suppress(OSError):
        return f"{socket.gethostname()} {os.readlink('/proc/self/ns/pid')}"  # noqa: PTH115
    return socket.gethostname()
