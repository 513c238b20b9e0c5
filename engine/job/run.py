"""The `[run]` section: where the work is done, and what is kept."""

from typing import Literal

from pydantic import Field

from engine.job.section import Section


class Run(Section):
    executor: Literal["local", "ray"] = "local"
    shard_size: int = Field(default=20_000, ge=1)
    """Series in a shard, roughly. It sets memory, and never changes the result."""
    reuse_models_days: int = Field(default=0, ge=0)
