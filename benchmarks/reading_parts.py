"""Each hand-written part of reading, beside the library call or plain way that could replace it. CPU seconds.

python -m benchmarks.reading_parts
"""

import csv
import io
import pickle
import tempfile
import time
from collections.abc import Callable
from pathlib import Path

import numpy as np
import polars as pl
from upath import UPath

from benchmarks.read import with_readers, write_sales
from benchmarks.tables import show
from engine.data.ingest.buckets import by_bucket
from engine.data.ingest.census import Sketch
from engine.data.ingest.codes import encode, factorize
from engine.data.ingest.layout import TableLayout
from engine.data.ingest.pieces import BUCKETS, Target, divide, read_rows
from engine.data.ingest.rows import LabelledRows
from engine.runtime import Store

SERIES, DAYS, SHARDS = 10_000, 500, 64
Row = tuple[str, str, float, float]


def seconds(work: Callable[[], object]) -> float:
    """The best of three."""
    times = []
    for _ in range(3):
        began = time.process_time()
        work()
        times.append(time.process_time() - began)
    return min(times)


def numbering() -> list[Row]:
    sku, store = (
        np.arange(SERIES * DAYS, dtype=np.int32) // step % count for step, count in ((1, 10_000), (10_000, 100))
    )
    pairs = pl.DataFrame({"sku": sku, "store": store}).with_row_index()
    plain = seconds(lambda: pairs.select(pl.col("index").first().over("sku", "store")))
    return [("Numbering series", "Polars' `over`", seconds(lambda: factorize([sku, store], len(sku))), plain)]


def counting() -> list[Row]:
    """100 daily files of a million series."""
    hashes = np.random.default_rng(0).integers(0, 2**64, 1_000_000, np.uint64)
    ours = seconds(lambda: Sketch.union([Sketch.of(hashes) for _ in range(100)]).size)
    plain = seconds(lambda: pl.concat([pl.Series(hashes)] * 100).n_unique())
    sizes = (len(pickle.dumps(kept)) / 1e6 for kept in (Sketch.of(hashes), hashes))
    return [
        ("Counting series by sketch", "Polars' `n_unique`", ours, plain),
        ("The same, MB kept for each file", "Every hash", next(sizes), next(sizes)),
    ]


def spilling(folder: Path) -> list[Row]:
    layout = TableLayout("sales", "sales", ("sku",), "date", values={"units": "number"})
    sku, day = pl.Series([f"SKU{number}" for number in range(SERIES)]), np.tile(np.arange(DAYS, dtype=np.int16), SERIES)
    units = np.random.default_rng(0).poisson(2, len(day)).astype(np.uint8)
    edges = np.arange(0, len(day) + 1, DAYS, dtype=np.int32)
    rows, bucket = by_bucket(LabelledRows({"sku": encode(sku)}, edges, day, {"units": units}), ["sku"])
    store, frame = Store(UPath(folder), UPath(folder)), rows.frame().with_columns(day=day, bucket=rows.per_row(bucket))

    def blocks() -> None:
        piece = Target(store, "pieces", layout, SHARDS).write("piece", ("sales",), [(rows, bucket)], BUCKETS // SHARDS)
        for buckets in divide(SHARDS):
            read_rows(store, [piece], buckets, layout)

    def parquet() -> None:
        frame.write_parquet(folder / "piece.parquet", compression="lz4", row_group_size=len(day) // SHARDS)
        for buckets in divide(SHARDS):
            pl.scan_parquet(folder / "piece.parquet").filter(
                pl.col("bucket").is_between(buckets[0], buckets[-1])
            ).collect()

    return [("Writing a piece, and reading it by shard", "Parquet row groups", seconds(blocks), seconds(parquet))]


def parsing(folder: Path) -> list[Row]:
    write_sales(folder / "sales", SERIES * DAYS)
    path = folder / "sales.csv"
    plain = seconds(lambda: sum(1 for _ in csv.reader(io.StringIO(path.read_text()))))
    return [
        ("CSV in blocks, to typed columns", "The `csv` module, to text", seconds(lambda: with_readers(path)), plain)
    ]


def main() -> None:
    with tempfile.TemporaryDirectory() as folder:
        rows = [*numbering(), *counting(), *spilling(Path(folder)), *parsing(Path(folder))]
    show("Parts of reading, in CPU seconds", pl.DataFrame(rows, ["part", "beside", "ours", "theirs"], orient="row"))


if __name__ == "__main__":
    main()
