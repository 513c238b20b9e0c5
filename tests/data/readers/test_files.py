import csv
import io
import zipfile
from collections import Counter

import polars as pl
import pytest
import xlsxwriter
from pydantic import ValidationError
from upath import UPath

from engine import InputError
from engine.data.readers import limits, open_sales, open_table
from tests.data.readers.reading import KINDS, day, job_data, read, write

CLEAN = "sku,date,units\na,2024-01-01,1\nb,2024-01-02,2\n"
ROWS = [("a", day("2024-01-01"), 1), ("b", day("2024-01-02"), 2)]


def workbook(path, **sheets):
    with xlsxwriter.Workbook(path) as book:
        for name, rows in sheets.items():
            sheet = book.add_worksheet(name)
            for at, row in enumerate(rows):
                sheet.write_row(at, 0, row)
    return path


def test_partition_folders_become_columns_and_hidden_files_are_skipped(tmp_path):
    for sku, date, units in [("007", "2024-01-01", 1), ("a%2Fb", "2024-01-02", 2)]:
        folder = tmp_path / f"sku={sku}" / f"date={date}"
        folder.mkdir(parents=True)
        pl.DataFrame({"units": [units]}).write_parquet(folder / "part-0.parquet")
    for clutter in ("_SUCCESS", ".part-0.parquet.crc", "_temporary/0/x.csv", "~$open.xlsx", "README.md"):
        write(tmp_path / clutter, "no table")
    expected = [("007", day("2024-01-01"), 1), ("a/b", day("2024-01-02"), 2)]
    assert read(tmp_path) == read(f"{tmp_path}/sku=*") == read(f"{tmp_path}/**/*.parquet") == expected


def test_a_glob_takes_only_what_it_matches_even_in_a_folder_with_brackets(tmp_path):
    write(tmp_path / "[old]" / "sales_1.csv", CLEAN)
    write(tmp_path / "[old]" / "prices.csv", "other\n1\n")
    assert read(f"{tmp_path}/[old]/sales_*.csv") == ROWS


def test_the_files_of_a_folder_may_differ_in_format_and_column_order(tmp_path):
    write(tmp_path / "1.csv", "UNITS; Date ;sku\n1;2024-01-01;a\n")
    pl.DataFrame([ROWS[1]], schema=list(KINDS), orient="row").write_parquet(tmp_path / "2.parquet")
    write(tmp_path / "3.csv", "sku,date,units\n")
    assert read(tmp_path) == ROWS


def test_an_object_store_is_read_like_a_folder(tmp_path):
    bucket = UPath(f"memory://{tmp_path.name}/sales")
    (bucket / "sku=a" / "1.csv").write_text("date,units\n2024-01-01,1\n")
    with (bucket / "sku=b" / "1.parquet").open("wb") as stream:
        pl.DataFrame({"date": [day("2024-01-02")], "units": [2]}).write_parquet(stream)
    assert read(str(bucket)) == read(f"{bucket}/*/1.*") == ROWS


def test_a_fingerprint_follows_the_content(tmp_path):
    def fingerprint(source):
        return open_sales(job_data(source)).parts[0].fingerprint

    before = fingerprint(write(tmp_path / "s.csv", CLEAN))
    assert before == fingerprint(tmp_path / "s.csv") != fingerprint(write(tmp_path / "s.csv", CLEAN + CLEAN[15:]))
    assert fingerprint(pl.DataFrame({"a": [1, 2]})) == fingerprint(pl.DataFrame({"a": [1, 2]}))
    assert fingerprint(pl.DataFrame({"a": [1, 2]})) != fingerprint(pl.DataFrame({"a": [1, 3]}))


def test_links_stand_for_their_targets(tmp_path):
    target = write(tmp_path / "real" / "s.csv", CLEAN)
    (tmp_path / "sales").mkdir()
    for name, to in [("file.csv", target), ("folder", target.parent), ("loop", tmp_path / "sales")]:
        (tmp_path / "sales" / name).symlink_to(to)
    write(tmp_path / "real" / "t.csv", CLEAN[:-2])
    parts = open_sales(job_data(tmp_path / "sales")).parts
    assert [part.name for part in parts] == ["sales/file.csv", "sales/folder/t.csv"]
    assert parts[0].fingerprint == open_sales(job_data(target)).parts[0].fingerprint


