"""What a page is made of, and how it becomes one HTML file. Every string here is text: the template escapes it."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from importlib.util import find_spec
from pathlib import Path
from typing import Any

import polars as pl
from upath import UPath

from engine.runtime.files import as_path, write_text

ASSETS = Path(__file__).with_name("assets")


@dataclass(frozen=True)
class Row:
    cells: Sequence[str]
    detail: str = ""
    """A second line under the first cell."""
    node: int | None = None
    """The `row` of the node that a click opens, if the explorer holds it."""
    bar: float | None = None
    """0 to 1."""


@dataclass(frozen=True)
class PageTable:
    head: Sequence[str]
    rows: Sequence[Row]


@dataclass(frozen=True)
class Chart:
    figure: dict[str, Any]
    """Plotly's `data` and `layout`."""


@dataclass(frozen=True)
class Notes:
    lines: Sequence[str]


@dataclass(frozen=True)
class Tabs:
    panes: Mapping[str, PageTable | Chart]


@dataclass(frozen=True)
class Explorer:
    shared: dict[str, Any]
    """What is the same for every node."""
    nodes_json: str


@dataclass(frozen=True)
class Card:
    title: str
    body: PageTable | Chart | Notes | Tabs | Explorer
    note: str = ""
    wide: bool = False


@dataclass(frozen=True)
class Chapter:
    title: str
    cards: Sequence[Card]
    """A section with none is left out."""
    note: str = ""


@dataclass(frozen=True)
class Tile:
    label: str
    figure: str
    note: str = ""


@dataclass(frozen=True)
class Banner:
    severity: str
    message: str


@dataclass(frozen=True)
class Page:
    title: str
    subtitle: str
    tiles: Sequence[Tile]
    sections: Sequence[Chapter]
    alerts: Sequence[Banner] = ()

    def write(self, path: str | Path | UPath) -> None:
        import jinja2

        loader = jinja2.FileSystemLoader(ASSETS)
        templates = jinja2.Environment(loader=loader, autoescape=True, trim_blocks=True, lstrip_blocks=True)
        html = templates.get_template("page.html").render(page=self, plotly=_plotly_js())
        write_text(html, as_path(path))


Columns = Mapping[str, tuple[str, Callable[[Any], str]]]
"""A frame's column to its heading and how to write its values."""


def table_of(frame: pl.DataFrame, columns: Columns) -> PageTable:
    """Of those `columns` that the frame has. Its `detail`, `row` and `bar`, if it has them, go to each `Row`."""
    columns = {name: column for name, column in columns.items() if name in frame.columns}
    rows = []
    for row in frame.iter_rows(named=True):
        cells = [write(row[name]) for name, (_, write) in columns.items()]
        rows.append(Row(cells, row.get("detail", ""), row.get("row"), row.get("bar")))
    return PageTable([heading for heading, _ in columns.values()], rows)


def _plotly_js() -> str:
    """Found without importing plotly, which takes longer than the whole report."""
    spec = find_spec("plotly")
    assert spec and spec.origin
    return (Path(spec.origin).parent / "package_data" / "plotly.min.js").read_text(encoding="utf-8")
