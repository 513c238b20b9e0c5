"""What another plan's prices do to the other products of the same stores."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass

import numpy as np
import polars as pl
from scipy import sparse

from engine.forecasting.pricing.changes import PlanChanges
from engine.forecasting.pricing.grouping import located, place_columns
from engine.forecasting.pricing.plans import StoredPlan
from engine.forecasting.pricing.terms import PRICE
from engine.panel.arrays import Floats


@dataclass(frozen=True)
class Spillover:
    product: str
    place: list[str]
    """The keys that say where a product is sold."""
    effects: pl.DataFrame
    movers: pl.DataFrame
    """The series whose price changes: `place`, `rival`, `mover` (its row), and its `share` of that rival there."""
    moves: Floats
    """`(movers, horizon)`: the change in log price."""

    def factor(self, shard: StoredPlan) -> Floats:
        """`(series, horizon)`"""
        assert shard.cross_strength is not None
        series = located(shard.ids, self.product, self.place).with_row_index("row")
        links = series.join(self.effects, on="product").join(self.movers, on=["place", "rival"])
        cells = (links["row"].to_numpy(), links["mover"].to_numpy())
        weights = (links["elasticity"] * links["share"]).to_numpy()
        matrix = sparse.csr_array((weights, cells), shape=(series.height, len(self.moves)))
        return np.exp(matrix @ self.moves * shard.cross_strength[:, None])


def find_spillover(
    shards: Iterable[StoredPlan], changes: PlanChanges, effects: pl.DataFrame, product: str, keys: Sequence[str]
) -> Spillover:
    frames, moved, moves = [], [], []
    for shard in shards:
        plan = changes.applied(shard).plan
        usual = shard.curves.usual[:, :1]
        move = PRICE.of(plan[None], usual) - PRICE.of(shard.plan[None], usual)
        frames.append(shard.ids)
        moved.append(move.any(axis=1) & shard.ids[product].is_in(effects["rival"].implode()).to_numpy())
        moves.append(move[moved[-1]])
    ids = pl.concat(frames)
    place = place_columns(ids, product, keys)
    series = located(ids, product, place).with_columns(share=1 / pl.len().over("place", "product"))
    movers = series.filter(np.concatenate(moved)).rename({"product": "rival"}).with_row_index("mover")
    return Spillover(product, place, effects, movers, np.concatenate(moves))