def test_rows_without_data_are_counted_and_row_numbers_stay_true(tmp_path):
    text = (
        "Sales\n\nsku,date,units\na,2024-01-01,1\n\n,,\nsku,date,units\nb,2024-01-02,2\nTotal,,3\n(2 rows affected)\n"
    )
    counts = Counter()
    assert read(write(tmp_path / "s.csv", text), counts=counts) == ROWS
    assert counts == {"empty_rows_skipped": 2, "repeated_headers_skipped": 1, "footer_rows_skipped": 2}
    assert open_sales(job_data(tmp_path / "s.csv")).parts[0].describe_row(1) == "s.csv, row 8"


def test_a_product_called_total_is_kept(tmp_path):
    assert read(write(tmp_path / "s.csv", CLEAN + "Total,2024-01-03,\n"))[-1] == ("Total", day("2024-01-03"), None)


@pytest.mark.parametrize("names", [['12" pizza', "b", '14" pizza'], ['12"', "b", '14"'], ['12" pizza', "b", "c"]])
def test_inch_marks_swallow_no_rows(tmp_path, names):
    path = write(tmp_path / "s.csv", "sku,date,units\n" + "".join(f"{name},2024-01-01,1\n" for name in names))
    assert [row[0] for row in read(path)] == names


def test_a_large_file_comes_in_bounded_batches_with_quoted_line_breaks_whole(tmp_path, monkeypatch):
    monkeypatch.setattr(limits, "BLOCK_BYTES", 50_000)
    rows = [(f'é "{n % 50}",\nx', "2024-01-01", n) for n in range(30_000)]
    with (tmp_path / "s.csv").open("w", newline="", encoding="utf-8") as stream:
        csv.writer(stream).writerows([list(KINDS), *rows])
    batches = list(open_sales(job_data(tmp_path / "s.csv")).parts[0].batches(KINDS))
    assert max(batch.height for batch in batches) < 10_000
    assert pl.concat(batches).select("sku", "units").rows() == [(sku, units) for sku, _, units in rows]


def test_the_first_accent_may_come_late(tmp_path):
    path = write(tmp_path / "s.csv", CLEAN + "a,2024-01-01,1\n" * 30_000 + "Crème,2024-01-01,1\n", "cp1252")
    assert read(path)[-1][0] == "Crème"


def test_an_accent_past_the_sample_is_never_misread(tmp_path, monkeypatch):
    monkeypatch.setattr(limits, "ENCODING_BYTES", len(CLEAN) + 3)
    text = CLEAN + "Crème,2024-01-01,1\n"
    assert read(write(tmp_path / "cut.csv", text))[-1][0] == "Crème"
    with pytest.raises(InputError, match=r"late\.csv: .* byte 0xe8: .* Set data\.encoding"):
        read(write(tmp_path / "late.csv", text, "cp1252"))


def test_another_code_page_is_named_in_the_job(tmp_path):
    assert read(write(tmp_path / "s.csv", CLEAN.replace("b,", "Хлеб,"), "cp1251"), encoding="cp1251")[1][0] == "Хлеб"


def test_till_lines_need_no_header_quantity_or_key(tmp_path):
    path = write(tmp_path / "till.csv", "2024-01-01,09:58,a\n2024-01-02,10:05,b\n")
    till = {"columns": ["date", "time", "sku"], "count_rows": True}
    assert read(path, **till) == [("a", day("2024-01-01"), 1), ("b", day("2024-01-02"), 1)]
    assert read(path, {"series": "id"}, keys=[], **till) == [("all",), ("all",)]


def test_a_column_for_each_period_is_read_as_it_is(tmp_path):
    path = write(tmp_path / "s.csv", "sku,Dec-23,Jan-24,Total\na,1,,1\nb,3,4,7\nTotal,4,4,8\n")
    december, january = day("2023-12-01"), day("2024-01-01")
    assert read(path) == [("a", december, 1), ("b", december, 3), ("a", january, None), ("b", january, 4)]


def test_a_column_for_each_series_is_read_if_the_job_says_so(tmp_path):
    path = write(tmp_path / "s.csv", "date,a,b,price,Total\n2024-01-01,1,2,9,3\n")
    assert read(path, series_in_columns=True, price="price") == [ROWS[0], ("b", day("2024-01-01"), 2)]


def test_a_wide_side_table_is_named_for_what_it_holds(tmp_path):
    data, text = job_data("sales.csv", in_stock="in_stock"), "sku,2024-01-01,2024-01-08\na,True,False\n"
    table = open_table(str(write(tmp_path / "Week 0 - In Stock.csv", text)), data)
    assert table.read({"date": "date", "in_stock": "flag"}).rows() == [(day("2024-01-01"), 1), (day("2024-01-08"), 0)]
    with pytest.raises(InputError, match="its name must say"):
        open_table(str(write(tmp_path / "other.csv", text)), data)


