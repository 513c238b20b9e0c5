"""The lists by which planners find a node: the groups under another, and every id of the run."""

from collections.abc import Mapping

import polars as pl

from engine.report.digest import shared_value
from engine.report.planning.listing import Field, Listing
from engine.report.planning.listings import id_fields
from engine.report.planning.night import OpenNight
from engine.report.words import about, amount, count_of, exactly, plain

_GROUP_FIGURES = (Field("series", "Series", exactly), Field("_total", "Forecast", about, "forecast"))


def groups(night: OpenNight, node: Mapping[str, str], by: str) -> Listing:
    """The leaves of a node, summed by one key or attribute, with any other ids that each sum's leaves share."""
    digest, result = night.digest, night.result
    others = [name for name in result.ids if name not in (by, *node)]
    sums = [pl.col(name).cast(pl.Float64).sum() for name in ("_total", "_value", *["order"] * digest.has_orders)]
    leaves = night.lines().head(digest.leaves.height).lazy().filter(night.matching(node))
    shared = (shared_value(digest.aliases[name]) for name in others)
    frame = leaves.group_by(digest.aliases[by]).agg(*sums, *shared, series=pl.len()).sort(digest.aliases[by]).collect()
    fields = [
        *id_fields(night, frame, [by]),
        *_GROUP_FIGURES,
        *([Field("_value", "Value", amount, "forecast_value")] if digest.money == "value" else []),
        *([Field("order", "Order", exactly)] if digest.has_orders else []),
        *id_fields(night, frame, [name for name in others if not frame[digest.aliases[name]].has_nulls()]),
    ]

    def totals(rows: pl.LazyFrame) -> str:
        count, series, units = rows.select(pl.len(), pl.sum("series", "_total")).collect().row(0)
        return f"{count_of(count, 'row')} · {series:,} series · forecast {about(units)} units"

    return Listing(f"By {by}", frame, fields, {"_value": True}, totals, [digest.aliases[by]], ["series", "_total"])


def every_id(night: OpenNight) -> Listing:
    """Each value of each key and attribute, so that a search finds any product, store or group."""

    def of(name: str, alias: str) -> pl.LazyFrame:
        others = [other for other in night.digest.aliases.values() if other != alias]
        groups = (
            night.digest.leaves.lazy()
            .group_by(alias)
            .agg(pl.sum("_total", "_value"), *map(shared_value, others), series=pl.len())
        )
        within = pl.concat_str(pl.lit(None, pl.String), *others, separator=" · ", ignore_nulls=True)
        return groups.select(
            "series", "_total", "_value", name=pl.col(alias).cast(pl.String), kind=pl.lit(name), within=within
        )

    frame = night.fixed(
        "ids", lambda: pl.concat(of(*id_).collect() for id_ in night.digest.aliases.items()).sort("kind", "name")
    )
    fields = [
        Field("name", "Name"),
        Field("kind", "Kind", plain),
        Field("within", "Also", name="also"),
        *_GROUP_FIGURES,
    ]
    return Listing(
        "Find",
        frame,
        fields,
        {"_value": True},
        lambda rows: f"{rows.select(pl.len()).collect().item():,} found",
        ["name"],
        ["kind", "_total"],
    )
