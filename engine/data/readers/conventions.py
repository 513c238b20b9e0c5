"""What one cell cannot say and its whole column can: day or month first, the decimal mark, number or category."""

import threading
from collections import Counter
from collections.abc import Callable, Iterator, Mapping
from dataclasses import dataclass, field
from typing import Any

import polars as pl

from engine import InputError
from engine.data.readers.cells import Kind, days_written, written
from engine.data.readers.dates import depends_on_order, looks_year_first, orders_shown, parse_date
from engine.data.readers.files import reading
from engine.data.readers.grid import Cells, CodedCells, Grid, coded, is_text
from engine.data.readers.layout import FileLayout, Origin, has, origins, position
from engine.data.readers.numbers import are_flags, mark_shown, parse_numbers
from engine.job.data import Spelling
from engine.job.section import Source

_deciding = threading.RLock()
_ENDS = ("from", "to")


@dataclass(frozen=True)
class Conventions:
    """Shared by the parts of a table. A question is put only by a batch that needs the answer, and is answered by
    reading the column from the table's first file on, until it tells. So every part gets the same answer."""

    source: Origin | Source
    name: str
    layout: FileLayout
    _answers: dict[tuple[str, str], Any] = field(default_factory=dict)

    @property
    def spelling(self) -> Spelling:
        return self.layout.spelling

    def day_first(self, column: str) -> bool:
        given = self.spelling.day_first
        return self._once(self._find_order, column) if given is None else given

    def decimal_mark(self, column: str) -> str:
        return self.spelling.decimal_mark or self._once(self._find_mark, column)

    def settle(self, kinds: Mapping[str, Kind]) -> dict[str, Kind]:
        """With "id" or "measure" in place of each "any"."""
        with _deciding, reading(self.name, "a table"):
            unsettled = [name for name, kind in kinds.items() if kind == "any" and ("kind", name) not in self._answers]
            if unsettled:
                self._answers.update({("kind", name): kind for name, kind in self._find_kinds(unsettled).items()})
        return {name: self._answers["kind", name] if kind == "any" else kind for name, kind in kinds.items()}

    def _once(self, find: Callable[[str], Any], column: str) -> Any:
        question = find.__name__, column
        if question not in self._answers:
            with _deciding:
                if question not in self._answers:
                    self._answers[question] = find(column)
        return self._answers[question]

    def _scan(self, columns: list[str]) -> Iterator[tuple[str, Grid, list[Cells]]]:
        for name, origin in origins(self.source):
            grid = self.layout.open(name, origin)
            for rows in grid.rows([position(name, grid.columns, column) for column in columns], Counter()):
                yield name, grid, rows.cells

    def _find_order(self, column: str) -> bool:
        seen: dict[str, str] = {}
        # A plan has few dates, so the two ends of its rows tell for each other.
        both = column in _ENDS and all(has(self.layout.open(*origins(self.source)[0]).columns, end) for end in _ENDS)
        batches = self._scan(list(_ENDS) if both else [column])
        for name, cells in ((name, cells) for name, _, batch in batches for cells in batch):
            if is_text(cells):
                days = days_written(coded(cells).values, self.spelling).drop_nulls().unique().sort()
                new = [day for day in days if day not in seen and depends_on_order(day)]
                seen |= dict.fromkeys(new, name)
                if len(seen) > 40 and orders_shown(list(seen) if new else []):
                    break
        if looks_year_first(list(seen)):
            raise InputError(
                f'{self.name}: "{column}" has dates such as "{next(iter(seen))}", whose year may come first or last. '
                'Set data.date_format (such as "%y-%m-%d") or data.day_first.'
            )
        if shown := orders_shown(list(seen)):
            return 2 * sum(shown) >= len(shown)
        for day, name in seen.items():
            if (first := parse_date(day, True)) != (second := parse_date(day, False)):
                raise InputError(
                    f'{name}: "{column}" has "{day}", which may be {first} or {second}, and no other date '
                    "tells. Set data.day_first to true or false."
                )
        return True

    def _find_mark(self, column: str) -> str:
        doubt = None
        for name, grid, (cells,) in self._scan([column]):
            if is_text(cells):
                text = written(coded(cells).values, self.spelling)
                marked = text.filter(text.str.contains("[.,]"))
                if mark := mark_shown(marked):
                    return mark
                if doubt is None and (numbers := marked.filter(parse_numbers(marked, ".").is_not_null())).len():
                    doubt = name, grid, numbers.min()
        if doubt is None:
            return "."
        name, grid, example = doubt
        if mark := self._mark_beside(grid) or grid.usual_mark:
            return mark
        raise InputError(
            f'{name}: "{column}" has "{example!s}", whose mark may be for decimals or for thousands, and no other '
            'number tells. Set data.decimal_mark to "." or ",".'
        )

    def _mark_beside(self, grid: Grid) -> str | None:
        """The one mark that the file's other columns of numbers show."""
        rows = next(grid.rows(range(len(grid.columns)), Counter()))
        texts = [written(coded(cells).values, self.spelling) for cells in rows.cells if is_text(cells)]
        marks = {
            mark for text in texts if (mark := mark_shown(text)) and parse_numbers(text, mark).count() == text.count()
        }
        return marks.pop() if len(marks) == 1 else None

    def _find_kinds(self, columns: list[str]) -> dict[str, Kind]:
        kinds: dict[str, Kind] = {}
        for _, grid, batch in self._scan(columns):
            for column, cells in zip(columns, batch, strict=True):
                if column not in kinds and (kind := self._kind_shown(cells, grid.typed)):
                    kinds[column] = kind
            if len(kinds) == len(columns):
                break
        return {column: kinds.get(column, "measure") for column in columns}

    def _kind_shown(self, cells: Cells, typed: bool) -> Kind | None:
        """None while a column of text has held only numbers."""
        dtype = cells.values.dtype if isinstance(cells, CodedCells) else cells.dtype
        if dtype == pl.Null:
            return None
        if not is_text(cells):
            return "measure" if dtype.is_numeric() or dtype == pl.Boolean else "id"
        text = written(coded(cells).values, self.spelling).drop_nulls()
        if typed or text.str.contains(r"^0\d+$").any():
            return "id"
        rest = text.filter(text.cast(pl.Float64, strict=False).is_null())
        words = rest.filter(parse_numbers(rest, ".").is_null() & parse_numbers(rest, ",").is_null())
        if words.is_empty() or are_flags(text):
            return None
        # A few words among many numbers are mistakes to be named, not categories.
        return "measure" if 20 * words.len() <= text.len() else "id"
