"""What a pipeline works in: a locked folder, an executor, and a checkpoint for every piece of work."""

import errno
import os
import pickle
from collections import Counter
from collections.abc import Callable, Iterator, Sequence
from contextlib import closing, contextmanager, suppress
from dataclasses import replace
from datetime import UTC, date, datetime
from pathlib import Path
from typing import Any, TypeVar

from upath import UPath

from engine import InputError, RunError
from engine.job import Job
from engine.job.run import Run
from engine.runtime import history, lock
from engine.runtime.attempt import PRIVATE, Attempt, remove_private
from engine.runtime.checksums import Checksums, record, recording
from engine.runtime.executor import Executor
from engine.runtime.files import as_path, is_local, remove_files, remove_folder
from engine.runtime.fingerprint import digest, job_code_fingerprint, settings_fingerprint, versions
from engine.runtime.local import LocalExecutor
from engine.runtime.memory import freed_memory_kept, return_freed_memory
from engine.runtime.meter import Meter
from engine.runtime.store import Store, array_bytes, stored_in
from engine.runtime.threads import one_blas_thread

FORMAT_VERSION = 1
CHECKPOINT_BYTES_PER_TASK = 1 << 20
"""A running total larger than this is saved less often than after every task, so that saving it costs little."""

Progress = Callable[[str, int, int], None]
"""Called with the stage, the items done and their total."""
Value = TypeVar("Value")
Total = TypeVar("Total")


