"""Time and memory of the whole job on generated retailers: text ids, no prices, horizon 28, MinT-shrink and orders.

    python -m benchmarks.scale FOLDER --size 10000x100 --read --ray --tomorrow
    python -m benchmarks.scale FOLDER --size 1000x100 --size 10000x100 --size 30000x200

Data is generated into FOLDER once, and reused. Each timed run starts with an empty output folder.
"""

import argparse
import json
import subprocess
import sys
import tempfile
import time
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import polars as pl

from benchmarks.measure import Measurement, measure
from engine.synthetic import add_day, write_retailer
from engine.synthetic.files import Layout

SETTINGS = ("forecast.horizon=28", "hierarchy.method=mint_shrink")


@dataclass(frozen=True)
class Size:
    products: int
    stores: int
    days: int

    @property
    def series(self) -> int:
        return self.products * self.stores


@dataclass(frozen=True)
class Timed:
    label: str
    size: Size
    whole: Measurement
    stages: dict[str, dict[str, Any]]

    @property
    def per_series(self) -> float:
        return self.whole.seconds / self.size.series


def generate(folder: Path, size: Size, layout: Layout, priced: bool = False) -> Path:
    job = folder / f"{size.products}x{size.stores}x{size.days}-by-{layout}{'-priced' * priced}" / "job.toml"
    if not job.exists():  # It is written last.
        write_retailer(job.parent, size.products, size.stores, size.days, layout=layout, bare=not priced)
    return job


def run(label: str, size: Size, job: Path, out: Path, *settings: str) -> Timed:
    options = [word for setting in (*SETTINGS, *settings) for word in ("--set", setting)]
    print(f"Running {size.series:,} series: {label}", file=sys.stderr, flush=True)
    whole = measure([sys.executable, "-m", "engine", "run", job, "--out", out, *options], stdout=subprocess.DEVNULL)
    return Timed(label, size, whole, json.loads((out / "latest/manifest.json").read_text())["stages"])


def run_afresh(label: str, size: Size, job: Path, *settings: str) -> Timed:
    with tempfile.TemporaryDirectory(dir=job.parent) as out:
        return run(label, size, job, Path(out), *settings)


def run_two_nights(size: Size, job: Path, *settings: str) -> tuple[Timed, Timed]:
    settings = (*settings, "run.reuse_models_days=7")
    with tempfile.TemporaryDirectory(dir=job.parent) as out:
        first = run("a file a day, first night", size, job, Path(out), *settings)
        add_day(job.parent)
        return first, run("a file a day, next night", size, job, Path(out), *settings)


def reading_seconds(job: Path) -> float:
    """One file at a time, since they do not fit in memory together. The better of two passes, so the cache is warm."""
    passes = []
    for _ in range(2):
        began = time.perf_counter()
        for file in sorted((job.parent / "sales").glob("*.parquet")):
            pl.read_parquet(file)
        passes.append(time.perf_counter() - began)
    return min(passes)


def table(runs: list[Timed]) -> str:
    def stage(timed: Timed, name: str) -> str:
        usage = timed.stages.get(name)
        return f"{usage['seconds']:.1f} s, {usage['peak_mib'] / 1024:.1f} GiB" if usage else ""

    def elsewhere(timed: Timed) -> float:
        return timed.whole.seconds - sum(usage["seconds"] for usage in timed.stages.values())

    names = dict.fromkeys(name for timed in runs for name in timed.stages)
    rows = [
        ["Stage (memory is the driver's)", *(f"{timed.size.series:,} series, {timed.label}" for timed in runs)],
        ["---"] * (len(runs) + 1),
        *([name, *(stage(timed, name) for timed in runs)] for name in names),
        ["start-up and clean-up", *(f"{elsewhere(timed):.1f} s" for timed in runs)],
        ["**Wall time**", *(f"{timed.whole.seconds:.1f} s" for timed in runs)],
        ["**Peak memory, all processes**", *(f"{timed.whole.peak_gib:.1f} GiB" for timed in runs)],
        ["**Time per series**", *(f"{timed.per_series * 1e6:.0f} µs" for timed in runs)],
    ]
    return "\n".join(f"| {' | '.join(row)} |" for row in rows)


def benchmark(size: Size, options: argparse.Namespace) -> tuple[list[Timed], list[str]]:
    """The runs at one size, and a sentence for each comparison."""
    runs, findings = [], []
    if options.local:
        job = generate(options.folder, size, "store", options.priced)
        reading = reading_seconds(job) if options.read else None
        runs.append(local := run_afresh("local", size, job, *options.set))
        if reading:
            findings.append(f"{local.whole.seconds / reading:.1f} times `polars.read_parquet` ({reading:.1f} s)")
        if options.ray:
            runs.append(ray := run_afresh("Ray", size, job, *options.set, "run.executor=ray"))
            findings.append(f"Ray takes {ray.whole.seconds / local.whole.seconds:.2f} times the local time")
    if options.tomorrow:
        first, second = run_two_nights(size, generate(options.folder, size, "day"), *options.set)
        runs += [first, second]
        findings.append(f"the next night takes {second.whole.seconds / first.whole.seconds:.2f} times the first")
    return runs, [f"- {size.series:,} series: {finding}." for finding in findings]


def arguments() -> argparse.Namespace:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("folder", type=Path)
    parser.add_argument("--size", action="append", metavar="PRODUCTSxSTORES", help="may be repeated (10000x100)")
    parser.add_argument("--days", type=int, default=730)
    parser.add_argument("--read", action="store_true", help="compare with reading the same files")
    parser.add_argument("--ray", action="store_true", help="compare a private Ray with the local executor")
    parser.add_argument("--tomorrow", action="store_true", help="a run, one more daily file, and a run reusing models")
    parser.add_argument("--priced", action="store_true", help="with prices, promotions, events and stock-outs")
    parser.add_argument("--no-local", dest="local", action="store_false", help="with --tomorrow: nothing else")
    parser.add_argument("--set", action="append", default=[], metavar="SECTION.KEY=VALUE", help="for every run")
    return parser.parse_args()


def main() -> None:
    options = arguments()
    shapes = [size.partition("x") for size in options.size or ["10000x100"]]
    sizes = [Size(int(products), int(stores), options.days) for products, _, stores in shapes]
    small = Size(50, 4, options.days)
    run_afresh(
        "compiling kernels, untimed", small, generate(options.folder, small, "store", options.priced), *options.set
    )
    if options.tomorrow:  # Daily files and reused models have kernels of their own.
        run_two_nights(small, generate(options.folder, small, "day"), *options.set)
    runs, findings = [], []
    for size in sizes:
        more_runs, more_findings = benchmark(size, options)
        print(table(more_runs), *more_findings, sep="\n", file=sys.stderr, flush=True)  # In case a larger size fails.
        runs += more_runs
        findings += more_findings
    local = sorted((timed for timed in runs if timed.label == "local"), key=lambda timed: timed.size.series)
    if len(local) > 1:
        findings.append(
            f"- From {local[0].size.series:,} to {local[-1].size.series:,} series, time per series is multiplied "
            f"by {local[-1].per_series / local[0].per_series:.2f}."
        )
    print(table(runs), "", *findings, sep="\n")


if __name__ == "__main__":
    main()
