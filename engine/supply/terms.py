"""Each series' own terms: the job's, then its rules', then its row of the inventory table."""

from collections import Counter
from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any

import numpy as np
import polars as pl
from pydantic import ValidationError

from engine import InputError
from engine.data.ingest.ids import matches
from engine.job.stock import DAY_TERMS, INVENTORY_COLUMNS, ZERO_IS_EMPTY, Stock, Terms
from engine.panel.arrays import Floats
from engine.panel.calendar import WEEKDAYS

_PROMISES = ("service_level", "fill_rate")
_WHOLE = ("lead_time", "review_period", "shelf_life")


@dataclass(frozen=True)
class SeriesTerms:
    """`(series,)` for each of the job's `Terms`, NaN where it has no value. Weekdays are bits, with Monday lowest."""

    carried: bool
    """Left-overs are kept, and not discarded at the next delivery."""
    lost: bool
    """Unmet demand is lost, and not backordered."""
    underage_cost: Floats
    overage_cost: Floats
    unit_cost: Floats
    unit_price: Floats
    holding_rate: Floats
    service_level: Floats
    fill_rate: Floats
    lead_time: Floats
    lead_time_sd: Floats
    review_period: Floats
    order_days: Floats
    delivery_days: Floats
    shelf_life: Floats
    min_display: Floats
    pack_size: Floats
    min_order: Floats
    unit_volume: Floats
    hold_above: Floats
    upstream_holding: Floats
    """What holding a unit for a period would cost in its warehouse instead."""


def resolve_terms(
    stock: Stock,
    ids: pl.DataFrame,
    inventory: pl.DataFrame | None,
    counts: Counter[str],
    defaults: Mapping[str, Floats] | None = None,
) -> SeriesTerms:
    """`inventory` has a row for each of `ids`, in their order. `defaults` take the place of the job's own terms."""
    terms = {name: np.full(ids.height, _number(name, getattr(stock, name))) for name in INVENTORY_COLUMNS}
    terms |= defaults or {}
    for rule in stock.rules:
        chosen = matches(ids, rule.where)
        given = rule.model_fields_set - {"where"}
        _overlay(terms, {name: np.where(chosen, _number(name, getattr(rule, name)), np.nan) for name in given})
    if inventory is not None:
        own = inventory[[name for name in inventory.columns if name not in ids.columns]]
        _overlay(terms, read_terms(own, "stock.inventory", counts))
    return SeriesTerms(
        stock.leftover == "carried", stock.shortage == "lost", **terms, upstream_holding=np.zeros(ids.height)
    )


def read_terms(inventory: pl.DataFrame, table: str, counts: Counter[str]) -> dict[str, Floats]:
    """The terms that an inventory table has columns for, held to the same ranges as the job's."""
    terms = {}
    for name in (name for name in INVENTORY_COLUMNS if name in inventory.columns):
        if name in DAY_TERMS:
            texts = inventory[name].cast(pl.String).str.strip_chars()
            bits = {text: _number(name, _checked(table, name, text)) for text in sorted(filter(None, texts.unique()))}
            terms[name] = texts.replace_strict(bits, default=None, return_dtype=pl.Float64).to_numpy()
            continue
        values = inventory[name].cast(pl.Float64).to_numpy()
        if name in ZERO_IS_EMPTY:
            counts[f"zero_{name}_ignored"] += int((values == 0).sum())
            values = np.where(values == 0, np.nan, values)
        given = values[~np.isnan(values)]
        fractions = given[given != np.floor(given)][:1] if name in _WHOLE else []
        for value in (given.min(), given.max(), *fractions) if len(given) else ():
            _checked(table, name, float(value))
        terms[name] = values
    return terms


def _overlay(terms: dict[str, Floats], layer: Mapping[str, Floats]) -> None:
    """A layer that names a target replaces the promise of the layers below it."""
    for name in set(layer) & {*_PROMISES, "underage_cost"}:
        for promise in _PROMISES:
            terms[promise] = np.where(np.isnan(layer[name]), terms[promise], np.nan)
    for name, values in layer.items():
        terms[name] = np.where(np.isnan(values), terms[name], values)


def _number(name: str, value: Any) -> float:
    if value is None:
        return np.nan
    return float(sum(1 << WEEKDAYS.index(day) for day in set(value)) if name in DAY_TERMS else value)


def _checked(table: str, name: str, value: Any) -> Any:
    try:
        return getattr(Terms.model_validate({name: value}), name)
    except ValidationError as error:
        problem = error.errors()[0]["msg"].removeprefix("Value error, ")
        raise InputError(
            f'{table}: "{name}" has the value {value!r}. {problem}. Leave the cell empty to use the job\'s setting.'
        ) from None
