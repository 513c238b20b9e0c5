"""Columns of an inventory that seem to hold an ordering term under another name, and would go unused."""

import re

from engine import InputError
from engine.data.readers import Table
from engine.job import Job
from engine.job.data import plain_name
from engine.job.stock import INVENTORY_COLUMNS

LIKELY_NAMES = {
    "pack_size": r"(pack|case|carton)(size|qty|quantity)|casepack|unitsper(case|pack|carton)|ordermultiple",
    "lead_time": r"leadtime|leaddays",
    "min_order": r"min(imum)?order|^moq",
    "shelf_life": r"shelflife",
    "review_period": r"reviewperiod",
}


def refuse_misnamed_terms(inventory: Table, job: Job) -> None:
    """Unless the job gives the term itself. The column's unit is not known, so it cannot simply be taken."""
    assert job.stock is not None
    used = {plain_name(name) for name in (*INVENTORY_COLUMNS, *(column for column, _ in job.data.roles))}
    given = {name for terms in (job.stock, *job.stock.rules) for name in terms.model_fields_set}
    for term, pattern in LIKELY_NAMES.items():
        for column in inventory.columns if term not in given and not inventory.has(term) else ():
            if plain_name(column) not in used and re.search(pattern, plain_name(column)):
                raise InputError(
                    f'{inventory.name}: "{column}" looks like the term {term}. Rename it to {term} to use it (times '
                    f"are in periods, and quantities in units), or set stock.{term} to leave it unused."
                )
