"""One id in two spellings, as when a spreadsheet turns 007 into 7 or a new export writes a-12 for A12."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np
import polars as pl
import pyarrow.compute as pc

from engine.data.ingest.buckets import label_hashes, loose_hash
from engine.data.ingest.codes import Coded, encode
from engine.data.ingest.findings import Findings
from engine.data.ingest.ids import distinct, find
from engine.data.ingest.series import ShardTable
from engine.panel.arrays import Ints


def respelled(table: ShardTable, sales: ShardTable, findings: Findings) -> ShardTable:
    """With the sales' spelling of each id that the sales lack, where just one of theirs fits and the table lacks it."""
    keys, text = [key for key in sales.layout.on if key in table.layout.on], table.rows.text
    if not any(_has_twins(text[key], sales.rows.text[key]) for key in keys):
        return table
    own, sold = table.rows.groups(keys), distinct([sales.groups.ids], keys)
    strange, unmet = np.flatnonzero(find(own.ids, sold, keys) < 0), np.flatnonzero(find(sold, own.ids, keys) < 0)
    pairs = _lone(own.ids, strange, keys).join(_lone(sold, unmet, keys), on="hash", suffix="_sold")
    if pairs.is_empty():
        return table
    right, series = sold[pairs["row_sold"]], sales.groups.ids
    findings.add_series("ids_respelled", find(series, right, keys) >= 0, series, f" in {table.layout.name}")
    spelled = {
        key: encode(own.ids.get_column(key).clone().scatter(pairs["row"], right.get_column(key))) for key in keys
    }
    text = {**text, **{key: Coded(new.codes[own.of_label], new.words) for key, new in spelled.items()}}
    return ShardTable(table.layout, replace(table.rows, text=text), table.counted)


def count_changed_ids(sales: ShardTable, as_of: int, findings: Findings) -> None:
    """Series that begin after another has ended whose ids differ only in spelling. They are not merged."""
    if all(
        len(np.unique(loose_hash(words))) == len(words)
        for words in (sales.rows.text[key].words for key in sales.layout.on)
    ):
        return
    ids, hashes = sales.groups.ids, _hashes(sales.groups.ids, sales.layout.on)
    if pl.Series(hashes).n_unique() < len(hashes):
        last = np.zeros(len(hashes), np.int32)
        np.maximum.at(last, sales.groups.of_label, sales.rows.span[1])
        spans = pl.DataFrame({"hash": hashes, "first": sales.first_day, "last": last})
        follows = (pl.col("first") > pl.col("last").min().over("hash")) & (pl.col("first") <= as_of)
        findings.add_series("ids_changed_in_sales", spans.select(follows).to_series().to_numpy(), ids)


def _has_twins(own: Coded, sold: Coded) -> bool:
    strange = own.arrow.filter(pc.invert(pc.is_in(own.arrow, sold.arrow)))
    return len(strange) > 0 and bool(np.isin(loose_hash(pl.Series(strange)), loose_hash(sold.words)).any())


def _hashes(ids: pl.DataFrame, keys: Sequence[str]) -> Ints:
    return label_hashes({key: Coded(np.arange(ids.height), ids.get_column(key)) for key in keys}, keys)


def _lone(ids: pl.DataFrame, rows: Ints, keys: Sequence[str]) -> pl.DataFrame:
    """Those of `rows` that share their hash with no other."""
    return pl.DataFrame({"hash": _hashes(ids[rows], keys), "row": rows}).unique("hash", keep="none")
