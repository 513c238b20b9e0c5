import numpy as np
import polars as pl
import pytest

from engine.data.ingest.census import Sketch
from engine.data.ingest.codes import factorize
from engine.data.ingest.packing import Packed
from engine.panel.hashing import stable_hash


def reference_hash(texts):
    state, mask = 0xCBF29CE484222325, 2**64 - 1
    for text in texts:
        for letter in text.encode():
            state = (state ^ letter) * 0x100000001B3 & mask
        state = (state ^ state >> 30) * 0xBF58476D1CE4E5B9 & mask
        state = (state ^ state >> 27) * 0x94D049BB133111EB & mask
        state ^= state >> 31
    return state


def test_the_hash_is_fnv_with_splitmix_and_tells_columns_apart():
    rows = [("ab", "c"), ("a", "bc"), ("", "abc"), ("007", "Zoë"), ("7", "Zoë")]
    hashes = stable_hash(pl.DataFrame(rows, schema=["x", "y"], orient="row")).tolist()
    assert hashes == [reference_hash(row) for row in rows]
    assert len(set(hashes)) == len(rows)


@pytest.mark.parametrize("width", [1, 5, 300, 2**30])
def test_tuples_are_numbered_in_order_of_appearance(width):
    random = np.random.default_rng(width)
    columns = [random.choice(random.integers(0, width, 60), 2000).astype(np.int32) for _ in range(3)]
    seen = {}
    expected = [seen.setdefault(row, len(seen)) for row in zip(*columns, strict=True)]
    numbers, firsts = factorize(columns, 2000)
    assert numbers.tolist() == expected
    assert firsts.tolist() == [expected.index(n) for n in range(len(seen))]


def test_packing_loses_nothing():
    values = np.array(
        [[0, 1, 253, 254, 255, 256, 256, 2], [256, np.nan, -1, 0.5, 0.5, 1e30, 1e-30, 2.0**31]], np.float32
    )
    np.testing.assert_array_equal(Packed.of(values).unpack(), values)


def test_overlapping_sketches_tell_the_size_of_their_union():
    hashes = stable_hash(pl.DataFrame({"id": np.arange(100_000)}))
    assert Sketch.union([Sketch.of(hashes[:70_000]), Sketch.of(hashes[40_000:])]).size == pytest.approx(1e5, rel=0.06)
