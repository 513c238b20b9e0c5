"""The whole job on generated retailers of a million series and more, each with 730 days of sales.

    python -m benchmarks.scale FOLDER [CASE...] [--release COMMAND] [--prepare] [--no-warm-up] [--stages] [--kept]

Each input is generated into FOLDER once. Each case is first run on a small retailer, untimed, to compile its kernels.
The table shows every case that has been measured into FOLDER.
"""

import argparse
import os
import shutil
import sys
import tempfile
import time
from collections.abc import Iterator
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Literal

import polars as pl

from benchmarks.kept import Kept
from benchmarks.tables import show
from benchmarks.timings import set_options, time_run
from engine.synthetic import add_day, add_network, write_retailer
from engine.synthetic.files import Layout


@dataclass(frozen=True)
class Size:
    products: int
    stores: int
    days: int = 730

    @staticmethod
    def parse(text: str) -> "Size":
        return Size(*map(int, text.split("x")))


@dataclass(frozen=True)
class Case:
    rows: tuple[str, ...]
    """What the table calls each night."""
    kind: Literal["bare", "priced", "daily", "chain", "csv"] = "bare"
    settings: tuple[str, ...] = ()
    size: Size = Size(10_000, 100)
    with_reading: bool = False


CASES = {
    "plain": Case(("Sales only",), with_reading=True),
    "prices": Case(("With prices, promotions and stock-outs",), "priced", with_reading=True),
    "mint": Case(("With `mint_shrink`",), settings=("hierarchy.method=mint_shrink",)),
    "ray": Case(("On a private Ray, with its start",), settings=("run.executor=ray",)),
    "daily": Case(
        ("A file a day: the first night", "A file a day: the next night"), "daily", ("run.reuse_models_days=7",)
    ),
    "chain": Case(("The whole supply chain",), "chain"),
    "large": Case(("17 million series",), size=Size(34_000, 500)),
    "one-file": Case(("One CSV file of 10 GB",), "csv", size=Size(10_000, 38)),
}
WARM_UP = Size(1_200, 10)
"""Too large for the models that only small jobs get."""


def generate(folder: Path, size: Size, layout: Layout, priced: bool = False) -> Path:
    job = folder / f"{size.products}x{size.stores}x{size.days}-by-{layout}{'-priced' * priced}" / "job.toml"
    if not job.exists():  # It is written last.
        write_retailer(job.parent, size.products, size.stores, size.days, layout=layout, bare=not priced)
    return job


def job_of(case: Case, folder: Path) -> Path:
    job = generate(folder, case.size, "day" if case.kind == "daily" else "store", case.kind == "priced")
    other = job.with_name({"chain": "network.toml", "csv": "csv.toml"}.get(case.kind, job.name))
    if case.kind == "chain" and not other.exists():
        add_network(job.parent, 10, 500, other.name)
    if case.kind == "csv" and not other.exists():
        pl.scan_parquet(job.with_name("sales")).sink_csv(job.with_name("sales.csv"))
        other.write_text(job.read_text().replace('sales = "sales"', 'sales = "sales.csv"'))
    return other


def reading_seconds(job: Path) -> float:
    """One file at a time, since they do not fit in memory together."""
    began = time.perf_counter()
    for file in job.parent.glob("*/*.parquet"):
        pl.read_parquet(file)
    return time.perf_counter() - began


def measure(case: Case, folder: Path, release: str | None, settings: list[str]) -> Iterator[tuple[str, dict]]:
    """Each result under the name by which it is kept."""
    job, options = job_of(case, folder), set_options(*case.settings, *settings)
    programs = {"": None} | ({"release: ": release} if release and case.kind != "chain" else {})
    with tempfile.TemporaryDirectory(dir=folder) as scratch:
        if case.kind == "daily":  # A day is added to a copy, so that every measurement has the same input.
            copy = shutil.copytree(job.parent, Path(scratch, "data"), ignore=shutil.ignore_patterns("sales"))
            shutil.copytree(job.with_name("sales"), copy / "sales", copy_function=os.link)
            job = copy / job.name
        for night, row in enumerate(case.rows):
            if night:
                add_day(job.parent)
            if case.with_reading:  # The first pass fills the file cache, for the runs too.
                yield f"reading: {row}", {"seconds": min(reading_seconds(job) for _ in range(2))}
            for place, (prefix, command) in enumerate(programs.items()):
                yield prefix + row, time_run(job, Path(scratch, f"out-{place}"), *options, release=command)


def report(kept: Kept, stages: bool) -> None:
    def seconds(name: str) -> float | None:
        return kept[name]["seconds"] if name in kept else None

    runs = {row: (name, kept[row]) for name, case in CASES.items() for row in case.rows if row in kept}
    rows = [
        {"Job": row, "Series": run["series"], "Seconds": run["seconds"], "Peak GiB": run["peak_gib"]}
        | {"µs a series": round(1e6 * run["seconds"] / run["series"])}
        | {"Cores busy": None if name == "ray" else run["cpu_seconds"] / run["seconds"]}
        | {"Release 0.1.0, seconds": seconds(f"release: {row}"), "Reading alone, seconds": seconds(f"reading: {row}")}
        for row, (name, run) in runs.items()
    ]
    show("From files to orders", pl.DataFrame(rows), decimals=1)
    for row, (_, run) in runs.items() if stages else ():
        table = pl.DataFrame([{"stage": name} | usage for name, usage in run["stages"].items()])
        show(row, table["stage", "seconds", "cpu_seconds", "peak_mib"], decimals=1, file=sys.stderr)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("folder", type=Path)
    parser.add_argument("cases", nargs="*", metavar="CASE", help=", ".join(CASES))
    parser.add_argument("--release", metavar="COMMAND", help="also time this installation, on the same input")
    parser.add_argument("--prepare", action="store_true", help="only generate the inputs and compile the kernels")
    parser.add_argument("--no-warm-up", dest="warm_up", action="store_false", help="the kernels are compiled")
    parser.add_argument("--stages", action="store_true", help="also print the driver's time and memory by stage")
    parser.add_argument("--kept", action="store_true", help="run nothing, and show what has been measured")
    parser.add_argument("--size", metavar="PRODUCTSxSTORES", help="for every case; such results are kept apart")
    parser.add_argument("--set", action="append", default=[], metavar="SECTION.KEY=VALUE", help="likewise")
    given = parser.parse_intermixed_args()
    if unknown := set(given.cases) - set(CASES):
        parser.error(f"there is no case {unknown.pop()}")
    kept = Kept(given.folder, " ".join(filter(None, ["scale", given.size, *given.set])).replace("/", " "))
    for name in [] if given.kept else given.cases or CASES:
        case = replace(CASES[name], size=Size.parse(given.size)) if given.size else CASES[name]
        job_of(case, given.folder)
        if given.warm_up:
            list(measure(replace(case, size=WARM_UP), given.folder, given.release, given.set))
        for row, result in () if given.prepare else measure(case, given.folder, given.release, given.set):
            kept[row] = result
            print(f"{row}: {result['seconds']:.1f} s", file=sys.stderr)
    if kept:
        report(kept, given.stages)


if __name__ == "__main__":
    main()
