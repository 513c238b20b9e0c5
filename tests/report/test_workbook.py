"""The workbook, read with another library, and amended as a planner would."""

import zipfile

import fastexcel
import polars as pl
import pytest

import engine
from engine import InputError
from engine.report.planning.amendments import Amendment, amend
from engine.report.planning.workbook import write_sheets
from tests.report.chain import MILK, ODD, RICE, SOAP


@pytest.fixture
def sheets(out):
    engine.export(out, out / "orders.xlsx")
    book = fastexcel.read_excel(out / "orders.xlsx")
    return {name: book.load_sheet(name).to_polars() for name in book.sheet_names}


def typed(sheet, line, **cells):
    is_line = pl.all_horizontal(pl.col(key) == value for key, value in line.items())
    return sheet.with_columns(
        pl.when(is_line).then(pl.lit(cell)).otherwise(name).alias(name) for name, cell in cells.items()
    )


def load(out, sheets, **options):
    with (out / "typed.xlsx").open("wb") as file:
        write_sheets(
            {name: sheet.cast({pl.Datetime: pl.Date, pl.Null: pl.String}) for name, sheet in sheets.items()}, file
        )
    return engine.amend(out, out / "typed.xlsx", who="Ann", **options)


def test_the_first_sheet_is_the_csvs_orders_with_more_and_text_stays_text(out, sheets):
    engine.export(out, out / "orders.csv", exact=True)
    csv, orders = pl.read_csv(out / "orders.csv", schema_overrides={"sku": pl.String}), next(iter(sheets.values()))
    assert list(sheets) == ["Orders", "Warehouse orders", "Purchase orders", "Exceptions", "Forecast"]
    assert orders.columns[: csv.width] == csv.columns
    assert {"name", "supplier", "cases", "cost", "last_order"} <= set(orders.columns)
    assert orders.select("sku", "store", "order").rows() == csv.select("sku", "store", "order").rows()
    assert (orders["cost"] == 1.5 * orders["order"]).all()
    assert {("007", "Green tea"), (ODD, "{=A1}")} <= set(orders.select("sku", "name").rows())
    with zipfile.ZipFile(out / "orders.xlsx") as archive:
        assert not any(b"<f" in archive.read(name) for name in archive.namelist() if "worksheets/" in name)
    weeks = sheets["Forecast"].filter(**MILK).select(pl.selectors.float()).row(0)
    daily = engine.open_run(out).forecast.filter(**MILK).collect()["mean"]
    assert weeks == pytest.approx([daily[:7].sum(), daily[7:].sum()], abs=0.01)


def test_typed_orders_are_loaded_once_from_any_sheet_in_any_order(out, night, sheets):
    sheets["Orders"] = typed(
        typed(sheets["Orders"], MILK, order=60.0, your_reason="Fair"), {"sku": "007", "store": "north"}, order=0.0
    ).reverse()
    sheets["Exceptions"] = typed(sheets["Exceptions"], SOAP, order=12.0)
    assert sum("Amended" in line for line in load(out, sheets, why="Review")) == 3
    saved = {entry.node["sku"]: (entry.details["order"], entry.who, entry.why) for entry in night.log.entries()}
    assert saved == {"milk": (60, "Ann", "Fair"), "007": (0, "Ann", "Review"), "soap": (12, "Ann", "Review")}
    assert load(out, sheets) == ["The workbook has no new amendment."]


@pytest.mark.parametrize(
    ("cells", "message"),
    [
        ({"order": "lots"}, '"lots"'),
        ({"order": None}, "Type 0"),
        ({"order": -6.0}, "from 0 to"),
        ({"order": 6.0, "store": "west"}, "no line rice · west"),
        ({"_exported": "2020-01-01 0 6"}, "night of 2020-01-01"),
        ({"order": 6.0}, "changed since the export.*Bob"),
    ],
)
def test_one_bad_row_or_conflict_loads_nothing(out, night, sheets, cells, message):
    night.log.add(amend(night, [Amendment(RICE, 0, "hold")]).entries, "Bob", "")
    with pytest.raises(InputError, match=message):
        load(out, {"Orders": typed(typed(sheets["Orders"], MILK, order=600.0), RICE, **cells)})
    assert night.log.count() == 1


def test_a_file_that_is_no_exported_workbook_is_refused(out, sheets):
    with pytest.raises(InputError, match="workbook that Shelfcast wrote"):
        load(out, {"Forecast": sheets["Forecast"]})
    with pytest.raises(InputError, match="manifest"):
        engine.amend(out, out / "latest/manifest.json")
