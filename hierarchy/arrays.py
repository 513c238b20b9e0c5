"""Reconciliation in one call, for forecasts that are held in memory."""

import warnings
from dataclasses import dataclass
from typing import Any

import numpy as np
import polars as pl

from hierarchy.dense import check_size
from hierarchy.errors import HierarchyError
from hierarchy.evidence import Evidence
from hierarchy.membership import Array
from hierarchy.methods import Method
from hierarchy.protocol import solve, summarise
from hierarchy.structure import Structure


@dataclass(frozen=True)
class Reconciled:
    aggregates: Array
    """`(aggregates, horizon)`, in the order of `structure.nodes`."""
    leaves: Array
    """`(leaves, horizon)`, in the order given."""
    reason: dict[str, Any]


def reconcile(
    structure: Structure,
    ids: pl.DataFrame,
    leaves: Evidence,
    aggregates: Evidence,
    method: Method = "auto",
    *,
    nonnegative: bool = True,
    middle: str | None = None,
    shard_size: int = 50_000,
) -> Reconciled:
    """Make the forecasts add up. `ids` and `leaves` have a row per leaf; `shard_size` only bounds the memory used."""
    if len(ids) != len(leaves) or not len(ids):
        raise HierarchyError(f"ids has {len(ids):,} rows and the leaves' evidence {len(leaves):,}. Give one per leaf.")
    check_size(method, len(structure) + len(ids))
    located = structure.locate(ids)
    cuts = [slice(start, start + shard_size) for start in range(0, len(ids), shard_size)]
    shards = [(located.take(rows), rows) for rows in cuts]
    shares = (summarise(method, membership, leaves.take(rows)) for membership, rows in shards)
    solution = solve(method, structure, shares, aggregates, middle=middle)
    if not solution.reason["converged"]:
        message = f"{method} did not converge. The result adds up, but is not the optimum."
        warnings.warn(message, RuntimeWarning, stacklevel=2)
    if nonnegative:
        solution = solution.settle(shard.sum(solution.apply(shard, leaves.take(rows))) for shard, rows in shards)
    result = Reconciled(np.zeros(aggregates.base.shape), np.empty(leaves.base.shape), solution.reason)
    for membership, rows in shards:
        result.leaves[rows] = solution.apply(membership, leaves.take(rows), nonnegative=nonnegative)
        membership.sum(result.leaves[rows]).add_to(result.aggregates)
    return result
