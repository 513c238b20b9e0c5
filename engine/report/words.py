"""Numbers, dates and names as a planner reads them."""

import datetime as dt
import math

STEP_NAMES = {
    "base": "Base rate",
    "season": "Season",
    "events": "Events",
    "price": "Price",
    "promotion": "Promotion",
    "model": "Model adjustment",
    "reconciliation": "Reconciliation",
    "override": "Override",
}
EXCEPTIONS = {
    "spike": "A recent spike in sales was not carried forward",
    "shock": "Some recent weeks were unlike other years, and were left out",
    "new": "No sales yet, so the forecast is borrowed from others",
    "stopped selling": "It sold steadily, and has stopped",
}
MISSING = "–"


def about(number: float | None) -> str:
    """An estimate: three significant figures, and two decimals at most."""
    if number is None or not math.isfinite(number):
        return MISSING
    return exactly(float(f"{number:.3g}"))


def amount(number: float) -> str:
    """Of money or units, in a column: as `about`, but whole from 10."""
    return about(round(number) if 10 <= number < math.inf else number)


def exactly(number: float | None) -> str:
    """A count or an order, which somebody may key in."""
    return MISSING if number is None else f"{number:z,.2f}".rstrip("0").rstrip(".")


def percent(share: float | None, sign: str = "") -> str:
    if share is None or not math.isfinite(share):
        return MISSING
    return f"{share:{sign}z,.{0 if abs(share) >= 0.9995 else 1}%}"


def change(share: float | None) -> str:
    return percent(share, "+")


def day(date: dt.date) -> str:
    return f"{date.day} {date:%b %Y}"


def count_of(count: int, noun: str) -> str:
    return f"{count:,} {noun}{'' if count == 1 or noun.endswith('s') else 's'}"


def plain(name: str) -> str:
    """One of the engine's own snake_case names, as words."""
    return name.replace("_", " ").capitalize()


def printable(line: str) -> str:
    """An id must not be able to drive the terminal."""
    return "".join(mark if mark.isprintable() else repr(mark)[1:-1] for mark in line)
