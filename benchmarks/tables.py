"""Results as Markdown."""

from typing import TextIO

import polars as pl


def show(title: str, table: pl.DataFrame, decimals: int | None = None, file: TextIO | None = None) -> None:
    """Without `decimals`, a fraction has four significant digits."""
    cells = ([_cell(value, decimals) for value in row] for row in table.rows())
    rows = [table.columns, ["---"] * table.width, *cells]
    print(f"**{title}**\n", *(f"| {' | '.join(row)} |" for row in rows), "", sep="\n", file=file, flush=True)


def _cell(value: object, decimals: int | None) -> str:
    if isinstance(value, int) or (isinstance(value, float) and abs(value) >= 1000):
        return f"{value:,.0f}"
    if isinstance(value, float):
        return f"{round(value, 4):.4g}" if decimals is None else f"{value:.{decimals}f}"
    return "" if value is None else str(value)
