import subprocess
import sys

import numpy as np
import polars as pl
import pytest

from hierarchy import HierarchyError, Partial, Structure, distinct_nodes

from .cases import CROSSED, random_ids, summing_matrix


def test_nodes_are_sorted_text_with_nulls_where_summed_over():
    ids = pl.DataFrame({"store": [2, 1, 2], "item": ["b", "a", "a"]})
    structure = Structure.from_leaves([ids], [[], ["store"], ["item"]])
    assert structure.nodes.rows() == [
        ("total", None, None),
        ("store", "1", None),
        ("store", "2", None),
        ("item", None, "a"),
        ("item", None, "b"),
    ]
    assert structure.slices == {"total": slice(0, 1), "store": slice(1, 3), "item": slice(3, 5)}


def test_ids_that_would_collide_when_joined_stay_apart():
    ids = pl.DataFrame({"*": ["Beer/Wine", "Beer"], "^a$": ["1", "Wine/1"], "row": ["1", "1"]})
    structure = Structure.from_leaves(ids, [["*", "^a$"], ["^a$"], ["row"]])
    assert len(structure.nodes) == 5
    np.testing.assert_array_equal(structure.locate(ids).sum(np.array([1, 10])).values, [10, 1, 1, 10, 11])


@pytest.mark.parametrize("seed", range(10))
def test_shards_sums_add_up_to_the_dense_product(seed):
    rng = np.random.default_rng(seed)
    ids = random_ids(rng).sample(fraction=1, shuffle=True, seed=seed)
    ids = ids.with_columns(pl.when(pl.col("item") != "i001").then("category"))
    shards = list(ids.iter_slices(6))
    structure = Structure.from_leaves((distinct_nodes(shard, CROSSED) for shard in shards), CROSSED)
    assert structure.nodes.equals(Structure.from_leaves(ids.reverse(), CROSSED).nodes)
    values = np.where(rng.random((len(ids), 2, 40)) < 0.2, np.nan, rng.random((len(ids), 2, 40)))
    matrix, sums = summing_matrix(structure, ids), np.zeros((len(structure), 2, 40))
    for number, shard in enumerate(shards):
        rows = slice(6 * number, 6 * number + 6)
        partial = structure.locate(shard).sum(values[rows])
        np.testing.assert_array_equal(partial.rows, np.flatnonzero(matrix[:, rows].any(axis=1)))
        partial.add_to(sums)
    np.testing.assert_allclose(sums, np.tensordot(matrix, np.nan_to_num(values), 1))


def test_float32_is_summed_in_float64():
    ids = pl.DataFrame({"item": ["a", "b"]})
    assert Structure.from_leaves(ids, [[]]).locate(ids).sum(np.float32([2**24, 1])).values == [2**24 + 1]


@pytest.mark.parametrize("levels", [[], CROSSED])
def test_an_empty_shard_touches_nothing(levels):
    ids = random_ids(np.random.default_rng(0))
    structure = Structure.from_leaves([ids.clear(), ids], levels)
    assert len(structure.nodes) == len(structure)
    assert structure.locate(ids.clear()).sum(np.empty((0, 3))).values.shape == (0, 3)


@pytest.mark.parametrize(
    ("levels", "message"),
    [
        ([["shop"]], 'no column "shop"'),
        (["total"], "is text"),
        ([[], ["total"]], "both be called"),
        ([["level"]], "Rename"),
    ],
)
def test_bad_levels_are_named(levels, message):
    with pytest.raises(HierarchyError, match=message):
        len(Structure.from_leaves(pl.DataFrame({"total": ["a"], "level": ["b"]}), levels).nodes)


def test_a_leaf_outside_the_structure_is_named():
    with pytest.raises(HierarchyError, match=r"no node \('b',\)"):
        Structure.from_leaves(pl.DataFrame({"item": ["a"]}), [["item"]]).locate(pl.DataFrame({"item": ["b"]}))


def test_the_method_names_load_without_scipy():
    subprocess.run(
        [sys.executable, "-c", "import sys, hierarchy.methods; assert 'scipy' not in sys.modules"], check=True
    )


def test_wide_sums_are_added_to_their_own_rows_only():
    rows, values = np.array([0, 1, 2, 5, 8, 9]), np.random.default_rng(0).random((6, 2000))
    expected = np.ones((10, 2000))
    np.add.at(expected, rows, values)
    assert np.array_equal(Partial(rows, values).add_to(np.ones((10, 2000))), expected)
