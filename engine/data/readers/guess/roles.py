"""Which column is the date, the target, the price, and so on."""

from collections.abc import Mapping
from dataclasses import dataclass, replace
from typing import Any

import polars as pl

from engine import InputError
from engine.data.readers.dates import is_date
from engine.data.readers.guess.ids import find_attributes, find_keys
from engine.data.readers.guess.sample import Column, choices, distinct_rows, quoted, take_sample
from engine.data.readers.guess.sense import follows_the_calendar, refuse_mixed_rows
from engine.data.readers.guess.vocabulary import KNOWN, PHRASES, meanings, words
from engine.data.readers.layout import FileLayout, has, position
from engine.data.readers.numbers import parse_flags, parse_numbers
from engine.data.readers.table import Table, open_laid_out, spelling_of
from engine.data.readers.wide import period_columns
from engine.job import load_job
from engine.job.data import ONLY_KEY, OUTPUT_COLUMNS, Data, Spelling, plain_name
from engine.job.load import with_settings

ROLES = ("keys", "date", "target", "attributes", "price", "drivers", "in_stock")


@dataclass(frozen=True)
class Guess:
    sections: dict[str, dict[str, Any]]
    """For `load_job`. The settings are in it."""
    explanation: list[str]


def guess_job(source: Any, settings: Mapping[str, Any] | None = None) -> Guess:
    """`source` is a path or a frame. `settings` maps `section.key` to a value, which is then not guessed."""
    sections = with_settings({"data": {"sales": source}}, settings or {})
    data = sections["data"]
    given = _validated(data)
    named = [column for column, role in given.roles if role in data]
    table = open_laid_out(given.sales, FileLayout(spelling_of(given), KNOWN | set(map(plain_name, named))))

    guessed, notes, free = _guess_roles(table, given, {role for role in ROLES if role in data}, named)
    data |= {"sales": given.sales, **guessed, **{role: getattr(given, role) for role in ROLES if role in data}}
    if guessed.get("attributes"):
        sections.setdefault("hierarchy", {}).setdefault("levels", [[], *([name] for name in guessed["attributes"])])
    lines = [f"{role}: {quoted(data[role])}" for role in ROLES if data.get(role)]
    unused = [f"not used: {quoted(free)}. Name any that are known in advance in data.drivers."] if free else []
    return Guess(sections, [*lines, *notes, *unused])


def _validated(data: Mapping[str, Any]) -> Data:
    """The settings, with stand-ins for those that are still to be guessed."""
    stand_ins = {"keys": ["(keys)"], "date": "(date)", "target": "(target)"}
    return load_job({"data": {**stand_ins, **data}, "forecast": {"horizon": 1}}).data


def _guess_roles(
    table: Table, given: Data, fixed: set[str], named: list[str]
) -> tuple[dict[str, Any], list[str], list[str]]:
    """The roles that are not `fixed`, notes for the user, and the columns left over."""
    periods = _periods(table, given)
    names = [name for at, name in enumerate(table.columns) if name and at not in periods]
    names = [name for name in names if names.count(name) == 1 or meanings(name)]
    last = [table.columns[max(periods)]] if periods else []
    # The files of a wide table may each hold other periods of the same series.
    alike = [part for part in table.parts if not periods or has(part.columns, last[0])]
    sample = take_sample(replace(table, parts=alike), names + last, given)
    if not sample.rows:
        raise InputError(f"{table.name}: has a header and no rows. Export it again.")
    free = [column for column in sample.columns if not has(named + last, column.name)]
    roles: dict[str, Any] = {}
    notes = []

    def take(role: str, chosen: Column | list[Column] | None) -> None:
        nonlocal free
        if chosen and role not in fixed:
            roles[role] = [_as_id(each.name) for each in chosen] if isinstance(chosen, list) else chosen.name
            free = [each for each in free if each not in (chosen if isinstance(chosen, list) else [chosen])]

    if periods:
        roles["date"] = _unused_name("date", names)
        notes.append(
            f'one column for each period, from "{table.columns[min(periods)]}" to "{table.columns[max(periods)]}"'
        )
    elif "date" not in fixed:
        take("date", _date(table.name, free))

    def among_sample(columns: list[str]) -> list[Column]:
        return [sample.columns[position(table.name, names, column)] for column in columns if has(names, column)]

    day = [] if periods else [sample.columns[position(table.name, names, roles.get("date", given.date))]]
    if periods or given.count_rows or given.series_in_columns:
        roles["target"] = _unused_name("units", names)
    elif "target" not in fixed:
        take("target", _target(table.name, free, day[0]))
    if given.series_in_columns:
        return roles | {"keys": [ONLY_KEY]}, [*notes, "one column for each series"], []

    if "keys" not in fixed:
        for quantity in sample.columns[-1:] if periods else among_sample([roles.get("target", given.target)]):
            refuse_mixed_rows(table.name, free, quantity)
    keys = among_sample(given.keys) if "keys" in fixed else find_keys(table.name, free, day, sample.rows)
    take("keys", keys)
    if not keys and "keys" not in fixed:
        notes.append("no keys: the table is one series")
    if sample.whole:
        take("attributes", find_attributes(free, keys))
    if not periods:
        take("price", _only([column for column in free if column.meaning == "price" and column.is_numeric]))
        take("in_stock", _only([column for column in free if column.meaning == "in_stock" and _is_share(column)]))
        if distinct_rows([*keys, *day]) < sample.rows:
            notes.append("rows with the same keys and date are " + ("counted" if given.count_rows else "summed"))
    return roles, notes, [column.name for column in free]


