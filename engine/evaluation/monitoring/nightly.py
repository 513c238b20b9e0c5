"""One night's monitoring, in order."""

import datetime as dt
import logging
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import replace

import polars as pl
from upath import UPath

from engine.evaluation.monitoring.alerts import Alert, Alerts, remembered
from engine.evaluation.monitoring.causes import distinct_causes
from engine.evaluation.monitoring.comparison import carry_comparison, compare
from engine.evaluation.monitoring.drifts import find_drifts
from engine.evaluation.monitoring.issued import Issued, lay_out, no_forecasts, read_forecast, with_forecast
from engine.evaluation.monitoring.scores import SCORES, basis_of, merged, score
from engine.evaluation.monitoring.shifts import find_shifts
from engine.evaluation.monitoring.tuning import TUNING
from engine.evaluation.monitoring.watch import Watch, steps_kept, watch
from engine.job.monitor import Monitor
from engine.results import Result, open_run
from engine.runtime.files import scan_parquet, write_parquet

FORECASTS = "monitoring_forecasts.parquet"
SHIFTS = ("break", "bias")


def monitor(result: Result, earlier: Sequence[UPath], settings: Monitor) -> list[Alert]:
    """Write tonight's scores and `alerts.json` into the run's folder. `earlier` is newest first.

    A fault in here costs the night's alerts, but neither the run nor the score history.
    """
    notes: list[str] = []
    scores: list[pl.DataFrame] = []
    before: list[Alert] = []
    issued: list[Issued] = []
    watched = None
    for folder in earlier:
        with _noting(f"The scores in {folder.name} could not be read", notes):
            if not scores and (folder / SCORES).exists():
                scores.append(scan_parquet(folder / SCORES).collect())
    alerts = Alerts([], [], notes)
    if earlier:
        with _noting(f"The alerts of {earlier[0].name} could not be read", notes):
            before = remembered(earlier[0])
        alerts = Alerts([], before, notes)
        with _noting("Earlier forecasts could not be checked", notes):
            watched = watch(result)
            issued, after = _earlier_forecasts(result, earlier, watched, notes)
            scores += score(issued, watched, after, basis_of(result))
            scores = [merged(scores)] if scores else []
            found = _find(result, issued, watched, scores, before, settings)
            alerts = Alerts(found, _cleared(before, found, watched), notes)
    with _noting("The current system's forecasts could not be scored", notes):
        carry_comparison(result, earlier)
        if settings.current is not None:
            compare(result, settings.current, issued, watched or watch(result), basis_of(result))
    if scores:
        write_parquet(scores[0], result.folder / SCORES)
    alerts.save(result.folder)
    return alerts.alerts


@contextmanager
def _noting(what: str, notes: list[str]) -> Iterator[None]:
    try:
        yield
    except (Exception, pl.exceptions.PanicException) as error:
        notes.append(f"{what}: {error}")
        logging.getLogger("shelfcast").warning(f"Monitoring: {notes[-1]}")


def _earlier_forecasts(
    result: Result, earlier: Sequence[UPath], watched: Watch, notes: list[str]
) -> tuple[list[Issued], dt.date]:
    """Carry them into tonight's folder. Also gives the date after which they need scoring."""
    kept, forecasts, after = no_forecasts(), [], dt.date.min
    for folder in earlier:
        with _noting(f"The forecast of {folder.name} could not be read", notes):
            run = open_run(folder)
            if basis_of(run) != basis_of(result):
                continue
            forecasts.append(read_forecast(run, watched))
            # Nearly always the first, so the cost does not grow with `run.keep`.
            if (folder / FORECASTS).exists():
                kept = scan_parquet(folder / FORECASTS).collect()
                after = _periods_back(run, TUNING.rescored)
                break
    for forecast in reversed(forecasts):
        kept = with_forecast(kept, forecast)
    oldest = _periods_back(result, max(steps_kept(result) + TUNING.rescored, watched.span + 1))
    # A job that runs less often than that has one older forecast that is still due.
    last_before = pl.col("origin").filter(pl.col("origin") <= oldest).max().fill_null(oldest)
    write_parquet(kept.filter(pl.col("origin") >= last_before), result.folder / FORECASTS, compression="lz4")
    return lay_out(kept, watched), after


def _periods_back(run: Result, periods: int) -> dt.date:
    return run.timeline.dates[max(run.timeline.history - 1 - periods, 0)]


def _find(
    result: Result,
    issued: list[Issued],
    watched: Watch,
    scores: list[pl.DataFrame],
    before: list[Alert],
    rules: Monitor,
) -> list[Alert]:
    tonight = str(result.timeline.origin)
    before = [alert for alert in before if alert.since <= tonight]
    shifts = find_shifts(issued, watched, rules)
    causes = distinct_causes(shifts, [alert for alert in before if alert.kind in SHIFTS], result)
    alerts = causes.alerts
    for table in scores:
        for alert in find_drifts(table.filter(pl.col("basis") == basis_of(result)), watched, rules):
            if alert.kind == "overrides" or causes.share < TUNING.wide:
                since = min((old.since for old in before if old.kind == alert.kind), default=tonight)
                alerts.append(replace(alert, since=since))
    return [replace(alert, new=alert.since == tonight) for alert in alerts]


def _cleared(before: list[Alert], found: list[Alert], watched: Watch) -> list[Alert]:
    oldest = str(watched.dates.tail(watched.span // 2 + 1)[0])
    standing = [(alert.kind, alert.node, alert.since) for alert in found]
    return [old for old in before if old.last_seen >= oldest and (old.kind, old.node, old.since) not in standing]
