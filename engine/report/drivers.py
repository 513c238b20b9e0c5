"""What moves the total forecast: its trend, its components by date, and the inputs that matter."""

import polars as pl

from engine.report import figures
from engine.report.page import Card, Chapter, Chart, table_of
from engine.report.words import STEP_NAMES, change, count_of
from engine.results import STEPS, Result


def drivers(result: Result) -> Chapter:
    cards = []
    if (table := result.table("components")) is not None:
        components = table.collect()
        cards.append(_trend(result, components))
        if effects := {
            STEP_NAMES[step]: components[step] for step in STEPS[1:] if components[step].abs().sum() > 0.005
        }:
            note = "Units that each adds to the base rate, or takes from it, over all series."
            cards.append(Card("Season and drivers", Chart(figures.stacked(components["date"], effects)), note))
    if (importance := result.table("importance")) is not None and (inputs := importance.collect()).height:
        increase = pl.col("error_increase").clip(0)
        inputs = inputs.with_columns(bar=(increase / increase.max()).fill_nan(0))
        rows = table_of(inputs, {"input": ("Input", str), "error_increase": ("Squared error when shuffled", change)})
        note = "How much worse a past forecast gets when one input is shuffled (permutation importance), on a sample."
        cards.append(Card("What drives demand", rows, note, wide=len(cards) == 2))
    return Chapter("Drivers", cards)


def _trend(result: Result, components: pl.DataFrame) -> Card:
    timeline, window = result.timeline, result.timeline.calendar.trend_window
    future = components.select("date", "base", units=pl.sum_horizontal(STEPS))
    series = future
    if [] in result.aggregate_levels:
        total = result.nodes.filter(pl.col("level") == "total").select("_history").collect().item()
        past = pl.DataFrame({"date": timeline.dates[: timeline.history].tail(len(total)), "units": total})
        series = pl.concat([past, future], how="diagonal_relaxed")
    trend = series["units"].rolling_mean(window, min_samples=window if series.height > 2 * window else 1)
    figure = figures.lines(series["date"], {"Trend": trend, "Base rate": series["base"]})
    span = count_of(window, timeline.noun)
    return Card("Trend", Chart(figure), f"The average over {span} of all sales, and then of the forecast.")
