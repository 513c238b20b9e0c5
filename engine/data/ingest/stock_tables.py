"""A shard's rows of the inventory and of the open orders."""

from collections.abc import Sequence

import numpy as np
import polars as pl
from pydantic import ValidationError

from engine.data.ingest.findings import EXAMPLES, Findings
from engine.data.ingest.ids import describe, distinct, find, matches
from engine.data.ingest.periods import Periods
from engine.data.ingest.series import ShardTable
from engine.job.stock import DAY_TERMS, FAULT, INVENTORY_COLUMNS, ZERO_IS_EMPTY, Terms, Where
from engine.panel.arrays import Flags


def inventory(table: ShardTable, keys: Sequence[str], findings: Findings) -> pl.DataFrame:
    """A row per series that the table has, sorted by keys. Of rows that disagree, see `_agreed`."""
    layout = table.layout
    rows = distinct([table.rows.frame()], [*keys, *layout.values])
    findings.add("duplicate_table_values", len(table.rows.day) - rows.height, [layout.name])
    series = find(rows, table.groups.ids, keys)
    if (clashing := np.flatnonzero(np.bincount(series[series >= 0]) > 1)).size:
        examples = [describe(table.groups.ids, group, keys) for group in clashing[:EXAMPLES]]
        findings.add("conflicting_inventory_rows", len(clashing), examples)
        rows = _agreed(rows, keys)
    for name in (name for name in INVENTORY_COLUMNS if name in layout.values):
        if (wrong := out_of_range(rows[name])).any():
            findings.add_series("invalid_inventory_terms", wrong, rows[list(keys)], f' in "{name}"')
            marks = rows.get_column(
                FAULT, default=pl.repeat(None, rows.height, dtype=pl.String, eager=True).alias(FAULT)
            )
            rows = rows.with_columns(
                rows[name].set(pl.Series(wrong), None), marks.set(pl.Series(wrong), "invalid_term")
            )
    return rows


def out_of_range(term: pl.Series) -> Flags:
    """The cells of a term's column that the job's setting of that name would refuse."""
    if term.name in DAY_TERMS:
        texts = term.cast(pl.String).str.strip_chars()
        return (
            texts.is_in([text for text in filter(None, texts.unique()) if not _is_valid(term.name, text)])
            .fill_null(False)
            .to_numpy()
        )
    values, field = term.cast(pl.Float64).to_numpy(), Terms.model_fields[term.name]
    valid = np.isfinite(values) & ((values == np.floor(values)) | (field.annotation not in (int, int | None)))
    for bound in field.metadata:
        for name, holds in (("gt", np.greater), ("ge", np.greater_equal), ("lt", np.less), ("le", np.less_equal)):
            valid &= holds(values, getattr(bound, name)) if hasattr(bound, name) else True
    return ~valid & ~np.isnan(values) & ((values != 0) | (term.name not in ZERO_IS_EMPTY))


def _is_valid(name: str, value: str) -> bool:
    try:
        return bool(Terms.model_validate({name: value}))
    except ValidationError:
        return False


def _agreed(rows: pl.DataFrame, keys: Sequence[str]) -> pl.DataFrame:
    """The highest `on_hand`, since its order is needed under every reading. A term that differs is left empty."""
    ids = pl.selectors.by_name(*keys)
    terms = (~ids - pl.selectors.by_name("on_hand")).as_expr()
    agreed = pl.when(terms.drop_nulls().n_unique() == 1).then(terms.drop_nulls().first())
    mark = pl.when(pl.len() > 1).then(pl.lit("conflicting_inventory")).alias(FAULT)
    return rows.group_by(ids, maintain_order=True).agg(pl.max("on_hand"), agreed, mark)


def rows_of(tables: list[pl.DataFrame | None], warehouses: Where, wanted: bool) -> list[pl.DataFrame | None]:
    """The warehouses' rows of each table, or the others."""
    return [t if t is None or not warehouses else t.filter(matches(t, warehouses) == wanted) for t in tables]


def open_orders(table: ShardTable, keys: Sequence[str], periods: Periods, findings: Findings) -> pl.DataFrame:
    """The keys, `period` (0 is the first after the origin) and `quantity`, sorted. Equal rows are separate orders."""
    day, quantity = (table.rows.numbers[name] for name in table.layout.values)
    complete = ~np.isnan(day) & ~np.isnan(quantity)
    findings.add("incomplete_open_orders", np.count_nonzero(~complete), [table.layout.name])
    period = periods.of(day[complete].astype(np.int64)) - periods.timeline.history
    orders = table.rows.frame()[list(keys)].filter(complete)
    order = np.lexsort((quantity[complete], period, find(orders, distinct([orders], keys), keys)))
    return orders.with_columns(period=pl.Series(period), quantity=pl.Series(quantity[complete]))[order]
