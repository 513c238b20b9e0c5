"""Time and memory by stage."""

import threading
import time
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass

import psutil


@dataclass
class Usage:
    seconds: float = 0.0
    cpu_seconds: float = 0.0
    peak_mib: float = 0.0
    tasks: int = 0
    reused: int = 0


class Meter:
    """Measures this process. A stage inside another is charged to the inner one only, so that times add up."""

    def __init__(self) -> None:
        self.stages: dict[str, Usage] = {}
        self._open: list[str] = []
        self._process = psutil.Process()
        self._began = time.perf_counter()
        self._mark = (self._began, time.process_time())
        self._closed = threading.Event()
        threading.Thread(target=self._watch, name="meter", daemon=True).start()

    @contextmanager
    def stage(self, name: str) -> Iterator[Usage]:
        self._charge()
        usage = self.stages.setdefault(name, Usage())
        self._open.append(name)
        try:
            yield usage
        finally:
            self._charge()
            self._open.remove(name)

    def summary(self) -> dict[str, object]:
        self._charge()
        stages = {name: {k: round(v, 3) for k, v in vars(usage).items()} for name, usage in self.stages.items()}
        return {
            "seconds": round(time.perf_counter() - self._began, 3),
            "peak_mib": max((usage["peak_mib"] for usage in stages.values()), default=0),
            "stages": stages,
        }

    def close(self) -> None:
        self._closed.set()

    def _charge(self) -> None:
        before, self._mark = self._mark, (time.perf_counter(), time.process_time())
        for name in self._open[-1:]:
            self.stages[name].seconds += self._mark[0] - before[0]
            self.stages[name].cpu_seconds += self._mark[1] - before[1]
        self._sample()

    def _sample(self) -> None:
        for name in self._open[-1:]:
            usage = self.stages[name]
            usage.peak_mib = max(usage.peak_mib, self._process.memory_info().rss >> 20)

    def _watch(self) -> None:
        while not self._closed.wait(0.05):
            self._sample()
