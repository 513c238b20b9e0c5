"""M5 from PostgreSQL beside Parquet, the reader's memory at ten times the rows, and the demo from every store.

python -m benchmarks.databases DATA [--only m5|memory|demo]

It starts a PostgreSQL of its own on loopback, with the default settings and no index, on the same cores.
"""

import argparse
import subprocess
import sys
import tempfile
import time
from contextlib import contextmanager
from dataclasses import replace
from pathlib import Path

import polars as pl
import psutil
import tomli_w

import engine
from benchmarks.datasets import data_job, write_job
from benchmarks.measure import Measurement, measure
from benchmarks.tables import show
from engine.job import load_job
from engine.job.section import as_source
from engine.job.sources import sources, with_sources
from engine.synthetic import add_network, write_retailer
from tests.conftest import execute, postgres_programs, serve_postgres
from tests.data.sources.stores import arrow, write_iceberg, write_table

QUIET = {"stdout": subprocess.DEVNULL, "stderr": subprocess.DEVNULL}
FETCH = "import sys; from engine.data.sources.fetch import *; from engine.job import *; "
FETCH += "fetched(load_job(sys.argv[1]), sys.argv[2]).__enter__()"


def read(path: str) -> pl.DataFrame:
    return pl.read_csv(path, try_parse_dates=True) if path.endswith(".csv") else pl.read_parquet(path)


def moved(job: Path, place, file: Path) -> Path:
    """The job with each table where `place(name, frame)` puts it."""
    loaded = load_job(job)
    new = {setting: as_source(place(Path(path).stem, read(path))) for setting, path in sources(loaded)}
    return write_job(with_sources(loaded, new), file)


def m5(data: Path, url: str, folder: Path) -> None:
    parquet = write_job(data_job(data, "m5"), folder / "parquet.toml")
    database = moved(parquet, lambda name, frame: write_table(url, name, frame), folder / "m5.toml")
    execute(url, "VACUUM (FREEZE, ANALYZE)", "CHECKPOINT")
    copies = [f"--command=COPY {Path(path).stem} TO STDOUT" for _, path in sources(load_job(parquet))]

    def run(job: Path, out: str) -> list:
        return [sys.executable, "-m", "engine", "run", job, "--out", folder / out]

    measure(run(parquet, "warm"), **QUIET)
    runs = {
        "From Parquet": timed(run(parquet, "parquet")),
        "`COPY` of the same tables to nowhere": timed([postgres_programs() / "psql", url, *copies]),
        "From PostgreSQL, first night": timed(run(database, "sql")),
        "From PostgreSQL, a later night": timed(run(database, "sql")),
    }
    both = sum(each.seconds for each in list(runs.values())[:2])
    rows = [
        {"Run": name, "Seconds": round(each.seconds, 1), "Over Parquet plus `COPY`": round(each.seconds / both, 2)}
        | {"CPU seconds, with the server's": round(each.cpu_seconds, 1), "Peak GiB": round(each.peak_gib, 2)}
        for name, each in runs.items()
    ]
    show("M5: 28 million rows of sales and prices", pl.DataFrame(rows))


def timed(command: list) -> Measurement:
    (server,) = (child for child in psutil.Process().children() if child.name() == "postgres")
    before, found = server.cpu_times(), measure(command, **QUIET)
    time.sleep(0.5)  # A backend's time counts once the server has seen it end.
    return replace(found, cpu_seconds=found.cpu_seconds + sum(server.cpu_times()[:4]) - sum(before[:4]))


def memory(url: str, folder: Path) -> None:
    rows, job = [], folder / "memory.toml"
    for series in (5_000, 50_000):
        query = (
            "SELECT 'sku-' || n / 1000 AS sku, DATE '2020-01-01' + n % 1000 AS date, n % 7 AS units "
            f"FROM (SELECT generate_series(0, {series * 1000 - 1}) AS n) AS numbers"
        )
        data = {"sales": {"url": url, "query": query}, "keys": ["sku"], "date": "date", "target": "units"}
        job.write_text(tomli_w.dumps({"data": data, "forecast": {"horizon": 7}}))
        peak = measure([sys.executable, "-c", FETCH, job, folder / f"memory-{series}"]).peak_gib
        rows.append({"Rows": series * 1000, "Peak MiB": round(peak * 1024)})
    show("The database reader's memory", pl.DataFrame(rows))


def demo(url: str, folder: Path) -> None:
    """Each table is first filled with other rows, overwritten, given rows that are then deleted, and compacted."""
    from deltalake import DeltaTable, write_deltalake

    def with_strays(frame: pl.DataFrame) -> tuple[pl.DataFrame, str]:
        """Each row once more under another id, and the condition that finds those."""
        column = frame.select(pl.selectors.string()).columns[0]
        return pl.concat([frame, frame.with_columns(pl.lit("stray").alias(column))]), f"{column} = 'stray'"

    def delta(name: str, frame: pl.DataFrame) -> Path:
        rows, stray = with_strays(frame)
        write_deltalake(path := folder / "delta" / name, arrow(frame))
        write_deltalake(path, arrow(rows[::2]), mode="overwrite")
        write_deltalake(path, arrow(rows[1::2]), mode="append")
        DeltaTable(path).delete(stray)
        DeltaTable(path).optimize.compact()
        return path

    def iceberg(name: str, frame: pl.DataFrame) -> Path:
        rows, stray = with_strays(frame)
        table, path = write_iceberg(folder / "iceberg", name, frame)
        table.overwrite(arrow(rows[::2]))
        table.append(arrow(rows[1::2]))
        table.delete(stray)
        table.overwrite(table.scan().to_arrow())  # pyiceberg has no compaction of its own.
        return path

    def postgres(name: str, frame: pl.DataFrame) -> dict:
        rows, stray = with_strays(frame)
        write_table(url, name, frame)
        source = write_table(url, name, rows.reverse())
        execute(url, f"DELETE FROM {name} WHERE {stray}", f"VACUUM FULL {name}")
        return source

    job = add_network(write_retailer(folder / "demo", products=200, stores=6, days=800).parent)
    expected, rows = engine.run(job, folder / "demo-out"), []
    for name, place in {"PostgreSQL": postgres, "Delta": delta, "Iceberg": iceberg}.items():
        found = engine.run(moved(job, place, folder / f"{name}.toml"), folder / f"{name}-out")
        gaps = {}
        for table, column in (("forecast", "mean"), ("orders", "order")):
            one, other = (
                run.table(table).sort(pl.selectors.string(), *["date"] * (column == "mean"))
                for run in (found, expected)
            )
            gaps[f"Largest gap in {column}"] = (one.collect()[column] - other.collect()[column]).abs().max()
        rows.append({"Store": name, **gaps})
    show("The demo beside Parquet, after an overwrite, a delete and a compaction", pl.DataFrame(rows))


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("data", type=Path, help="the folder that holds m5")
    parser.add_argument("--only", choices=["m5", "memory", "demo"])
    given = parser.parse_args()
    with contextmanager(serve_postgres)(postgres_programs()) as server, tempfile.TemporaryDirectory() as folder:
        parts = {"m5": lambda *rest: m5(given.data, *rest), "memory": memory, "demo": demo}
        for name in [given.only] if given.only else parts:
            parts[name](f"{server}/postgres", Path(folder))


if __name__ == "__main__":
    main()
