"""The `[run]` section: where the work is done, and what is kept."""

import re
from typing import Any, Literal

from pydantic import Field, field_validator, model_validator

from engine.job.database import without_password
from engine.job.section import Section

PLACEMENT = frozenset({"executor", "address", "workers", "task_cpus", "retries", "keep", "gate", "decisions"})
"""Settings that change neither the result nor its shards, so that a run may be resumed under other values."""


class Run(Section):
    executor: Literal["local", "ray"] = "local"
    """Run the shards as threads on this machine, or as Ray tasks. An `address` implies Ray."""
    address: str | None = None
    """The Ray cluster to join, as `host:port` or `auto`. Without it, the run starts a private Ray."""
    workers: int | None = Field(default=None, ge=1, le=100_000)
    """Shards worked on at once. By default, as many as the cores of the machine or cluster allow."""
    task_cpus: int = Field(default=1, ge=1, le=1024)
    """CPUs that each Ray task reserves, and the threads that it may use."""
    retries: int = Field(default=3, ge=0, le=100)
    """Times that a Ray task is run again after its worker or node died."""
    keep: int = Field(default=14, ge=1)
    """Finished runs to keep, the latest included."""
    shard_size: int = Field(default=20_000, ge=1)
    """Series in a shard, roughly. It sets memory, and never changes the result."""
    reuse_models_days: int = Field(default=0, ge=0)
    """Days for which fitted models are reused. With 0, every run fits them again."""
    gate: bool = True
    """Hold a night whose input looks faulty, in place of publishing it."""
    decisions: str | None = None
    """A PostgreSQL URL for the planners' decisions. By default, they are in `decisions.sqlite` in the output folder."""

    @model_validator(mode="before")
    @classmethod
    def _an_address_means_ray(cls, given: Any) -> Any:
        return {"executor": "ray", **given} if isinstance(given, dict) and given.get("address") else given

    @field_validator("address")
    @classmethod
    def _names_a_head_node(cls, address: str | None) -> str | None:
        if address not in (None, "auto") and not re.fullmatch(r"[^/\s]+:\d{1,5}", str(address)):
            raise ValueError(
                "must be the head node's host:port, or auto. A URL belongs to `shelfcast submit --address`"
            )
        return address

    @field_validator("decisions")
    @classmethod
    def _can_be_kept_in_the_manifest(cls, url: str | None) -> str | None:
        """`serve` and `export` find it there."""
        if url is not None and without_password(url) != url:
            raise ValueError("write its password as ${NAME}, and set that variable wherever Shelfcast runs")
        return url
