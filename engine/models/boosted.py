"""The default global models: LightGBMs that adjust each series' base rate, directly for each block ahead."""

from dataclasses import asdict, dataclass, replace
from typing import Annotated, Literal

import numpy as np
import polars as pl
from pydantic import Field

from engine.models.contract import Prediction
from engine.models.features.discounts import discount_sign
from engine.models.features.history import at_mean_rate, bounded_pull, sales_and_exposure
from engine.models.features.lags import YEARS
from engine.models.features.table import FeatureLayout, feature_table
from engine.models.forest import Forest
from engine.panel import Panel

REPEATABLE = {"force_col_wise": True, "deterministic": True, "verbose": -1, "num_threads": 1}
"""Fits and shards run side by side, and OpenMP threads crawl on a machine that is shared."""
TREES = 80
MOST_TREES = 160
FEWEST_ROWS = 2000
"""With fewer, there is nothing to learn, and the base rate stands."""
PROMOTIONS = 3
"""Each costs a dozen features. The other flags get one, and act mainly through their lifts."""
FEATURES = "^x_.*$"

Share = Annotated[float, Field(gt=0, le=1)]
Penalty = Annotated[float, Field(ge=0, allow_inf_nan=False)]
Count = Annotated[int, Field(ge=0, lt=2**31)]


@dataclass(frozen=True)
class Boosted:
    """All parameters but `rows` are LightGBM's own. The defaults are cautious: a tree only adjusts a good base rate."""

    rows: Annotated[int, Field(ge=FEWEST_ROWS, le=20_000_000)] = 300_000
    """The most to train on. Time and memory grow in step with it."""
    num_iterations: Annotated[int, Field(ge=1, le=10_000)] | None = None
    """By default from `TREES` to `MOST_TREES`."""
    objective: Literal["tweedie", "poisson"] = "tweedie"
    tweedie_variance_power: Annotated[float, Field(ge=1, lt=2)] = 1.1
    """Near Poisson's 1, since sales are counts."""
    learning_rate: Share = 0.1
    num_leaves: Annotated[int, Field(ge=2, le=4096)] = 31
    max_depth: Annotated[int, Field(ge=-1, le=4096)] = -1
    min_data_in_leaf: Count = 100
    min_sum_hessian_in_leaf: Penalty = 1e-3
    min_gain_to_split: Penalty = 0
    lambda_l1: Penalty = 0
    lambda_l2: Penalty = 200
    """High, so that a leaf of few sales stays near the base rate."""
    feature_fraction: Share = 0.7
    bagging_fraction: Annotated[float, Field(ge=0.01, le=1)] = 1
    bagging_freq: Count = 1
    """Has no effect until `bagging_fraction` is below 1."""
    extra_trees: bool = False
    max_bin: Annotated[int, Field(ge=2, le=65_535)] = 63
    bin_construct_sample_cnt: Annotated[int, Field(ge=100, le=20_000_000)] = 30_000
    """Few bins from a small sample: binning would otherwise take as long as boosting."""
    seed: Count | None = None

    def fit(self, panel: Panel) -> "BoostedPredictor":
        timeline, layout = panel.timeline, self._layout(panel)
        panel = _with_its_effects(panel, layout)
        table = _training_table(panel, layout, self.rows)
        if table.height < FEWEST_ROWS or not table["sales"].sum():
            return BoostedPredictor(layout, None)
        import lightgbm

        expected = (table["base"] * table["exposure"]).to_numpy()
        features, weight = table.select(FEATURES).to_numpy(), expected * bounded_pull(expected)
        # Series share their shocks, so it is a long history that can feed more trees. Only a small table affords them.
        trees = int(np.clip(min(timeline.history / 6, TREES * self.rows / table.height), TREES, MOST_TREES))
        settings = {name: value for name, value in asdict(self).items() if name != "rows" and value is not None}
        settings = {"num_iterations": trees} | settings | REPEATABLE
        if any(layout.discounts):
            settings["monotone_constraints"] = layout.directions(table.select(FEATURES).columns)
        data = lightgbm.Dataset(
            features, table["sales"].to_numpy() / expected, weight=weight / weight.mean(), params=settings
        )
        return BoostedPredictor(layout, Forest.of(lightgbm.train(settings, data)))

    def _layout(self, panel: Panel) -> FeatureLayout:
        timeline = panel.timeline
        # Large daily panels are forecast by the week, and the effects share each week among its days.
        block = timeline.calendar.week if len(panel) * timeline.horizon > 400_000 else 1
        drivers = tuple(name for name in panel.drivers if name not in panel.event_lists)
        yearly, discounts = timeline.history >= 1.8 * timeline.year, tuple(discount_sign(panel, d) for d in drivers)
        return FeatureLayout(block, yearly, drivers, _strongest_promotions(panel, drivers), discounts=discounts)


