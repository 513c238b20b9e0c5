"""Files as other programs write them."""

import datetime as dt
import gzip
import os
import uuid
from collections import Counter
from decimal import Decimal

import pandas as pd
import polars as pl
import pyarrow as pa
import pyarrow.parquet as pq
import pytest

from engine import InputError
from engine.data.readers import limits, open_sales
from tests.data.readers.reading import day, job_data, read, write
from tests.data.readers.test_cells import column
from tests.data.readers.test_files import CLEAN, ROWS, workbook


@pytest.mark.parametrize(
    ("cell", "name"),
    [
        (r'"TV 32\" LED"', 'TV 32" LED'),
        (r'"TV, 32\""', 'TV, 32"'),
        (r'"\"a\\b\""', r'"a\b"'),
        (r'"a\"', "a\\"),
        (r'"a\"" b"', r"a\" b"),
        ('"TV 32" LED"', 'TV 32 LED"'),
    ],
)
def test_no_row_is_lost_between_two_quotes(tmp_path, cell, name):
    text = "date,units,sku\n" + "".join(f"2024-01-01,1,{each}\n" for each in (cell, "b", cell, "c"))
    assert [row[0] for row in read(write(tmp_path / "s.csv", text))] == [name, "b", name, "c"]


@pytest.mark.parametrize(
    ("encoding", "names"),
    [
        ("cp1250", ["Masło śmietankowe", "Jabłka świeże", "Chleb żytni"]),
        ("cp1251", ["Хлеб", "Молоко свежее"]),
        ("cp1252", ["£2 voucher", "Tea"]),
        ("cp1252", ["Crème fraîche", "Pâté"]),
    ],
)
def test_a_code_page_is_chosen_and_named(tmp_path, encoding, names):
    text, counts = "sku,date,units\n" + "".join(f"{name},2024-01-01,1\n" for name in names * 50), Counter()
    assert {row[0] for row in read(write(tmp_path / "s.csv", text, encoding), counts=counts)} == set(names)
    assert counts == {f"code_pages_chosen as {encoding}": 1}


def test_every_name_that_a_table_may_have_is_read_and_the_rest_are_listed(tmp_path):
    pl.read_csv(CLEAN.encode()).write_parquet(tmp_path / "1.parquet.gzip")
    (tmp_path / "2.csv.gzip").write_bytes(gzip.compress(CLEAN.encode()))
    write(tmp_path / "sales.2024-01-02", CLEAN)
    write(tmp_path / "3.csv.bak", CLEAN)
    assert read(tmp_path) == ROWS * 3
    assert open_sales(job_data(tmp_path)).left_out == {"files_skipped": [f"{tmp_path.name}/3.csv.bak"]}


@pytest.mark.parametrize("pattern", ["", "/**/*.csv"])
def test_a_folder_that_cannot_be_read_is_named(tmp_path, monkeypatch, pattern):
    for name in ("open/1.csv", "locked/2.csv"):
        write(tmp_path / name, CLEAN)

    def scandir(path, listing=os.scandir):
        if str(path).endswith("locked"):
            raise PermissionError(13, "Permission denied", str(path))
        return listing(path)

    monkeypatch.setattr(os, "scandir", scandir)
    with pytest.raises(InputError, match="locked: the folder cannot be read"):
        read(f"{tmp_path}{pattern}")


@pytest.mark.parametrize("log", ["_delta_log/00.json", "metadata/v1.metadata.json", "inner/_delta_log/00.json"])
def test_a_folder_with_a_lake_table_inside_is_not_read_as_files(tmp_path, log):
    write(tmp_path / "lake" / "part-0.csv", CLEAN)
    write(tmp_path / "lake" / log, "{}")
    with pytest.raises(InputError, match="keeps removed rows"):
        read(tmp_path)


def test_an_edit_that_keeps_size_and_time_changes_the_fingerprint(tmp_path):
    path = write(tmp_path / "s.csv", CLEAN)
    before, times = open_sales(job_data(path)).parts[0].fingerprint, path.stat()
    os.utime(write(path, CLEAN.replace("b,", "c,")), ns=(times.st_atime_ns, times.st_mtime_ns))
    assert open_sales(job_data(path)).parts[0].fingerprint != before
    assert open_sales(job_data(write(path, CLEAN))).parts[0].fingerprint == before


@pytest.mark.parametrize("small", [0, limits.SMALL_TABLE_BYTES])
def test_a_copy_is_set_aside_unless_its_folder_gives_it_other_ids(tmp_path, monkeypatch, small):
    monkeypatch.setattr(limits, "SMALL_TABLE_BYTES", small)
    for name in ("sku=a/1.csv", "sku=a/1 (1).csv", "backup/sku=a/1.csv", "sku=b/1.csv"):
        write(tmp_path / name, "date,units\n2024-01-01,1\n")
    assert [row[0] for row in read(tmp_path)] == ["a", "b"]


def stamps(times, zone):
    return pl.Series(times).str.to_datetime().dt.replace_time_zone(zone).dt.convert_time_zone("UTC")


