"""A replay's page."""

from pathlib import Path
from typing import TYPE_CHECKING

import polars as pl

from engine.report import figures
from engine.report.page import Card, Chapter, Chart, Columns, Notes, Page, Tabs, Tile, table_of
from engine.report.words import about, count_of, day, exactly, percent, plain

if TYPE_CHECKING:
    from engine.evaluation.replay_summary import Replay

_PARTS = {"holding_cost": "Holding", "shortage_cost": "Shortage", "waste_cost": "Waste", "ordering_cost": "Ordering"}
_COSTS = {"cost": "Cost", **_PARTS}
_EQUAL_NOTE = "Each rule, tuned to Shelfcast's fill rate. A dash means that none of its tunings reached it."
_FIGURES: Columns = {
    **{column: (heading, exactly) for column, heading in _COSTS.items()},
    "lost_units": ("Units short", about),
    "fill_rate": ("Fill rate", percent),
    "mean_stock": ("Mean stock", about),
    "turns": ("Turns", about),
    "saving": ("Saving", exactly),
    "saving_share": ("Shelfcast saves", percent),
}


_AT_EQUAL_SERVICE: Columns = {
    "policy": ("Policy", plain),
    "mean_stock": ("Mean stock", about),
    "stock_saved": ("Shelfcast holds less by", percent),
    "cost": ("Cost", about),
    "saving": ("Saving", about),
}


def costs_that_add_up(table: pl.DataFrame) -> pl.DataFrame:
    """The parts are rounded to whole money, and the cost and the saving are made from those."""
    table = table.with_columns(pl.col(*_PARTS).round()).with_columns(cost=pl.sum_horizontal(*_PARTS))
    return (
        table.with_columns(saving=pl.col("cost") - pl.col("cost").first())
        if "policy" in table.columns
        else table.with_columns(pl.col("saving").round())
    )


def write_replay(replay: "Replay", path: str | Path) -> None:
    summary = costs_that_add_up(replay.summary)
    ours, rival = summary.row(0, named=True), summary[1:].sort("cost").row(0, named=True)
    tiles = [
        Tile(
            "Cost",
            exactly(ours["cost"]),
            "holding, shortage, waste and ordering" if replay.in_money else "in relative units",
        ),
        Tile(
            "Saving",
            exactly(rival["saving"]),
            f"{percent(rival['saving_share'])} against the best of the table, {plain(rival['policy']).lower()}",
        ),
        Tile("Fill rate", percent(ours["fill_rate"]), "of demand met from stock"),
        Tile("Turns", about(ours["turns"]), "a year"),
    ]
    policies = [
        Card(
            "Against simple rules",
            table_of(summary, {"policy": ("Policy", plain), **_FIGURES}),
            replay.headline,
            wide=True,
        ),
        Card("At equal service", table_of(replay.at_equal_service, _AT_EQUAL_SERVICE), _EQUAL_NOTE, wide=True),
        Card("Over time", _over_time(replay.by_period), wide=True),
    ]
    notes = [Card("Worth knowing", Notes(replay.notes), wide=True)] if replay.notes else []
    Page(
        title="Replay of the ordering policy",
        subtitle=f"{replay.series:,} series and {count_of(len(replay.origins), 'order round')}, "
        f"from {day(replay.origins[0])} to {day(replay.origins[-1])}.",
        tiles=tiles,
        sections=[
            Chapter("Policies", policies),
            _service_levels(replay.by_quantile, ours["cost"]),
            Chapter("Notes", notes),
        ],
    ).write(path)


def _over_time(by_period: pl.DataFrame) -> Tabs:
    running = by_period.sort("date", maintain_order=True).with_columns(
        pl.col("cost", "lost_units").cum_sum().over("policy")
    )
    panes = {}
    for column, name in {"cost": "Cost so far", "lost_units": "Units short so far", "stock": "Stock"}.items():
        wide = running.pivot("policy", index="date", values=column)
        panes[name] = Chart(figures.lines(wide["date"], {plain(policy.name): policy for policy in wide.drop("date")}))
    return Tabs(panes)


def _service_levels(table: pl.DataFrame, own_cost: float) -> Chapter:
    if table.is_empty():
        return Chapter("Service levels", [])
    costs = {name: table[column] for column, name in _COSTS.items() if column == "cost" or table[column].sum()}
    series: dict[str, figures.Values] = {**costs, "The job's own policy": [own_cost] * table.height}
    figure = figures.lines(table["quantile"], series, x_title="Quantile of demand ordered up to", x_format=".0%")
    note = "The same forecasts, with one service level for every series in place of the job's own settings."
    cards = [
        Card("Cost against quantile", Chart(figure), wide=True),
        Card(
            "By quantile",
            table_of(costs_that_add_up(table), {"quantile": ("Quantile", percent), **_FIGURES}),
            wide=True,
        ),
    ]
    return Chapter("Service levels", cards, note)
