"""Timestamps that name an instant. The day on which an instant falls depends on the shop's time zone."""

import polars as pl

CLOCK = (
    r"(?i)(?<hour>\d\d?):(?<minute>\d\d)(?::(?<second>\d\d)(?:[.,]\d+)?)? ?(?:(?<half>[ap])\.?m\.?)? ?"
    r"(?:(?:Z|UTC|GMT)? ?(?<sign>[+-])(?<hours>\d\d?):?(?<minutes>\d\d)?|Z|UTC|GMT)$"
)
UNIX_TIME = r"^(1[0-8]\d{8})(?:\d{3}){0,3}$"
HOUR, DAY = 3600, 86_400
EARLIEST_MIDNIGHT = 11 * HOUR
"""In UTC, of the zones east of Greenwich. West of it, midnight falls on the right day in UTC."""
BUSY_HOUR = 0.01
"""Of the timestamps. A few sales around midnight move no forecast."""


class ZoneNeeded(Exception):
    """UTC's days are not the shop's days."""


def days_of_stamps(stamps: pl.Series, zone: str | None) -> pl.Series:
    """Of a column of datetimes. Those with no zone are on the shop's clock, and midnights are dates."""
    own = getattr(stamps.dtype, "time_zone", None)
    if own and (zone or own in ("UTC", "Etc/UTC")):
        clock = stamps.dt.time().to_physical() // 10**9
        if not zone:
            _check_utc(clock)
        elif clock.max():
            stamps = stamps.dt.convert_time_zone(zone)
    return stamps.dt.date()


def days_of_text(text: pl.Series, dates: pl.Series, zone: str | None) -> pl.Series:
    """`dates` are the days as they are written in `text`. Those that come with an offset move to the zone."""
    if not text.str.contains(f"{CLOCK}|{UNIX_TIME}").any():
        return dates

    def number(name: str) -> pl.Expr:
        return pl.col(name).cast(pl.Int64)

    half = pl.col("half").str.to_lowercase()
    hour = pl.when(half.is_null()).then(number("hour")).otherwise(number("hour") % 12 + 12 * (half == "p"))
    written = hour * HOUR + number("minute") * 60 + number("second").fill_null(0)
    size = (number("hours") * HOUR + number("minutes").fill_null(0) * 60).fill_null(0)
    parts = text.str.extract_groups(CLOCK).struct.unnest().with_columns(unix=text.str.extract(UNIX_TIME))
    clock, offset = parts.select(
        clock=written.fill_null(number("unix") % DAY), offset=pl.when(pl.col("sign") == "-").then(-size).otherwise(size)
    )
    if not zone:
        _check_utc(clock.filter(offset == 0))
    if not zone or not clock.max():
        return dates
    instants = pl.from_epoch(dates.cast(pl.Int64) * DAY + clock - offset, "s").dt.replace_time_zone("UTC")
    return instants.dt.convert_time_zone(zone).dt.date().fill_null(dates)


def _check_utc(clock: pl.Series) -> None:
    """`clock` is in seconds since midnight. Refuses midnights of another zone, and trade that runs through UTC's."""
    clock = clock.drop_nulls()
    if clock.is_empty():
        return
    low, high = int(clock.min()), int(clock.max())  # type: ignore[arg-type]
    is_noon = low == high == 12 * HOUR
    midnights = low >= EARLIEST_MIDNIGHT and high - low in (0, HOUR) and not is_noon and (clock % 900 == 0).all()
    late, early = (clock >= DAY - HOUR).sum(), clock.is_between(1, HOUR - 1).sum()
    if midnights or min(late, early) >= BUSY_HOUR * clock.len():
        raise ZoneNeeded
