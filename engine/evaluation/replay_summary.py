"""What a replay found."""

import datetime as dt
from collections import Counter
from dataclasses import asdict, dataclass

import numpy as np
import polars as pl

from engine.evaluation.replay_player import COSTS, MEASURES
from engine.evaluation.replay_policies import OURS, OWN_SHIPMENTS, policies_of
from engine.evaluation.replay_rounds import Script
from engine.evaluation.replay_rules import RULES
from engine.panel.arrays import Floats

NOTES = {
    "series_without_costs": "{:,} series have no costs, so their target stands in for them.",
    "periods_out_of_stock": "In {:,} periods a series was out of stock: its sales count as its demand.",
}


@dataclass(frozen=True)
class Replay:
    summary: pl.DataFrame
    """A row per `policy`: "shelfcast", "periods_of_cover", "safety_stock" and "mean", and "current" with actual orders.

    A network adds the best tunings of "usual_practice", which is simple rules throughout, and of "own_shipments".
    `cost` is the sum of the four other costs. `demand`, `lost_units`, `wasted_units` and `mean_stock` are in units.
    `fill_rate` is the share of demand met from stock, and `turns` a year's sales over the mean stock.
    `saving` is what Shelfcast saves against the row's policy, and `saving_share` that over the row's cost.
    """
    by_quantile: pl.DataFrame
    """The same columns for Shelfcast's policy at a fixed service level, with `quantile` in place of `policy`."""
    by_tuning: pl.DataFrame
    """The same for each rule at each setting of the `stores` and the `warehouses`."""
    at_equal_service: pl.DataFrame
    """By `policy`: the `mean_stock` and `cost` at Shelfcast's fill rate, the share of `stock_saved`, and the `saving`.

    They are read off the rule's leanest tunings, and are null if none of its tunings reaches that fill rate.
    """
    by_period: pl.DataFrame
    """`policy`, `date`, `cost`, `lost_units` and `stock`, for the policies of the summary."""
    origins: list[dt.date]
    """The periods after which orders were placed."""
    series: int
    """How many there are."""
    in_money: bool
    """False if some series have no costs. They count 1 for a unit held, and what their target implies for one short."""
    headline: str
    """What was saved, and over what time."""
    notes: list[str]
    """What to bear in mind when reading the costs, in sentences."""
    counts: Counter[str]
    """Repairs and fallbacks, by name."""


def summarise(script: Script, totals: Floats, counts: Counter[str], notes: list[str]) -> Replay:
    """`totals` is `(policies, periods, measures)`."""
    timeline, counted = script.dataset.timeline, np.flatnonzero(totals[0, :, MEASURES.index("series")])
    periods = pl.DataFrame(totals[:, counted].reshape(-1, len(MEASURES)), list(MEASURES), orient="row").with_columns(
        row=np.repeat(np.arange(len(totals)), len(counted)),
        date=timeline.dates.gather(np.tile(script.firsts[0] + counted, len(totals))),
        cost=pl.sum_horizontal(COSTS),
    )
    sold, saving = pl.col("demand") - pl.col("lost_units"), pl.col("cost") - pl.col("cost").first()
    sums = periods.group_by("row").agg(pl.col("cost", *MEASURES).sum()).sort("row")
    figures = sums.select(
        *("row", "cost", *COSTS, "demand", "lost_units", "wasted_units"),
        fill_rate=sold / pl.col("demand"),
        mean_stock=pl.col("stock") / len(counted),
        turns=pl.when(pl.col("stock") > 0).then(sold * timeline.calendar.periods_in_year / pl.col("stock")),
        saving=saving,
        saving_share=pl.when(pl.col("cost") > 0).then(saving / pl.col("cost")),
    ).fill_nan(None)
    settings = pl.DataFrame(
        map(asdict, policies_of(script)), {"name": pl.String, "stores": pl.Float64, "warehouses": pl.Float64}
    )
    table = settings.rename({"name": "policy"}).hstack(figures)
    untuned, ours = pl.col("stores").is_null() & pl.col("warehouses").is_null(), pl.col("policy") == OURS
    tuned, summary = table.filter(~untuned & ~ours), table.filter(untuned)
    if script.chain.sources:
        best = tuned.sort("cost", maintain_order=True)
        usual = best.filter(pl.col("policy").is_in(RULES)).head(1).with_columns(policy=pl.lit("usual_practice"))
        summary = pl.concat([summary, usual, best.filter(policy=OWN_SHIPMENTS).head(1)])
    by_period = summary.select("row", "policy").join(periods, on="row", maintain_order="left_right")
    span = f"{len(counted):,} {timeline.noun}s, from {periods['date'].min()!s} to {periods['date'].max()!s}"
    return Replay(
        summary=summary.drop("row", "stores", "warehouses"),
        by_quantile=table.filter(ours & ~untuned).drop("row", "policy", "warehouses").rename({"stores": "quantile"}),
        by_tuning=tuned.drop("row"),
        at_equal_service=_at_equal_service(tuned, table.row(0, named=True)),
        by_period=by_period.select("policy", "date", "cost", "lost_units", "stock"),
        origins=[timeline.dates[first - 1] for first in script.firsts],
        series=script.dataset.series,
        in_money=not counts["series_without_costs"],
        headline=_headline(table, span, not counts["series_without_costs"]),
        notes=[*notes, *(note.format(counts[name]) for name, note in NOTES.items() if counts[name])],
        counts=+counts,
    )


def _at_equal_service(tuned: pl.DataFrame, ours: dict) -> pl.DataFrame:
    rows = []
    for (policy,), tunings in tuned.drop_nulls("fill_rate").partition_by("policy", as_dict=True).items():
        best_so_far = pl.col("fill_rate") > pl.col("fill_rate").cum_max().shift(fill_value=-1)
        lean = tunings.sort("mean_stock").filter(best_so_far)
        rows.append(
            (
                policy,
                *(
                    np.interp(ours["fill_rate"], lean["fill_rate"], lean[name], right=np.nan)
                    for name in ("mean_stock", "cost")
                ),
            )
        )
    table = pl.DataFrame(rows, {"policy": pl.String, "mean_stock": pl.Float64, "cost": pl.Float64}, orient="row")
    return table.with_columns(
        stock_saved=1 - ours["mean_stock"] / pl.col("mean_stock"), saving=pl.col("cost") - ours["cost"]
    ).fill_nan(None)


def _headline(table: pl.DataFrame, span: str, in_money: bool) -> str:
    rivals = {
        "the best tuning of a simple rule": table.filter(pl.col("policy").is_in(RULES)),
        "the actual orders": table.filter(policy="current"),
    }
    clauses = []
    for name, rows in rivals.items():
        for saving, share in rows.sort("cost").head(1)["saving", "saving_share"].rows():
            clauses.append(
                f"{abs(saving):,.0f} ({abs(share or 0):.1%}) {'less' if saving >= 0 else 'more'} than {name}"
            )
    return f"Over {span}, Shelfcast's orders cost {' and '.join(clauses)}{'' if in_money else ', in relative units'}."
