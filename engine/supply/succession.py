"""A predecessor's left-over stock, which is sold through before its successor is bought."""

from dataclasses import dataclass, replace

import numpy as np
import polars as pl
from scipy import sparse

from engine.data.ingest.ids import find
from engine.panel.arrays import Floats, Ints
from engine.supply.flows import running
from engine.supply.lines import Lines, decide_lines
from engine.supply.plan.table import SupplyPlan
from engine.supply.reasons import CODES
from engine.supply.rows import take_rows, with_rows
from engine.supply.schedule import periods_beyond


@dataclass(frozen=True)
class Inheritance:
    """`(links,)`: rows of the lines, and the units that pass from the old to the new."""

    old: Ints
    new: Ints
    units: Floats


def families(products: pl.DataFrame, links: pl.DataFrame) -> pl.DataFrame:
    """The products' keys, with one name for all those that succeed each other. `links` are from `read_links`."""
    for (key,), named in links.group_by("key"):
        names = pl.concat([named["new"], named["old"]]).unique().sort()
        pairs = (names.search_sorted(named["new"]).to_numpy(), names.search_sorted(named["old"]).to_numpy())
        _, family = sparse.csgraph.connected_components(
            sparse.coo_array((np.ones(named.height), pairs), (len(names),) * 2)
        )
        eldest = names.gather(np.unique(family, return_index=True)[1][family])
        products = products.with_columns(products.get_column(key).replace(names, eldest))
    return products


def sell_through(lines: Lines, links: pl.DataFrame, keys: list[str]) -> tuple[Lines, Inheritance | None]:
    """What a predecessor will not sell itself counts as its successor's stock in the same store."""
    found = []
    for (key,), named in links.group_by("key", maintain_order=True):
        heirs = named.join(
            lines.ids.get_column(key).to_frame("new").with_row_index("row"), on="new", maintain_order="right"
        )
        old = find(lines.ids[heirs["row"]].with_columns(heirs["old"].alias(key)), lines.ids, keys)
        found.append(np.column_stack([old, heirs["row"], heirs["share"]])[old >= 0])
    if not sum(map(len, found)):
        return lines, None
    old, new = np.concatenate(found)[:, :2].T.astype(int)
    share = np.concatenate(found)[:, 2]
    problem, supply = take_rows(lines.problem, old), lines.problem.supply
    until = np.where(
        np.isfinite(problem.schedule.remaining), np.inf, problem.schedule.end + periods_beyond(problem.schedule.cover)
    )
    own = (problem.demand.mean * (np.arange(problem.demand.mean.shape[1]) < until[:, None])).sum(axis=1)
    own *= np.maximum(np.nan_to_num(problem.schedule.remaining, posinf=0) / problem.demand.mean.shape[1], 1)
    spare = np.minimum(problem.supply.on_hand + problem.supply.receipts.sum(axis=1) - own, problem.supply.on_hand)
    sound = (lines.order[old] == 0) & (lines.reason[old] != CODES["implausible_stock"])
    units = np.maximum(spare, 0) * sound * share / np.maximum(np.bincount(old, share)[old], 1e-9)
    units = np.where(problem.demand.whole, np.floor(units + 1e-6), units)

    inherited = np.bincount(new, units, len(lines)) - np.bincount(old, units, len(lines))
    lines = replace(
        lines,
        problem=replace(lines.problem, supply=replace(supply, on_hand=supply.on_hand + inherited, inherited=inherited)),
    )
    rows = np.flatnonzero(inherited > 0)
    again = decide_lines(lines.ids[rows], lines.key[rows], take_rows(lines.problem, rows))
    order = with_rows(lines.order, rows, np.minimum(lines.order[rows], again.order))
    reason = np.where((order < lines.order) & ~lines.fixed, CODES["predecessor_stock"], lines.reason)
    figures = replace(lines.figures, order=with_rows(lines.figures.order, rows, np.nan))
    wanted = with_rows(lines.wanted, rows, again.order)
    return replace(lines, wanted=wanted, order=order, reason=reason, figures=figures).with_fresh_figures(), Inheritance(
        old, new, units
    )


def booked_to_predecessors(plan: SupplyPlan, inheritance: Inheritance | None) -> SupplyPlan:
    """Inherited stock stays in its own product's rows, and so does the demand that it serves."""
    if inheritance is None:
        return plan
    old, new, units = inheritance.old, inheritance.new, inheritance.units[:, None]
    inherited = np.maximum(np.bincount(new, inheritance.units)[new, None], 1e-9)
    gone = (plan.demand - plan.lost + plan.waste)[new]
    used = np.minimum(running(gone) / inherited, 1) * units
    wasted = np.diff(used) * plan.waste[new] / np.maximum(gone, 1e-30)
    moved = {"demand": np.diff(used) - wasted, "waste": wasted, "stock": units - used[:, 1:]}
    figures = {name: getattr(plan, name).copy() for name in moved}
    for name, values in moved.items():
        np.add.at(figures[name], old, values)
        np.subtract.at(figures[name], new, values)
    return replace(plan, **figures)
