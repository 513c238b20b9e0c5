"""Counts of what was repaired or found wanting, with a few examples of each."""

from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import SupportsInt

import numpy as np
import polars as pl

from engine.data.ingest.ids import describe
from engine.panel.arrays import Ints

EXAMPLES = 3
WORDING = {
    "files_skipped": "Files in a table's folder that are empty or not tables, skipped",
    "identical_files_set_aside": "Files that repeat another byte for byte, set aside",
    "rows_in_several_files": "Rows whose series and date are also in another file, which were summed",
    "code_pages_chosen": "Files that are not Unicode, read in their likeliest code page unless data.encoding is set",
    "ids_respelled": "Series whose ids another table spells differently, matched to the sales",
    "ids_changed_in_sales": "Series that begin where another ends whose ids differ only in spelling, kept apart",
    "empty_rows_skipped": "Empty lines, skipped",
    "repeated_headers_skipped": "Repeated header lines, skipped",
    "footer_rows_skipped": "Totals and notes at the end of a file, skipped",
    "rows_outside_calendar": "Rows for a week or month that the calendar table lacks, left out",
    "rows_after_as_of": "Sales rows after the as-of date, whose units were not used",
    "duplicate_rows_summed": "Sales rows that repeat a series and date, which were summed",
    "return_rows": "Negative rows (returns), netted against the sales of their period",
    "credits_netted": "Large credits, netted against the earlier sale that they reverse",
    "periods_corrected": "Periods that data.corrections gives a value or leaves out",
    "unmatched_planner_rows": "Rows of a plan or of data.corrections that name no series",
    "empty_targets": "Rows with an empty target, taken as unobserved",
    "missing_rows_taken_as_zero": "Gaps with no row, taken as no sale",
    "missing_rows_unobserved": "Gaps with no row, taken as unobserved",
    "sales_rows_without_id": 'Sales rows with an empty id, kept under "unknown"',
    "table_rows_without_id": "Rows of other tables with an empty id, which joined nothing",
    "duplicate_table_values": "Values that other tables repeat, used once",
    "unmatched_ids": "Series missing from a table that describes them",
    "unknown_attributes": 'Attribute values that no table gives, put under "unknown"',
    "new_series": "Series with no history",
    "series_only_in_inventory": "Series known only from the inventory, taken as new",
    "sales_outside_lifecycle": "Periods with sales while delisted or closed, set aside",
    "prices_not_positive": "Prices of zero or less, ignored",
    "implausible_past_prices": "Past prices far from the regular one that did not move sales, ignored",
    "mistyped_planned_prices": "Series with a planned price far from any that they had, given the regular price",
    "prices_carried_forward": "Past periods with no price, given the last known one",
    "future_prices_carried_forward": "Future periods with no price, given the last known one",
    "series_without_price": "Series with no price at all",
    "missing_driver_values": "Past driver values missing, taken as none, or as unknown if numeric",
    "driver_values_inferred": "Periods with no sales row, given the driver value of the nearest row",
    "missing_future_driver_values": "Future driver values missing, taken as none, or as unknown if numeric",
    "missing_in_stock_values": "Periods with no in-stock value, taken as in stock",
    "conflicting_inventory_rows": "Series whose rows of the inventory disagree, given their highest stock",
    "invalid_inventory_terms": "Terms in the inventory that are out of range, left empty",
    "incomplete_open_orders": "Open orders with no date or no quantity, left out",
    "partial_periods": "First or last periods that the rows cover only in part, set aside",
    "chain_closures": "Periods in which the whole chain sold almost nothing, set aside",
    "missing_feeds": "Periods in which one store sold almost nothing, set aside",
    "yearly_closures_ahead": "Future dates on which the chain has closed every year, forecast as zero",
    "half_loaded_periods": "Last periods that look half loaded, set aside",
}


@dataclass
class Findings:
    counts: Counter[str] = field(default_factory=Counter)
    examples: dict[str, list[str]] = field(default_factory=dict)

    def add(self, name: str, count: SupportsInt, examples: Sequence[str] = ()) -> None:
        if count:
            self.counts[name] += int(count)
            self.examples[name] = sorted({*self.examples.get(name, ()), *examples})[:EXAMPLES]

    def add_series(self, name: str, counts: Ints, ids: pl.DataFrame, where: str = "") -> None:
        """`counts` is `(series,)`, and `ids` has their keys."""
        examples = [describe(ids, row, ids.columns) + where for row in np.flatnonzero(counts)[:EXAMPLES]]
        self.add(name, counts.sum(), examples)

    def update(self, other: "Findings") -> None:
        for name, count in other.counts.items():
            self.add(name, count, other.examples[name])

    def sentence(self, name: str) -> str:
        examples = f" For example: {'; '.join(self.examples[name])}." if self.examples.get(name) else ""
        return f"{WORDING.get(name, name)}: {self.counts[name]:,}.{examples}"
