"""How far the forecast must reach for the job's orders, and the checks that can be made before a run starts."""

from collections import Counter

import numpy as np

from engine import InputError
from engine.data.readers import open_table
from engine.job import Job
from engine.job.stock import DAY_TERMS, INVENTORY_COLUMNS, Stock
from engine.panel.arrays import Floats
from engine.supply.orders import COLUMNS
from engine.supply.schedule import periods_beyond
from engine.supply.terms import read_terms


def periods_needed(job: Job) -> int:
    """Enough for the longest lead time and cover of any series. Raises `InputError` if the stock terms are wrong."""
    if job.stock is None:
        return 0
    stock = job.stock
    if taken := [key for key in job.data.keys if key in COLUMNS]:
        raise InputError(
            f'The orders have a column "{taken[0]}" of their own, so no key can be spelled that way. '
            f'Write "{taken[0].capitalize()}" in the job: the file\'s column is found in any letter case.'
        )
    columns = _inventory_terms(job, stock)
    costed = "unit_cost" in columns or any(terms.unit_cost for terms in (stock, *stock.rules))
    if not costed and any(limit.budget is not None for limit in stock.limits):
        raise InputError("A budget in stock.limits needs unit_cost, as a setting or a column of the inventory table.")

    def longest(name: str) -> int:
        given = [getattr(terms, name) for terms in (stock, *stock.rules)]
        return int(np.fmax.reduce(columns.get(name, np.zeros(0)), initial=max(given)))

    ordering, delivering = (day in columns or any(getattr(t, day) for t in (stock, *stock.rules)) for day in DAY_TERMS)
    # The wait for an order day is at most 6 days. So is the wait for a delivery day, of tonight's order and the next.
    cover = longest("review_period") + 6 * ordering + 12 * delivering
    beyond = int(periods_beyond(np.array(cover))) if stock.leftover == "carried" else 0
    return longest("lead_time") + cover + beyond


def _inventory_terms(job: Job, stock: Stock) -> dict[str, Floats]:
    if stock.inventory is None:
        return {}
    table = open_table(stock.inventory, job.data)
    kinds = {name: kind for name, kind in INVENTORY_COLUMNS.items() if table.has(name) and name not in job.data.keys}
    return read_terms(table.read(kinds), table.name, Counter()) if kinds else {}
