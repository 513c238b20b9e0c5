"""Why a node has this forecast and this order, as steps that add up to the published figures."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from pathlib import Path

import numpy as np
import polars as pl

from engine import InputError
from engine.report import figures
from engine.report.page import Card, Chapter, Chart, Notes, Page, Tile
from engine.report.plot import fan_of
from engine.report.selection import Selection, select
from engine.report.supply import select_warehouse, supply_notes
from engine.report.words import EXCEPTIONS, STEP_NAMES, about, count_of, day, exactly, percent, printable
from engine.results import STEPS, Result, node_name
from engine.results.display import as_html
from engine.supply.reasons import NOT_TONIGHT, REASONS

ORDER_STEP_NAMES = {
    "expected_demand": "Demand to cover",
    "safety_stock": "Safety stock",
    "on_hand": "On hand",
    "on_order": "On order",
    "gone_by_arrival": "Used up or not yet in at arrival",
    "above_target": "Already above target",
    "not_due": "Not due today",
    "packs": "Packs and minimums",
    "brought_forward": "Brought forward for the supplier",
    "held_back": "Held back",
}


@dataclass(frozen=True)
class Explanation:
    node: dict[str, str]
    """The keys or attributes that were asked for."""
    forecast: float
    """Units over the horizon, as published."""
    steps: pl.DataFrame
    """`step` (each of `engine.results.STEPS`) and `units`, which add up to `forecast`."""
    order: float | None
    """Of all the node's leaves. None where the job has no stock."""
    order_steps: pl.DataFrame | None
    """`step` (each of `ORDER_STEP_NAMES`) and `units`, which add up to `order`."""
    notes: list[str]
    """What else is worth knowing of this node, in sentences."""
    _result: Result = field(repr=False)
    _selection: Selection = field(repr=False)

    def __str__(self) -> str:
        return "\n".join(self.lines())

    def _repr_html_(self) -> str:
        tables = {
            f"Why this {end.lower()}": pl.DataFrame(
                {"step": [*steps, end], "units": [f"{units:z,.1f}" for units in (*steps.values(), sum(steps.values()))]}
            )
            for end, steps in self.parts().items()
        }
        return as_html(node_name(self.node), [self._scope(), *self.notes], tables)

    def lines(self) -> list[str]:
        """As the command prints it."""
        lines = [node_name(self.node), self._scope()]
        for end, steps in self.parts().items():
            lines += ["", *_column_of_sums(steps, end)]
        lines += ["", *self.notes] if self.notes else []
        return list(map(printable, lines))

    def save(self, path: str | Path) -> None:
        """Write the charts as one HTML page."""
        if not str(path).lower().endswith((".html", ".htm")):
            raise InputError(f"{path}: the chart is saved as a web page. Give a name that ends in .html.")
        cards = [Card("History and forecast", Chart(fan_of(self._result, self._selection)), wide=True)]
        for end, steps in self.parts().items():
            cards.append(Card(f"Why this {end.lower()}", Chart(figures.waterfall(steps, end))))
        cards += [Card("Worth knowing", Notes(self.notes), wide=True)] if self.notes else []
        tiles = [Tile("Forecast", about(self.forecast), "units")]
        tiles += [] if self.order is None else [Tile("Order", exactly(self.order), "units")]
        Page(node_name(self.node), self._scope(), tiles, [Chapter("Explanation", cards)]).write(path)

    def _scope(self) -> str:
        timeline = self._result.timeline
        span = count_of(self._result.horizon, timeline.noun)
        return f"{self._selection.series:,} series, over {span} from {day(timeline.future[0])}."

    def _is_launch(self) -> bool:
        """Every series of the node is young enough to borrow."""
        young, keys = self._result.table("analogues"), [pl.selectors.by_name(key) for key in self._result.keys]
        leaves = self._selection.leaves.select(keys)
        return young is not None and leaves.join(young, on=self._result.keys, how="anti").head(1).collect().is_empty()

    def parts(self) -> dict[str, dict[str, float]]:
        """The named steps to the forecast, and those of the steps to the order that play a part."""
        names = STEP_NAMES | {"base": "Launch rate, borrowed from others"} if self._is_launch() else STEP_NAMES
        parts = {"Forecast": {names[step]: units for step, units in self.steps.rows()}}
        if self.order_steps is not None:
            shown = [row for place, row in enumerate(self.order_steps.rows()) if place < 4 or abs(row[1]) > 1e-4]
            parts["Order"] = {ORDER_STEP_NAMES[step]: units for step, units in shown}
        return parts


def explain(result: Result, node: Mapping[str, str]) -> Explanation:
    """`node` has values of any keys and attributes. `{}` is the total."""
    selection, warehouse = select_warehouse(result, node) or (select(result, node), None)
    return explain_selection(result, node, selection, warehouse)


