"""Amendments that were typed over the `order` column of a workbook."""

import datetime as dt
from collections.abc import Iterator
from dataclasses import replace

from engine import InputError
from engine.job.data import Data
from engine.report.planning.amendments import Amendment, amend, find_lines
from engine.report.planning.night import OpenNight
from engine.report.planning.proposal import Proposal
from engine.report.planning.workbook import NOTE, STAMP
from engine.report.words import count_of, printable
from engine.results import Result
from engine.runtime.files import as_path


def load_amendments(result: Result, path: str, who: str, why: str) -> list[str]:
    night = OpenNight(result)
    proposal = read_amendments(night, path)
    night.log.add(proposal.entries, who, why or f"Typed into {as_path(path).name}")
    return list(map(printable, proposal.notes))


def read_amendments(night: OpenNight, path: str) -> Proposal:
    """Lines that already have the typed order are left out, so loading a workbook twice changes nothing."""
    typed: dict[tuple[str, ...], Amendment] = {}
    for where, amendment in _typed(night, path):
        if typed.setdefault(tuple(amendment.line.values()), amendment).order != amendment.order:
            raise InputError(f"{where}: another row or sheet gives this line another order. Keep one of them.")
    lines = find_lines(night, [amendment.line for amendment in typed.values()]) if typed else []
    new = [
        (amendment, line)
        for amendment, line in zip(typed.values(), lines, strict=True)
        if line["order"] != amendment.order
    ]
    if not new:
        return Proposal([], notes=["The workbook has no new amendment."])
    proposal = amend(night, [amendment for amendment, _ in new])
    if stale := [(amendment, line) for amendment, line in new if line["_version"] != amendment.seen]:
        name, change = " · ".join(stale[0][0].line.values()), stale[0][1]["_change"] or "a change that was undone"
        raise InputError(
            f"{path}: {count_of(len(stale), 'line')} changed since the export, such as {name}: {change}. Nothing was "
            "loaded. Delete such rows, or amend them in a new workbook."
        )
    return replace(
        proposal, notes=[*proposal.notes, *(f"{entry.name}: {entry.summary}." for entry in proposal.entries)]
    )


def _typed(night: OpenNight, path: str) -> Iterator[tuple[str, Amendment]]:
    from engine.data.readers import Kind, open_table

    keys = night.result.keys
    kinds: dict[str, Kind] = {**dict.fromkeys([*keys, STAMP, NOTE], "id"), "order": "number"}
    # The stamp stands for the date, since only the names matter in finding the header.
    data = Data.model_validate({"sales": path, "keys": keys, "date": STAMP, "target": "order"})
    for sheet in _stamped_sheets(path):
        table = open_table(f"{as_path(path)}#{sheet}", data)
        rows = table.read({name: kind for name, kind in kinds.items() if name != NOTE or table.has(NOTE)})
        for index, row in enumerate(rows.iter_rows(named=True)):
            where = f"{as_path(path).name}, sheet {sheet}, row {index + 2}"
            origin, version, order = _stamp(where, row[STAMP]) if row[STAMP] else (night.origin, 0, None)
            if origin != night.origin:
                raise InputError(f"{where}: it is of the night of {origin}, not {night.origin}. Export a new workbook.")
            if row["order"] is None and order is not None:
                raise InputError(f"{where}: the order is empty. Type 0 to order nothing.")
            if row["order"] is not None and (order is None or abs(row["order"] - order) > 1e-6 * max(order, 1)):
                line = {key: row[key] or "" for key in keys}
                yield where, Amendment(line, version, "amend", row["order"], row.get(NOTE) or "")


def _stamped_sheets(path: str) -> list[str]:
    """Those with lines."""
    import fastexcel

    from engine.data.readers.files import reading

    with reading(path, "a workbook"):
        book = fastexcel.read_excel(as_path(path).read_bytes())
        heads = [book.load_sheet(name, n_rows=1, dtypes="string") for name in book.sheet_names]
        stamped = [head for head in heads if STAMP in head.to_polars().columns]
    if not stamped:
        raise InputError(f'{path}: no sheet has the hidden column "{STAMP}". Amend a workbook that Shelfcast wrote.')
    return [head.name for head in stamped if head.height]


def _stamp(where: str, text: str) -> tuple[dt.date, int, float]:
    try:
        origin, version, order = text.split()
        return dt.date.fromisoformat(origin), int(version), float(order)
    except ValueError:
        raise InputError(f'{where}: the hidden column "{STAMP}" has been changed. Export a new workbook.') from None
