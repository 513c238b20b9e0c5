"""Frames handed over from Python."""

import hashlib
from collections import Counter
from collections.abc import Iterator, Sequence
from dataclasses import dataclass

import polars as pl

from engine.data.readers import limits
from engine.data.readers.grid import RawRows


@dataclass(frozen=True)
class Frame:
    frame: pl.DataFrame
    typed = True
    usual_mark = "."

    @property
    def columns(self) -> list[str]:
        return self.frame.columns

    def rows(self, positions: Sequence[int], counts: Counter[str]) -> Iterator[RawRows]:
        for start in range(0, self.frame.height, limits.BATCH_ROWS):
            batch = self.frame.slice(start, limits.BATCH_ROWS)
            yield RawRows(
                [batch.to_series(at).alias("") for at in positions], range(start + 1, start + 1 + batch.height)
            )


def content_hash(frame: pl.DataFrame) -> str:
    """Polars' hashes change between its versions, which costs no more than a cache miss."""
    digest = hashlib.blake2b(str(frame.schema).encode(), digest_size=16)
    for column in (each.alias("") for each in frame.get_columns()):
        if column.dtype != pl.Object:
            text = column.dtype == pl.Categorical  # its codes depend on what else the process has seen
            digest.update((column.cast(pl.String) if text else column).hash().to_numpy().tobytes())
    return digest.hexdigest()
