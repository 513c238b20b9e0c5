"""Wall time, CPU time and memory of reading one huge file, from its rows to the shards of the panel.

    python -m benchmarks.one_file FOLDER [--gb 10] [--format csv]

The file repeats one generated store under new names. Parquet is neither compressed nor packed, so that it is quickly
made: 10 GB are about a million series of 730 days, and as CSV about a third of that. The file is removed afterwards.
"""

import argparse
import itertools
import subprocess
import sys
import tempfile
from pathlib import Path

import numpy as np
import polars as pl
import pyarrow as pa
import pyarrow.parquet as pq

from benchmarks.measure import measure
from benchmarks.tables import show
from engine.synthetic import write_retailer

JOB = '[data]\nsales = "{}"\nkeys = ["sku", "store"]\ndate = "date"\ntarget = "units"\n[forecast]\nhorizon = 28\n'


def write_csv(store: Path, path: Path, size: float) -> None:
    rows = pl.read_parquet(store).with_columns(store=pl.lit("#####"))
    header, _, lines = rows.write_csv().encode().partition(b"\n")
    text = np.frombuffer(bytearray(lines), np.uint8)
    names = np.flatnonzero(text == ord("#")).reshape(-1, 5)
    with path.open("wb") as file:
        file.write(header + b"\n")
        for number in itertools.takewhile(lambda _: file.tell() < size, itertools.count()):
            text[names] = np.frombuffer(b"s%04d" % number, np.uint8)
            file.write(text.data)


def write_parquet(store: Path, path: Path, size: float) -> None:
    rows = pq.read_table(store, read_dictionary=["sku", "store"])
    rows, same = rows.set_column(3, "units", rows["units"].cast(pa.int64())), np.zeros(len(rows), np.int32)
    with pq.ParquetWriter(path, rows.schema, compression="none", use_dictionary=["sku", "store"]) as file:
        for number in itertools.takewhile(lambda _: path.stat().st_size < size, itertools.count()):
            name = pa.DictionaryArray.from_arrays(same, [f"s{number:04}"], safe=False)
            file.write_table(rows.set_column(1, rows.field(1), name))


def timed(folder: Path, kind: str, products: int, size: float) -> dict[str, object]:
    with tempfile.TemporaryDirectory(dir=folder) as place:
        (store,) = (write_retailer(Path(place, "store"), products, 1, 730, bare=True).parent / "sales").iterdir()
        path, job = Path(place, f"sales.{kind}"), Path(place, "job.toml")
        (write_csv if kind == "csv" else write_parquet)(store, path, size)
        job.write_text(JOB.format(path.name))
        used = measure([sys.executable, "-m", "engine", "check", job], stdout=subprocess.DEVNULL)
        return {"format": kind, "GB": path.stat().st_size / 1e9, **vars(used), "cores": used.cpu_seconds / used.seconds}


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("folder", type=Path)
    parser.add_argument("--gb", type=float, default=10)
    parser.add_argument("--format", choices=["csv", "parquet"], action="append", help="by default, both")
    given = parser.parse_args()
    given.folder.mkdir(parents=True, exist_ok=True)
    timed(given.folder, "parquet", 50, 1e6)  # Compiles the kernels.
    rows = [timed(given.folder, kind, 5000, given.gb * 1e9) for kind in given.format or ["parquet", "csv"]]
    show("`shelfcast check` on one file", pl.DataFrame(rows), decimals=1)


if __name__ == "__main__":
    main()
