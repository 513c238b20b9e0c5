"""Dates as people write them. A time of day, and its offset, are dropped here."""

import datetime as dt
import re
from collections.abc import Sequence
from contextlib import suppress
from functools import lru_cache

TIME = (
    r"(?i)(?:T|,? +)\d\d?:\d\d(?::\d\d(?:[.,]\d+)?)?"
    r" ?(?:[ap]\.?m\.?)? ?(?:Z|UTC|[A-Z]{1,3}T)? ?(?:[+-][\d:]{2,5})?$"
)

# English, German, French, Spanish, Portuguese, Italian and Dutch. A month may be cut to any start that no other has.
MONTHS = (
    "january januar jänner janvier enero janeiro gennaio januari",
    "february februar février fevrier febrero fevereiro febbraio februari",
    "march märz maerz mrz mars marzo março maart mrt",
    "april avril abril aprile",
    "may mai mayo maio maggio mei",
    "june juni juin junio junho giugno",
    "july juli juillet julio julho luglio",
    "august août aout agosto augustus",
    "september septembre septiembre setembro settembre",
    "october oktober octobre octubre outubro ottobre",
    "november novembre noviembre novembro",
    "december dezember décembre decembre diciembre dezembro dicembre",
)
WEEKDAY = r"^(?:mon|tue|wed|thu|fri|sat|sun)[a-z]*\.?,? |,? \(?(?:mon|tue|wed|thu|fri|sat|sun)[a-z]*\)?$"
GAP = r"(?:[-/.,']? ?| - | de )"
MARK = r"(?:[-/.] ?| )"
YEAR, YEAR4, MONTH, DAY = r"(?P<y>\d{4}|\d\d)", r"(?P<y>\d{4})", r"(?P<m>\d\d?)", r"(?P<d>\d\d?)"
NAME, NTH = r"(?P<name>[^\W\d_]{3,})\.?", r"(?:st|nd|rd|th|er)?"

EITHER_ORDER = re.compile(rf"(\d\d?){MARK}(\d\d?){MARK}(\d{{4}}|\d\d)\.?")
ISO_WEEK = re.compile(r"(\d{4})[- ]?w(\d\d?)(?:-?(\d))?")
PATTERNS = [
    re.compile(pattern)
    for pattern in (
        rf"{YEAR4}{MARK}{MONTH}{MARK}{DAY}\.?",
        rf"{YEAR4}[年년] ?{MONTH}[月월](?: ?{DAY}[日일])?",
        r"(?P<y>(?:19|20)\d\d)(?P<m>\d\d)(?:(?P<d>\d\d)(?:t?\d{6}z?)?)?",
        rf"{YEAR4}(?:[-/]| ?m){MONTH}",
        rf"{YEAR4}\.(?P<m>\d\d)",
        rf"{MONTH}[-/.]{YEAR4}",
        rf"{DAY}{NTH}{GAP}{NAME}{GAP}{YEAR}",
        rf"{NAME}{GAP}{YEAR}",
        rf"{NAME}{GAP}{DAY}{NTH}(?:, ?|[-/ ]){YEAR}",
        rf"{YEAR4}{GAP}{NAME}(?:{GAP}{DAY})?",
    )
]
EXCEL_EPOCH, UNIX_EPOCH = dt.date(1899, 12, 30), dt.date(1970, 1, 1)


@lru_cache(maxsize=2**15)
def parse_date(text: str, day_first: bool) -> dt.date | None:
    """None if it is no date. A month is its first day, and an ISO week its Monday."""
    text = _tidy(text)
    with suppress(ValueError):
        if match := EITHER_ORDER.fullmatch(text):
            day, month = (match[1], match[2]) if day_first else (match[2], match[1])
            return dt.date(_year(match[3]), int(month), int(day))
        if match := ISO_WEEK.fullmatch(text):
            return dt.date.fromisocalendar(int(match[1]), int(match[2]), int(match[3] or 1))
        if is_unix_day(text):
            return UNIX_EPOCH + dt.timedelta(days=int(text))
        if is_excel_day(text):
            return EXCEL_EPOCH + dt.timedelta(days=int(text[:5]))
        if re.fullmatch(r"1[0-8]\d{8}(\d{3}){0,3}", text):  # seconds since 1970, or their thousandths
            return UNIX_EPOCH + dt.timedelta(seconds=int(text[:10]))
        for pattern in PATTERNS:
            if match := pattern.fullmatch(text):
                parts = match.groupdict()
                number = _month(parts["name"]) if "name" in parts else int(parts["m"])
                return dt.date(_year(parts["y"]), number, int(parts.get("d") or 1))
    return None


