"""`hierarchy` against hierarchicalforecast: the same answers, and the time and memory that they take.

    python -m benchmarks.reconcile [TOURISM_SALES_PARQUET] [--scale 0.1]

Each timing runs in a fresh process, whose peak memory includes its inputs. Ours includes building the structure;
hierarchicalforecast is handed its summing matrix. It needs about 3 GiB for the dense case.
"""

import argparse
import multiprocessing
import resource
import sys
import time
from pathlib import Path
from typing import Any

import numpy as np
import polars as pl
from scipy import sparse

from hierarchy import Evidence, Method, Structure, reconcile
from hierarchy.membership import Array, Membership

PATIENCE = 40
"""Seconds after which a timing is stopped. Well under half of them go on start-up."""
LEVELS = [[], ["state"], ["store"], ["category"], ["department"], ["item"]]
LEVELS += [["state", "category"], ["store", "department"], ["item", "state"]]
HORIZON, OBSERVATIONS = 28, 56


def retailer(leaves: int) -> tuple[pl.DataFrame, Evidence, Evidence]:
    """Ids, and the leaves' and aggregates' evidence: slow movers whose errors share shocks by store and day."""
    random = np.random.default_rng(0)
    stores = max(10, leaves // 10_000)
    item, store = np.divmod(np.arange(leaves), stores)
    columns = {"item": item, "department": item % 21, "category": item % 3, "store": store, "state": store % 3}
    ids = pl.DataFrame(columns).cast(pl.String)
    structure = Structure.from_leaves(ids, LEVELS)
    membership = structure.locate(ids)
    rate = random.lognormal(-0.5, 1.2, (leaves, 1)).astype(np.float32)
    base = rate * random.lognormal(0, 0.1, HORIZON).astype(np.float32)
    shocks = random.lognormal(0, 0.15, (stores, OBSERVATIONS))
    residuals, summed = np.empty((leaves, OBSERVATIONS), np.float32), np.zeros((len(structure), OBSERVATIONS))
    for rows in (slice(start, start + 50_000) for start in range(0, leaves, 50_000)):
        demand = random.poisson(rate[rows] * shocks[store[rows]])
        residuals[rows] = nearly_centred(demand - rate[rows] * random.lognormal(0, 0.1, demand.shape))
        membership.take(rows).sum(residuals[rows]).add_to(summed)
    volume = membership.sum(rate).values
    own = volume * random.lognormal(0, 0.1, (len(structure), HORIZON))
    summed += volume * random.normal(0, 0.1, summed.shape)
    return ids, Evidence(base, residuals=residuals), Evidence(own, residuals=nearly_centred(summed))


def nearly_centred(errors: Array) -> Array:
    """hierarchicalforecast's sparse solver centres residuals. Its dense one does not, and refuses a mean of 0."""
    return errors - errors.mean(axis=1, keepdims=True) + 3e-6


def summing_matrix(membership: Membership) -> sparse.csr_matrix:
    level, leaf = np.indices(membership.nodes.shape).reshape(2, -1)
    above = sparse.csr_matrix((np.ones(len(leaf)), (membership.nodes[level, leaf], leaf)))
    return sparse.vstack([above, sparse.identity(len(membership))], format="csr")


def timed(library: str, method: Method, leaves: int, nonnegative: bool) -> tuple[float, float, Array]:
    """Seconds, peak GiB, and the first leaves' forecasts."""
    ids, below, above = retailer(leaves)
    if library == "hierarchy":
        started = time.perf_counter()
        result = reconcile(Structure.from_leaves(ids, LEVELS), ids, below, above, method, nonnegative=nonnegative)
        forecast = result.leaves
        if not result.reason["converged"]:
            raise RuntimeError(f"{method} did not converge on {leaves} leaves")
    else:
        from hierarchicalforecast.methods import MinTrace, MinTraceSparse

        matrix = summing_matrix(Structure.from_leaves(ids, LEVELS).locate(ids))
        reconciler = MinTrace("mint_shrink") if method == "mint_shrink" else MinTraceSparse("wls_var")
        errors, base = np.vstack([above.errors, below.errors]), np.vstack([above.base, below.base])
        summing = matrix.toarray() if method == "mint_shrink" else matrix
        started = time.perf_counter()
        fitted = reconciler.fit_predict(S=summing, y_hat=base, y_insample=errors, y_hat_insample=np.zeros_like(errors))
        forecast = fitted["mean"][len(above) :]
    seconds = time.perf_counter() - started
    peak = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss / (2**30 if sys.platform == "darwin" else 2**20)
    return seconds, peak, forecast[:1000]


def apart(*arguments: Any) -> tuple[float, float, Array]:
    with multiprocessing.get_context("spawn").Pool(1) as process:
        return process.apply_async(timed, arguments).get(PATIENCE)


def difference(ours: Array, theirs: Array) -> str:
    return f"{(np.abs(ours - theirs) / np.maximum(np.abs(theirs), 1)).max():.0e}"


def print_speed(scale: float) -> None:
    print("| Method | Leaves | hierarchy | hierarchicalforecast | Times faster | Largest difference |")
    print("|---|---|---|---|---|---|")
    cases: list[tuple[Method, int]] = [("mint_shrink", int(6_000 * scale)), ("mint_var", int(30_490 * scale))]
    for method, leaves in cases:
        ours = apart("hierarchy", method, leaves, False)
        try:
            theirs = apart("hierarchicalforecast", method, leaves, False)
        except multiprocessing.TimeoutError:
            cost = f"{ours[0]:.2f} s, {ours[1]:.1f} GiB"
            print(f"| {method} | {leaves:,} | {cost} | stopped at {PATIENCE} s | over {PATIENCE / 2 / ours[0]:.0f} | |")
            continue
        costs = " | ".join(f"{seconds:.2f} s, {peak:.1f} GiB" for seconds, peak, _ in (ours, theirs))
        print(f"| {method} | {leaves:,} | {costs} | {theirs[0] / ours[0]:.0f} | {difference(ours[2], theirs[2])} |")
    seconds, peak, _ = apart("hierarchy", "mint_shrink", leaves := int(1_000_000 * scale), True)
    print(f"| mint_shrink, non-negative | {leaves:,} | {seconds:.2f} s, {peak:.1f} GiB | | | |")


def print_agreement(path: Path) -> None:
    from hierarchicalforecast.methods import ERM, BottomUp, MiddleOut, MinTrace, TopDown

    sales = pl.read_parquet(path).sort("state", "zone", "region", "purpose", "date")
    ids = sales.select("state", "zone", "region", "purpose").unique(maintain_order=True)
    nights = sales["nights"].to_numpy().reshape(len(ids), -1)
    tree = [[], ["state"], ["zone"], ["region"]]
    crossed = [*tree, ["purpose"], ["state", "purpose"], ["zone", "purpose"]]
    # hierarchicalforecast splits only trees, and its full covariance needs far fewer aggregates than observations.
    cases: list[tuple[Method, list[list[str]], Any]] = [
        ("bottom_up", crossed, BottomUp()),
        ("mint_ols", crossed, MinTrace("ols")),
        ("mint_struct", crossed, MinTrace("wls_struct")),
        ("mint_var", crossed, MinTrace("wls_var")),
        ("mint_shrink", crossed, MinTrace("mint_shrink")),
        ("erm", crossed, ERM("closed")),
        ("mint_cov", tree[:2], MinTrace("mint_cov")),
        ("top_down", tree, TopDown("forecast_proportions")),
        ("top_down_history", tree, TopDown("proportion_averages")),
        ("middle_out", tree, MiddleOut("state", "forecast_proportions")),
        ("middle_out_history", tree, MiddleOut("state", "proportion_averages")),
    ]
    print("| Method | Nodes | Largest difference from hierarchicalforecast |\n|---|---|---|")
    for method, levels, reconciler in cases:
        structure = Structure.from_leaves(ids, levels)
        matrix = summing_matrix(structure.locate(ids)).toarray()
        years = (matrix @ nights).reshape(len(matrix), -1, 12)
        # Medians of the same month in three years: unlike means, they do not add up already.
        medians = np.median(np.lib.stride_tricks.sliding_window_view(years, 3, axis=1), axis=3)
        nodes = Evidence(medians[:, -1], medians[:, :-1], years[:, 3:], years[:, 3:].mean(axis=(1, 2)))
        above, below = slice(len(structure)), slice(len(structure), None)
        ours = reconcile(
            structure, ids, nodes.take(below), nodes.take(above), method, nonnegative=False, middle="state"
        )
        theirs = reconciler.fit_predict(
            S=matrix,
            y_hat=nodes.base,
            y_insample=nodes.actual.reshape(len(matrix), -1),
            y_hat_insample=nodes.hindcast.reshape(len(matrix), -1),
            tags={name: np.arange(len(matrix))[rows] for name, rows in (structure.slices | {"leaves": below}).items()},
        )["mean"]
        print(f"| {method} | {len(matrix)} | {difference(np.vstack([ours.aggregates, ours.leaves]), theirs)} |")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("tourism", type=Path, nargs="?", help="state, zone, region, purpose, date, nights")
    parser.add_argument("--scale", type=float, default=1.0, help="multiplies the number of leaves in every timing")
    arguments = parser.parse_args()
    print_speed(arguments.scale)
    if arguments.tourism:
        print()
        print_agreement(arguments.tourism)


if __name__ == "__main__":
    main()
