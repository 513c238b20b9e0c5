"""Who supplies whom."""

from collections.abc import Collection, Sequence
from dataclasses import dataclass
from functools import cached_property

import numpy as np
import polars as pl

from engine import InputError
from engine.data.ingest.ids import find
from engine.data.ingest.stock_sources import warehouses_of

SOURCE = "_source"
"""The column of a line's ids that names its warehouse. It is null for a line that is bought from the supplier."""


@dataclass(frozen=True)
class Sources:
    table: pl.DataFrame
    """From `read_sources`."""
    keys: Sequence[str]

    @property
    def location(self) -> str:
        return self.table.columns[0]

    @cached_property
    def warehouses(self) -> list[str]:
        return warehouses_of(self.table)

    def of(self, ids: pl.DataFrame) -> pl.Series:
        """The row that fills most columns wins, then the one that says most of the product.

        A warehouse follows only the rows that name it.
        """
        source = pl.repeat(None, ids.height, dtype=pl.String, eager=True).alias(SOURCE)
        store = ~ids.get_column(self.location).is_in(self.warehouses).to_numpy()
        for columns, rows in self._patterns:
            found = find(ids, rows, columns)
            at = np.flatnonzero((found >= 0) & (store | (self.location in columns)))
            source = source.scatter(at, rows["source"].gather(found[at]))
        return source

    def depth(self) -> int:
        """The most warehouses that stand between a store and a supplier. Raises `InputError` if sources loop."""
        places = self.table.filter(self.table.get_column(self.location).is_in(self.warehouses))
        paths = [places.get_column(self.location)]
        for _ in self.warehouses:
            source = self.of(places)
            if source.is_null().all():
                return len(paths)
            places = places.with_columns(source.alias(self.location))
            paths.append(source)
        if not self.warehouses:
            return 0
        raise looping([path[int(paths[-1].is_not_null().arg_true()[0])] for path in paths])

    def require_known(self, known: Collection[str]) -> None:
        if strangers := [name for name in self.warehouses if name not in known]:
            raise InputError(
                f'network.sources names the source "{strangers[0]}", which neither stock.inventory nor a rule has as '
                f'a "{self.location}". Spell it as they do, give it rows in the inventory, or leave the source empty '
                "for a delivery straight from the supplier."
            )

    @cached_property
    def _patterns(self) -> list[tuple[list[str], pl.DataFrame]]:
        """The rows by the columns that they fill, from the most general to the most specific."""
        ids = self.table.columns[:-1]
        filled = sum(
            self.table.get_column(name).is_not_null().to_numpy().astype(int) << i for i, name in enumerate(ids)
        )
        patterns = [([name for i, name in enumerate(ids) if bits >> i & 1], bits) for bits in np.unique(filled)]

        def rank(columns: list[str]) -> tuple[int, int, bool]:
            return len(columns), len(set(columns) & set(self.keys) - {self.location}), self.location not in columns

        return [
            (columns, self.table.filter(filled == bits)) for columns, bits in sorted(patterns, key=lambda p: rank(p[0]))
        ]


def looping(path: Sequence[str]) -> InputError:
    return InputError(
        f"network.sources goes round in a loop: {' is supplied by '.join(f'{name!r}' for name in path)}. "
        "Leave the source empty for the warehouse that buys from the supplier."
    )