def is_unix_day(text: str) -> bool:
    """Days since 1970, from 2008 to 2038. As Excel's day numbers they would lie before 1969."""
    return bool(re.fullmatch(r"(1[4-9]|2[0-4])\d{3}", text))


def is_excel_day(text: str) -> bool:
    return bool(re.fullmatch(r"(2[5-9]|[3-6]\d)\d{3}([.,]\d+)?", text))


def parse_by_format(text: str, pattern: str) -> dt.date | None:
    """A week is its Monday. Given no weekday, `strptime` would ignore the week."""
    if re.search("%[UVW]", pattern) and not re.search("%[aAuwd]", pattern):
        text, pattern = f"{text} 1", f"{pattern.replace('%Y', '%G') if '%V' in pattern else pattern} %u"
    with suppress(ValueError, re.error):
        return dt.datetime.strptime(text, pattern).date()
    return None


def is_date(text: str) -> bool:
    """For a cell that nothing says should be a date. So a bare number counts only if it is written like 20240131."""
    if re.fullmatch(r"[\d.,]*", text) and not re.fullmatch(r"\d{6}|\d{8}|(\d+\.){2}\d+\.?", text):
        return False
    return bool(parse_date(text, True) or parse_date(text, False))


@lru_cache(maxsize=2**15)
def depends_on_order(text: str) -> bool:
    return bool(EITHER_ORDER.fullmatch(_tidy(text)))


def orders_shown(texts: Sequence[str]) -> list[bool]:
    """For each value that reads in only one order: whether that is day first."""
    readings = ((parse_date(text, True), parse_date(text, False)) for text in texts if depends_on_order(text))
    return [month_first is None for day_first, month_first in readings if (day_first is None) != (month_first is None)]


def looks_year_first(texts: Sequence[str]) -> bool:
    """24-01-30 and 24-01-31 read as years apart, and as neighbours if the year comes first."""
    matches = [match for text in texts if (match := EITHER_ORDER.fullmatch(_tidy(text)))]
    if not matches or any(len(match[3]) == 4 or int(match[2]) > 12 or int(match[3]) > 31 for match in matches):
        return False
    firsts, lasts = {int(match[1]) for match in matches}, {match[3] for match in matches}
    years_in_a_row = min(firsts) > 1 and max(firsts) - min(firsts) < len(firsts) and max(firsts) < 31
    return years_in_a_row and len(lasts) > max(len(firsts), 5)


def looks_yearless(texts: Sequence[str]) -> bool:
    """Jan-01, Jan-02 and so on are days, and would otherwise be read as the Januaries of many years."""
    matches = [re.fullmatch(rf"{NAME}{GAP}([0-2]\d|3[01])", text.lower()) for text in texts if text[:1].isalpha()]
    months, numbers = ({match[group] for match in matches if match} for group in (1, 2))
    return all(matches) and len(numbers) > 6 and (len(months) < 12 or len(numbers) > 30)


def week_format(column: str, texts: Sequence[str]) -> str | None:
    """202405 and 2024-05 are months, but not in a column that is named for weeks. Gives the pattern for those."""
    named = re.search(r"week|wk|woche|\bkw\b|semaine|semana|settimana", column, re.I)
    matches = (re.fullmatch(r"(?:19|20)\d\d([-/.]?)\d\d", text) for text in texts) if named else ()
    return next((f"%G{match[1]}%V" for match in matches if match), None)


def _tidy(text: str) -> str:
    return re.sub(WEEKDAY, "", re.sub(TIME, "", " ".join(text[:100].split())).lower())


def _year(digits: str) -> int:
    year = int(digits)
    return year if len(digits) == 4 else year + (1900 if year >= 69 else 2000)


def _month(name: str) -> int:
    """0 if there is none."""
    months = [number for number, names in enumerate(MONTHS, 1) if f" {name}" in f" {names}"]
    return months[0] if len(months) == 1 else 0
