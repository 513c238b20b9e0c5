"""The arithmetic of a term: from a price or a driver to the number that its coefficient multiplies."""

from typing import NamedTuple

import numpy as np

from engine.panel.arrays import Floats, borrowing, kernel
from engine.panel.rows import Rows, row_of

POSITIVE, EQUAL, LINEAR, LOG, LOG_RATIO = range(5)


class Form(NamedTuple):
    kind: int
    low: np.float32
    high: np.float32
    """Of the value, or of its ratio to the usual one. `EQUAL` is 1 where the value is `low`."""
    unit: np.float32


@kernel
def _term(kind: int, form: Form, value: np.float32, usual: np.float32) -> np.float32:
    if kind == POSITIVE:
        return np.float32(value > 0)
    if kind == EQUAL:
        return np.float32(value == form.low)
    moved = (value < usual) | (value > usual)  # Not where either is NaN.
    if kind == LOG_RATIO:
        return np.log(min(max(value / usual, form.low), form.high)) if moved else np.float32(0)
    value, usual = min(max(value, form.low), form.high), min(max(usual, form.low), form.high)
    return (value - usual if kind == LINEAR else np.log(value / usual)) / form.unit if moved else np.float32(0)


@kernel
def term_values(form: Form, values: Floats, usual: Floats) -> Floats:
    """All `(cells,)`. A term is 0 where its value is unknown."""
    terms = np.empty(len(values), np.float32)
    for cell in range(len(values)):
        terms[cell] = _term(form.kind, form, values[cell], usual[cell])
    return terms


@borrowing
def add_effects(form: Form, values: Rows, usual: Floats, coefficients: Floats, first: int, totals: Floats) -> None:
    """Add each series' coefficient times its term to `totals`, which holds the series from `first` on."""
    for place in range(len(totals)):
        total, row = totals[place], row_of(values, first + place)
        regular, coefficient = usual[first + place], coefficients[first + place]
        # A loop for each kind, so that each vectorises. A logarithm does not, but prices seldom change.
        if form.kind == POSITIVE:
            for period in range(len(total)):
                total[period] += coefficient * _term(POSITIVE, form, row[period], regular)
        elif form.kind == EQUAL:
            for period in range(len(total)):
                total[period] += coefficient * _term(EQUAL, form, row[period], regular)
        elif form.kind == LINEAR:
            for period in range(len(total)):
                total[period] += coefficient * _term(LINEAR, form, row[period], regular)
        else:
            last, effect = np.float32(np.nan), np.float32(0)
            for period in range(len(total)):
                if row[period] != last:
                    last, effect = row[period], coefficient * _term(form.kind, form, row[period], regular)
                total[period] += effect
