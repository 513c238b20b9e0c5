"""The whole M5 job, from process start to orders, beside the mlforecast baseline that only makes leaf means.

python -m benchmarks.m5 DATA
"""

import argparse
import subprocess
import sys
import tempfile
from pathlib import Path

import polars as pl

from benchmarks.datasets import WINDOWS
from benchmarks.measure import Measurement, measure
from benchmarks.scoring import tool
from benchmarks.tables import show

REPEATS = 3


def timed(*command: str | Path) -> Measurement:
    with tempfile.TemporaryDirectory() as out:
        return measure([*command, "--out", out], stdout=subprocess.DEVNULL, stderr=subprocess.DEVNULL)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("data", type=Path, help="the folder that holds m5")
    data = parser.parse_args().data
    job = [data / "m5" / "job.toml", "--as-of", str(WINDOWS["m5"][-1])]
    runs = {"mlforecast baseline": timed(*tool(data, "baseline"), *job)}
    for method in ("auto", "bottom_up", "mint_shrink"):
        command = [sys.executable, "-m", "engine", "run", *job, "--set", f"hierarchy.method={method}"]
        runs[f"Shelfcast, {method}"] = sorted((timed(*command) for _ in range(REPEATS)), key=lambda run: run.seconds)[1]
    peer = runs["mlforecast baseline"]
    rows = [
        {"Run": name, "Seconds": round(run.seconds, 1), "Peak GiB": round(run.peak_gib, 2)}
        | {
            "Times faster": round(peer.seconds / run.seconds, 1),
            "Share of memory": round(run.peak_gib / peer.peak_gib, 2),
        }
        for name, run in runs.items()
    ]
    show("M5: 30,490 series", pl.DataFrame(rows))


if __name__ == "__main__":
    main()
