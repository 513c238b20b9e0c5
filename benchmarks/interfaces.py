"""The whole job with each model alone for the leaves, through the command line, Python and Ray, on generated retailers.

    python -m benchmarks.interfaces FOLDER [--models NAME...] [--size 3000x10] [--no-ray]

Every model gets a tiny input, of fewer series if it is slow. The fast ones also get one of `--size`. Command-line times
include start-up. Python times do not include imports, and Ray's are of a call on a private Ray that is already running.
A model whose extra is missing is passed over.
"""

import argparse
import sys
import tempfile
from collections.abc import Callable
from pathlib import Path

import polars as pl

import engine
from benchmarks.tables import show
from benchmarks.timings import SHELFCAST, quietly
from benchmarks.verbs import DAYS, seconds
from engine import InputError
from engine.job import load_job
from engine.models import registry
from engine.synthetic import write_retailer

SLOW_SECONDS = 0.01
FAST_SECONDS = 1e-4
"""For a series, as the registry states it."""

Size = tuple[int, int]
Interface = Callable[[Path, str, str], float]
"""From a job, a model and a folder for the run, to seconds."""


def command_line(job: Path, model: str, out: str) -> float:
    return quietly(*SHELFCAST, "run", job, "--out", out, "--set", f'forecast.models=["{model}"]').seconds


def in_process(executor: str) -> Interface:
    def timed(job: Path, model: str, out: str) -> float:
        return seconds(lambda: engine.run(job, out, settings={"forecast.models": [model], "run.executor": executor}))

    return timed


def sizes(model: str, large: Size) -> list[Size]:
    try:
        registry.build(model)
    except InputError as missing:
        print(missing, file=sys.stderr)
        return []
    each = registry.seconds_per_series(model)
    return [(2, 2)] if each > SLOW_SECONDS else [(25, 4)] if each > FAST_SECONDS else [(25, 4), large]


def column(interface: Interface, cases: list[tuple[str, Path]]) -> list[float]:
    times = []
    for model, job in [cases[0], *cases]:  # The first only warms up.
        with tempfile.TemporaryDirectory(dir=job.parent) as out:
            times.append(interface(job, model, out))
        print(model, job.parent.name, times[-1], sep="  ", file=sys.stderr, flush=True)
    return times[1:]


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("folder", type=Path)
    parser.add_argument("--models", nargs="+", default=list(registry.CATALOGUE))
    parser.add_argument("--size", default="3000x10", metavar="PRODUCTSxSTORES")
    parser.add_argument("--no-ray", dest="ray", action="store_false")
    given = parser.parse_args()
    given.folder.mkdir(parents=True, exist_ok=True)
    products, stores = map(int, given.size.split("x"))
    wanted = [(model, size) for model in given.models for size in sizes(model, (products, stores))]
    with tempfile.TemporaryDirectory(dir=given.folder) as scratch:
        jobs = {
            size: write_retailer(Path(scratch, str(size)), *size, DAYS, bare=True)
            for size in {size for _, size in wanted}
        }
        cases = [(model, jobs[size]) for model, size in wanted]
        table = {
            "Model": [f"`{model}`" for model, _ in wanted],
            "Series": [f"{size[0] * size[1]:,}" for _, size in wanted],
            "Python": column(in_process("local"), cases),
            "Command line": column(command_line, cases),
        }
        if given.ray:
            from engine.runtime.ray_connection import connect

            with connect(load_job(cases[0][1])):
                table["Ray"] = column(in_process("ray"), cases)
    show(f"Seconds for the whole job with one model, on {DAYS} days", pl.DataFrame(table), decimals=2)


if __name__ == "__main__":
    main()
