"""Checks of the sales and the prices against their own history."""

from collections.abc import Iterator

import numpy as np
import polars as pl
from polars import col

from engine.pipeline.gate.night import DraftNight, Fault
from engine.pipeline.gate.tuning import SETTINGS


def most(some: str, of: str) -> pl.Expr:
    return (col(some) >= SETTINGS.fewest_series) & (col(some) > SETTINGS.majority * col(of))


def _earlier(column: pl.Expr) -> pl.Expr:
    return column.filter(~col("new") & (col("selling") > 0))


def sales_in_another_unit(night: DraftNight) -> Iterator[Fault]:
    """Most series are far outside their own range, or the quantities have changed in kind."""
    signs = [
        (most("above", "selling"), pl.format("{} sold far more than ever before", col("above").cast(int))),
        (most("below", "selling"), pl.format("{} sold far less than in any recent sale", col("below").cast(int))),
    ]
    if not night.dataset.accounting["units"]["estimated_for_empty_days"]:
        was_whole = (_earlier(col("fractions")).max() == 0) & (_earlier(col("selling")).sum() > 2 * col("selling"))
        words = pl.format("{} sold fractions, which none did before", col("fractions").cast(int))
        signs.append((most("fractions", "selling") & was_whole.over("outlet"), words))
    copies = SETTINGS.copy_factors if night.dataset.counts["duplicate_rows_summed"] else ()
    for factor in (*reversed(SETTINGS.pack_factors), *copies):
        share = col(f"multiples_of_{factor}") / col("selling")
        chance = _earlier(share).max().clip(1 / factor).over("outlet") ** col("selling")
        signs.append(((share == 1) & (chance < SETTINGS.coincidence), pl.lit(f"all sold multiples of {factor}")))
    sign = pl.coalesce(pl.when(found).then(words) for found, words in signs)
    rows = night.evidence.sales.with_columns(sign=sign, usual=_earlier(col("units")).median().over("outlet"))
    yield from night.faults(
        "sales_unit",
        rows.filter("new").drop_nulls(["sign", "usual"]),
        lambda row: (
            f"the sales of {row['date']} add up to {row['units']:,.0f}, against a usual {row['usual']:,.0f}. Of the "
            f"{row['selling']:,.0f} series that sold, {row['sign']}. Check their unit, and that no row came twice."
        ),
    )


def prices_in_another_unit(night: DraftNight) -> Iterator[Fault]:
    for side, words in (("dearer", "above"), ("cheaper", "below")):
        yield from night.faults(
            f"prices_{words}_range",
            night.evidence.outlets.filter(most(side, "priced")).with_columns(odd=side, side=pl.lit(words)),
            lambda row: (
                f"{row['odd']:,.0f} of {row['priced']:,.0f} series have a new or planned price far {row['side']} any "
                "that they had before. Check the unit and the currency of the prices."
            ),
        )


def rows_sent_twice(night: DraftNight) -> Iterator[Fault]:
    """Files of two channels, such as web and shop, share series and dates all along, with other quantities."""
    dataset, overlaps = night.dataset, night.dataset.overlaps
    sums = pl.col("rows", "equal_rows").sum(), col("date").min().alias("first"), col("date").max().alias("last")
    pairs = overlaps.filter(col("units") > 0).group_by("table", "file", "other_file", maintain_order=True).agg(*sums)
    sales = overlaps.filter(table="sales")
    periods = (dataset.timeline.starts.search_sorted(sales["date"], "right").to_numpy().astype(int) - 1).clip(0)
    shared = np.bincount(periods, sales["rows"], dataset.timeline.history)
    routine = np.count_nonzero(shared) > SETTINGS.majority * np.count_nonzero(dataset.rows_by_period)
    is_sales, equal = col("table") == "sales", col("equal_rows") / col("rows")
    # Slow sellers often sell the same in both channels.
    alike = equal == 1 if routine else equal >= SETTINGS.repeated_share
    copies = pairs.filter(pl.when(is_sales).then(alike).otherwise(equal > SETTINGS.majority))
    copies = copies.filter(col("equal_rows") >= SETTINGS.fewest_series * (4 if routine else 1))
    mend = "They were added up. Remove the file that is a copy."
    for pair in copies.iter_rows(named=True):
        dates = f"{pair['first']}" + (f" to {pair['last']}" if pair["last"] != pair["first"] else "")
        words = f"{pair['file']} repeats {pair['equal_rows']:,} rows of {pair['other_file']}, dated {dates}. {mend}"
        yield Fault("sent_twice", f"sent_twice: {pair['file']}, {pair['other_file']}", words)
    # A file that corrects another has much of a period's rows. A few lines that came late have not.
    if copies.is_empty() and not routine and (shared > SETTINGS.lost_share * dataset.rows_by_period).any():
        for pair in pairs.filter(is_sales, col("rows") >= SETTINGS.fewest_series).top_k(1, by="rows").to_dicts():
            words = (
                f"{pair['file']} and {pair['other_file']} both have {pair['rows']:,} rows for the same series and "
                f"dates, up to {pair['last']}. They were added up. If one corrects the other, remove the older."
            )
            yield Fault("sent_twice", "sent_twice: corrected", words)
