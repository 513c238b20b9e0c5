"""Tasks as threads of this process. Polars, NumPy, LightGBM and our kernels release the GIL."""

from collections.abc import Callable, Generator, Sequence
from concurrent.futures import ThreadPoolExecutor
from typing import Any

from engine.job.run import Run
from engine.runtime.executor import started_ahead
from engine.runtime.threads import task_threads, usable_cores


class LocalExecutor:
    def __init__(self, settings: Run) -> None:
        self._cores = usable_cores()
        self._workers = settings.workers or self._cores
        self._pool = ThreadPoolExecutor(self._workers, thread_name_prefix="shard")

    def map(
        self, function: Callable[..., Any], items: Sequence[Any], shared: tuple[Any, ...]
    ) -> Generator[Any, None, None]:
        at_once = min(self._workers, len(items))
        if at_once <= 1:
            yield from (function(item, *shared) for item in items)
            return
        share = max(1, self._cores // at_once)

        def task(item: Any) -> Any:
            with task_threads(share):
                return function(item, *shared)

        for future in started_ahead((self._pool.submit(task, item) for item in items), lambda: 2 * at_once):
            yield future.result()

    def describe(self) -> dict[str, Any]:
        return {"name": "local", "workers": self._workers, "cores": self._cores}

    def close(self) -> None:
        self._pool.shutdown(cancel_futures=True)
