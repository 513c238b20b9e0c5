"""The commented job file that `shelfcast init` writes."""

import json
import os
from collections.abc import Mapping
from itertools import pairwise
from pathlib import Path
from typing import Any

from engine.data.readers.guess.roles import guess_job
from engine.data.readers.table import open_sales
from engine.job import load_job
from engine.job.data import Data
from engine.panel.calendar import CALENDARS, Frequency

# What each setting is for, and an example to show while it is not set.
SETTINGS: dict[str, dict[str, tuple[str, Any]]] = {
    "data": {
        "sales": ("A file, folder or glob. Relative paths start at this file's folder.", None),
        "keys": ("The columns that identify a series.", ["store", "product"]),
        "date": ("The period, or a timestamp.", None),
        "target": ("The demand.", None),
        "tables": ("Side tables, joined on the columns they share with the sales.", ["products.csv", "prices.csv"]),
        "attributes": ("Columns that are constant within a series, from any table.", ["category"]),
        "price": ("The selling price. The last one carries forward.", "price"),
        "drivers": ("Columns known in advance. They must run past the last sale.", ["promotion"]),
        "in_stock": ("True or false, or the share of the period that the item was available.", "in_stock"),
        "missing_rows": ('"zero": no row means that nothing sold. "unknown": it was not observed.', "zero"),
        "frequency": ('"daily", "weekly" or "monthly". Inferred when absent; finer rows are summed.', "weekly"),
    },
    "forecast": {
        "horizon": ("Periods ahead.", None),
        "quantiles": ("The quantiles to write.", [0.025, 0.1, 0.5, 0.9, 0.975]),
    },
    "hierarchy": {
        "levels": ("Lists of keys and attributes to forecast as well. [] is the total.", [[], ["category"]]),
    },
    "stock": {
        "service_level": ("The chance of not running out. Or give underage_cost and overage_cost.", 0.95),
        "lead_time": ("Whole periods between ordering and the period of arrival.", 2),
        "review_period": ("Periods between orders.", 1),
        "inventory": ("A table of the keys and on_hand.", "inventory.csv"),
        "open_orders": ("A table of the keys, date and quantity.", "open_orders.csv"),
    },
}


def job_text(source: str | Path, settings: Mapping[str, Any] | None = None, folder: str | Path = ".") -> str:
    """TOML that runs as it is, once saved in `folder`."""
    guess = guess_job(source, settings)
    sections = {name: dict(values) for name, values in guess.sections.items()}
    forecast = sections.setdefault("forecast", {})
    job = load_job(sections | {"forecast": {"horizon": 1} | forecast})
    forecast.setdefault("horizon", CALENDARS[job.data.frequency or _frequency(job.data)].usual_window)
    for name, values in sections.items():
        for key, value in values.items():
            values[key] = _relative(value, getattr(getattr(job, name), key), Path(folder))

    lines = ["# A Shelfcast job. Check it with `shelfcast check`, and run it with `shelfcast run`.", "#"]
    lines += ["# " + "".join(c if c.isprintable() else " " for c in line) for line in guess.explanation]
    for name in {**SETTINGS, **sections}:
        lines += ["", *_section(name, sections.get(name, {}))]
    return "\n".join(lines) + "\n"


def _section(name: str, values: Mapping[str, Any]) -> list[str]:
    described = SETTINGS.get(name, {})
    lines = [f"[{name}]"] if values or name != "stock" else ["# For orders as well:", "# [stock]"]
    for key, (purpose, example) in described.items():
        lines += [
            f"# {purpose}",
            f"{key} = {_toml(values[key])}" if key in values else f"# {key} = {_toml(example)}",
            "",
        ]
    return [*lines, *(f"{key} = {_toml(value)}" for key, value in values.items() if key not in described)]


def _relative(given: Any, validated: Any, folder: Path) -> Any:
    """Validation made the paths absolute, which is how they are told from other text."""
    if isinstance(given, list) or isinstance(validated, list):
        items = given if isinstance(given, list) else [given]
        same = isinstance(validated, list) and len(items) == len(validated)
        return [_relative(*pair, folder) for pair in zip(items, validated, strict=True)] if same else given
    if isinstance(given, str | Path) and isinstance(validated, str) and Path(validated).is_absolute():
        inside = Path(validated).is_relative_to(folder.absolute())
        return Path(os.path.relpath(validated, folder)).as_posix() if inside else validated
    return given


def _frequency(data: Data) -> Frequency:
    table = open_sales(data)
    batches = (next(part.batches({data.date: "date"}), None) for part in table.parts[:10])
    days = sorted({day for batch in batches if batch is not None for day in batch.to_series().drop_nulls().unique()})
    gap = min(((later - day).days for day, later in pairwise(days)), default=1)
    return "monthly" if gap >= 28 else "weekly" if gap >= 7 else "daily"


def _toml(value: Any) -> str:
    if isinstance(value, Mapping):
        return "{ " + ", ".join(f"{_toml(key)} = {_toml(item)}" for key, item in value.items()) + " }"
    if isinstance(value, list | tuple):
        return "[" + ", ".join(map(_toml, value)) + "]"
    return json.dumps(value, ensure_ascii=False, default=str).replace("\x7f", r"\u007f")
