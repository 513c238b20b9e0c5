"""Values that hold a row for each series, however they are nested: choosing some rows, and joining them up."""

from collections.abc import Sequence
from dataclasses import is_dataclass, replace
from typing import Any, TypeVar

import numpy as np
import polars as pl

from engine.panel.arrays import Ints

Value = TypeVar("Value")


def take_rows(value: Value, rows: Ints) -> Value:
    """Whatever is neither an array nor a frame holds for all rows, and is kept."""
    held: Any = value
    if is_dataclass(held):
        return replace(held, **{name: take_rows(field, rows) for name, field in vars(held).items()})  # type: ignore[type-var,return-value]
    taken: Any = held[rows] if isinstance(held, np.ndarray | pl.DataFrame | pl.Series) else held
    return taken


def stack_rows(values: Sequence[Value]) -> Value:
    held: Sequence[Any] = values
    first = held[0]
    if len(held) > 1 and is_dataclass(first):
        return replace(first, **{name: stack_rows([vars(each)[name] for each in held]) for name in vars(first)})  # type: ignore[type-var,return-value]
    if len(held) > 1 and isinstance(first, np.ndarray | pl.DataFrame | pl.Series):
        joined: Any = np.concatenate(held) if isinstance(first, np.ndarray) else pl.concat(held, rechunk=True)
        return joined
    return first


def with_rows(values: Any, rows: Ints, new: Any) -> Any:
    """A copy of an array, with other values in these rows."""
    values = np.array(values)
    values[rows] = new
    return values
