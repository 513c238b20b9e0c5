"""A backtest's page."""

from pathlib import Path
from typing import TYPE_CHECKING

import polars as pl

from engine.panel.calendar import CALENDARS
from engine.report import figures
from engine.report.accuracy import COUNT_COLUMN, COVERAGE_COLUMNS, COVERAGES, ERROR, MEASURES, OURS, error_tile
from engine.report.page import Card, Chapter, Chart, Columns, Notes, Page, Tabs, Tile, table_of
from engine.report.words import MISSING, about, change, count_of, day, percent, plain

if TYPE_CHECKING:
    from engine.evaluation.backtest_result import Backtest


def _score(number: float | None) -> str:
    return MISSING if number is None else f"{number:z,.3f}"


_METRICS: Columns = {
    "wape": (ERROR, percent),
    "bias": ("Bias", change),
    "mae": ("MAE", about),
    "rmse": ("RMSE", about),
    **{name: (name.upper(), _score) for name in ("mase", "wrmsse", "wspl")},
    **COVERAGE_COLUMNS,
    **COUNT_COLUMN,
}
_RULES = ("naive", "seasonal_naive", "moving_average")
_MODELS: Columns = {"model": ("Model", plain), **_METRICS}


def write_backtest(backtest: "Backtest", path: str | Path) -> None:
    ours, period = pl.col("model") == OURS, CALENDARS[backtest.frequency].noun
    leaves = next(iter(_levels(backtest.by_level).values()))
    scores = leaves.filter(ours).row(0, named=True)
    best = leaves.filter(pl.col("model").is_in(_RULES)).select(pl.min("wape")).item()
    gain = 1 - scores["wape"] / best if best and scores["wape"] is not None else None
    tiles = [
        error_tile(scores["wape"], best, int(scores["count"]), period),
        Tile("Gain", percent(gain), "of the best simple rule's error is saved"),
        Tile("Bias", change(scores["bias"]), "above zero is too high"),
        Tile(COVERAGES["coverage_80"], percent(scores["coverage_80"]), "of outcomes"),
    ]
    by_model = {level: table_of(rows, _MODELS) for level, rows in _levels(backtest.by_level).items()}
    by_class = {
        level: table_of(rows, {"demand_class": ("Kind of demand", plain), **_METRICS})
        for level, rows in _levels(backtest.by_class.filter(ours)).items()
    }
    by_level = table_of(backtest.by_level.filter(ours), {"level": ("Level", str), **_METRICS})
    overall = [
        Card("Models", Tabs(by_model | {"Mean over levels": table_of(backtest.summary, _MODELS)}), MEASURES, wide=True),
        Card("Is the difference more than noise?", Notes(backtest.verdicts()), wide=True),
        Card("The forecast by level", by_level, wide=True),
        Card("The forecast by kind of demand", Tabs(by_class), wide=True),
    ]
    ahead = {"x_title": f"{period.capitalize()}s ahead", "x_format": "d"}
    over_time = [
        Card("Error by horizon", _charts(backtest.by_horizon, "step", "wape", **ahead)),
        Card("Error by origin", _charts(backtest.by_fold, "origin", "wape")),
        Card("Bias by horizon", _charts(backtest.by_horizon, "step", "bias", **ahead)),
        Card("Inside the 80% range, by horizon", _charts(backtest.by_horizon, "step", "coverage_80", **ahead)),
    ]
    notes = [Card("Worth knowing", Notes(backtest.notes))] if backtest.notes else []
    Page(
        title="Backtest",
        subtitle=f"{backtest.series:,} {backtest.frequency} series, forecast "
        f"{count_of(backtest.horizon, period)} ahead from {count_of(len(backtest.origins), 'origin')}, "
        f"the last on {day(max(backtest.origins))}.",
        tiles=tiles,
        sections=[Chapter("Accuracy", overall), Chapter("Over time", over_time), Chapter("Notes", notes)],
    ).write(path)


def _levels(table: pl.DataFrame) -> dict[str, pl.DataFrame]:
    """The leaves come first."""
    return {level: rows for (level,), rows in reversed(table.partition_by("level", as_dict=True).items())}


def _charts(table: pl.DataFrame, x: str, metric: str, **axis: str) -> Tabs:
    """For each level, a line for each model that has the metric."""
    panes = {}
    for level, rows in _levels(table.drop_nulls(metric)).items():
        wide = rows.pivot("model", index=x, values=metric).sort(x)
        series = {plain(model.name): model for model in wide.drop(x)}
        panes[level] = Chart(figures.lines(wide[x], series, y_format=".0%", **axis))
    return Tabs(panes)
