"""A run's `report.html`."""

import json

import polars as pl

from engine.job.data import ONLY_KEY
from engine.report.accuracy import accuracy
from engine.report.digest import Digest, read_digest
from engine.report.drivers import drivers
from engine.report.explorer import explorer
from engine.report.page import Banner, Page, Tile
from engine.report.quality import quality
from engine.report.today import decisions
from engine.report.track_record import track_record
from engine.report.words import about, count_of, day
from engine.results import Result


def write_report(result: Result) -> None:
    """Needs only the tables of the run folder, and none of the manifest's keys that the runtime adds."""
    digest, timeline = read_digest(result), result.timeline
    decided = decisions(result, digest)
    error_tiles, errors = accuracy(result)
    Page(
        title=f"{'Orders and forecast' if digest.has_orders else 'Forecast'} from {day(timeline.future[0])}",
        subtitle=subtitle_of(result),
        alerts=alerts_of(result),
        tiles=[*decided.tiles, forecast_tile(result, digest), *error_tiles],
        sections=[
            decided.section,
            explorer(result, digest, decided.named),
            track_record(result),
            errors,
            drivers(result),
            quality(result),
        ],
    ).write(result.folder / "report.html")


def subtitle_of(result: Result) -> str:
    timeline, by_keys = result.timeline, "" if result.keys == [ONLY_KEY] else f" by {' and '.join(result.keys)}"
    return (
        f"{result.manifest['series']:,} {timeline.frequency} series{by_keys}, with sales up to {day(timeline.origin)}."
    )


def forecast_tile(result: Result, digest: Digest) -> Tile:
    units, value = digest.leaves.select(pl.col("_total", "_value").cast(pl.Float64).sum()).row(0)
    span = count_of(result.horizon, result.timeline.noun)
    return Tile(
        f"Forecast for {span}", about(units), f"units, worth {about(value)}" if digest.money == "value" else "units"
    )


def alerts_of(result: Result) -> list[Banner]:
    path = result.folder / "alerts.json"
    alerts = json.loads(path.read_bytes())["alerts"] if path.exists() else []
    alerts.sort(key=lambda alert: alert["severity"] != "critical")
    return [Banner(alert["severity"], alert["message"]) for alert in alerts]
