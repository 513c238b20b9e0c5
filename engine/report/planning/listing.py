"""A long list that planners filter, search and sort, of which only the rows on the screen are ever put into words."""

import datetime as dt
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any

import polars as pl

from engine import InputError
from engine.report.words import percent

SEARCH = "search"
"""In a filter model, the words to find in any id or name."""


@dataclass(frozen=True)
class Field:
    column: str
    heading: str
    write: Callable[[Any], str] = str
    name: str = ""
    """Its heading in a file, if that is not `column`."""
    derive: Callable[[dict[str, Any]], str] | None = None
    """For a sentence that is made from the whole row. It can be neither filtered nor sorted."""

    def text(self, row: dict[str, Any]) -> str:
        return self.derive(row) if self.derive else "" if row[self.column] is None else self.write(row[self.column])


@dataclass(frozen=True)
class Listing:
    title: str
    frame: pl.DataFrame
    fields: Sequence[Field]
    order: Mapping[str, bool]
    """The columns that it is sorted by at first, and whether each is descending."""
    totals: Callable[[pl.LazyFrame], str]
    named_by: Sequence[str]
    """The columns that name a row's node."""
    glance: Sequence[str]
    """The columns that a phone shows under each row's name."""
    views: Mapping[str, pl.Expr] = field(default_factory=dict)
    """Named filters, of which the first is the default."""


@dataclass(frozen=True)
class ListQuery:
    """`filters` and `sort` are AG Grid's filter model and sort model."""

    view: str = ""
    filters: Mapping[str, Any] = field(default_factory=dict)
    sort: Sequence[Mapping[str, str]] = ()
    within: pl.Expr | None = None

    def matches(self, listing: Listing) -> pl.Series:
        frame, views = listing.frame, listing.views
        wanted = [views.get(self.view, next(iter(views.values())))] if views else []
        wanted += [] if self.within is None else [self.within]
        shares = [field.column for field in listing.fields if field.write is percent]
        try:
            for column, model in self.filters.items():
                if column == SEARCH:
                    wanted += _search(listing, str(model["filter"]))
                elif column in frame.columns:
                    wanted.append(_condition(frame[column], model, 100 if column in shares else 1))
        except (KeyError, TypeError, ValueError, AttributeError):
            raise InputError("The filter in this link cannot be read. Open the list from the menu.") from None
        always = pl.repeat(True, pl.len())
        return frame.select(pl.all_horizontal(always, *wanted).fill_null(False)).to_series()

    def rows(self, listing: Listing, matches: pl.Series, first: int = 0, count: int | None = None) -> pl.DataFrame:
        chosen = {by["colId"]: by["sort"] == "desc" for by in self.sort if by["colId"] in listing.frame.columns}
        order = (chosen or dict(listing.order)) | {"_place": False}
        narrow = listing.frame.with_row_index("_place").select(_sortable(listing.frame, name) for name in order)
        places = narrow.filter(matches).lazy().sort(list(order), descending=list(order.values()), nulls_last=True)
        return listing.frame[places.slice(first, count).select("_place").collect().to_series()]


def _sortable(frame: pl.DataFrame, name: str) -> pl.Expr:
    """Ranking the few distinct texts is faster than comparing the texts of all rows."""
    if frame.schema.get(name) != pl.Categorical:
        return pl.col(name)
    values = frame[name].unique().drop_nulls().sort().to_physical()
    return pl.col(name).to_physical().replace_strict(values, range(len(values)), default=None, return_dtype=pl.UInt32)


def _search(listing: Listing, words: str) -> list[pl.Expr]:
    """Each word must be in some text of the row."""
    texts = [listing.frame[f.column] for f in listing.fields if not f.derive and _is_text(listing.frame[f.column])]
    distinct = [column.unique() for column in texts]
    return [pl.any_horizontal(_text(values, "contains", word) for values in distinct) for word in words.split()[:10]]


def _is_text(column: pl.Series) -> bool:
    return column.dtype in (pl.String, pl.Categorical, pl.Enum)


def _condition(column: pl.Series, model: Mapping[str, Any], scale: int) -> pl.Expr:
    if "conditions" in model:
        combine = pl.any_horizontal if model["operator"] == "OR" else pl.all_horizontal
        return combine([_condition(column, part, scale) for part in model["conditions"]])
    cell, test = pl.col(column.name), model["type"]
    if test in ("blank", "notBlank"):
        return cell.is_null() == (test == "blank")
    if _is_text(column):
        return _text(column.unique(), test, str(model["filter"]))
    if column.dtype == pl.Date:
        low, high = (
            dt.date.fromisoformat((model.get(end) or model["dateFrom"])[:10]) for end in ("dateFrom", "dateTo")
        )
        return _compared(cell, test, low, high)
    # As it is shown, to two decimals.
    return _compared(
        (cell.cast(pl.Float64) * scale).round(2), test, float(model["filter"]), float(model.get("filterTo") or 0)
    )


def _compared(cell: pl.Expr, test: str, value: Any, to: Any) -> pl.Expr:
    return {
        "equals": cell == value,
        "notEqual": cell != value,
        "lessThan": cell < value,
        "lessThanOrEqual": cell <= value,
        "greaterThan": cell > value,
        "greaterThanOrEqual": cell >= value,
        "inRange": cell.is_between(value, to),
    }[test]


def _text(distinct: pl.Series, test: str, word: str) -> pl.Expr:
    """In any letter case, and with a space for an underscore. The word is never a pattern."""
    text, word = distinct.cast(pl.String).str.to_lowercase().str.replace_all("_", " "), word.lower().replace("_", " ")
    tests = {
        "contains": lambda: text.str.contains(word, literal=True),
        "notContains": lambda: ~text.str.contains(word, literal=True),
        "equals": lambda: text == word,
        "notEqual": lambda: text != word,
        "startsWith": lambda: text.str.starts_with(word),
        "endsWith": lambda: text.str.ends_with(word),
    }
    return pl.col(distinct.name).is_in(distinct.filter(tests[test]()).implode())
