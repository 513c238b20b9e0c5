"""Whether the rules, the limits and the inventory of `[stock]` name the series that the sales have."""

from collections import Counter
from collections.abc import Mapping, Sequence

import numpy as np
import polars as pl

from engine import InputError
from engine.data.ingest.findings import Findings
from engine.data.ingest.ids import matches
from engine.data.ingest.series import ShardTable
from engine.data.ingest.stock_sources import warehouses_of
from engine.data.ingest.supplier_terms import read_supplier_terms
from engine.job import Job
from engine.job.stock import Stock, Where


def selections(stock: Stock | None, warehouses: Where) -> dict[str, Where]:
    """Each `where`, by its setting: `stock.rules[0]`, `stock.limits[2]`. Those that name a warehouse are left out."""
    return {
        f"stock.{name}[{place}]": entry.where
        for name in ("rules", "limits")
        for place, entry in enumerate(getattr(stock, name, ()))
        if entry.where and not any(set(names) & set(entry.where.get(key, ())) for key, names in warehouses.items())
    }


def refuse_selling_warehouses(sales: ShardTable, warehouses: Where) -> None:
    for key in warehouses:
        for name in sales.groups.ids.get_column(key).filter(matches(sales.groups.ids, warehouses)).head(1):
            raise InputError(
                f'network.sources names "{name}" as a source, but {sales.layout.name} has sales for it. A warehouse '
                f'does not sell: give its shop or its web sales a "{key}" of their own, with "{name}" as their source.'
            )


def unmatched_selections(wheres: Mapping[str, Where], matched: set[str]) -> list[str]:
    """A note for each rule that applies to nothing. A limit is refused, since the orders would go unbounded."""
    notes = []
    for name, where in wheres.items():
        if name not in matched:
            wanted = " and ".join(f"{column} in {values}" for column, values in where.items())
            notes.append(f"{name} applies to no series: none has {wanted}. Spell ids as the sales do, or remove it.")
            if name.startswith("stock.limits"):
                raise InputError(notes[-1])
    return notes


def named_ids(job: Job, sources: pl.DataFrame | None) -> dict[tuple[str, str], set[str]]:
    """By setting and column: the stores and the suppliers that are named, and so should be those of some series."""
    named = {}
    if sources is not None:
        named["network.sources", sources.columns[0]] = set(sources[:, 0].drop_nulls()) - set(warehouses_of(sources))
    if (terms := read_supplier_terms(job)) is not None:
        named["purchasing.terms", terms.columns[0]] = set(terms[:, 0].drop_nulls())
    return named


def unmatched_ids(named: Mapping[tuple[str, str], set[str]], matched: set[str]) -> list[str]:
    """`matched` has `column=id` for the ids that series have. If none matches, the table is refused."""
    notes = []
    for (setting, column), ids in named.items():
        if strangers := sorted(name for name in ids if f"{column}={name}" not in matched):
            notes.append(
                f'{setting} names {len(strangers):,} of "{column}" that no series has, such as "{strangers[0]}". '
                "Spell them as the other tables do, or remove their rows."
            )
            if len(strangers) == len(ids) > 1:
                raise InputError(notes[-1])
    return notes


def compare_inventory(
    inventory: ShardTable, tables: Sequence[ShardTable], keys: pl.DataFrame, findings: Findings, tallies: Counter[str]
) -> None:
    """Counts the series that only the inventory has, and those that it lacks."""
    naming = [t for t in tables if t.layout.role in ("sales", "side") and t.layout.has_all(keys.columns)]
    known, listed = np.any([table.group_of(keys) >= 0 for table in naming], axis=0), inventory.group_of(keys) >= 0
    findings.add_series("series_only_in_inventory", listed & ~known, keys)
    tallies["not_in_inventory"] += int(np.count_nonzero(known & ~listed))


def mismatched_inventory(findings: Findings, tallies: Counter[str]) -> list[str]:
    """Either count alone is ordinary. Together they suggest one series under two spellings."""
    if not (findings.counts["series_only_in_inventory"] and tallies["not_in_inventory"]):
        return []
    return [
        f"{findings.sentence('series_only_in_inventory')} The inventory also lacks {tallies['not_in_inventory']:,} of "
        "the other series. Check that it spells ids as the sales do."
    ]
