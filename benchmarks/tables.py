"""Results as Markdown."""

import polars as pl


def show(title: str, table: pl.DataFrame) -> None:
    rows = [table.columns, ["---"] * table.width, *([_cell(value) for value in row] for row in table.rows())]
    print(f"**{title}**\n", *(f"| {' | '.join(row)} |" for row in rows), "", sep="\n", flush=True)


def _cell(value: object) -> str:
    if isinstance(value, float):
        return f"{value:,.0f}" if abs(value) >= 1000 else f"{round(value, 4):.4g}"
    return "" if value is None else str(value)