class Workspace:
    def __init__(
        self,
        attempt: Attempt,
        settings: Run,
        executor: Executor,
        meter: Meter,
        confirm_lock: Callable[[], None],
        progress: Progress | None,
    ) -> None:
        self.root, self.output = attempt.root, attempt.output
        self.scratch, self.cache = attempt.scratch, attempt.cache
        self.earlier = history.finished(attempt.root)
        self._attempt, self._settings, self._executor, self._meter = attempt, settings, executor, meter
        self._confirm_lock = confirm_lock
        self._progress = progress or (lambda stage, done, total: None)
        self._inherited = set(attempt.checkpoints.names())
        self._calls: Counter[str] = Counter()
        self._within = ""

    def map(self, stage: str, function: Callable[..., Value], items: Sequence[Any], *shared: Any) -> Iterator[Value]:
        """`function(item, *shared)` on the executor, in order. Nothing runs until the results are iterated over."""
        call = self._name_call(stage, function, shared)
        # By what the item is, not by its position: a resumed run may ask for fewer items.
        return self._results(stage, function, [(f"{call}/{digest(pickle.dumps(i))}", i) for i in items], shared)

    def fold(
        self,
        stage: str,
        function: Callable[..., Value],
        items: Sequence[Any],
        total: Total,
        add: Callable[[Total, Value], None],
        *shared: Any,
    ) -> Total:
        """Like `map`, but `add` takes each result into `total`, in order. Use the total that is returned.

        The running total is checkpointed in place of the results, which together may be larger than the disk.
        """
        name = f"{self._name_call(stage, function, shared)}-{digest(pickle.dumps(items))}.fold"
        (reused, total), files = self._finished(name) or ((0, total), {})
        fresh = self._executor.map(_recorded, items[reused:], (function, *shared))
        self._progress(stage, reused, len(items))
        with self._meter.stage(stage) as usage, closing(fresh):
            usage.tasks, usage.reused, due = usage.tasks + len(items), usage.reused + reused, 0
            for done, (result, written) in enumerate(fresh, start=reused + 1):
                add(total, result)
                record(written)
                files |= written
                due = due or done + array_bytes(total) // CHECKPOINT_BYTES_PER_TASK
                if done == due or (done == len(items) and not self._within):  # A phase saves its own result.
                    self._attempt.checkpoints.save_checked(name, (done, total), files)
                    due = 0
                self._progress(stage, done, len(items))
        return total

    def once(self, stage: str, function: Callable[..., Value], *args: Any) -> Value:
        """`function(*args)` on the driver, with all its cores."""
        name = self._name_call(stage, function, args) + ".once"
        with self.stage(stage):
            if finished := self._finished(name):
                return finished[0]
            outer, self._within = self._within, name
            try:
                return _checkpointed((name, None), self._attempt.checkpoints, lambda _: function(*args))[0]
            finally:
                self._within = outer

    def phase(self, stage: str, function: Callable[..., Value], *args: Any) -> Value:
        """`function(*args)`, which may run several stages. Its result then takes the place of their checkpoints.

        The scratch files that it wrote go too, but for those that the result has a `Stored` handle to.
        """
        name, checkpoints = self._name_call(stage, function, args) + ".phase", self._attempt.checkpoints
        if finished := self._finished(name):
            value, tasks = finished[0]
            with self._meter.stage(stage) as usage:
                usage.tasks, usage.reused = usage.tasks + tasks, usage.reused + tasks
            return value
        outer, self._within, tasks = self._within, name, self._tasks_so_far()
        try:
            with recording() as files:
                value = function(*args)
        finally:
            self._within = outer
        with self._meter.stage(stage):
            needed = set(map(str, stored_in(value)))
            scratch = {str(self.scratch.folder / file): file for file in self.scratch.names()}
            spent = (files.keys() & scratch.keys()) - needed
            kept = {file: mark for file, mark in files.items() if file in needed or file.startswith(str(self.output))}
            checkpoints.save_checked(name, (value, self._tasks_so_far() - tasks), kept)
            remove_folder(checkpoints.folder / f"{name}.within")
            remove_files(self.scratch.folder, [scratch[file] for file in spent])
            return_freed_memory()
        return value

    @contextmanager
    def stage(self, name: str) -> Iterator[None]:
        """Time work on the driver that needs no checkpoint."""
        self._progress(name, 0, 1)
        with self._meter.stage(name):
            yield
        self._progress(name, 1, 1)

    def share_cache(self, out: str | Path) -> None:
        """Use the cache of the runs in `out`, so that they need not read again what is read here."""
        self.cache = replace(self._attempt, root=as_path(out)).cache

    def discard(self) -> None:
        """End without a run, and remove the work."""
        self._attempt.discard()

    def publish(self, manifest: dict[str, Any]) -> UPath:
        """Complete the manifest, make this run the latest, and remove what is no longer needed."""
        self._seal(manifest)
        self.output = history.make_latest(self.root, self.output)
        self._attempt.finish()
        history.prune(self.root, self._settings.keep)
        return self.output

    def hold(self, manifest: dict[str, Any]) -> UPath:
        """Keep the run, whose manifest says why it is `held`. `latest`, the published runs and the cache stay."""
        self._seal(manifest)
        self._attempt.restore_cache()
        self._attempt.clear_work()
        history.prune(self.root)
        return self.output

    def _seal(self, manifest: dict[str, Any]) -> None:
        self._confirm_lock()
        facts = {
            "run": self._attempt.name,
            "finished": datetime.now(UTC).isoformat(timespec="seconds"),
            "versions": versions(),
            "code": self._attempt.code,
            "executor": self._executor.describe(),
            "shards_reused": sum(usage.reused for usage in self._meter.stages.values()),
        }
        history.seal(self.output, {"format_version": FORMAT_VERSION, **manifest, **facts, **self._meter.summary()})

    def _tasks_so_far(self) -> int:
        return sum(usage.tasks for usage in self._meter.stages.values())

    def _finished(self, name: str) -> tuple[Any, Checksums] | None:
        """An interrupted run's result, unless it or a file that it wrote has been damaged since."""
        return self._attempt.checkpoints.load_checked(name) if name in self._inherited else None

    def _results(
        self, stage: str, function: Callable[..., Value], tasks: list[tuple[str, Any]], shared: tuple[Any, ...]
    ) -> Iterator[Value]:
        checkpoints = self._attempt.checkpoints
        finished = {name for name, _ in tasks if self._finished(name)}
        unfinished = [task for task in tasks if task[0] not in finished]
        fresh = self._executor.map(_checkpointed, unfinished, (checkpoints, function, *shared))
        self._progress(stage, 0, len(tasks))
        with self._meter.stage(stage) as usage, closing(fresh):
            usage.tasks += len(tasks)
            usage.reused += len(tasks) - len(unfinished)
            for done, (name, _) in enumerate(tasks, start=1):
                earlier = checkpoints.load_checked(name, with_files=False) if name in finished else None
                result, files = earlier or next(fresh)
                record(files)
                self._progress(stage, done, len(tasks))
                yield result

    def _name_call(self, stage: str, function: Callable[..., Any], args: tuple[Any, ...]) -> str:
        """The same in a rerun, even one that skips other calls. Large arguments follow from the run's key."""
        plain = [arg for arg in args if isinstance(arg, str | int | float | date)]
        name = digest(stage, getattr(function, "__qualname__", ""), repr(plain))
        name = f"{self._within}.within/{name}" if self._within else name
        self._calls[name] += 1
        return f"{name}-{self._calls[name]}"


