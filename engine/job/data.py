"""The `[data]` section: where the sales are, how they are written, and what their columns mean."""

import re
import zoneinfo
from functools import lru_cache
from typing import Annotated, Literal

from pydantic import AfterValidator, BeforeValidator, Field, field_validator, model_validator

from engine.job.section import Section, Source, listed
from engine.panel.calendar import Frequency

ONLY_KEY = "series"
"""The key of a job that names none. The readers give it one constant value."""

OUTPUT_COLUMNS = frozenset(
    {"level", "date", "mean", "sd", "order", "statistical", "periods", "analogue", "analogue_kind", "analogue_weight"}
)


@lru_cache(maxsize=2**15)
def plain_name(column: str) -> str:
    """What a column is matched by: letter case, stray spaces and what joins two words do not count."""
    return re.sub(r"(?<=[^\W\d_])[ _-](?=[^\W\d_])", "", " ".join(column.split())).casefold()


def _filled(column: str) -> str:
    if not column.strip():
        raise ValueError("a column's name cannot be empty")
    if column.startswith("^") and column.endswith("$"):
        raise ValueError("a name from ^ to $ is a pattern to Polars, so rename the column")
    return column


Column = Annotated[str, AfterValidator(_filled)]
Columns = Annotated[list[Column], BeforeValidator(listed)]


class Spelling(Section):
    """What a file cannot always say for itself."""

    day_first: bool | None = None
    """True reads `01/02/2024` as 1 February. By default, the other dates of the column decide."""
    date_format: str | None = None
    """A `strptime` pattern, tried before the usual spellings."""
    decimal_mark: Literal[".", ","] | None = None
    """For numbers that are written as text. By default, the other numbers of the column decide."""
    empty_values: Annotated[list[str], BeforeValidator(listed)] = Field(default_factory=list)
    """More words that stand for an empty number, flag or date."""
    encoding: str | None = None
    """Any of Python's codecs, such as `cp1252`. By default it is detected."""
    time_zone: str | None = None
    """The IANA zone in which timestamps become days."""

    # These hold for the sales table only.
    separator: str | None = Field(default=None, pattern=r"^[\t !#-/:-@\[-`{-~\x01\x1f]$")
    """The character between the cells of the sales, if they are text. By default it is detected."""
    sheet: str | None = Field(default=None, coerce_numbers_to_str=True)
    """The sheet of a workbook that holds the sales. By default, the one with the job's columns."""
    columns: Columns | None = Field(default=None, min_length=1)
    """The names of the columns, for files with no header."""
    count_rows: bool = False
    """Each row is one unit sold, and `target` names the count."""
    series_in_columns: bool = False
    """Every column but the date and the job's other columns is a series, named by the last key."""

    @field_validator("encoding")
    @classmethod
    def _python_knows(cls, encoding: str | None) -> str | None:
        try:
            "a".encode(encoding or "utf-8")
        except LookupError:
            raise ValueError('must be an encoding such as "utf-8", "cp1250" or "shift_jis"') from None
        return encoding

    @field_validator("time_zone")
    @classmethod
    def _is_a_zone(cls, zone: str | None) -> str | None:
        try:
            return zone and zoneinfo.ZoneInfo(zone).key
        except (KeyError, ValueError, OSError):
            raise ValueError('must be an IANA time zone such as "Europe/Berlin" or "UTC"') from None


class Data(Spelling):
    sales: Source
    """The sales: a row for each series and date, or finer rows, which are summed."""
    tables: Annotated[list[Source], BeforeValidator(listed)] = Field(default_factory=list, max_length=100)
    """Side tables, such as products, prices and promotions. Each is joined on the columns that it shares."""
    keys: Columns = Field(default_factory=lambda: [ONLY_KEY], max_length=16)
    """The columns that identify a series. Without any, the sales are one series."""
    date: Column
    """The column of dates or timestamps."""
    target: Column
    """The column of units sold."""
    attributes: Columns = Field(default_factory=list, max_length=100)
    """Columns that are constant within a series, such as its category, from any table."""
    price: Column | None = None
    """The column of selling prices, from any table. The last price carries forward."""
    drivers: Columns = Field(default_factory=list, max_length=200)
    """Other columns that move demand and are known in advance, such as a promotion flag."""
    in_stock: Column | None = None
    """A column that is true or false, or the share of the period in which the item was available."""
    missing_rows: Literal["zero", "unknown"] = "zero"
    """Whether a period with no row sold nothing, or was not observed."""
    frequency: Frequency | None = None
    """The length of a period. By default it is inferred from the dates."""
    history: int | None = Field(default=None, ge=1, strict=True)
    """The most periods of history to use."""
    week_start: Literal["monday", "tuesday", "wednesday", "thursday", "friday", "saturday", "sunday"] = "monday"
    """The first day of the weeks that daily rows are summed into."""
    lifecycle: Source | None = None
    """Some or all of the keys, with any of `listed`, `delisted`, `closed_from` and `closed_to`."""
    corrections: Annotated[list[Source], BeforeValidator(listed)] = Field(default_factory=list, max_length=100)
    """Keys or attributes, dates, and the `value` that those past periods get. A later table wins."""

    @property
    def roles(self) -> list[tuple[str, str]]:
        """Every column that the job names, with the setting that names it."""
        named = {role: getattr(self, role) for role in ("keys", "date", "target", "attributes", "price", "drivers")}
        named["in_stock"] = self.in_stock
        return [(column, role) for role, value in named.items() if value for column in listed(value)]

    @field_validator("keys")
    @classmethod
    def _at_least_one(cls, keys: list[str]) -> list[str]:
        return keys or [ONLY_KEY]

    @model_validator(mode="after")
    def _each_column_has_one_role(self) -> "Data":
        seen: dict[str, str] = {}
        for column, role in self.roles:
            if earlier := seen.get(plain_name(column)):
                where = f"twice in data.{role}" if earlier == role else f"in both data.{earlier} and data.{role}"
                raise ValueError(f'"{column}" is named {where}. A column has one role')
            seen[plain_name(column)] = role
        return self

    @model_validator(mode="after")
    def _ids_fit_the_output(self) -> "Data":
        for column in (*self.keys, *self.attributes):
            if column == "*" or (column.startswith("_") and column.islower()):
                raise ValueError(f'no key or attribute can be spelled "{column}". Write it in capitals, or rename it')
            if column in OUTPUT_COLUMNS or (column.startswith("q0.") and column[3:].isdigit()):
                raise ValueError(
                    f'the output has a column "{column}" of its own, so no key or attribute can be spelled that way. '
                    f'Write "{column.capitalize()}" in the job: the file\'s column is found in any letter case'
                )
        return self