def _periods(table: Table, spelling: Spelling) -> set[int]:
    periods = period_columns(table.name, table.columns, spelling)
    # A row of data may well hold two dates, but no word such as "item" before them.
    if len(periods) > 2 or (len(periods) == 2 and any(map(meanings, table.columns[: periods[0]]))):
        return set(periods)
    if any(map(is_date, table.columns)):
        raise InputError(
            f"{table.name}: the first row ({', '.join(table.columns[:8])}) is data, not a header. Name the columns in "
            'data.columns, such as ["date", "item", "units"]. If each row is one unit sold, set data.count_rows = true.'
        )
    return set()


def _date(table: str, columns: list[Column]) -> Column:
    dates = [column for column in columns if column.content == "date"]
    by_name = [column for column in dates or columns if "date" in meanings(column.name)]
    exact = [column for column in by_name if words(column.name) in ("date", "ds")]
    if chosen := _only(dates) or _only(by_name) or _only(exact):
        return chosen
    if dates:
        raise InputError(f"{table}: cannot tell which of {choices(dates)} is the date. Set data.date.")
    raise InputError(
        f"{table}: none of {choices(columns)} holds days, weeks or months with their year. "
        "If one does, set data.date and data.date_format."
    )


def _target(table: str, columns: list[Column], day: Column) -> Column:
    numbers = [c for c in columns if c.is_numeric and (c.meaning == "units" or not follows_the_calendar(c, day))]
    unnamed = [column for column in numbers if column.meaning is None]
    for meaning in ("units", "sales", None):
        fitting = [column for column in numbers if column.meaning == meaning]
        if meaning == "units":  # a column of that name is the target even if it is damaged
            fitting = fitting or [c for c in columns if words(c.name) in PHRASES["units"]]
        if meaning == "sales" and (chosen := _only(fitting)) and words(chosen.name) not in ("sales", "sale"):
            fitting += unnamed  # "Value" or "amount" may be anything.
        elif meaning == "sales" and chosen and chosen.content == "number":
            fitting += [
                column for column in unnamed if column.content == "whole" and column.values.n_unique() > 2
            ]  # money
        if chosen := _only(fitting):
            return chosen
        if fitting:
            wide = ", or data.series_in_columns = true if each is a series" if unnamed else ""
            raise InputError(f"{table}: cannot tell which of {choices(fitting)} is the demand. Set data.target{wide}.")
    raise InputError(
        f"{table}: none of {choices(columns)} looks like a quantity. "
        "Set data.target, or data.count_rows = true if each row is one unit sold."
    )


def _is_share(column: Column) -> bool:
    text = column.values.unique().cast(pl.String)
    shares = parse_flags(text).fill_null(parse_numbers(text, ".")).fill_null(parse_numbers(text, ","))
    return shares.count() > 0 and shares.is_between(0, 1).all()


def _only(columns: list[Column]) -> Column | None:
    return columns[0] if len(columns) == 1 else None


def _as_id(name: str) -> str:
    """Spelled so that it is not taken for a column of the output."""
    return name.capitalize() if name in OUTPUT_COLUMNS else name.upper() if name.startswith("_") else name


def _unused_name(name: str, taken: list[str]) -> str:
    return _unused_name(f"{name}_", taken) if has(taken, name) else name
