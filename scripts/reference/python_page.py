"""The Python API, from signatures and docstrings."""

import dataclasses
import inspect
from collections.abc import Callable
from functools import cached_property
from typing import Any

from markdown_text import attribute_docs, joined, one_line, table

import engine
from engine.data.ingest.check import Check
from engine.evaluation.backtest_result import Backtest
from engine.evaluation.replay import Replay
from engine.report.explain import Explanation
from engine.results import Result
from engine.results.sample_paths import Paths
from engine.results.what_if import WhatIf

INTRODUCTION = """
# Reference: Python

`import engine` gives a function for each command. This page is generated from their docstrings by
`python scripts/reference`. [Python and notebooks](../notebooks.md) has examples,
[Adding a model](../adding-a-model.md) has the model contract, and
[the `hierarchy` library](../hierarchy.md) has a page of its own.

| Argument | Takes |
|---|---|
| `job` | A job file, a mapping of its sections, or just the sales as a path or a frame |
| `run` | A `Result`, or the folder that `run` wrote |
| `node` | Keys or attributes with their values, such as `{"store": "12"}`. Without it, the total |
| `as_of` | A date, its ISO text, or `"yesterday"` |
| `horizon` | The periods to forecast. It is needed when `job` is only the sales |
| `settings` | [Settings](settings.md) that replace the job's, such as `{"holidays.country": "US"}` |
| `folder` | Where to work. On a Ray cluster, every node must reach it |
| `progress` | A function that is called with the stage, the items done and their total |
"""
RESULTS = (Result, Check, Backtest, Replay, Explanation, WhatIf, Paths)


def page(old: str) -> str:
    public = {name: getattr(engine, name) for name in sorted(engine.__all__)}
    blocks = [INTRODUCTION, "## Functions"]
    for name, function in public.items():
        if inspect.isfunction(function):
            returned = function.__annotations__["return"]
            returned = getattr(returned, "__name__", str(returned))
            link = (
                f" returns [`{returned}`](#class-{returned.lower()})."
                if returned in [k.__name__ for k in RESULTS]
                else ""
            )
            blocks += [f"### `{name}`", f"`engine.{_call(name, function)}`{link}", inspect.getdoc(function) or ""]
    errors = [(f"`engine.{name}`", one_line(kind.__doc__)) for name, kind in public.items() if inspect.isclass(kind)]
    blocks += ["## Errors", table(["Error", "Raised when"], errors), "## Results"]
    for kind in RESULTS:
        about = "" if kind.__doc__.startswith(f"{kind.__name__}(") else inspect.getdoc(kind)
        blocks += [f"### Class `{kind.__name__}`", about, table(["Member", "Holds or does"], _members(kind))]
    return joined(blocks)


def _call(name: str, function: Callable[..., Any]) -> str:
    parameters = inspect.signature(function).parameters.values()
    bare = [each.replace(annotation=each.empty) for each in parameters if each.name != "self"]
    return f"{name}{inspect.Signature(bare)}".replace("'", '"').replace(repr(print), "print")


def _members(kind: type) -> list[tuple[str, str]]:
    docs = attribute_docs(kind)
    members = [(field.name, docs.get(field.name, "")) for field in dataclasses.fields(kind)]
    for name, member in vars(kind).items():
        if isinstance(member, property | cached_property) or inspect.isfunction(member):
            members.append((_call(name, member) if inspect.isfunction(member) else name, one_line(member.__doc__)))
    return [(f"`{name}`", meaning) for name, meaning in members if not name.startswith("_")]
