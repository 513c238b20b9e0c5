"""The numerical parts, against statsmodels and SciPy."""

from dataclasses import replace

import numpy as np
import pandas as pd
import pytest
import statsmodels.api as sm

from engine.forecasting.pricing.pooling import pool
from engine.forecasting.pricing.spells import find_spells
from engine.forecasting.pricing.terms import choose_terms, usual_values
from engine.job.pricing import Pricing
from engine.panel.calendar import CALENDARS
from tests.forecasting.pricing.shop import make_shop


@pytest.mark.filterwarnings("ignore")
def test_the_mixed_model_agrees_with_statsmodels():
    rng = np.random.default_rng(0)
    category = np.repeat(np.arange(6), 5)
    slopes = -2 + rng.normal(0, 0.7, 6)[category] + rng.normal(0, 0.4, 30)
    product = np.repeat(np.arange(30), rng.integers(6, 25, 30))
    x = rng.normal(0, 0.3, len(product))
    y = slopes[product] * x + rng.normal(0, 0.3, len(x))
    rows = pd.DataFrame({"y": y, "x": x, "product": product, "category": category[product]})
    theirs = sm.MixedLM.from_formula(
        "y ~ 0 + x", rows, groups="category", re_formula="0 + x", vc_formula={"product": "0 + C(product):x"}
    ).fit(reml=True, method="bfgs", gtol=1e-9)

    information = np.bincount(product, x * x)[:, None, None] / theirs.scale
    weighted = np.bincount(product, x * y)[:, None] / theirs.scale
    ours = pool(information, weighted, category, np.array([1e8]), np.ones((2, 1)), rounds=100)

    overall = theirs.fe_params["x"]
    products = np.concatenate([overall + r.iloc[0] + r.iloc[1:] for r in theirs.random_effects.values()])
    assert ours.overall.mean[0, 0] == pytest.approx(overall, abs=1e-4)
    assert np.sqrt(ours.overall.covariance[0, 0, 0]) == pytest.approx(theirs.bse_fe["x"], rel=0.01)
    assert ours.variances[:, 0] == pytest.approx([theirs.cov_re.iloc[0, 0], theirs.vcomp[0]], rel=1e-3)
    assert ours.products.mean[:, 0] == pytest.approx(products, abs=1e-3)


def test_pooling_several_terms_agrees_with_one_dense_solve():
    rng = np.random.default_rng(1)
    category, prior = np.array([0, 0, 1, 1, 1, 2]), np.array([4.0, 1.0])
    roots = rng.normal(0, 2, (6, 2, 3))
    information, weighted = roots @ roots.swapaxes(1, 2), rng.normal(0, 5, (6, 2))
    variances = np.array([[0.5, 0.1], [0.2, 0.3]])
    ours = pool(information, weighted, category, prior, variances, rounds=0)

    shared = [np.ones((6, 6)), category[:, None] == category, np.eye(6)]
    before = sum(np.kron(block, np.diag(v)) for block, v in zip(shared, [prior, *variances], strict=True))
    evidence = sum(np.kron(np.diag(np.arange(6) == p), information[p]) for p in range(6))
    after = np.linalg.inv(np.linalg.inv(before) + evidence)
    assert ours.products.mean.ravel() == pytest.approx(after @ weighted.ravel())
    assert ours.products.covariance == pytest.approx(np.einsum("pipj->pij", after.reshape(6, 2, 6, 2)))


def test_spells_give_the_poisson_regression_with_a_level_for_each_block():
    shop = make_shop(products=1, stores=3, history=200, horizon=0)
    rng = np.random.default_rng(0)
    panel = shop.panel()
    in_stock = rng.choice([0, 0.5, 1], panel.sales.shape, p=[0.1, 0.1, 0.8]).astype(np.float32)
    sales = np.where(rng.random(in_stock.shape) < 0.05, np.nan, panel.sales * in_stock).astype(np.float32)
    panel = replace(panel, sales=sales, in_stock=in_stock)

    rows, days = np.nonzero((in_stock > 0) & np.isfinite(sales))
    levels = pd.get_dummies(rows * 100 + (199 - days) // CALENDARS["daily"].price_block).to_numpy(float)
    design = np.column_stack([np.log(panel.price[rows, days]), shop.promoted[rows, days], levels])
    exposure = (in_stock * shop.season)[rows, days]
    theirs = sm.GLM(sales[rows, days], design, sm.families.Poisson(), exposure=exposure).fit()

    terms = choose_terms(panel, ["promo"], Pricing())
    spells = find_spells(panel, shop.season, terms, usual_values(terms, panel))
    one = np.ones(len(spells.series))
    ours = spells.likelihood(np.tile(theirs.params[:2], (3, 1)), one, 0 * spells.series, 1)
    assert ours.score[0] == pytest.approx([0, 0], abs=1e-3)
    assert np.linalg.inv(ours.information[0]) == pytest.approx(theirs.cov_params()[:2, :2], rel=1e-3)
