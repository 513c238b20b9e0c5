"""The job file, from the classes that validate it."""

import json
from collections.abc import Iterator
from types import NoneType, UnionType
from typing import Annotated, Any, Literal, Union, get_args, get_origin

from markdown_text import attribute_docs, joined, table
from pydantic import BaseModel
from pydantic.fields import FieldInfo

from engine.job import Job
from engine.job.data import Data, Spelling
from engine.job.database import DatabaseTable
from engine.job.stock import StockRule

INTRODUCTION = """
# Reference: the job file

Every setting, with its default. [The job file](../job.md) shows how a job is written and changed with `--set`.
This page is generated from `engine/job/` by `python scripts/reference`.

A *table* is the path of a file, folder, glob or lake table, a [table in a database](#a-table-in-a-database), or, from
Python, a frame. Where a list is expected, one value stands for a list of one.
"""
SECTIONS = {
    "data": "Where the sales are, and what their columns mean. See [From rows to series](../data.md).",
    "forecast": "What to forecast, and with which [models](../models.md).",
    "hierarchy": "The [levels](../job.md#levels) above the series, and how they are [reconciled](../hierarchy.md).",
    "holidays": "[Public holidays](../job.md#holidays), whose effects are learned from the sales.",
    "stock": "Without this section there are no orders. See [Orders](../stocking.md).",
    "network": "Optional: the [warehouses](../supply.md#warehouses) that supply the stores. It needs `[stock]`.",
    "purchasing": "Optional: [suppliers](../supply.md#suppliers) and their terms. It needs `[stock]`.",
    "pricing": "See [Prices and promotions](../pricing.md).",
    "stockouts": "See [Stock-outs and new products](../assortment.md).",
    "launches": "See [Stock-outs and new products](../assortment.md).",
    "monitor": "How much evidence an alert needs. See [Monitoring](../monitoring.md).",
    "output": "Optional: a database that gets each published night. See [Databases and lakes](../databases.md).",
    "run": "Where the work is done, and what is kept. See [nightly](../nightly.md) and [large](../scale.md) runs.",
}
WORDS = {str: "text", int: "whole number", float: "number", bool: "`true` or `false`"}
BOUNDS = {"ge": "at least", "gt": "above", "le": "at most", "lt": "below"}


def page(old: str) -> str:
    blocks = [INTRODUCTION]
    for name, field in Job.model_fields.items():
        (section,) = _models(field.annotation)
        blocks += [f"## `[{name}]`", SECTIONS.get(name, "")]
        if section is Data:
            spelling = list(Spelling.model_fields)
            blocks += [_settings(Data, without=spelling), "These say [how files are written](../input.md):"]
            section = Spelling
        blocks.append(_settings(section))
        for inner_name, inner_field in section.model_fields.items():
            for inner in _models(inner_field.annotation):
                shared = [each for each in inner.model_fields if inner is StockRule and each in section.model_fields]
                terms = f" It takes the terms from `{shared[0]}` to `{shared[-1]}` above, and:" if shared else ""
                blocks += [f"### `[[{name}.{inner_name}]]`", inner.__doc__ + terms, _settings(inner, without=shared)]
    blocks += ["## A table in a database", 'Write `{ url = "...", table = "..." }` in place of a path.']
    return joined([*blocks, _settings(DatabaseTable)])


def _settings(section: type[BaseModel], without: list[str] | None = None) -> str:
    docs, fields = attribute_docs(section), section.model_fields.items()
    rows = [
        (f"`{name}`", _values(field.annotation) + _bounds(field), _default(field), docs.get(name, ""))
        for name, field in fields
        if name not in (without or ())
    ]
    return table(["Setting", "Values", "Default", "Meaning"], rows)


def _models(kind: Any) -> Iterator[type[BaseModel]]:
    if isinstance(kind, type) and issubclass(kind, BaseModel) and kind is not DatabaseTable:
        yield kind
    for inner in get_args(kind):
        yield from _models(inner)


def _values(kind: Any) -> str:
    origin, inner = get_origin(kind), [each for each in get_args(kind) if each is not NoneType]
    if DatabaseTable in inner:
        return "table"
    if origin in (Annotated, Union, UnionType):
        return _values(inner[0])
    if origin is Literal:
        return ", ".join(f"`{json.dumps(value)}`" for value in inner)
    if origin is list:
        return f"list: {_values(inner[0])}"
    return "names with values" if origin is dict else WORDS.get(kind, "see below")


def _bounds(field: FieldInfo) -> str:
    limits = [(word, getattr(rule, name, None)) for name, word in BOUNDS.items() for rule in field.metadata]
    return "".join(f", {word} {limit:,g}" for word, limit in limits if limit is not None)


def _default(field: FieldInfo) -> str:
    if field.is_required():
        return "required"
    value = field.get_default(call_default_factory=True)
    return "" if value in (None, "", [], {}) else f"`{json.dumps(value)}`"
