"""Base forecasts, and what is known of their errors."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np
from numpy.typing import ArrayLike

from hierarchy.errors import HierarchyError
from hierarchy.membership import Array


@dataclass(frozen=True)
class Fold:
    """One reconciliation to do: the forecast, or a window's hindcast with that window's own errors hidden."""

    base: Array
    """`(nodes, periods)`"""
    all_errors: Array
    """`(nodes, observations)`"""
    visible: Array | slice
    """The observations that this fold may learn from."""

    @property
    def errors(self) -> Array:
        return self.all_errors[:, self.visible].astype(np.float64)

    @property
    def filled(self) -> Array:
        """The base forecasts in Float64, with 0 for a missing one."""
        return zero_filled(self.base)

    @property
    def volume(self) -> Array:
        """`(nodes,)`: the mean size of the base forecasts."""
        return np.abs(self.filled).mean(axis=1)


class Evidence:
    """What is known of some nodes: a shard's leaves, or all the aggregates. NaN marks what was not observed.

    base: `(nodes, horizon)`, the forecasts to reconcile.
    hindcast, actual: `(nodes, windows, periods)`, forecasts from earlier origins and what then happened.
    history_mean: `(nodes,)`, for splitting by historical proportions.
    residuals: `(nodes, observations)`, actual minus fitted. MinT then learns from these, not from the hindcasts.
    """

    def __init__(
        self,
        base: ArrayLike,
        hindcast: ArrayLike | None = None,
        actual: ArrayLike | None = None,
        history_mean: ArrayLike | None = None,
        residuals: ArrayLike | None = None,
    ) -> None:
        self.base = _checked("base", base, ("nodes", "horizon"))
        nodes, horizon = self.base.shape
        if not horizon:
            raise HierarchyError("base has no periods. Give at least one.")
        no_windows = np.empty((nodes, 0, horizon))
        self.hindcast = _checked(
            "hindcast", no_windows if hindcast is None else hindcast, (nodes, "windows", "periods")
        )
        self.actual = _checked("actual", no_windows if actual is None else actual, self.hindcast.shape)
        unknown = np.full(nodes, np.nan)
        self.history_mean = _checked("history_mean", unknown if history_mean is None else history_mean, (nodes,))
        self.residuals = None if residuals is None else _checked("residuals", residuals, (nodes, "observations"))

    def __len__(self) -> int:
        return len(self.base)

    @property
    def windows(self) -> int:
        return self.hindcast.shape[1]

    @property
    def arrays(self) -> list[Array]:
        """The constructor's arguments."""
        always = [self.base, self.hindcast, self.actual, self.history_mean]
        return always if self.residuals is None else [*always, self.residuals]

    def take(self, rows: Array | slice) -> "Evidence":
        return Evidence(*(array[rows] for array in self.arrays))

    @cached_property
    def errors(self) -> Array:
        """`(nodes, observations)`: the residuals, or else the hindcasts' errors, window after window."""
        if self.residuals is not None:
            return self.residuals
        return (self.actual - self.hindcast).reshape(len(self), self.windows * self.hindcast.shape[2])

    @property
    def folds(self) -> list[Fold]:
        """The forecast, then each window."""
        owner = np.arange(self.windows).repeat(self.hindcast.shape[2])
        folds = [Fold(self.base, self.errors, slice(None))]
        for window in range(self.windows):
            visible = owner != window if self.residuals is None else slice(None)
            folds.append(Fold(self.hindcast[:, window], self.errors, visible))
        return folds


def zero_filled(values: Array) -> Array:
    return np.where(np.isnan(values), np.float64(0), values)


def ratio(top: Array, bottom: Array) -> Array:
    """`top / bottom`, and 0 where `bottom` is 0."""
    return np.divide(top, bottom, out=np.zeros(np.broadcast_shapes(top.shape, bottom.shape)), where=bottom != 0)


def _checked(name: str, values: ArrayLike, shape: tuple[int | str, ...]) -> Array:
    """`values` as floats. In `shape`, a word stands for any length."""
    array = np.asarray(values)
    if array.dtype != np.float32:
        array = array.astype(np.float64, copy=False)
    sizes = zip(shape, array.shape, strict=False)
    if array.ndim != len(shape) or any(isinstance(wanted, int) and wanted != size for wanted, size in sizes):
        raise HierarchyError(f"{name} must have the shape ({', '.join(map(str, shape))}), but has {array.shape}.")
    if (infinite := np.isinf(array)).any():
        raise HierarchyError(f"{name} is infinite in row {np.argwhere(infinite)[0, 0]}. Use NaN for an unknown value.")
    return array
