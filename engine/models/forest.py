"""A fitted LightGBM as arrays. Evaluating each split for many rows at once is ten times quicker than its own walk."""

from dataclasses import dataclass
from typing import Any

import numpy as np

from engine.panel.arrays import Floats, Ints, kernel

ROWS_AT_ONCE = 512


@dataclass(frozen=True)
class Forest:
    splits: Ints
    """`(trees, splits, 4)` int32: the feature, then where low, high and missing values go. Leaf k is `~k`."""
    thresholds: Floats
    """`(trees, splits)` float32"""
    leaves: Floats
    """`(trees, splits + 1)`"""

    @staticmethod
    def of(booster: Any) -> "Forest":
        """For numeric features only."""
        trees = booster.dump_model()["tree_info"]
        size = max(max(tree["num_leaves"] for tree in trees) - 1, 1)
        # A tree with no split sends everything to its first leaf.
        splits = np.tile(np.array([0, ~0, ~0, ~0], np.int32), (len(trees), size, 1))
        thresholds, leaves = np.zeros((len(trees), size)), np.zeros((len(trees), size + 1))

        def visit(tree: int, node: dict[str, Any]) -> int:
            if "split_index" not in node:
                leaves[tree, node.get("leaf_index", 0)] = node["leaf_value"]
                return ~node.get("leaf_index", 0)
            low, high = visit(tree, node["left_child"]), visit(tree, node["right_child"])
            # Where it saw no missing value, LightGBM takes one for zero.
            missing_is_low = node["default_left"] if node["missing_type"] == "NaN" else node["threshold"] >= 0
            splits[tree, node["split_index"]] = node["split_feature"], low, high, low if missing_is_low else high
            thresholds[tree, node["split_index"]] = node["threshold"]
            return node["split_index"]

        for place, tree in enumerate(trees):
            visit(place, tree["tree_structure"])
        near = thresholds.clip(-3e38, 3e38).astype(np.float32)
        return Forest(splits, np.where(near > thresholds, np.nextafter(near, -np.inf), near), leaves)

    def score(self, features: Floats) -> Floats:
        """`(rows,)`: the raw score of `(features, rows)`."""
        return _score(np.require(features, np.float32, ["C", "W"]), *map(np.array, vars(self).values()))


@kernel
def _score(features: Floats, splits: Ints, thresholds: Floats, leaves: Floats) -> Floats:
    """Splits are numbered after their parents, so one pass over them takes every row to its leaf."""
    scores = np.zeros(features.shape[1])
    for first in range(0, len(scores), ROWS_AT_ONCE):
        block = scores[first : first + ROWS_AT_ONCE]
        at = np.empty(len(block), np.int32)
        for tree in range(len(splits)):
            at[:] = 0
            for split in range(splits.shape[1]):
                feature, low, high, missing = splits[tree, split]
                values, threshold, here = features[feature, first:], thresholds[tree, split], np.int32(split)
                for row in range(len(at)):
                    onward = low if values[row] <= threshold else high if values[row] > threshold else missing
                    at[row] = onward if at[row] == here else at[row]
            for row in range(len(at)):
                block[row] += leaves[tree, ~at[row]]
    return scores
