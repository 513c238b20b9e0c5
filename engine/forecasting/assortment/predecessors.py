"""Products and stores that take over from named older ones."""

from dataclasses import dataclass, field

import numpy as np
import polars as pl

from engine import InputError
from engine.data.readers import Kind, open_table
from engine.forecasting.assortment.windows import window
from engine.job.assortment import Launches
from engine.job.data import Data
from engine.panel import Panel
from engine.panel.arrays import Flags, Floats, Ints

LINKS = pl.Schema({"key": pl.String, "new": pl.String, "old": pl.String, "share": pl.Float64})


def wanted(ids: pl.DataFrame, links: pl.DataFrame) -> Flags:
    """`(series,)`: the named predecessors. `links` are from `read_links`."""
    flags = np.zeros(len(ids), bool)
    for (key,), named in links.group_by("key"):
        flags |= ids[key].is_in(named["old"].implode()).to_numpy()
    return flags


@dataclass(frozen=True)
class Predecessors:
    links: pl.DataFrame = field(default_factory=LINKS.to_frame)
    """`key`, its `new` and `old` value, and the `share` of the old demand that moves."""
    ids: pl.DataFrame = field(default_factory=pl.DataFrame)
    rates: Floats = field(default_factory=lambda: np.empty(0))
    """`(predecessors,)`: what each series in `ids` sold over its last stretch of selling."""

    def inherit(self, ids: pl.DataFrame) -> pl.DataFrame:
        """A `row` of `ids`, `name`, `share` and `rate` for each link that applies. An unknown predecessor has no rate.

        The rate is the predecessor's under the same other keys, or failing that its mean under all of them.
        """
        found = [pl.DataFrame(schema={"row": pl.UInt32, "name": pl.String, "share": pl.Float64, "rate": pl.Float64})]
        for (key,), links in self.links.group_by("key", maintain_order=True):
            olds = _split(self.ids, key, "old").with_columns(rate=self.rates)
            anywhere = olds.group_by("old").agg(anywhere=pl.col("rate").sort().mean())
            heirs = _split(ids, key, "new").with_row_index("row").join(links, on="new")
            heirs = heirs.join(olds, on=["old", "others"], how="left").join(anywhere, on="old", how="left")
            found.append(heirs.select("row", name="old", share="share", rate=pl.coalesce("rate", "anywhere")))
        return pl.concat(found).sort("row", "name")


def fit_predecessors(panel: Panel, links: pl.DataFrame, span: int) -> Predecessors:
    rows = np.flatnonzero(wanted(panel.ids, links))
    selling = panel.sales[rows] > 0
    rows, last = rows[selling.any(axis=1)], _last(selling[selling.any(axis=1)])
    # A short silence is part of a slow mover's rate. A long one is the delisting that made room for the successor.
    end = np.where(last < panel.timeline.history - span // 4, last + 1, panel.timeline.history)
    sales, exposure = window(panel, rows, end - span, span)
    rates = sales.sum(axis=1, dtype=np.float64) / np.maximum(exposure.sum(axis=1), 1)
    return Predecessors(links, panel.ids[list(panel.keys)][rows], rates)


def _last(flags: Flags) -> Ints:
    return flags.shape[1] - 1 - flags[:, ::-1].argmax(axis=1)


def _split(ids: pl.DataFrame, key: str, name: str) -> pl.DataFrame:
    """One key under `name`, and the rest as `others`."""
    others = [pl.nth(place) for place, column in enumerate(ids.columns) if column != key]
    return ids.select(ids[key].alias(name), others=pl.concat_str(pl.lit(""), *others, separator="\0"))


def read_links(settings: Launches, data: Data) -> pl.DataFrame:
    """As `Predecessors.links`."""
    if settings.predecessors is None:
        return LINKS.to_frame()
    table, keys = open_table(settings.predecessors, data), data.keys
    named = [key for key in keys if table.has(key)]
    if not named or not table.has("predecessor"):
        raise InputError(
            f'{table.name}: launches.predecessors needs a key column ({", ".join(keys)}) and "predecessor". '
            f"It has {', '.join(table.columns)}."
        )
    kinds: dict[str, Kind] = dict.fromkeys([*named, "predecessor"], "id")
    rows = table.read(kinds | {"share": "number"} if table.has("share") else kinds)
    share = rows["share"].cast(pl.Float64).fill_null(1.0) if table.has("share") else pl.Series(np.ones(len(rows)))
    old, news = rows["predecessor"].cast(pl.String), {key: rows[key].cast(pl.String) for key in named}
    filled = pl.DataFrame([new.ne("").fill_null(False) for new in news.values()]).sum_horizontal()
    if (wrong := (filled != 1) | ~share.is_between(0, 100)).any():
        raise InputError(
            f'{table.name}: the row with predecessor "{old.filter(wrong)[0]}" must fill exactly one of '
            f'{", ".join(named)}, and its "share" must be from 0 to 100 (1 takes over all of the demand).'
        )
    links = pl.concat(
        pl.DataFrame({"key": key, "new": new, "old": old, "share": share}, LINKS) for key, new in news.items()
    )
    links = links.filter(pl.col("new") != "", pl.col("old") != "").unique().sort(pl.all())
    if not (clashing := links.filter(links.select("key", "new", "old").is_duplicated())).is_empty():
        raise InputError(f'{table.name}: "{clashing["new"][0]}" has two shares of "{clashing["old"][0]}". Keep one.')
    return links
