"""Which columns identify a series, and which put series into groups."""

from engine import InputError
from engine.data.readers.guess.sample import Column, choices, distinct_rows
from engine.data.readers.guess.sense import is_personal, makes_series
from engine.data.readers.guess.vocabulary import meanings, words

KEY_MEANINGS = ("series", "place", "product")


def find_keys(table: str, columns: list[Column], day: list[Column], rows: int) -> list[Column]:
    """Those named as products or places, and then as many others as it takes to leave one row for each period."""
    possible = [column for column in columns if column.content not in ("number", "other") and not is_personal(column)]
    possible = [c for c in possible if _key_meaning(c) in KEY_MEANINGS or makes_series([c], day)]
    possible.sort(key=lambda column: (column.meaning == "label", -distinct_rows([column])))
    keys: list[Column] = []
    for meaning in KEY_MEANINGS:
        named = [column for column in possible if _key_meaning(column) == meaning]
        # A column called "id" that never repeats numbers the rows.
        named = [c for c in named if not (day and words(c.name) == "id" and distinct_rows([c]) == rows > 1)]
        if named and not (keys and keys[0].meaning == "series" and _follows(named[0], keys)):
            keys.append(named[0])

    others = [
        column
        for column in possible
        if (column.content == "text" and column.meaning in (None, "group", "label", *KEY_MEANINGS))
        or (column.content == "whole" and (column.meaning in ("group", *KEY_MEANINGS) or not (day or column.meaning)))
    ]
    others = [column for column in others if not day or distinct_rows([column]) < rows]
    if distinct_rows([*keys, *day, *others]) == rows:
        for column in others:
            if (
                distinct_rows([*keys, *day]) < rows
                and not _follows(column, keys)
                and makes_series([*keys, column], day)
            ):
                keys.append(column)
    elif not any(_key_meaning(key) in ("series", "product") for key in keys):
        unsure = [c for c in possible if (c.meaning is None or c in others) and not _follows(c, keys)]
        if len(unsure) > 1 or (unsure and unsure[0].content != "text"):
            raise InputError(
                f"{table}: a date has several rows, and cannot tell which of {choices(unsure)} identify a series. "
                "Set data.keys, to [] if the rows should all be summed."
            )
        keys += unsure
    if not day and distinct_rows(keys) < rows:
        raise InputError(
            f"{table}: cannot tell its rows apart by {choices(columns)}. If it has several blocks, such as units and "
            "money, keep only the units. Otherwise set data.keys, to [] if the rows should all be summed."
        )
    return [column for column in columns if column in keys]


def _key_meaning(column: Column) -> str | None:
    """`product name` stands for the product, and `product group` does not."""
    return next((meaning for meaning in meanings(column.name) if meaning != "label"), None)


def find_attributes(columns: list[Column], keys: list[Column]) -> list[Column]:
    """Columns that are constant within a series, and put the series into a few groups."""
    series = distinct_rows(keys)
    groups = [
        c for c in columns if c.meaning in ("group", "place", "product") or (c.content, c.meaning) == ("text", None)
    ]
    return [
        column
        for column in groups
        if column.content in ("text", "whole") and 1 < distinct_rows([column]) < series and _follows(column, keys)
        if not is_personal(column)
    ][:8]


def _follows(column: Column, keys: list[Column]) -> bool:
    return distinct_rows([*keys, column]) == distinct_rows(keys)
