import numpy as np
import polars as pl
import pytest
from numpy.testing import assert_array_equal

from engine import InputError
from engine.data.ingest import bundles, ingest, input_fingerprints, pieces, spill, split, tasks
from engine.data.ingest.check import check
from engine.data.readers import open_sales
from engine.runtime import open_workspace
from tests.data.ingest.jobs import assert_same, day, ingested, job_for, long, table

UNITS = np.random.default_rng(0).poisson(3, (2200, 10)).astype(float)


def write_by(column, sales, folder):
    folder.mkdir()
    for (value,), part in sales.partition_by(column, as_dict=True).items():
        part.write_parquet(folder / f"{value}.parquet")
    return str(folder)


def test_layout_row_order_and_sharding_change_nothing(tmp_path, monkeypatch):
    sales = long(UNITS, stores=2)
    plan = sales.filter(pl.col("units") > 5).select("sku", date=pl.col("date").dt.offset_by("2d"), promo=1).unique()
    stores = table("store region", ("s0", "north"), ("s0", "north"))
    settings = {"tables": [plan, stores], "drivers": ["promo"], "attributes": ["region"]}
    whole = ingested(sales, run={"workers": 1}, **settings)
    assert_array_equal(whole.panel.sales, UNITS)

    monkeypatch.setattr("engine.data.readers.limits.BATCH_ROWS", 5000)
    monkeypatch.setattr(spill, "PIECE_BYTES", 100_000)
    monkeypatch.setattr(bundles, "ROWS_AT_ONCE", 2000)
    monkeypatch.setattr(bundles, "TASK_ROWS", 8000)
    monkeypatch.setattr(pieces, "FEWEST_BLOCK_ROWS", 400)
    sales.sample(fraction=1, shuffle=True, seed=0).write_csv(tmp_path / "unsorted.csv")
    layouts = [write_by(column, sales, tmp_path / column) for column in ("store", "date")]
    for source in (*layouts, str(tmp_path / "unsorted.csv")):
        sharded = ingested(source, run={"shard_size": 450}, **settings)
        assert len(sharded.dataset.shards) >= 5
        assert_same(whole.panel, sharded.panel)
        assert sharded.dataset.findings == whole.dataset.findings
        assert sharded.dataset.accounting == whole.dataset.accounting


@pytest.mark.parametrize("stores", [2, 1100, 50])
def test_shards_are_even_and_keep_the_key_with_many_values_together(tmp_path, stores):
    job = job_for(long(UNITS[:, :2], stores), run={"shard_size": 600, "workers": 1})
    with open_workspace(job, tmp_path, "") as work:
        dataset = ingest(job, work, None, 2)
        ids = [dataset.ids(shard) for shard in dataset.shards]
    assert all(400 < frame.height < 700 for frame in ids)
    if stores != 50:
        assert sum(frame["sku" if stores == 2 else "store"].n_unique() for frame in ids) == 1100


def test_a_later_run_reads_only_new_or_changed_files_and_equals_a_fresh_one(tmp_path, monkeypatch):
    sales, folder = long(UNITS[:20], stores=2), tmp_path / "sales"
    write_by("date", sales.filter(pl.col("date") < day(9)), folder)
    ingested(str(folder), out=tmp_path / "out")
    sales.filter(date=day(9)).write_parquet(folder / f"{day(9)}.parquet")
    sales.filter(date=day(3)).with_columns(units=1000).write_parquet(folder / f"{day(3)}.parquet")
    (folder / f"{day(0)}.parquet").unlink()
    fresh = ingested(str(folder))

    read, spill_part = [], split.spill_parts
    monkeypatch.setattr(
        split, "spill_parts", lambda parts, *rest: read.extend(part.name for part in parts) or spill_part(parts, *rest)
    )
    assert_same(ingested(str(folder), out=tmp_path / "out").panel, fresh.panel)
    ingested(str(folder), as_of=5, out=tmp_path / "out")
    assert sorted(name[-18:] for name in read) == [f"{day(3)}.parquet", f"{day(9)}.parquet"]


def test_daily_files_are_merged_and_only_a_changed_bundle_is_merged_again(tmp_path, monkeypatch):
    units = np.random.default_rng(1).poisson(3, (6, 100)).astype(float)
    units[units == 1] = np.nan
    sales = pl.concat([long(units, stores=2), long(-units[:2], stores=2).tail(40)])
    plan = long(units + 0.5, stores=2).filter(store="s0").select("sku", "date", price="units")
    folders = [write_by("date", frame, tmp_path / name) for name, frame in (("sales", sales), ("plan", plan))]
    monkeypatch.setattr(tasks, "MOST_FILES", 1)
    monkeypatch.setattr(bundles, "MONTH", 8)
    monkeypatch.setattr(bundles, "STRETCH", 32)
    merged, merge = [], bundles._merge
    monkeypatch.setattr(bundles, "_merge", lambda bundle, *rest: merged.append(bundle) or merge(bundle, *rest))

    def merges_to_equal(frame):
        merged.clear()
        daily = ingested(folders[0], tables=folders[1:], price="price", out=tmp_path / "out", run={"shard_size": 2})
        whole = ingested(frame, tables=[plan], price="price")
        assert_same(daily.panel, whole.panel)
        assert daily.dataset.counts == whole.dataset.counts
        return len(merged)

    assert merges_to_equal(sales) >= 6
    assert merges_to_equal(sales) == 0
    restated = sales.filter(date=day(50)).with_columns(units=1000.5)
    restated.write_parquet(tmp_path / "sales" / f"{day(50)}.parquet")
    (tmp_path / "sales" / f"{day(5)}.parquet").unlink()
    assert merges_to_equal(pl.concat([sales.filter(~pl.col("date").is_in([day(5), day(50)])), restated])) == 2


