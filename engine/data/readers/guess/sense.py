"""Checks of a guess against the cells themselves, since a name alone can mislead."""

import re

import polars as pl

from engine import InputError
from engine.data.readers.dates import parse_date
from engine.data.readers.guess.sample import Column, distinct_rows
from engine.data.readers.guess.vocabulary import PERSONAL, meanings, words

CONTACT = (
    r"(?i)^[^@\s]+@[^@\s]+\.[a-z]+$|^\+\d[\d ()-]{8,}$|^\(?\d{3}\)?[ .-]\d{3}[ .-]\d{4}$"
    r"|^\d+\w? .*\b(?:road|rd|street|st|avenue|ave|lane|ln|drive|dr|way|close|court|boulevard|blvd)\b"
)
"""An email address, a telephone number or a street address."""
FEWEST_DATES = 14
"""With fewer, a real key or quantity may look like a receipt or a weekday by chance."""
TOTALS_SHARE = 0.3
"""Rows of totals hold half of all the units, and a product with "total" in its name holds far less."""


def is_personal(column: Column) -> bool:
    """Such a column is never a key or an attribute, so it never reaches the output."""
    if any(f" {phrase} " in f" {words(column.name)} " for phrase in PERSONAL):
        return True
    cells = column.values.drop_nulls().unique().head(200).cast(pl.String)
    return column.meaning not in ("place", "product") and 2 * cells.str.contains(CONTACT).sum() > cells.len()


def makes_series(keys: list[Column], day: list[Column]) -> bool:
    """A series comes back on other dates. A receipt does not, and a customer seldom does."""
    return not day or distinct_rows(day) < FEWEST_DATES or distinct_rows([*keys, *day]) >= 2.5 * distinct_rows(keys)


def follows_the_calendar(column: Column, day: Column) -> bool:
    """A weekday, a month's number or a count of the days is no demand."""
    if distinct_rows([day]) < FEWEST_DATES or distinct_rows([day, column]) > distinct_rows([day]):
        return False
    frame = pl.DataFrame({"text": day.values.cast(pl.String), "value": column.numbers}).unique().drop_nulls()
    for day_first in (True, False):
        dates = pl.Series([parse_date(text, day_first) for text in frame["text"]], dtype=pl.Date)
        for part in (dates.dt.weekday(), dates.dt.month(), dates.dt.day(), dates.dt.week(), dates.dt.year()):
            pairs = frame.select("value", part=part).n_unique()
            if 2 * pairs <= frame.height and pairs == part.n_unique():
                return True
        if frame["value"].gather(dates.arg_sort()).diff().drop_nulls().is_in([0.0, 1.0]).all():
            return True
    return False


def refuse_mixed_rows(table: str, columns: list[Column], quantity: Column) -> None:
    """Rows of totals, or of money, would be added to the units."""
    for column in (column for column in columns if column.content == "text"):
        labels = column.values.unique().drop_nulls().cast(pl.String).sort()
        totals = labels.filter(labels.str.contains(r"(?i)\b(?:(?:sub)?totals?|totaal|totale|summe|gesamt)\b|^all$"))
        if 0 < totals.len() < labels.len():
            units = float(quantity.numbers.filter(column.values.is_in(totals.to_list())).sum())
            if units > TOTALS_SHARE * float(quantity.numbers.sum()) > 0:
                raise InputError(
                    f'{table}: the rows with "{totals[0]}" in "{column.name}" look like totals of the others, and '
                    "would be counted twice. Remove them, or set data.keys if they are series of their own."
                )
        kinds = {_measure(label): label for label in labels} if labels.len() <= 12 else {}
        if "units" in kinds and (money := kinds.get("sales") or kinds.get("price") or kinds.get("other")):
            raise InputError(
                f'{table}: "{column.name}" has both "{kinds["units"]}" and "{money}", so its rows hold different '
                "measures. Keep only the rows of units, or set data.keys if each is a series."
            )


def _measure(label: str) -> str | None:
    return "sales" if re.search("[$€£]", label) else next(iter(meanings(label)), None)
