"""What levels are called. Importing this module loads nothing heavy."""

from collections.abc import Sequence


def level_name(columns: Sequence[str]) -> str:
    return "/".join(columns) or "total"