def test_small_files_are_read_in_groups_that_a_new_or_removed_file_hardly_changes(tmp_path):
    units = np.random.default_rng(2).poisson(3, (4, 150)).astype(float)
    folder = write_by("date", long(units, stores=2), tmp_path / "sales")
    found = ingested(folder, run={"shard_size": 2})
    assert_array_equal(found.panel.sales, units)

    parts = open_sales(job_for(folder).data).parts
    before, after = (
        {tuple(part.name for part in task) for task in tasks.tasks(own)} for own in (parts[:-1], parts[1:])
    )
    assert 8 <= len(before) <= 40
    assert len(after - before) <= 2

    long(units, stores=2).filter(date=day(70)).head(1).write_csv(tmp_path / "sales" / f"{day(70)}.csv")
    overlap = ingested(folder).dataset.overlaps.select("file", "other_file", "rows", "equal_rows")
    assert overlap.rows() == [(f"sales/{day(70)}.parquet", f"sales/{day(70)}.csv", 1, 1)]


@pytest.mark.parametrize("kind", ["frame", "parquet", "csv", "quoted csv"])
def test_one_large_file_is_read_in_slices(tmp_path, monkeypatch, kind):
    monkeypatch.setattr(tasks, "FEWEST_ROWS", 500)
    sales, path = long(UNITS[:400], stores=2), tmp_path / f"sales.{kind.split()[-1]}"
    if kind == "quoted csv":
        sales = sales.with_columns(note=pl.when(pl.int_range(pl.len()) < 2000).then(pl.lit("two\nlines")))

    def saved(frame):
        if kind == "parquet":
            frame.write_parquet(path, row_group_size=300)
        elif kind != "frame":
            path.write_text(f"Sales by day\n{frame.write_csv()}Total,,,1\n")
        return frame if kind == "frame" else str(path)

    assert len(tasks.tasks(open_sales(job_for(saved(sales)).data).parts)) >= 3
    found = ingested(saved(sales))
    assert_array_equal(found.panel.sales, UNITS[:400])
    assert found.dataset.counts["footer_rows_skipped"] == ("csv" in kind)
    with pytest.raises(InputError, match=f"row {3501 + 2 * ('csv' in kind)}: .date. is empty"):
        ingested(saved(sales.with_columns(date=pl.when(pl.int_range(pl.len()) != 3500).then("date"))))


@pytest.mark.parametrize(("step", "frequency"), [(1, "daily"), (7, "weekly"), (7, "daily"), (1, "weekly")])
def test_rows_in_order_give_what_the_same_rows_give_in_halves(step, frequency):
    """Halves of a row are summed, whereas rows in order are copied."""
    units = np.random.default_rng(step).poisson(4, (6, 70)) * 2.0
    units[1, :20], units[2, 33], units[3, 50:] = np.nan, np.nan, np.nan
    sales = long(units, step=step).with_columns(price=pl.col("units") + 0.5)
    halves = pl.concat([sales.with_columns(pl.col("units") / 2)] * 2)
    for settings in ({}, {"history": 8, "as_of": 60 * step}):
        one, other = (ingested(rows, frequency=frequency, price="price", **settings) for rows in (sales, halves))
        assert_array_equal(one.panel.sales, other.panel.sales)
        np.testing.assert_allclose(one.panel.price, other.panel.price, rtol=1e-6)
        assert one.dataset.accounting["units"] == other.dataset.accounting["units"]


def test_a_driver_that_is_text_in_one_file_is_text_in_all(tmp_path):
    (tmp_path / "a.csv").write_text("sku,date,units,offer\na,2024-01-01,1,2\n")
    (tmp_path / "b.csv").write_text("sku,date,units,offer\na,2024-01-02,1,\na,2024-01-03,,bogof\n")
    offer = ingested(str(tmp_path), keys=["sku"], drivers=["offer"]).panel.drivers["offer"]
    assert offer.categories == ("2", "bogof")
    assert_array_equal(offer.values, [[1, 0, 2, 0]])


def test_the_pieces_may_live_in_an_object_store(tmp_path):
    stored = ingested(long(UNITS[:20], stores=2), out=f"memory://bucket/{tmp_path.name}")
    assert_array_equal(stored.panel.sales, UNITS[:20])


def test_every_table_has_a_fingerprint_that_follows_its_content():
    sales, stock = long(UNITS[:2]), table("sku store on_hand", ("a", "x", 1))
    one, other = (
        input_fingerprints(job_for(sales, tables=[sales], stock={"inventory": inventory}))
        for inventory in (stock, stock.with_columns(on_hand=2))
    )
    assert {name: one[name] == other[name] for name in one} == {
        "data.sales": True,
        "data.tables[0]": True,
        "stock.inventory": False,
    }


def test_check_shows_what_a_run_counts():
    sales = table("sku date units", ("a", 0, 3), ("a", 0, -1), ("a", 3, 1), ("b", 2, 0), ("b", 3, 2))
    settings = {"tables": [table("sku kind", ("a", "tea"))], "attributes": ["kind"]}
    checked = check(job_for(sales, **settings))
    assert checked.counts == ingested(sales, **settings).dataset.counts
    text = "\n".join(checked.lines())
    for fact in ("Series: 2.", "daily", "2024-01-01 to 2024-01-04", "50.0%", 'sku "b" in data.tables[0]', "5 read"):
        assert fact in text
