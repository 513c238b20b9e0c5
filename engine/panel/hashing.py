"""A hash of ids that is the same in every process, platform and version, which Polars' own is not."""

import numpy as np
import polars as pl

from engine.panel.arrays import Ints, kernel


def stable_hash(frame: pl.DataFrame) -> Ints:
    """`(rows,)` uint64, of the columns as text and in order. Every bit is well mixed. Null hashes as empty text."""
    hashes = np.full(frame.height, 0xCBF29CE484222325, np.uint64)
    for column in frame.iter_columns():
        text = column.cast(pl.String).fill_null("")
        letters = np.frombuffer(bytearray(text.str.join().cast(pl.Binary).item()), np.uint8)
        _absorb(hashes, letters, text.str.len_bytes().to_numpy().astype(np.int64))
    return hashes


@kernel
def _absorb(hashes: Ints, letters: Ints, lengths: Ints) -> None:
    """FNV-1a over each text, then the SplitMix64 finaliser, which also marks where a column ends."""
    end = 0
    for row in range(len(hashes)):
        start, end = end, end + lengths[row]
        state = hashes[row]
        for letter in letters[start:end]:
            state = (state ^ np.uint64(letter)) * np.uint64(0x100000001B3)
        state = (state ^ (state >> np.uint64(30))) * np.uint64(0xBF58476D1CE4E5B9)
        state = (state ^ (state >> np.uint64(27))) * np.uint64(0x94D049BB133111EB)
        hashes[row] = state ^ (state >> np.uint64(31))
