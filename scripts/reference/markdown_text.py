"""Docstrings and tables as Markdown."""

import ast
import inspect
import textwrap
from collections.abc import Iterable, Sequence
from itertools import pairwise


def table(headings: Sequence[str], rows: Iterable[Sequence[str]]) -> str:
    lines = ["| " + " | ".join(cell.replace("|", r"\|") for cell in row) + " |" for row in (headings, *rows)]
    return "\n".join([lines[0], "|---" * len(headings) + "|", *lines[1:]])


def joined(blocks: Iterable[str]) -> str:
    return "\n\n".join(block.strip() for block in blocks if block) + "\n"


def one_line(text: str | None) -> str:
    return " ".join((text or "").split())


def attribute_docs(kind: type) -> dict[str, str]:
    """The string below each attribute of a class and of its bases, which Python itself throws away."""
    docs = {}
    for owner in reversed(kind.__mro__):
        if owner.__module__.startswith("engine"):
            body = ast.parse(textwrap.dedent(inspect.getsource(owner))).body[0].body
            for above, below in pairwise(body):
                if isinstance(above, ast.AnnAssign) and isinstance(getattr(below, "value", None), ast.Constant):
                    docs[above.target.id] = one_line(below.value.value) if isinstance(below, ast.Expr) else ""
    return docs
