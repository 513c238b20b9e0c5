"""A run's orders as they now stand, for an ERP system or for Excel."""

from collections.abc import Mapping
from pathlib import Path

from engine import InputError
from engine.report.planning.amended import amended_table
from engine.results import Result
from engine.runtime.files import as_path, writing
from engine.supply.export import write_csv


def export(
    result: Result, path: str | Path, name: str, node: Mapping[str, str], *, everything: bool, exact: bool
) -> int:
    if str(path).lower().endswith(".xlsx"):
        from engine.report.planning.night import OpenNight
        from engine.report.planning.workbook import write_workbook

        result.leaves(node)  # Names the nearest value, if there is no such node.
        with writing(as_path(path)) as file:
            write_workbook(OpenNight(result), file, node, everything=everything)
        return 0
    if str(path).lower().endswith((".xls", ".parquet")):
        raise InputError(
            f"{path}: the orders are written as CSV or a workbook. Give a name that ends in .csv or .xlsx."
        )
    table = amended_table(result, name)
    if node:
        table = table.join(result.leaves(node).select(result.keys), on=result.keys, how="semi")
    return write_csv(table, path, everything=everything or name.endswith("plan"), exact=exact)
