"""Results as HTML, which is how Jupyter shows them. It has no script and no colour, so it suits any theme."""

from collections.abc import Iterable, Mapping
from html import escape

import polars as pl

MOST_ROWS = 40


def as_html(title: str, lines: Iterable[str], tables: Mapping[str, pl.DataFrame]) -> str:
    parts = [f"<h4>{escape(title)}</h4>", *(f"<p>{escape(line)}</p>" for line in lines)]
    parts += [f"<p><b>{escape(name)}</b></p>{_table(table)}" for name, table in tables.items() if table.height]
    # The classes keep MathJax away from an id with dollar signs in it.
    return f'<div class="tex2jax_ignore mathjax_ignore">{"".join(parts)}</div>'


def shown(value: object) -> str:
    if isinstance(value, float):
        return f"{value:,.0f}" if abs(value) >= 100 else f"{value:.3g}"
    return "" if value is None else str(value)


def _table(table: pl.DataFrame) -> str:
    def row(tag: str, cells: Iterable[object]) -> str:
        return "<tr>" + "".join(f"<{tag}>{escape(shown(cell))}</{tag}>" for cell in cells) + "</tr>"

    body = "".join(row("td", cells) for cells in table.head(MOST_ROWS).iter_rows())
    more = f"<p>The first {MOST_ROWS} of {table.height:,} rows.</p>" if table.height > MOST_ROWS else ""
    return f"<table><thead>{row('th', table.columns)}</thead><tbody>{body}</tbody></table>{more}"
