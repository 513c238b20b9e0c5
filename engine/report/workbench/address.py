"""Every view has an address, so that it can be linked to, downloaded, and returned to with Back."""

import json
from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import Any
from urllib.parse import parse_qsl, urlencode

from engine import InputError

_NODE = "node."


@dataclass(frozen=True)
class Address:
    page: str
    run: str | None = None
    node: Mapping[str, str] = field(default_factory=dict)
    options: Mapping[str, str] = field(default_factory=dict)
    """Any of `view`, `by` and `span`, and the grid's `filter` and `sort` as JSON."""
    is_narrow: bool = False
    """The screen is a phone's. This is no part of the link."""

    @staticmethod
    def parse(path: str, query: str) -> "Address":
        given = dict(parse_qsl(query.removeprefix("?")))
        node = {name.removeprefix(_NODE): value for name, value in given.items() if name.startswith(_NODE)}
        options = {name: value for name, value in given.items() if name != "run" and not name.startswith(_NODE)}
        return Address(path.strip("/"), given.get("run"), node, options)

    def to(self, page: str, node: Mapping[str, str] | None = None, **options: str) -> "Address":
        """Another view of the same night."""
        return Address(page, self.run, node or {}, options)

    def model(self, name: str, kind: type) -> Any:
        try:
            if isinstance(found := json.loads(self.options[name]) if name in self.options else kind(), kind):
                return found
        except ValueError:
            pass
        raise InputError(f"The {name} in this link cannot be read. Open the list from the menu.")

    @property
    def query(self) -> str:
        run = {"run": self.run} if self.run else {}
        return urlencode({**{_NODE + name: value for name, value in self.node.items()}, **self.options, **run})

    def __str__(self) -> str:
        return f"/{self.page}?{self.query}".rstrip("?")