@pytest.mark.parametrize(
    "spell",
    [lambda s: s, lambda s: s.dt.strftime("%Y-%m-%dT%H:%M:%SZ"), lambda s: s.dt.epoch("ms"), lambda s: s.cast(str)],
)
@pytest.mark.parametrize(
    ("zone", "times"),
    [
        ("Europe/Berlin", ["2024-03-31 00:00", "2024-04-01 00:00"]),
        ("Australia/Sydney", ["2024-03-31 10:20", "2024-04-01 11:20"]),
        ("America/Los_Angeles", ["2024-03-31 16:20", "2024-04-01 17:20"]),
    ],
)
def test_instants_fall_on_the_shops_days_or_are_refused(spell, zone, times):
    cells = spell(stamps(times, zone))
    assert column(cells, "date", time_zone=zone) == [day("2024-03-31"), day("2024-04-01")]
    with pytest.raises(InputError, match=r"Set data\.time_zone"):
        column(cells, "date")


def test_dates_stored_as_midnights_and_times_with_no_zone_do_not_move():
    for cells in (stamps(["2024-01-31 00:00"], "UTC"), ["2024-01-31T00:00:00Z"], ["2024-01-31 01:00"]):
        assert column(cells, "date", time_zone="America/New_York") == [day("2024-01-31")]
    assert column(["1/31/2024 11:30 PM -05:00"], "date", time_zone="Europe/London") == [day("2024-02-01")]


def test_days_since_1970_are_not_taken_for_excels():
    assert column([19_999, 20_089], "date") == [day("2024-10-03"), day("2025-01-01")]
    with pytest.raises(InputError, match="like the others"):
        column([24_990, 25_020], "date")


ID = uuid.UUID(int=2**127 + 5)
LATE = dt.datetime(2024, 1, 30, 19, tzinfo=dt.UTC)


@pytest.mark.parametrize(
    ("cells", "kind", "value"),
    [
        (pa.array([ID.bytes], pa.uuid()), "id", str(ID)),
        (pa.array([ID.bytes], pa.binary(16)), "id", str(ID)),
        (pa.array([Decimal("1.125")], pa.decimal256(76, 38)), "number", 1.125),
        (pa.array([Decimal(10**40)], pa.decimal256(76, 0)), "id", str(10**40)),
        (pa.array([LATE], pa.timestamp("us", "+05:30")), "date", day("2024-01-31")),
        (pa.array(pd.period_range("2024-02", periods=1, freq="M").array), "date", day("2024-02-01")),
        (pa.array(pd.period_range("2024-01-31", periods=1, freq="W").array), "date", day("2024-01-29")),
    ],
)
def test_parquet_types_that_polars_lacks_are_read(tmp_path, cells, kind, value):
    pq.write_table(pa.table({"x": cells}), tmp_path / "s.parquet")
    assert read(tmp_path / "s.parquet", {"x": kind}) == [(value,)]


def test_sparks_old_timestamps_are_instants_and_do_not_wrap_round(tmp_path):
    table = pa.table({"x": [LATE.replace(tzinfo=None), dt.datetime(9999, 12, 31)]})
    pq.write_table(table, tmp_path / "s.parquet", use_deprecated_int96_timestamps=True, store_schema=False)
    assert read(tmp_path / "s.parquet", {"x": "date"}, time_zone="Asia/Tokyo") == [(day("2024-01-31"),), (dt.date.max,)]


def test_a_workbooks_numbers_keep_their_value_beside_text_with_decimal_commas(tmp_path):
    rows = [["sku", "date", "units"], [1.5, "2024-01-01", 1.125], ["b", "2024-01-01", "2,5"], ["c", 45292, "1.125"]]
    assert [(row[0], row[2]) for row in read(workbook(tmp_path / "s.xlsx", S=rows))] == [
        ("1.5", 1.125),
        ("b", 2.5),
        ("c", 1125),
    ]
    wide = [["sku", "2024-01-01", "2024-01-02"], ["a", 1.125, "2,5"]]
    assert [row[2] for row in read(workbook(tmp_path / "w.xlsx", S=wide))] == [1.125, 2.5]


WEEKS, MONTHS = ["2023-12-18", "2023-12-25", "2024-01-01"], ["2023-11-01", "2023-12-01", "2024-01-01"]


@pytest.mark.parametrize(
    ("above", "below", "dates"),
    [
        ([None, 2023, None, 2024], ["sku", 51, 52, 1], WEEKS),
        (["sku", 2023, 2023, 2024], [None, "Wk 51", "Wk 52", "Wk 1"], WEEKS),
        (["Year", 2023], ["sku", "W51", "W52", "W01"], WEEKS),
        ([None, 2023, None, 2024], ["sku", "Nov", "Dec", "Jan"], MONTHS),
        ([None, 2023, None, 2024], ["sku", 11, 12, 1], MONTHS),
    ],
)
def test_a_year_may_stand_above_its_weeks_or_months(tmp_path, above, below, dates):
    rows = [above, below, ["a", 7, 8, 9]]
    text = "".join(",".join(str(cell or "") for cell in row) + "\n" for row in rows)
    expected = [("a", day(date), units) for date, units in zip(dates, (7, 8, 9), strict=True)]
    assert read(workbook(tmp_path / "s.xlsx", S=rows)) == read(write(tmp_path / "s.csv", text)) == expected


def test_an_id_that_a_spreadsheet_has_rounded_is_refused():
    with pytest.raises(InputError, match=r'row 2: "x" is "4.00638E\+12", not a whole id'):
        column(["a", "4.00638E+12"], "id")
