from functools import partial

import numpy as np
import polars as pl
import pytest
from polars.testing import assert_frame_equal
from utilsforecast import losses

from engine.forecasting.distribution import quantiles
from engine.forecasting.distribution.demand import Demand
from engine.metrics import covered, figures, randomised_rank
from engine.metrics.coverage import stable_uniforms
from engine.metrics.figures import LABELS, merge
from engine.metrics.past import CLASSES, Past
from engine.metrics.sums import pinball_cells, point_cells, sum_cells

NAN = np.nan


def sums_of(history, actual, mean, weight=1.0, model="forecast", origin=0, more=None):
    history, actual, mean = (np.array(values, float) for values in (history, actual, mean))
    weight = np.broadcast_to(weight, len(actual))
    table = sum_cells(point_cells(mean, actual) | (more or {}), Past.of(history), weight)
    return table.with_columns(level=pl.lit("sku"), model=pl.lit(model), origin=origin)


def test_metrics_match_values_worked_by_hand():
    # Scales: changes of 2, 2 and of 1, 3, since the first sale. Errors: 1, -3 and 2, unobserved.
    history, actual = [[0, 2, 4, 2], [1, NAN, 2, 5]], [[2, 6], [0, NAN]]
    own = sums_of(history, actual, [[3, 3], [2, 9]], weight=[3.0, 1.0])
    naive = sums_of(history, actual, [[2, 2], [5, 5]], weight=[3.0, 1.0], model="naive")
    rmsse = np.array([np.sqrt(5 / 4), np.sqrt(4 / 5)])
    expected = {
        "count": 3,
        "mae": 2,
        "rmse": np.sqrt(14 / 3),
        "mape": (1 / 2 + 3 / 6) / 2,
        "wape": 6 / 8,
        "bias": 0,
        "r2": 1 - 14 / (40 - 64 / 3),
        "mase": (2 / 2 + 2 / 2) / 2,
        "rmsse": rmsse.mean(),
        "wrmsse": rmsse @ [0.75, 0.25],
        "gain_naive": 1 - np.sqrt(14 / 41),
    }
    found = figures(pl.concat([own, naive]), []).row(0, named=True)
    assert {name: found[name] for name in expected} == pytest.approx(expected)
    assert found["pinball"] is found["coverage_80"] is found["gain_moving_average"] is None
    assert figures(own, ["step"])["bias"].to_list() == pytest.approx([3 / 2, -3 / 6])


def test_metrics_match_utilsforecast():
    random = np.random.default_rng(0)
    units = 1.0 + random.poisson(random.uniform(1, 30, (40, 1)), (40, 37))
    history, actual = units[:, :30], units[:, 30:]
    mean = history.mean(axis=1, keepdims=True) * random.uniform(0.7, 1.3, actual.shape)
    demand = Demand(mean, 2 * mean, np.zeros(40), np.ones(40, bool))
    found = figures(sums_of(history, actual, mean, more=pinball_cells(demand, actual, [0.1, 0.8])), [])

    series, period = np.indices(units.shape).reshape(2, -1)
    table = pl.DataFrame({"unique_id": series, "ds": period, "y": units.ravel()})
    low, high = quantiles(demand, [0.1, 0.8]).reshape(2, -1)
    train, test = table.filter(pl.col("ds") < 30), table.filter(pl.col("ds") >= 30)
    test = test.with_columns(m=mean.ravel(), low=low, high=high)
    references = {
        "mae": losses.mae,
        "mape": losses.mape,
        "mase": partial(losses.mase, seasonality=1, train_df=train),
        "rmsse": partial(losses.rmsse, seasonality=1, train_df=train),
    }
    for name, loss in references.items():
        assert found[name].item() == pytest.approx(loss(test, ["m"])["m"].mean())
    assert found["rmse"].item() ** 2 == pytest.approx(losses.mse(test, ["m"])["m"].mean())
    pinball = losses.mqloss(test, {"m": ["low", "high"]}, np.array([0.1, 0.8]))["m"].mean()
    assert found["pinball"].item() == pytest.approx(pinball)


def test_the_sums_of_shards_add_up_to_the_whole():
    random = np.random.default_rng(1)
    units = random.poisson(random.gamma(0.5, 3, (60, 1)), (60, 40)).astype(float)
    units[random.random(units.shape) < 0.1] = NAN
    arrays = units[:, :30], units[:, 30:], random.gamma(1, 1, (60, 10)), random.random(60)
    shards = pl.concat(sums_of(*(array[rows] for array in arrays)) for rows in np.split(np.arange(60), [1, 25]))
    assert_frame_equal(merge(shards, LABELS), sums_of(*arrays), check_row_order=False, check_column_order=False)


def test_folds_count_alike_in_weighted_metrics():
    small = sums_of([[1, 2]], [[2]], [[3]], weight=1.0, origin=0)
    large = sums_of([[1, 2]], [[2]], [[5]], weight=100.0, origin=1)
    assert figures(pl.concat([small, large]), [])["wrmsse"].item() == pytest.approx(2)


def test_a_metric_with_nothing_to_divide_by_is_null():
    found = figures(sums_of([[3, 3, 3]], [[0, 0]], [[1, 1]]), []).row(0, named=True)
    assert found["mae"] == 1
    assert [found[name] for name in ("mape", "wape", "bias", "r2", "mase", "rmsse", "wrmsse")] == [None] * 7


def test_demand_is_classed_by_how_often_it_comes_and_how_much_it_varies():
    histories = {
        "smooth": [0, 0, 0, 5, 6, NAN, 5, 4],
        "erratic": [1, 20, 1, 1, 30, 1, 1, 1],
        "intermittent": [2, 0, 0, 2, 0, 3, 0, 0],
        "lumpy": [1, 0, 0, 30, 0, 1, 0, 0],
        "new": [NAN, NAN, NAN, 0, 0, 0, 0, 0],
    }
    assert [CLASSES[place] for place in Past.of(np.array(list(histories.values()))).demand_class] == list(histories)


@pytest.mark.parametrize("rate", [0.0, 0.1, 2.0, 50.0])
def test_a_true_distribution_of_counts_covers_as_it_claims(rate):
    random = np.random.default_rng(2)
    mean = np.full((2000, 10), rate)
    uniforms = stable_uniforms(random.integers(2**64, size=2000, dtype=np.uint64), np.arange(10))
    rank = randomised_rank(Demand(mean, mean, np.zeros(2000), np.ones(2000, bool)), random.poisson(mean), uniforms)
    assert [flags.mean() for flags in covered(rank).values()] == pytest.approx([0.8, 0.95], abs=0.01)
