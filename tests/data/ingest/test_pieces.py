import pickle
from collections import Counter

import numpy as np
import polars as pl
import pytest
from numpy.testing import assert_array_equal
from upath import UPath

from engine.data.ingest import pieces, spill
from engine.data.ingest.layout import open_tables
from engine.data.ingest.packing import Packed, PackedFrame
from engine.data.ingest.pieces import Target, divide, files_of, read_rows
from engine.data.ingest.rows import FILE
from engine.panel import stack
from engine.pipeline.survey import Survey
from engine.runtime import Store
from tests.data.ingest.jobs import assert_same, ingested, job_for, long, table

VALUES = [0, 0, 0, 1, 2, 7, 252, 253, 256, 40_000, -1, 0.5, 1e9, np.nan]


def messy_sales(random):
    """Series that are dense, weekly, backwards, far apart, gappy or repeated, with values of every kind."""
    frames = []
    for number in range(40):
        days = 19_000 + random.integers(50) + np.arange(random.integers(1, 150)) * random.choice([1, 1, 7, -1, 130, 0])
        days = [days, days[random.random(len(days)) < 0.6], random.choice(days, len(days))][random.integers(3)]
        units = np.repeat(random.choice(VALUES[: random.integers(1, 15)], len(days)), random.choice([1, 1, 70]))
        ids = {"sku": pl.lit(f"Zoë{random.integers(12)}"), "store": pl.lit(f"s{number % 3}")}
        frames.append(pl.DataFrame({"date": days, "units": units[: len(days)].astype(float)}).with_columns(**ids))
    return pl.concat(frames).cast({"date": pl.Int32}).cast({"date": pl.Date})


@pytest.mark.parametrize("order", ["as made", "by date", "shuffled"])
@pytest.mark.parametrize("seed", range(3))
def test_shards_get_each_row_once_as_it_was_written(tmp_path, monkeypatch, order, seed):
    random = np.random.default_rng(seed)
    monkeypatch.setattr("engine.data.readers.limits.BATCH_ROWS", 300)
    monkeypatch.setattr(spill, "PIECE_BYTES", random.choice([5000, 10**9]))
    monkeypatch.setattr(spill, "MOST_LABELS", 500)
    monkeypatch.setattr(pieces, "FEWEST_BLOCK_ROWS", 50)
    expected = Counter()
    (tmp_path / "sales").mkdir()
    for name in ("sales/a.parquet", "sales/b.parquet", "sales/c.parquet"):
        sales = messy_sales(random)
        sales = {
            "as made": sales,
            "by date": sales.sort("date"),
            "shuffled": sales.sample(fraction=1, shuffle=True, seed=0),
        }[order]
        sales.write_parquet(tmp_path / name)
        expected.update(
            sales.select(
                "sku", "store", pl.col("date").to_physical(), pl.col("units").fill_nan(None), pl.lit(name)
            ).rows()
        )

    job, store = job_for(str(tmp_path / "sales")), Store(UPath(tmp_path), UPath(tmp_path))
    ((layout, table),) = open_tables(job)
    written = [
        piece
        for folder, parts in (("one", table.parts[:2]), ("other", table.parts[2:]))
        for piece in spill.spill_parts(parts, job.data, ["sku"], Target(store, folder, layout, 8)).pieces
    ]
    found, files = Counter(), files_of(written)
    for buckets in divide(random.choice([3, 8, 20])):
        rows = read_rows(store, written, buckets, layout, files)
        named = [files[place] for place in rows.numbers[FILE]]
        frame = rows.frame()
        found.update(zip(frame["sku"], frame["store"], rows.day.tolist(), frame["units"], named, strict=True))
    assert found == expected


@pytest.mark.parametrize("seed", range(20))
def test_any_rows_and_periods_of_a_packed_array_can_be_unpacked(seed):
    random = np.random.default_rng(seed)
    shape = random.integers(1, 200, 2)
    runs = random.choice(VALUES[: random.integers(1, 15)], shape.prod()).repeat(random.choice([1, 5, 150]))
    values = runs[: shape.prod()].reshape(shape).astype(np.float32)
    rows, periods = np.flatnonzero(random.random(shape[0]) < 0.1), random.integers(1, 200)
    assert_array_equal(Packed.of(values).unpack(periods, rows), values[rows, :periods])
    assert_array_equal(Packed.of(values).unpack(), values)


@pytest.mark.parametrize("rows", [0, 1, 300])
def test_a_packed_frame_pickles_as_the_frame(rows):
    frame = pl.DataFrame({"*": [None, "", *map(str, range(298))], "store": "Zoë", "on_hand": np.arange(300) / 3})[:rows]
    found = pickle.loads(pickle.dumps(PackedFrame(frame)))
    assert (found.schema, found.rows()) == (frame.schema, frame.rows())


def test_a_survey_survives_its_checkpoint_and_stacks_in_any_order():
    sales = long(np.random.default_rng(0).poisson(3, (6, 9)) * 1.5, stores=2).with_columns(price=pl.col("units") + 0.1)
    tables = [table("date event", (3, "fair"))]
    lifecycle = table("sku delisted", ("p0001", 7))
    panel = ingested(sales, price="price", drivers=["event"], tables=tables, lifecycle=lifecycle).panel
    found = pickle.loads(pickle.dumps(Survey(panel, 6, pl.DataFrame(), panel.take(slice(0)))))
    assert_same(found.sample, panel)
    assert (found.sample.closed.dtype, found.predecessors.sales.shape) == (bool, (0, 9))
    rows = np.array([4, 0, 3])
    assert_same(stack([panel.take(slice(2)), found.predecessors, panel.take(slice(2, 6))], rows), panel.take(rows))
