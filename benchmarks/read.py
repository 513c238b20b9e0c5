"""Times the readers against Polars' own, on clean files that it writes into FOLDER.

python -m benchmarks.read FOLDER [--rows 36500000]

The default makes a CSV of about 1 GB. Each reading runs in a process of its own, so that its peak memory is its own.
"""

import argparse
import multiprocessing
import resource
import sys
import time
from collections.abc import Callable
from concurrent.futures import ProcessPoolExecutor
from pathlib import Path

import numpy as np
import polars as pl

from engine.data.readers import Kind, open_sales
from engine.job.data import Data

DAYS, PRODUCTS = 730, 5_000
KINDS: dict[str, Kind] = {"sku": "id", "store": "id", "date": "date", "units": "number"}


def write_sales(stem: Path, rows: int) -> None:
    row = pl.int_range(rows)
    sales = pl.select(
        sku=pl.format("SKU{}", 100_000 + row // DAYS % PRODUCTS),
        store=pl.format("S{}", 1_000 + row // (DAYS * PRODUCTS)),
        date=(19_000 + row % DAYS).cast(pl.Date),
        units=pl.Series(np.random.default_rng(0).poisson(2, rows), dtype=pl.Int32),
    )
    sales.write_csv(stem.with_suffix(".csv"))
    sales.write_parquet(stem.with_suffix(".parquet"))


def with_polars(path: Path) -> int:
    return (pl.read_csv(path) if path.suffix == ".csv" else pl.read_parquet(path)).height


def with_readers(path: Path) -> int:
    table = open_sales(Data(sales=str(path), keys=["sku", "store"], date="date", target="units"))
    return sum(batch.height for part in table.parts for batch in part.batches(KINDS))


def measure(read: Callable[[Path], int], path: Path) -> tuple[int, float, float, float]:
    """Rows, the best of three wall and CPU times in seconds, and peak memory in MiB."""
    walls, cpus = [], []
    for _ in range(3):
        wall, cpu = time.perf_counter(), time.process_time()
        rows = read(path)
        walls.append(time.perf_counter() - wall)
        cpus.append(time.process_time() - cpu)
    peak = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss / (2**20 if sys.platform == "darwin" else 2**10)
    return rows, min(walls), min(cpus), peak


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folder", type=Path)
    parser.add_argument("--rows", type=int, default=36_500_000)
    arguments = parser.parse_args()
    arguments.folder.mkdir(parents=True, exist_ok=True)

    print("| File | MB | Rows | Reader | Seconds | CPU seconds | Peak MiB |\n|---|---|---|---|---|---|---|")
    with ProcessPoolExecutor(1, multiprocessing.get_context("spawn"), max_tasks_per_child=1) as pool:
        for size in (arguments.rows // 10, arguments.rows):
            stem = arguments.folder / f"sales_{size}"
            pool.submit(write_sales, stem, size).result()
            for path in (stem.with_suffix(".csv"), stem.with_suffix(".parquet")):
                for name, read in (("Polars", with_polars), ("Shelfcast", with_readers)):
                    rows, wall, cpu, peak = pool.submit(measure, read, path).result()
                    file = f"{path.suffix[1:]} | {path.stat().st_size / 1e6:,.0f} | {rows:,}"
                    print(f"| {file} | {name} | {wall:.2f} | {cpu:.2f} | {peak:,.0f} |")


if __name__ == "__main__":
    main()
