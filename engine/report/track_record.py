"""How earlier runs' forecasts did against the sales that have since arrived."""

import polars as pl

from engine.report import figures
from engine.report.accuracy import COUNT_COLUMN, COVERAGE_COLUMNS, ERROR
from engine.report.page import Card, Chapter, Chart, Columns, Notes, Tabs, table_of
from engine.report.words import about, change, count_of, day, percent
from engine.results import Result

_COLUMNS: Columns = {
    "level": ("Level", str),
    "wape": (ERROR, percent),
    "bias": ("Bias", change),
    **COVERAGE_COLUMNS,
    **COUNT_COLUMN,
}


def track_record(result: Result) -> Chapter:
    table = result.table("monitoring")
    sums = pl.DataFrame() if table is None else table.filter(pl.col("count") > 0).collect()
    if sums.is_empty():
        return Chapter("Track record", [])
    levels = {name: sums.filter(pl.col("level") == name) for name in result.levels if name in sums["level"]}
    by_level = pl.concat(_scores(rows, "level") for rows in levels.values())

    def charts(by: str, **axis: str) -> Tabs:
        scores = {name: _scores(levels[name], by) for name in reversed(levels)}
        return Tabs({name: _chart(rows, by, **axis) for name, rows in scores.items()})

    ahead = f"{result.timeline.noun.capitalize()}s ahead"
    cards = [
        Card("By level", table_of(by_level, _COLUMNS), wide=True),
        Card("By date of sale", charts("date")),
        Card("By horizon", charts("step", x_title=ahead, x_format="d")),
    ]
    cards += _beside_the_current_system(result)
    finest = [*levels.values()][-1]
    count, after, before = finest.select(pl.col("overridden", "overridden_error", "statistical_error").sum()).row(0)
    if count:
        verdict = (
            f"On {count:,.0f} forecasts, the error was {about(after)} units with overrides and {about(before)} without."
        )
        cards.append(Card("Did overrides help?", Notes([verdict]), wide=True))
    runs = count_of(sums["origin"].n_unique(), "earlier forecast")
    note = f"{runs} of a sample of each level, scored against the sales since {day(sums['date'].sort()[0])}."
    return Chapter("Track record", cards, note)


def _beside_the_current_system(result: Result) -> list[Card]:
    table = result.table("comparison")
    sums = None if table is None else table.select(pl.selectors.numeric().sum()).collect()
    if sums is None or not sums["actual"].item():
        return []
    rows = pl.concat(
        sums.select(
            "count",
            level=pl.lit(name),
            wape=pl.col(f"{of}absolute_error") / pl.col("actual"),
            bias=pl.col(f"{of}error") / pl.col("actual"),
        )
        for name, of in (("Shelfcast", ""), ("Current system", "current_"))
    )
    return [Card("Beside the current system", table_of(rows, {**_COLUMNS, "level": ("Forecast", str)}), wide=True)]


def _scores(sums: pl.DataFrame, by: str) -> pl.DataFrame:
    def share(top: str, bottom: str) -> pl.Expr:
        return pl.when(pl.col(bottom).sum() > 0).then(pl.col(top).sum() / pl.col(bottom).sum())

    coverages = {f"coverage_{width}": share(f"inside_{width}", "count") for width in (80, 95)}
    errors = {"wape": share("absolute_error", "actual"), "bias": share("error", "actual")}
    return sums.group_by(by).agg(pl.sum("count"), **errors, **coverages).sort(by)


def _chart(scores: pl.DataFrame, by: str, **axis: str) -> Chart:
    return Chart(figures.lines(scores[by], {"Error": scores["wape"], "Bias": scores["bias"]}, y_format=".0%", **axis))
