import numpy as np
import pytest
from numpy import nan
from numpy.testing import assert_allclose
from scipy import stats

from engine.models import inputs
from engine.models.quantile_function import moments
from engine.models.quantile_regression import LEVELS
from tests.models.panels import panel_of


def test_a_gap_is_filled_from_the_past_alone():
    assert_allclose(inputs.fill_gaps(np.array([[nan, 10, nan, 30, nan, 999]])), [[nan, 10, 10, 30, 13, 999]])


def test_the_training_sample_is_bounded_and_the_same_in_any_order():
    panel = panel_of(np.repeat(np.arange(100)[:, None] % 2, 10, axis=1), 1)
    sample = inputs.training_sample(panel, cells=200)
    assert len(sample) == 20 and sample.sales.all()
    assert sample.ids.equals(inputs.training_sample(panel.take(slice(None, None, -1)), cells=200).ids)


@pytest.mark.parametrize("truth", [stats.norm(100, 10), stats.expon(scale=3), stats.gamma(4)])
def test_moments_from_quantiles_are_near_the_true_ones(truth):
    prediction = moments(truth.ppf(LEVELS)[None, None, ::-1], LEVELS)
    assert prediction.mean.item() == pytest.approx(truth.mean(), rel=0.04)
    assert prediction.variance.item() == pytest.approx(truth.var(), rel=0.12)
