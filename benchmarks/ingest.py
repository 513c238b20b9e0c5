"""Times reading alone, from files to the shards of the panel, for each way in which sales may be laid out.

python -m benchmarks.ingest FOLDER [--products 2000] [--stores 50] [--days 730]
"""

import argparse
import shutil
import tempfile
import time
from pathlib import Path

import polars as pl

from benchmarks.scale import Size, generate
from benchmarks.tables import show
from engine.data.ingest import ingest
from engine.job import Job, load_job
from engine.runtime import open_workspace
from engine.synthetic import add_day


def timed(label: str, job: Job, out: Path) -> tuple[str, float, float, int]:
    with open_workspace(job, out, label) as work:
        wall, cpu = time.perf_counter(), time.process_time()
        ingest(job, work, None, job.forecast.horizon)
        wall, cpu = time.perf_counter() - wall, time.process_time() - cpu
        disk = sum(file.stat().st_size for file in out.rglob("*") if file.is_file())
        work.discard()
    return label, round(wall, 2), round(cpu, 2), disk // 10**6


def as_one_file(job: Path, suffix: str) -> Job:
    path = job.parent / f"all{suffix}"
    if not path.exists():
        sales = pl.scan_parquet(job.parent / "sales")
        (sales.sink_csv if suffix == ".csv" else sales.sink_parquet)(path)
    return load_job(job, {"data.sales": str(path)})


def measure(folder: Path, size: Size) -> list[tuple[str, float, float, int]]:
    by_store, by_day = generate(folder, size, "store"), generate(folder, size, "day")
    jobs = {
        "A file a store": load_job(by_store),
        "The same, with prices, drivers and stock-outs": load_job(generate(folder, size, "store", priced=True)),
        "One Parquet file": as_one_file(by_store, ".parquet"),
        "One CSV file": as_one_file(by_store, ".csv"),
        "A file a day": load_job(by_day),
    }
    rows = []
    with tempfile.TemporaryDirectory(dir=folder) as place:
        out = Path(place, "out")
        for label, job in jobs.items():
            shutil.rmtree(out, ignore_errors=True)
            rows.append(timed(label, job, out))
        add_day(by_day.parent)
        return [*rows, timed("The next night, with one more file", load_job(by_day), out)]


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folder", type=Path)
    for name, default in (("products", 2000), ("stores", 50), ("days", 730)):
        parser.add_argument(f"--{name}", type=int, default=default)
    given = parser.parse_args()
    size = Size(given.products, given.stores, given.days)
    measure(given.folder, Size(50, 4, 100))  # Compiles the kernels.
    table = pl.DataFrame(measure(given.folder, size), ["sales", "seconds", "CPU seconds", "disk, MB"], orient="row")
    show(f"Reading {size.series:,} series of {size.days} days", table)


if __name__ == "__main__":
    main()
