"""Files that come twice, ids that change their spelling, and columns as people name them."""

import numpy as np
import polars as pl
import pytest
from numpy.testing import assert_array_equal

from engine import InputError
from tests.data.ingest.jobs import day, ingested, long, table
from tests.data.ingest.test_shards import write_by

UNITS = np.random.default_rng(0).poisson(3, (6, 20)).astype(float)
SALES = long(UNITS, stores=2)


@pytest.mark.parametrize("column", ["date", "store"])
def test_rows_that_another_file_repeats_are_counted_by_file_and_date(tmp_path, column):
    till_lines = pl.concat([SALES, SALES.with_columns(units=0.0)])
    folder = write_by(column, till_lines, tmp_path / "sales")
    clean = ingested(folder)
    assert clean.dataset.overlaps.is_empty()
    assert clean.dataset.rows_by_period.tolist() == [12] * 20

    first = sorted((tmp_path / "sales").iterdir())[0]
    first.with_stem("copy of it").with_suffix(".parquet.gzip").write_bytes(first.read_bytes())
    again = SALES.filter(date=day(9), store="s1").with_columns(units=pl.col("units") + pl.Series([0, 0, 1]))
    again.write_csv(tmp_path / "sales" / "z.csv")
    found = ingested(folder, run={"shard_size": 2}).dataset
    other = f"sales/{day(9) if column == 'date' else 's1'}.parquet"
    assert found.overlaps.select("table", "file", "other_file", "date").rows() == [
        ("sales", "sales/z.csv", other, day(9))
    ]
    assert found.counts["identical_files_set_aside"] == 1
    assert found.accounting["units"]["read"] == UNITS.sum() + again["units"].sum()


def test_open_orders_that_another_file_repeats_are_counted(tmp_path):
    orders = table("sku store date quantity", ("p0000", "s0", 21, 5), ("p0000", "s0", 21, 5), ("p0001", "s0", 22, 7))
    orders.write_csv(tmp_path / "a.csv")
    orders.tail(1).write_csv(tmp_path / "b.csv")
    overlaps = ingested(SALES, stock={"open_orders": str(tmp_path)}).dataset.overlaps
    assert overlaps.select("table", "date", "rows", "equal_rows", "units").rows() == [("open_orders", day(22), 1, 1, 7)]


@pytest.mark.parametrize(
    ("sold", "stocked"),
    [
        (["007", "010", "8"], ["7", "10", "8"]),
        (["7", "10", "8"], ["7.0", "10.0", "008"]),
        (["AB-01", "AB-10", "c"], ["ab1", "AB 10", "C"]),
    ],
)
def test_another_tables_ids_are_matched_to_the_sales_spelling(sold, stocked):
    sales = table("sku store date units", *[(sku, "01", date, 1) for sku in sold for date in range(3)])
    inventory = pl.DataFrame({"sku": stocked, "store": "1", "on_hand": [1, 2, 3]})
    orders = inventory.rename({"on_hand": "quantity"}).with_columns(date=day(4))
    found = ingested(sales, stock={"inventory": inventory, "open_orders": orders}, run={"shard_size": 1})
    assert found.dataset.series == 3
    for frame, column in ((found.inventory, "on_hand"), (found.open_orders, "quantity")):
        assert dict(frame.select("sku", column).rows()) == dict(zip(sold, (1, 2, 3), strict=True))
    assert found.dataset.counts["ids_respelled"] == 6


def test_ids_that_are_really_different_stay_apart():
    sales = table("sku date units", *[(sku, date, 1) for sku in ("007", "07", "1-23", "10") for date in range(3)])
    found = ingested(sales, stock={"inventory": pl.DataFrame({"sku": ["7", "12-3", "1"], "on_hand": 1})}).dataset
    assert found.series == 7
    assert not {"ids_respelled", "ids_changed_in_sales"} & set(found.counts)


def test_sales_whose_ids_change_their_spelling_are_counted():
    changed = pl.when(pl.col("date") == day(19)).then(pl.col("sku").str.replace("p000", "P")).otherwise("sku")
    assert ingested(SALES.with_columns(sku=changed), run={"shard_size": 2}).dataset.counts["ids_changed_in_sales"] == 6


def test_an_inventorys_columns_are_found_as_people_name_them():
    inventory = pl.DataFrame({"SKU": "p0000", "Store": "s0", "On Hand": 1, "PackSize": 48, "Lead-Time": 3})
    found = ingested(SALES, stock={"inventory": inventory}).inventory
    assert_array_equal(found.select("on_hand", "pack_size", "lead_time"), [[1, 48, 3]])

    unclear = {"inventory": inventory.rename({"Lead-Time": "Lead Time (weeks)"})}
    with pytest.raises(InputError, match="looks like the term lead_time"):
        ingested(SALES, stock=unclear)
    assert "lead_time" not in ingested(SALES, stock=unclear | {"lead_time": 2}).inventory
