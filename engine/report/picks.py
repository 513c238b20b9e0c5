"""Which nodes the page holds: the largest of each level, and under each of those its largest leaves."""

import polars as pl

from engine.report.digest import Digest, shared_value
from engine.results import Result

LEAVES_UNDER_EACH = 3


def pick_nodes(result: Result, digest: Digest, named: list[int], most: int) -> pl.DataFrame:
    """At most `most` nodes, with `row`, a count of `series` and the ids. An aggregate has those that its leaves share.

    `named` are the rows of leaves that the page mentions elsewhere.
    """
    ids = list(digest.aliases.values())
    levels = list(result.levels.items())[:-1]
    picked, under, room = [], [], most // 3
    # Small levels come first, and leave the room that they do not need to the large ones.
    for done, (name, level) in enumerate(sorted(levels, key=lambda item: item[1]["nodes"])):
        nodes = digest.aggregates.filter(pl.col("level") == name)
        top = digest.largest(nodes, max(room // (len(levels) - done), 1))
        found = _look_under(digest, top, [digest.aliases[column] for column in level["columns"]])
        picked.append(found.select("row", "series", *ids))
        under += found["largest"].explode().to_list()
        room -= top.height
    rows = list(dict.fromkeys([*named, *under, *digest.largest(digest.leaves, most)["row"]]))
    leaves = digest.leaves.filter(pl.col("row").is_in(rows[: max(most - sum(map(len, picked)), 1)]))
    return pl.concat([*picked, leaves.select("row", pl.lit(1, pl.UInt32).alias("series"), *ids)])


def _look_under(digest: Digest, nodes: pl.DataFrame, columns: list[str]) -> pl.DataFrame:
    """For each of one level's `nodes`, the ids that its leaves share, and the rows of the `largest` of them."""
    leaves, parents = digest.leaves.lazy().rename({"row": "leaf"}), nodes.lazy().select("row", *columns)
    pairs = leaves.join(parents, on=columns, nulls_equal=True) if columns else leaves.join(parents, how="cross")
    shared = map(shared_value, digest.aliases.values())
    largest = pl.col("leaf").top_k_by("_value", LEAVES_UNDER_EACH).alias("largest")
    found = pairs.group_by("row").agg(*shared, largest, series=pl.len())
    return parents.select("row").join(found, on="row", maintain_order="left").collect()
