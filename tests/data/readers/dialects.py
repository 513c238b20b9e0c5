"""Writes one panel in a random dialect and layout, with the standard library and not with the readers' own tools."""

import bz2
import csv
import datetime as dt
import gzip
import io
import lzma
import zipfile

import polars as pl
import pyarrow as pa
import xlsxwriter

SKUS = ["000123", "123", "NA", "Crème; fraîche, 2%", '12" pizza', "=1+1", "Größe|L"]
DAYS = [dt.date(2023, 12, 25) + dt.timedelta(days=n) for n in range(12)]
DATE_FORMATS = ["%Y-%m-%d", "%d/%m/%Y", "%m/%d/%Y", "%d.%m.%y", "%d-%b-%y", "%B %d, %Y", "%Y%m%d", "%Y-%m-%d 13:45:00"]
MARKS = [("", "."), (",", "."), ("", ","), (".", ","), (" ", ","), ("'", ".")]


def zipped(content):
    buffer = io.BytesIO()
    with zipfile.ZipFile(buffer, "w", zipfile.ZIP_DEFLATED) as archive:
        archive.writestr("sales.csv", content)
    return buffer.getvalue()


PACKERS = {
    ".gz": gzip.compress,
    ".bz2": bz2.compress,
    ".xz": lambda content: lzma.compress(content, preset=0),
    ".zst": lambda content: pa.compress(content, "zstd", asbytes=True),
    ".zip": zipped,
}


def make_panel(random):
    rows = [(sku, day, random.choice([0, 7, -2, 1250, 1234567.25, None])) for sku in SKUS for day in DAYS]
    return [(*rows[0][:2], 0.5), *rows[1:]]


def write_panel(panel, folder, random):
    """Returns the source to read: a file, or a folder of them."""
    folder.mkdir()
    writer, wide = random.choice([_text, _text, _text, _workbook, _parquet]), random.random() < 0.3
    style = {"date": random.choice(DATE_FORMATS), "marks": random.choice(MARKS), "as_text": random.random() < 0.3}
    days = random.choice([[DAYS], [DAYS], [DAYS[:7], DAYS[7:]]])
    for number, chosen in enumerate(days):
        rows = [row for row in panel if row[1] in chosen]
        if wide:
            table = [["sku", *chosen], *([sku, *(row[2] for row in rows if row[0] == sku)] for sku in SKUS)]
        else:
            order = random.sample(range(3), 3)
            table = [[row[at] for at in order] for row in [("sku", "date", "units"), *random.sample(rows, len(rows))]]
        table[0] = [
            random.choice([name, name.upper(), f" {name} "]) if isinstance(name, str) else name for name in table[0]
        ]
        path = writer(table, folder / f"sales{number}", style, random)
    return path if len(days) == 1 else folder


def _spelled(cell, style):
    if isinstance(cell, dt.date):
        return cell.strftime(style["date"])
    if isinstance(cell, int | float):
        return f"{cell:,}".translate(dict(zip(b",.", style["marks"], strict=True)))
    return cell or ""


def _cluttered(table, random):
    table = list(table)
    for _ in range(random.choice([0, 0, 3])):
        table.insert(random.randint(1, len(table)), random.choice([[], [None] * len(table[0])]))
    return [*random.choice([[], [["Sales, by day"], []], [[], ["Exported", "today"]]]), *table]


def _text(table, stem, style, random):
    buffer, pad = io.StringIO(), random.choice(["", "", " "])
    writer = csv.writer(
        buffer,
        delimiter=random.choice(",;\t|"),
        lineterminator=random.choice(["\n", "\r\n", "\r"]),
        quoting=random.choice([csv.QUOTE_MINIMAL, csv.QUOTE_ALL]),
    )
    writer.writerows([_spelled(cell, style) + pad for cell in row] for row in _cluttered(table, random))
    content = buffer.getvalue().encode(random.choice(["utf-8", "utf-8-sig", "cp1252", "utf-16"]))
    suffix = random.choice([*PACKERS, *[""] * 10])
    path = stem.with_suffix(f".csv{suffix}")
    path.write_bytes(PACKERS.get(suffix, bytes)(content))
    return path


def _workbook(table, stem, style, random):
    options = {"default_date_format": "dd/mm/yyyy", "strings_to_formulas": False, "in_memory": True}
    with xlsxwriter.Workbook(stem.with_suffix(".xlsx"), options) as book:
        book.set_properties({"created": dt.datetime(2024, 1, 1)})
        sheet, left = book.add_worksheet(), random.choice([0, 2])
        for at, row in enumerate(_cluttered(table, random)):
            sheet.write_row(at, left, [_spelled(cell, style) for cell in row] if style["as_text"] else row)
    return stem.with_suffix(".xlsx")


def _parquet(table, stem, style, random):
    header, *rows = table
    if style["as_text"]:
        rows = [[_spelled(cell, style) for cell in row] for row in rows]
    columns = [
        pl.Series(_spelled(name, style), cells, strict=False) for name, *cells in zip(header, *rows, strict=True)
    ]
    pl.DataFrame(columns).write_parquet(stem.with_suffix(".parquet"), row_group_size=random.choice([5, 1000]))
    return stem.with_suffix(".parquet")
