"""Wall time and peak memory of a command, with every process that it starts."""

import subprocess
import threading
import time
from collections.abc import Sequence
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import psutil

SAMPLE_SECONDS = 0.1


@dataclass(frozen=True)
class Measurement:
    seconds: float
    cpu_seconds: float
    """Of the command and of the children that it waited for."""
    peak_gib: float
    """The largest sampled total. With several processes, pages that they share count once."""


def measure(command: Sequence[str | Path], **options: Any) -> Measurement:
    """Run the command to its end, and raise if it fails. `options` are those of `subprocess.Popen`."""
    samples, ended, cpu_before, began = [0], threading.Event(), _children_cpu(), time.perf_counter()
    with subprocess.Popen([str(word) for word in command], **options) as process:
        watcher = threading.Thread(target=_watch, args=(psutil.Process(process.pid), samples, ended), daemon=True)
        watcher.start()
        process.communicate()
    seconds = time.perf_counter() - began
    ended.set()
    watcher.join()
    if process.returncode:
        raise subprocess.CalledProcessError(process.returncode, process.args)
    return Measurement(seconds, _children_cpu() - cpu_before, max(samples) / 2**30)


def _children_cpu() -> float:
    times = psutil.Process().cpu_times()
    return times.children_user + times.children_system


def _watch(process: psutil.Process, samples: list[int], ended: threading.Event) -> None:
    pause = 0.01
    while not ended.wait(pause):
        began = time.thread_time()
        with suppress(psutil.Error):
            family = [process, *process.children(recursive=True)]
            samples.append(sum(map(_own_share, family)) if len(family) > 1 else process.memory_info().rss)
        # Working out shares is slow, and must not take more than a fiftieth of a core from what is being timed.
        pause = max(SAMPLE_SECONDS, 50 * (time.thread_time() - began))


def _own_share(process: psutil.Process) -> int:
    with suppress(psutil.Error):
        memory = process.memory_full_info()
        return int(getattr(memory, "pss", memory.rss))
    return 0