def _checkpointed(
    task: tuple[str, Any], checkpoints: Store, function: Callable[..., Value], *shared: Any
) -> tuple[Value, Checksums]:
    name, item = task
    return checkpoints.make_checked(name, lambda: function(item, *shared))


def _recorded(item: Any, function: Callable[..., Value], *shared: Any) -> tuple[Value, Checksums]:
    with recording() as files:
        return function(item, *shared), files


@contextmanager
def open_workspace(
    job: Job, out: str | Path, fingerprint: str, progress: Progress | None = None
) -> Iterator[Workspace]:
    """`fingerprint` covers the inputs and the as-of date. Work is kept for a rerun unless the input was at fault."""
    root, code = as_path(out), job_code_fingerprint(job)
    # Checkpoints hold absolute paths, so they do not move with the folder.
    key = digest(fingerprint, settings_fingerprint(job), code, str(root))
    with _full_disk_explained(root), locked(root) as confirm_lock, one_blas_thread(), freed_memory_kept():
        attempt = Attempt.begin(root, key, code)
        try:
            with closing(Meter()) as meter, closing(_start_executor(job, attempt, meter)) as executor:
                yield Workspace(attempt, job.run, executor, meter, confirm_lock, progress)
        except InputError:
            if history.latest_name(root) != attempt.name:
                attempt.discard()
                attempt.restore_cache()
            raise


def _start_executor(job: Job, attempt: Attempt, meter: Meter) -> Executor:
    if job.run.executor == "local":
        return LocalExecutor(job.run)
    with meter.stage("start ray"):
        from engine.runtime.ray_tasks import RayExecutor

        return RayExecutor(job, attempt.witness)


@contextmanager
def locked(root: UPath) -> Iterator[Callable[[], None]]:
    """Yields a check that the lock is still held."""
    missing = [folder for folder in (root, *root.parents) if not folder.exists()] if is_local(root) else []
    try:
        history.latest_name(root)
        held = lock.acquire(root / PRIVATE / "lock", root)
    except (PermissionError, NotADirectoryError, FileExistsError, FileNotFoundError) as error:
        raise InputError(
            f"{root}: cannot write a run there ({error.strerror or error}). Choose another --out."
        ) from None
    except (InputError, RunError):
        raise
    except Exception as error:  # An object store's client has errors of its own: no credentials, no route.
        raise RunError(f"Cannot write to {root}: {error}") from error
    try:
        yield held.confirm
    except InputError:
        if is_local(root) and not history.finished(root) and not history.waiting(root):
            remove_private(root)
            for folder in (root / "runs", *missing):
                with suppress(OSError):
                    folder.rmdir()
        raise
    finally:
        held.release()


@contextmanager
def _full_disk_explained(root: UPath) -> Iterator[None]:
    try:
        yield
    except Exception as error:
        # By its text, since Polars and Arrow wrap the system's error in their own.
        if not any(os.strerror(code) in str(error) for code in (errno.ENOSPC, errno.EDQUOT, errno.EFBIG)):
            raise
        raise RunError(
            f"There is no room left to write to {root}. The last complete run is untouched. "
            "Free some space and run again: finished shards are kept."
        ) from error
