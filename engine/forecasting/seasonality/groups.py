"""Groups of series that share the values of some id columns."""

from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
import polars as pl

from engine.data.ingest.ids import find
from engine.panel.arrays import Floats, Ints, kernel


@dataclass(frozen=True)
class Grouping:
    labels: pl.DataFrame
    """One sorted row per group. With no columns, every series is in the one group."""

    @classmethod
    def of(cls, ids: pl.DataFrame, columns: list[str]) -> "Grouping":
        labels = ids[columns].unique() if columns else pl.DataFrame()
        return cls(labels.sort(pl.all()) if columns else labels)

    def __len__(self) -> int:
        return max(self.labels.height, 1)

    def locate(self, ids: pl.DataFrame) -> Ints:
        """`(series,)`: each series' group, or `len(self)` for one in no known group."""
        found = find(ids, self.labels, self.labels.columns).astype(np.int64)
        return np.where(found < 0, len(self), found)


class Groups(NamedTuple):
    grouping: Grouping
    rows: Ints
    """`(series,)`: the group of each series of a sample."""


def groups_of(ids: pl.DataFrame, most_groups: int) -> list[Groups]:
    """From coarse to fine: all series together, each id column, and the coarser columns crossed."""
    columns = sorted(ids.columns, key=lambda column: ids[column].n_unique())
    single = [Grouping.of(ids, [column]) for column in columns]
    crossed = [Grouping.of(ids, columns[:count]) for count in range(2, len(columns) + 1)]
    sizes = {len(grouping) for grouping in single}
    new = {len(grouping): grouping for grouping in crossed if len(grouping) not in sizes}
    finer = single + [grouping for size, grouping in new.items() if size <= ids.height / 50]
    chosen = [Grouping.of(ids, []), *sorted((group for group in finer if 1 < len(group) <= most_groups), key=len)]
    return [Groups(grouping, grouping.locate(ids)) for grouping in chosen]


@kernel
def sum_rows(values: Floats, groups: Ints, count: int) -> Floats:
    """`(count, periods)`: the sum of each group's rows."""
    sums = np.zeros((count, values.shape[1]))
    for row in range(len(values)):
        total, series = sums[groups[row]], values[row]
        for period in range(len(series)):
            total[period] += series[period]
    return sums


@kernel
def scale_rows(values: Floats, groups: Ints, factors: Floats) -> None:
    """Multiply each row, in place, by its group's row of `factors`."""
    for row in range(len(values)):
        series, factor = values[row], factors[groups[row]]
        for period in range(len(series)):
            series[period] *= factor[period]


@kernel
def product_of_rows(factors: Floats, rows: Ints) -> Floats:
    """`(series, periods)`: the product of the rows of `factors` that each row of `rows` names."""
    products = np.empty((len(rows), factors.shape[1]), np.float32)
    for series in range(len(rows)):
        product = products[series]
        product[:] = 1
        for row in rows[series]:
            for period in range(len(product)):
                product[period] *= factors[row, period]
    return products
