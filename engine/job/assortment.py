"""The `[stockouts]` and `[launches]` sections."""

from typing import Literal

from pydantic import Field

from engine.job.section import Section, Source


class Stockouts(Section):
    method: Literal["mask", "flag", "impute", "ignore"] = "mask"
    """What is learned from a period that was out of stock."""
    part_periods: Literal["learned", "proportional"] = "learned"
    """How the share of a period in stock becomes the share of its demand."""
    detect: bool = False
    """With no `data.in_stock`, take implausible runs of zeros for stock-outs."""
    delisted_after_days: int = Field(default=28, ge=1, le=3650)
    """A detected run that has lasted longer than this at the origin is a delisting, and its zeros stand."""


class Launches(Section):
    borrow: bool = True
    """False leaves every series that has sales to the models."""
    young_days: int = Field(default=56, ge=7, le=365)
    """How long a new series borrows from others. Always at least four periods."""
    analogues: int = Field(default=16, ge=0, le=64)
    """Earlier launches whose curves a young series follows."""
    predecessors: Source | None = None
    """Key columns, `predecessor` and optionally `share`. Each row fills one key, and names that key's old value."""
