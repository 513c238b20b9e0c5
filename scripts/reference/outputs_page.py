"""A run's folder, from two nights of a small chain that uses every feature.

The code knows the names and types, but not the meanings. Those are written in the page itself, and are kept.
So is a row whose meaning begins with "Only", since this chain may not give it.
"""

import datetime as dt
import re
import tempfile
from pathlib import Path

import polars as pl
from markdown_text import joined, table

import engine
from engine.job import load_job
from engine.results import Result
from engine.synthetic import add_network, write_retailer

INTRODUCTION = """
# Reference: the outputs

Every file, column and manifest key of a run that uses all the features. A run has only those that its job calls for.
[What a run leaves](../outputs.md) is the shorter guide. `python scripts/reference` lists the names and types from a
real run, and keeps the meanings that are written here.

A name that ends in `/` is a folder of Parquet files with one schema. In Python, `run.table("orders")` reads any table.
*ids* are the job's own keys and attributes, as text. They are null where a row sums over them.
"""
FILES, MANIFEST = "Files", "`manifest.json`"
TYPES = {pl.String: "text", pl.Enum: "text", pl.Categorical: "text", pl.Date: "date", pl.Boolean: "true or false"}


def page(old: str) -> str:
    written = {part.partition("\n")[0]: _meanings(part) for part in old.split("\n## ")[1:]}

    def section(heading: str, headings: list[str], rows: list[tuple[str, ...]]) -> list[str]:
        meanings = written.get(heading, {})
        if len(headings) == 2:
            rows = sorted({*rows, *((name,) for name, meaning in meanings.items() if meaning.startswith("Only"))})
        return [f"## {heading}", table(headings, [(*row, meanings.get(row[0], "")) for row in rows])]

    with tempfile.TemporaryDirectory() as folder:
        run = _second_night(Path(folder))
        files = sorted(path.name + "/" * path.is_dir() for path in run.folder.iterdir() if path.name[0] != ".")
        blocks = [INTRODUCTION, *section(FILES, ["Path", "Holds"], [(f"`{name}`",) for name in files])]
        for name in sorted(files, key=lambda name: name not in ("forecast/", "orders/")):
            # The page decides which tables are for users: those whose meaning does not say otherwise.
            meaning = written.get(FILES, {}).get(f"`{name}`", "")
            if name.endswith(("/", ".parquet")) and not re.match("Internal|Only|As `|See ", meaning):
                schema = run.table(name.removesuffix("/").removesuffix(".parquet")).collect_schema()
                rows = dict.fromkeys((_column(column, run), _type(kind)) for column, kind in schema.items())
                blocks += section(f"`{name}`", ["Column", "Type", "Meaning"], list(rows))
        blocks += section(MANIFEST, ["Key", "Holds"], [(f"`{key}`",) for key in sorted(run.manifest)])
    return joined(blocks)


def _meanings(section: str) -> dict[str, str]:
    rows = (re.split(r" (?<!\\)\| ", line[2:-2]) for line in section.splitlines() if line.startswith("| "))
    return {row[0]: row[-1].replace(r"\|", "|") for row in rows if len(row) > 1}


def _second_night(folder: Path) -> Result:
    file = add_network(write_retailer(folder / "data", products=12, stores=2, days=120).parent)
    job = load_job(file)
    settings = {
        "forecast.models": "smoothed",
        "forecast.horizon": 7,
        "forecast.quantiles": 0.9,
        "stock.plan_horizon": 7,
    }
    settings |= {"hierarchy.overrides": pl.DataFrame({"date": [None], "factor": [1.1]})}
    last = pl.scan_parquet(job.data.sales).select(pl.max("date")).collect().item()
    first = engine.run(job, folder / "out", as_of=last - dt.timedelta(1), settings=settings)
    current = first.forecast.with_columns(origin=first.timeline.origin)
    return engine.run(job, folder / "out", settings=settings | {"monitor.current": current})


def _column(name: str, run: Result) -> str:
    return "*ids*" if name in run.ids else "`q0.1`, `q0.9`, ..." if name.startswith("q0.") else f"`{name}`"


def _type(kind: pl.DataType) -> str:
    if kind.is_nested():
        return "list of numbers"
    return TYPES.get(type(kind), "whole number" if kind.is_integer() else "number")
