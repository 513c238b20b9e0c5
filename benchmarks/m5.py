"""The whole M5 job, from process start to orders, beside mlforecast's LightGBM, which makes leaf means only.

    python -m benchmarks.m5 DATA FOLDER [shelfcast] [baseline] [--release COMMAND] [--kept]

Shelfcast's time is the median of three runs. The table shows every row that has been measured into FOLDER.
"""

import argparse
import sys
import tempfile
from dataclasses import asdict
from pathlib import Path

import polars as pl

from benchmarks.datasets import WINDOWS, data_job, write_job
from benchmarks.kept import Kept
from benchmarks.tables import show
from benchmarks.timings import quietly, time_run

REPEATS = 3
ROWS = {"shelfcast": "Shelfcast", "release": "Release 0.1.0", "baseline": "mlforecast's LightGBM, leaf means only"}


def measure(row: str, data: Path, release: str | None) -> dict:
    with tempfile.TemporaryDirectory() as scratch:
        job, as_of = write_job(data_job(data, "m5"), Path(scratch, "job.toml")), ["--as-of", WINDOWS["m5"][-1]]
        if row == "baseline":
            return asdict(quietly(sys.executable, "-m", "benchmarks.peers", job, *as_of, "--out", scratch))
        command = release if row == "release" else None
        runs = [time_run(job, Path(scratch, str(repeat)), *as_of, release=command) for repeat in range(REPEATS)]
    return sorted(runs, key=lambda run: run["seconds"])[REPEATS // 2]


def report(kept: Kept) -> None:
    rows = [
        {"Run": label, "Seconds": run["seconds"], "Peak GiB": run["peak_gib"]}
        | ({"Times faster than mlforecast": kept["baseline"]["seconds"] / run["seconds"]} if "baseline" in kept else {})
        for row, label in ROWS.items()
        if (run := kept.get(row))
    ]
    show("M5: 30,490 series", pl.DataFrame(rows), decimals=1)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("data", type=Path, help="the folder that holds m5")
    parser.add_argument("folder", type=Path)
    parser.add_argument("rows", nargs="*", metavar="ROW", help="shelfcast or baseline; by default both")
    parser.add_argument("--release", metavar="COMMAND", help="also time this installation")
    parser.add_argument("--kept", action="store_true", help="run nothing, and show what has been measured")
    given = parser.parse_intermixed_args()
    if unknown := set(given.rows) - {"shelfcast", "baseline"}:
        parser.error(f"there is no row {unknown.pop()}")
    kept = Kept(given.folder, "m5")
    for row in [] if given.kept else (given.rows or ["shelfcast", "baseline"]) + ["release"] * bool(given.release):
        kept[row] = measure(row, given.data, given.release)
    if kept:
        report(kept)


if __name__ == "__main__":
    main()