def explain_selection(
    result: Result, node: Mapping[str, str], selection: Selection, warehouse: pl.LazyFrame | None = None
) -> Explanation:
    """With the keys of a `warehouse`'s lines, the order is theirs and not the selected leaves'."""
    keys, prefix = [pl.selectors.by_name(key).as_expr() for key in result.keys], "warehouse_" * (warehouse is not None)
    lines = selection.leaves.select(keys) if warehouse is None else warehouse
    sums = selection.rows.select(pl.col("_total", *(f"_{step}" for step in STEPS)).cast(pl.Float64).sum())
    forecast, *units = sums.collect(engine="streaming").row(0)
    order, order_steps, notes = None, None, []
    if (orders := result.table(f"{prefix}orders")) is not None:
        orders = orders.join(lines, on=keys, how="semi")
        notes = _order_notes(result, orders) if prefix or selection.series == 1 else []
        notes += supply_notes(result, prefix, lines)
        totals = orders.select(pl.col("order").sum(), **sum_order_steps(orders)).collect(engine="streaming")
        order = totals["order"].item()
        order_steps = totals.drop("order").unpivot(variable_name="step", value_name="units")
    if prefix:
        notes.insert(0, "The forecast is that of the stores which it supplies. Its own demand is what they will order.")
    notes += _notes(result, selection) if selection.series == 1 and not prefix else []
    steps = pl.DataFrame({"step": STEPS, "units": units})
    return Explanation(dict(node), forecast, steps, order, order_steps, notes, result, selection)


def _rows_of(name: str, result: Result, selection: Selection) -> pl.LazyFrame | None:
    """The selected leaves' rows of a table that is labelled by the keys."""
    table, keys = result.table(name), [pl.selectors.by_name(key).as_expr() for key in result.keys]
    return None if table is None else table.join(selection.leaves.select(keys), on=keys, how="semi")


def sum_order_steps(orders: pl.LazyFrame) -> dict[str, pl.Expr]:
    """Sums over the orders' lines. Each line's steps add up to its order."""
    names = ("expected_demand", "safety_stock", "on_hand", "on_order", "projected_stock", "held_back", "order")
    demand, safety, on_hand, on_order, projected, held, order = (pl.col(n).cast(pl.Float64).fill_null(0) for n in names)
    added = pl.col("brought_forward") if orders.collect_schema().get("brought_forward") == pl.Float64 else 0 * order
    gap = demand + safety - projected
    not_due = pl.when(pl.col("reason").is_in(NOT_TONIGHT)).then(gap.clip(0)).otherwise(0)
    steps = {
        "expected_demand": demand,
        "safety_stock": safety,
        "on_hand": -on_hand,
        "on_order": -on_order,
        "gone_by_arrival": on_hand + on_order - projected,
        "above_target": (-gap).clip(0),
        "not_due": -not_due,
        "packs": order + held + not_due - added - gap.clip(0),
        "brought_forward": added,
        "held_back": -held,
    }
    return {step: units.sum() for step, units in steps.items()}


def _order_notes(result: Result, orders: pl.LazyFrame) -> list[str]:
    """Of a single line."""
    lines = orders.head(2).collect().to_dicts()
    if len(lines) != 1:
        return []
    line, cover = lines[0], count_of(lines[0]["cover_periods"], result.timeline.noun)
    notes = [
        f"An order arrives on {day(line['arrival_date'])} and covers {cover}. "
        f"The chance of selling out in that time is {percent(line['stockout_chance'])}."
    ]
    if line.get("stockout_date"):
        short = about(line["expected_shortage"])
        notes.append(f"It runs out on {day(line['stockout_date'])}, about {short} short before the next delivery.")
    start = "Not ordered in full" if line["held_back"] or line["reason"] in NOT_TONIGHT else "About this order"
    return notes + ([f"{start}: {REASONS.get(line['reason'], line['reason'])}."] if line["reason"] else [])


def _notes(result: Result, leaf: Selection) -> list[str]:
    def rows(name: str, *columns: str) -> list[dict]:
        """None unless the table has the first column as a figure: an id may have its name."""
        table = _rows_of(name, result, leaf)
        if table is None or not table.collect_schema().get(columns[0], pl.Null()).is_numeric():
            return []
        return table.select(columns).collect().to_dicts()

    flag = leaf.leaves.select("_exception").collect().item()
    notes = [f"{EXCEPTIONS.get(flag, flag)}."] if flag else []
    for row in rows("one_offs", "sales", "learned", "date", "to")[-3:]:
        if row["learned"] is None:
            notes.append(
                f"{day(row['date'])} to {day(row['to'])} was unlike other years, and is left out as a one-off."
            )
        else:
            sold, learned = exactly(row["sales"]), about(row["learned"])
            notes.append(f"The sale of {sold} on {day(row['date'])} is taken as a one-off, and learned as {learned}.")
    notes += [
        f"Price elasticity: {row['elasticity']:.2f}." for row in rows("pricing", "elasticity") if row["elasticity"]
    ]
    if analogues := sorted(rows("analogues", "analogue_weight", "analogue"), key=lambda row: -row["analogue_weight"]):
        notes.append(f"It borrows most from: {'; '.join(row['analogue'] for row in analogues[:3])}.")
    return notes


def _column_of_sums(steps: dict[str, float], end: str) -> list[str]:
    """The running total is rounded, not each step, so that the printed figures add up too."""
    running = np.cumsum(list(steps.values()))
    decimals = 0 if np.abs(running).max() >= 1000 and end == "Forecast" else 2
    running = running.round(decimals)
    units = [f"{step:{'+' if place else ''}z,.{decimals}f}" for place, step in enumerate(np.diff(running, prepend=0))]
    rows = zip([*steps, f"= {end}"], [*units, f"{running[-1]:z,.{decimals}f}"], strict=True)
    return [f"  {name:<34}{figure:>14}" for name, figure in rows]
