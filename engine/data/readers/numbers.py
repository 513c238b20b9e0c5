"""Numbers and flags as people write them."""

import polars as pl

CURRENCY = r"(?:[A-Z]{0,2}\p{Sc}|EUR|USD|GBP|CHF|SEK|NOK|DKK|PLN|CZK|BRL|CAD|AUD|INR|JPY|kr\.?|zł|Kč)"
POINT = "\u2396"
"""The decimal point of a typed number that had to become text among text, so that it is never taken for thousands."""
FLAGS = {
    **dict.fromkeys(["true", "t", "yes", "y", "x", "ja", "oui", "si", "sí", "sim", "wahr", "vrai"], 1.0),
    **dict.fromkeys(["false", "f", "no", "n", "nein", "nee", "non", "não", "falsch", "faux"], 0.0),
}


def parse_numbers(text: pl.Series, mark: str) -> pl.Series:
    """Float64, and null where the text is no number with that decimal mark.

    Thousands must be in threes (or India's twos), so that 1,5 is never fifteen.
    """
    group = rf"[{',' if mark == '.' else '.'}\s'’]"
    whole = rf"(?:[1-9]\d{{0,2}}(?:{group}\d{{2,3}})*{group}\d{{3}}|\d+)"
    digits = rf"(?:{whole}(?:[{mark}]\d*)?|[{mark}]\d+)(?:[eE][-+]?\d+)?"
    bare = pl.first().str.normalize("NFKC").str.replace(rf"\s*{CURRENCY}\s*", "").str.replace("[−–]", "-")
    bare = bare.str.replace(POINT, mark, literal=True)
    cell = pl.first()
    valid = cell.str.contains(rf"^(?:[-+]? ?{digits}\s?%?|{digits}-|\({digits}\))$")
    size = cell.str.strip_chars("()%+- ").str.replace_all(group, "").str.replace(",", ".", literal=True)
    sign = pl.when(cell.str.contains(r"^[-(]|-$")).then(-1).otherwise(1)
    scale = pl.when(cell.str.ends_with("%")).then(100).otherwise(1)
    number = pl.when(valid).then(size.cast(pl.Float64, strict=False) * sign / scale)
    return text.to_frame("text").select(bare).select(number).to_series()


def parse_flags(text: pl.Series) -> pl.Series:
    return text.str.to_lowercase().replace_strict(FLAGS, default=None, return_dtype=pl.Float64)


def are_flags(text: pl.Series) -> bool:
    """One word at most for yes and one for no: x and y, or 1 and t, are codes."""
    words = text.str.to_lowercase().unique()
    return parse_flags(words).drop_nulls().n_unique() == words.len()


def has_marks(text: pl.Series) -> bool:
    return bool(text.str.contains("[.,]").any())


def mark_shown(text: pl.Series) -> str | None:
    """The decimal mark under which more of the values are numbers. None if they read equally well with both."""
    point, comma = (parse_numbers(text, mark).count() for mark in ".,")
    return None if point == comma else "." if point > comma else ","
