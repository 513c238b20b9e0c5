"""How far the forecast must reach for the job's orders, and the checks that can be made before a run starts."""

from collections import Counter
from collections.abc import Sequence

import numpy as np
import polars as pl

from engine import InputError
from engine.data.ingest.stock_sources import read_sources
from engine.data.ingest.stock_tables import out_of_range
from engine.data.ingest.supplier_terms import read_supplier_terms
from engine.data.readers import open_table
from engine.job import Job
from engine.job.stock import DAY_TERMS, INVENTORY_COLUMNS, Stock, Terms
from engine.panel.arrays import Floats
from engine.panel.calendar import CALENDARS
from engine.supply import orders, tables
from engine.supply.network.sources import Sources
from engine.supply.plan import table as plan
from engine.supply.schedule import periods_beyond
from engine.supply.terms import read_terms


def periods_needed(job: Job) -> int:
    """Enough for every lead time and cover down the chain, and for the plan. Raises `InputError` for wrong terms."""
    if (stock := job.stock) is None:
        return 0
    _refuse_taken_names(job)
    inventory, name = _read_inventory(job, stock)
    _require_unit_costs(job, stock, inventory)
    tiers = [_reach([stock, *stock.rules], read_terms(inventory, name, Counter()))]
    if (table := read_sources(job)) is not None:
        sources = Sources(table, job.data.keys)
        depth, warehouses = sources.depth(), set(sources.warehouses)
        places = inventory.get_column(sources.location, default=pl.Series([], dtype=pl.String)).cast(pl.String)
        named = [set(rule.where.get(sources.location, ())) for rule in stock.rules]
        if stock.inventory is not None:
            sources.require_known(set(places.unique()).union(*named))
        _refuse_mixed_limits(stock, sources)
        own = places.is_in(sources.warehouses).fill_null(False)
        for_stores = [rule for rule, names in zip(stock.rules, named, strict=True) if not names or names - warehouses]
        for_warehouses = [
            rule for rule, names in zip(stock.rules, named, strict=True) if not names or names & warehouses
        ]
        tiers = [_reach([stock, *for_stores], read_terms(inventory.filter(~own), name, Counter()))]
        tiers += [_reach([stock, *for_warehouses], read_terms(inventory.filter(own), name, Counter()))] * depth
    reach, carried = sum(lead_time + cover for lead_time, cover in tiers), stock.leftover == "carried" or job.network
    tonight = reach + (int(periods_beyond(np.array(max(cover for _, cover in tiers)))) if carried else 0)
    if not job.plan_horizon:
        return tonight
    # The plan's last orders look further still. That is not worth another band of models, at any frequency.
    band = min(calendar.bands(job.plan_horizon)[-1].stop for calendar in CALENDARS.values())
    return max(tonight, min(job.plan_horizon + reach, band))


def _reach(layers: Sequence[Terms], columns: dict[str, Floats]) -> tuple[int, int]:
    """The longest lead time and the longest cover."""

    def longest(name: str) -> int:
        return int(
            np.fmax.reduce(columns.get(name, np.zeros(0)), initial=max(getattr(terms, name) for terms in layers))
        )

    ordering, delivering = (
        bool(np.isfinite(columns.get(name, np.nan)).any()) or any(getattr(terms, name) for terms in layers)
        for name in DAY_TERMS
    )
    # The wait for an order day is at most 6 days. So is the wait for a delivery day, of tonight's order and the next.
    return longest("lead_time"), longest("review_period") + 6 * ordering + 12 * delivering


def _read_inventory(job: Job, stock: Stock) -> tuple[pl.DataFrame, str]:
    """Its terms, and with a network its places."""
    if stock.inventory is None:
        return pl.DataFrame(), ""
    table = open_table(stock.inventory, job.data)
    kinds = {name: kind for name, kind in INVENTORY_COLUMNS.items() if table.has(name) and name not in job.data.keys}
    kinds |= {job.network.location: "id"} if job.network else {}
    rows = table.read(kinds) if kinds else pl.DataFrame()
    for name in set(kinds) & set(INVENTORY_COLUMNS) - set(job.data.keys):
        # A stray cell costs its row. If most are wrong, the column means something else, and is refused.
        if 0 < 2 * (wrong := out_of_range(rows[name])).sum() <= rows[name].count():
            rows = rows.with_columns(rows[name].set(pl.Series(wrong), None))
    return rows, table.name


def _refuse_taken_names(job: Job) -> None:
    taken = {*orders.COLUMNS, *(plan.COLUMNS if job.plan_horizon else ()), *(["source"] if job.network else ())}
    taken |= {*tables.PURCHASE_COLUMNS, "brought_forward"} if job.purchasing else set()
    for name in [*job.data.keys, *([job.purchasing.supplier] if job.purchasing else ())]:
        if name in taken:
            raise InputError(
                f'The orders have a column "{name}" of their own, so no key or supplier can be spelled that way. '
                f'Write "{name.capitalize()}" in the job: the file\'s column is found in any letter case.'
            )


def _require_unit_costs(job: Job, stock: Stock, inventory: pl.DataFrame) -> None:
    terms, layers = read_supplier_terms(job), (stock, *stock.rules)
    costed, held = (
        name in inventory.columns or any(getattr(t, name) for t in layers) for name in ("unit_cost", "overage_cost")
    )
    needs = {
        "A budget in stock.limits": any(limit.budget is not None for limit in stock.limits),
        "A min_value in purchasing.terms": terms is not None and terms["min_value"].count(),
        "An order_cost in purchasing.terms": terms is not None and terms["order_cost"].count() and not held,
    }
    for what in (what for what, needed in needs.items() if needed and not costed):
        raise InputError(f"{what} needs unit_cost, as a setting or a column of the inventory table.")


def _refuse_mixed_limits(stock: Stock, sources: Sources) -> None:
    for place, limit in enumerate(stock.limits):
        named = set(limit.where.get(sources.location, ()))
        if named & set(sources.warehouses) and named - set(sources.warehouses) and sources.location not in limit.by:
            raise InputError(f"stock.limits[{place}] names both stores and warehouses. Give each their own limit.")