def test_a_sheet_is_found_by_its_columns_or_by_name(tmp_path):
    sales = [["Sales"], [], list(KINDS), ["a", "2024-01-01", 1], ["b", "2024-01-02", 2]]
    assert read(workbook(tmp_path / "one.xlsx", Notes=[["by", "me"]], Empty=[], Sales=sales)) == ROWS
    two = workbook(tmp_path / "two.xlsx", North=sales[:-1], South=sales)
    with pytest.raises(InputError, match=r"North, South.*data\.sheet"):
        read(two)
    assert read(two, sheet="south") == read(f"{two}#South") == ROWS


def test_a_workbook_keeps_store_na_among_numbered_stores(tmp_path):
    path = workbook(tmp_path / "s.xlsx", Sales=[["sku", "units"], [12, 1], ["NA", 2], [4006381333931, 3]])
    assert read(path, {"sku": "id"}) == [("12",), ("NA",), ("4006381333931",)]


def test_a_bad_cell_in_a_workbook_is_named_by_its_row(tmp_path):
    path = workbook(tmp_path / "s.xlsx", Sales=[[], [], [None, *KINDS], [None, "a", "2024-01-01", "lots"]])
    with pytest.raises(InputError, match='row 4: "units" is "lots"'):
        read(path)


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("", "is empty"),
        ("\n\n", "is empty"),
        ("sku,date,unit\na,2024-01-01,1\n", 'no column "units".*Did you mean "unit"'),
        ("sku,date,units,units\na,2024-01-01,1,2\n", '2 columns called "units"'),
        (CLEAN + "c,2024-01-03,1,5\n", "row 4: has 4 cells"),
        (CLEAN + '"c,2024-01-03,1\nd,2024-01-04,1\n', "row 4: a quote is opened"),
        ("sku,2024-02-28,2024-02-30,2024-03-01\na,1,2,3\n", '"2024-02-30" is among dates'),
        ("sku,2024-02-28,2024-02-28\na,1,2\n", '2 columns for "2024-02-28"'),
    ],
)
def test_a_broken_file_gets_one_clear_message(tmp_path, text, message):
    with pytest.raises(InputError, match=rf"^s\.csv.*{message}"):
        read(write(tmp_path / "s.csv", text))


def test_a_cut_off_parquet_file_and_a_missing_one_are_named(tmp_path):
    buffer = io.BytesIO()
    pl.read_csv(CLEAN.encode()).write_parquet(buffer)
    (tmp_path / "s.parquet").write_bytes(buffer.getvalue()[:-20])
    with pytest.raises(InputError, match=r"s\.parquet: cannot be read as Parquet"):
        read(tmp_path / "s.parquet")
    with pytest.raises(InputError, match=r"gone\.csv: no such file"):
        read(tmp_path / "gone.csv")


def test_tables_past_the_limits_are_refused(tmp_path, monkeypatch):
    with pytest.raises(InputError, match="limit is 20,000"):
        read(write(tmp_path / "s.csv", ",".join(f"c{n}" for n in range(20_001)) + "\n"))
    with xlsxwriter.Workbook(tmp_path / "far.xlsx") as book:
        sheet = book.add_worksheet()
        sheet.write("A1", "sku")
        sheet.write("XFD1048576", "stray")
    with pytest.raises(InputError, match="reaches cell XFD1048576"):
        read(tmp_path / "far.xlsx")
    path = workbook(tmp_path / "s.xlsx", Sales=[list(KINDS)])
    with zipfile.ZipFile(path, "a", zipfile.ZIP_DEFLATED) as archive:
        archive.writestr("xl/media/picture.bin", bytes(2**21))
    monkeypatch.setattr(limits, "MAX_WORKBOOK_BYTES", 2**20)
    with pytest.raises(InputError, match="unpacks to 2 MiB"):
        read(path)


@pytest.mark.parametrize(
    ("settings", "message"),
    [
        ({"keys": ["sku", "SKU "]}, "twice in data.keys"),
        ({"drivers": ["units"]}, "both data.target and data.drivers"),
        ({"attributes": ["level"]}, 'Write "Level"'),
        ({"keys": [f"k{n}" for n in range(17)]}, "at most 16"),
        ({"encoding": "klingon"}, "must be an encoding"),
    ],
)
def test_the_data_section_refuses_what_cannot_work(settings, message):
    with pytest.raises(ValidationError, match=message):
        job_data("s.csv", **settings)