@dataclass(frozen=True)
class Lagged(Boosted):
    """It learns weekdays, seasons and events from lags, so it can disagree where the shared calendar is wrong."""

    rows: Annotated[int, Field(ge=FEWEST_ROWS, le=20_000_000)] = 150_000
    num_iterations: Annotated[int, Field(ge=1, le=10_000)] | None = 100
    min_data_in_leaf: Count = 50
    lambda_l2: Penalty = 30
    """Lower, since it has a whole calendar to learn."""
    feature_fraction: Share = 0.5

    def _layout(self, panel: Panel) -> FeatureLayout:
        years = min(int(panel.timeline.history / panel.timeline.year - 0.1), YEARS)
        return replace(super()._layout(panel), block=1, lag_years=years)


@dataclass(frozen=True)
class BoostedPredictor:
    layout: FeatureLayout
    forest: Forest | None

    def predict(self, panel: Panel) -> Prediction:
        panel = _with_its_effects(panel, self.layout)
        timeline, block, count = panel.timeline, self.layout.block, len(panel)
        steps = np.tile(np.arange(-(-timeline.horizon // block)), (count, 1))
        table = feature_table(panel, self.layout, np.arange(count), np.full(count, timeline.history), steps)
        rates = table["base"].to_numpy()
        if self.forest is not None:
            rates = rates * np.exp(self.forest.score(table.select(FEATURES).to_numpy().T))
        mean = np.repeat(rates.reshape(steps.shape), block, axis=1)[:, : timeline.horizon]
        return Prediction(mean if panel.effects is None else mean * panel.effects[:, timeline.history :])


def _with_its_effects(panel: Panel, layout: FeatureLayout) -> Panel:
    return panel if layout.lag_years is None else replace(panel, effects=panel.sharp_effects)


def _strongest_promotions(panel: Panel, drivers: tuple[str, ...]) -> tuple[str, ...]:
    """The flags and categories under which sales depart most from each series' mean."""
    switches = [name for name in drivers if panel.drivers[name].kind != "number"]
    if len(switches) <= PROMOTIONS:
        return tuple(switches)
    few = panel.take(slice(2000))
    sales, exposure = sales_and_exposure(replace(few, effects=None))
    surplus = sales - at_mean_rate(sales, exposure)
    moved = {name: abs((surplus * (few.drivers[name].values[:, : sales.shape[1]] > 0)).sum()) for name in switches}
    return tuple(sorted(switches, key=lambda name: -moved[name])[:PROMOTIONS])


def _training_table(panel: Panel, layout: FeatureLayout, most: int) -> pl.DataFrame:
    """A seeded draw of series, origins and steps ahead, leaning towards the recent past."""
    timeline, random = panel.timeline, np.random.default_rng(0)
    blocks = -(-timeline.horizon // layout.block)
    count = min(most, len(panel) * timeline.history * min(blocks, 2) // layout.block, 1000 * len(panel))
    span = min(timeline.history, timeline.calendar.training_years * timeline.year)
    rows, steps = random.integers(len(panel), size=count), random.integers(blocks, size=count)
    ends = timeline.history - (span * random.random(count) ** 2).astype(np.int64)
    origins = ends - (steps + 1) * layout.block
    order = np.argsort(rows * timeline.history + origins, kind="stable")
    order = order[origins[order] > min(timeline.history // 5, 28)]
    table = feature_table(panel, layout, rows[order], origins[order], steps[order, None])
    return table.filter(pl.col("base").fill_nan(0) > 1e-6, pl.col("exposure") > 0)
