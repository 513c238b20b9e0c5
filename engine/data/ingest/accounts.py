"""Where every sales row and unit went. What was read is counted in the first pass, and the rest in the second."""

from collections import Counter
from collections.abc import Sequence
from typing import Any

from engine.data.ingest.outlets import OutletTotals
from engine.data.ingest.split import SplitTable
from engine.panel.arrays import Flags


def accounts(
    tables: Sequence[SplitTable], tallies: Counter[str], totals: OutletTotals, set_aside: Flags
) -> dict[str, Any]:
    """`set_aside` is `(outlets, history)`."""
    read = tables[0].census
    cells = totals.reported.sum() + tallies["cells_outside"]
    rows = {
        "read": read.rows,
        "before_history": tallies["rows_before"],
        "after_as_of": tallies["rows_after"],
        "empty_target": tallies["empty"],
        "summed_into_another": tallies["rows_summed"] - cells,
        "outside_lifecycle": tallies["cells_outside"],
        "set_aside": totals.reported[set_aside].sum(),
        "used": totals.reported[~set_aside].sum(),
    }
    units = {
        "read": read.units,
        "before_history": tallies["units_before"],
        "after_as_of": tallies["units_after"],
        "returns_beyond_sales": 0 - tallies["clipped"],
        "estimated_for_empty_days": 0 - tallies["estimated"],
        "outside_lifecycle": tallies["units_outside"],
        "set_aside": totals.units[set_aside].sum(),
        "used": totals.units[~set_aside].sum(),
    }
    return {
        "rows": {name: int(count) for name, count in rows.items()},
        "units": {name: round(float(total), 4) for name, total in units.items()},
        "units_returned": round(float(tallies["returned"]), 4),
        "rows_of_other_tables": {table.layout.name: table.census.rows for table in tables[1:]},
    }
