"""What the terminal shows: progress on standard error, and summaries on standard output."""

import sys
from collections.abc import Iterable, Iterator, Mapping
from contextlib import contextmanager
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    import polars as pl

    from engine.results import Result
    from engine.runtime import Progress


@contextmanager
def progress() -> Iterator["Progress"]:
    """Bars on a terminal. In a log, a line for each stage and for each tenth of a long one."""
    if not sys.stderr.isatty():
        shown: set[tuple[str, int]] = set()

        def log(stage: str, done: int, total: int) -> None:
            tenth = 10 * done // total if total >= 20 else 0
            if (stage, tenth) not in shown:
                shown.add((stage, tenth))
                print(f"{stage} {done}/{total}" if tenth else f"{stage}...", file=sys.stderr, flush=True)

        yield log
        return
    from rich.console import Console
    from rich.progress import Progress

    with Progress(console=Console(stderr=True), transient=True) as bars:
        tasks: dict[str, Any] = {}

        def draw(stage: str, done: int, total: int) -> None:
            if stage not in tasks:
                tasks[stage] = bars.add_task(stage)
            bars.update(tasks[stage], completed=done, total=total)

        yield draw


def summarise(result: "Result", out: str) -> None:
    import polars as pl

    from engine.report.supply import supply_lines
    from engine.report.words import count_of

    manifest, future = result.manifest, result.timeline.future
    aggregates = sum(level["nodes"] for level in result.levels.values()) - manifest["series"]
    print(
        f"Forecast {manifest['series']:,} {result.timeline.frequency} series and {count_of(aggregates, 'aggregate')} "
        f"from {future[0]} to {future[result.horizon - 1]}, in {manifest['seconds']:,.1f} s."
    )
    if (orders := result.table("orders")) is not None:
        lines, units = orders.select(lines=(pl.col("order") > 0).sum(), units=pl.col("order").sum()).collect().row(0)
        print(f"Orders: {units:,.0f} units on {count_of(lines, 'line')}.")
        for line in supply_lines(result):
            print(line)
        if not result.has_inventory:
            print("The job has no stock.inventory, so nothing is taken to be on hand.")
    for line in [*counted(manifest["counts"]), *manifest["notes"], *map("Alert: {}".format, manifest["new_alerts"])]:
        print(line)
    print(f"Results are in {out.rstrip('/')}/latest. Start with report.html.")


def counted(counts: Mapping[str, int]) -> list[str]:
    named = [f"{name.replace('_', ' ')} {count:,}" for name, count in counts.items() if count]
    return [f"Counted: {', '.join(named)}."] if named else []


def show(table: "pl.DataFrame", notes: Iterable[str] = ()) -> None:
    import polars as pl

    from engine.results.display import shown

    texts = table.with_columns(pl.Series(c.name, list(map(shown, c))) for c in table if c.dtype.is_float())
    with pl.Config(
        tbl_formatting="NOTHING",
        tbl_cell_alignment="RIGHT",
        tbl_rows=-1,
        tbl_cols=-1,
        tbl_width_chars=200,
        fmt_str_lengths=60,
        tbl_hide_dataframe_shape=True,
        tbl_hide_column_data_types=True,
    ):
        print(texts, *notes, sep="\n")
