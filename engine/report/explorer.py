"""The drill-down: each picked node's history, forecast, scenarios and steps, as compact JSON."""

import numpy as np
import polars as pl

from engine.forecasting.distribution import quantiles
from engine.forecasting.distribution.demand import Demand
from engine.panel.arrays import Floats, Ints
from engine.report import figures
from engine.report.digest import Digest
from engine.report.explain import ORDER_STEP_NAMES, sum_order_steps
from engine.report.page import Card, Chapter, Explorer
from engine.report.picks import pick_nodes
from engine.report.words import STEP_NAMES, count_of, day
from engine.results import STEPS, Result

MOST_NUMBERS = 400_000
"""About 2 MB of the page."""
SCENARIOS = (0.1, 0.9, 0.99)
"""Conservative, optimistic and stress. The expected scenario is the mean."""


def explorer(result: Result, digest: Digest, named: dict[int, list[str]]) -> Chapter:
    """`named` has the rows of leaves that the page mentions elsewhere, with what it says of them."""
    starts, spans = _spans(result)
    numbers = result.timeline.calendar.kept_history + 5 * result.horizon + 4 * len(spans) + 20
    picked = pick_nodes(result, digest, list(named), MOST_NUMBERS // numbers)
    shown = result.nodes.drop("_shown", "_later_mean", "_later_sd", strict=False)
    wanted = shown.with_row_index("_row").filter(pl.col("_row").is_in(picked["row"].implode()))
    nodes = wanted.collect(engine="streaming")
    is_leaf = nodes["level"] == result.leaf_level
    # Apart, since `Result.demand` can skip most rows when it is asked for leaves alone.
    parts = [_curves(result, part, starts) for part in (nodes.filter(~is_leaf), nodes.filter(is_leaf)) if part.height]
    ids = pl.concat_list(pl.exclude("row", "series").cast(pl.String))
    table = picked.select("row", "series", ids=ids).join(pl.concat(parts), on="row")
    if digest.has_orders:
        table = table.join(_orders(result, digest, picked["row"]), on="row", how="left")

    levels = result.levels
    shared = {
        "columns": result.ids,
        "levels": [
            {"name": name, "nodes": level["nodes"], "columns": [result.ids.index(c) for c in level["columns"]]}
            for name, level in levels.items()
        ],
        "series": result.manifest["series"],
        "causes": named,
        "spans": spans,
        "money": digest.money,
        "horizon": count_of(result.horizon, result.timeline.noun),
        "fan": figures.fan(result, [nodes["_history"][0], *[[]] * 5]),
        "steps": figures.waterfall({STEP_NAMES[step]: 0 for step in STEPS}, "Forecast"),
        "order_steps": figures.waterfall(dict.fromkeys(ORDER_STEP_NAMES.values(), 0), "Order"),
    }
    every = sum(level["nodes"] for level in levels.values())
    note = f"This page holds {table.height:,} of {every:,} series and totals. “shelfcast serve” has them all."
    body = Explorer(shared, table.sort("value", "ids", descending=[True, False]).write_json())
    return Chapter("Forecast", [Card("", body, wide=True)], note if table.height < every else "")


def _orders(result: Result, digest: Digest, rows: pl.Series) -> pl.DataFrame:
    """Of those `rows` that are leaves."""
    wanted = digest.leaves.filter(pl.col("row").is_in(rows.implode())).select("row", "_line")
    orders = result.orders.drop(pl.selectors.by_name(*result.keys)).with_row_index("_line")
    lines = (
        orders.filter(pl.col("_line").is_in(wanted["_line"].implode()))
        .collect(engine="streaming")
        .join(wanted, "_line")
    )
    steps = lines.group_by("row").agg(**sum_order_steps(lines.lazy()))
    steps = steps.select("row", order_steps=pl.concat_list(pl.col(list(ORDER_STEP_NAMES)).round(2)))
    return lines.select("row", "order", "on_hand", "on_order").join(steps, on="row")


def _spans(result: Result) -> tuple[Ints, list[str]]:
    """The first period of each scenario's span, and the names of the spans and of the whole horizon."""
    future, calendar = result.timeline.future[: result.horizon], result.timeline.calendar
    starts = future.dt.truncate("1w").is_first_distinct().arg_true().to_numpy()
    names = [f"{date:%b %Y}" if calendar.days > 7 else f"Week of {day(date)}" for date in future.gather(starts)]
    if calendar.week > 1:
        lengths = np.diff(starts, append=result.horizon).tolist()
        names = [
            name + (f" ({count_of(days, 'day')})" if days < calendar.week else "")
            for name, days in zip(names, lengths, strict=True)
        ]
    return starts, [*names, f"All {count_of(result.horizon, result.timeline.noun)}"]


def _curves(result: Result, nodes: pl.DataFrame, starts: Ints) -> pl.DataFrame:
    demand = result.demand(nodes)
    scenarios = np.hstack([_scenarios(demand.totals(runs)) for runs in (starts, starts[:1])])
    return nodes.select("level", row="_row", total="_total", value="_value").with_columns(
        history=_rounded(nodes["_history"].to_numpy()),
        future=_rounded(np.stack([demand.mean, *quantiles(demand, figures.BANDS)], axis=1)),
        scenarios=_rounded(scenarios),
        steps=_rounded(nodes[[f"_{step}" for step in STEPS]].to_numpy(), 6),
    )


def _scenarios(totals: Demand) -> Floats:
    """`(nodes, spans, 4)`"""
    conservative, optimistic, stress = quantiles(totals, SCENARIOS)
    return np.stack([conservative, totals.mean, optimistic, stress], axis=2)


def _rounded(values: Floats, digits: int = 4) -> pl.Series:
    return pl.Series(values.ravel(), dtype=pl.Float32).round_sig_figs(digits).reshape(values.shape)
