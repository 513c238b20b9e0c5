import numpy as np
import pytest
from scipy.optimize import minimize
from scipy.special import softmax

from hierarchy.blending import DOUBT, blend_weights, error_products

from .cases import random_case


def error(case, method):
    """The nodes' summed root mean squared errors on each level, leaves included."""
    missed = np.sqrt(np.square(case.stacked(method) - case.truth).mean(axis=1))
    return np.array([missed[rows].sum() for rows in [*case.structure.slices.values(), slice(len(case.above), None)]])


@pytest.mark.parametrize(("leaf_noise", "aggregate_noise"), [(0.02, 0.5), (0.2, 0.2), (0.5, 0.02)])
def test_auto_is_close_to_the_best_single_method_whichever_level_is_good(leaf_noise, aggregate_noise):
    methods = ["auto", "bottom_up", "top_down", "middle_out", "mint_ols", "mint_struct", "mint_var", "mint_shrink"]
    noise = {"leaf_noise": leaf_noise, "aggregate_noise": aggregate_noise}
    cases = [random_case(seed, windows=2, horizon=12, **noise) for seed in range(4)]
    errors = np.array([sum(error(case, method) for case in cases) for method in methods])
    scores = (errors / errors[1]).mean(axis=1)
    assert scores[0] < 1.1 * scores[1:].min()


def test_auto_counts_bias_as_error_and_says_why():
    case = random_case(0, leaf_noise=0.01, aggregate_noise=0.05)
    case.nodes.hindcast[len(case.above) :] *= 0.6
    reason = case.reconcile("auto").reason
    assert reason["blend"]["bottom_up"] < 0.05
    assert reason["scores"]["blend"] < reason["scores"]["bottom_up"] / 2
    assert reason["hindcast_error_over_bottom_up"] < 0.5
    assert case.reconcile("bottom_up").reason["hindcast_error_over_bottom_up"] == 1
    assert sum(reason["blend"].values()) == pytest.approx(1, abs=1e-3)


@pytest.mark.parametrize("seed", range(6))
def test_blend_weights_reach_the_minimum_that_a_general_optimiser_finds(seed):
    rng = np.random.default_rng(seed)
    errors = (rng.normal(size=(4, 9, 5, 3)) + 3 * rng.normal(size=(4, 9, 1, 1))) * rng.lognormal(0, seed / 2, (9, 1, 1))
    products, prior = np.array([error_products(level) for level in errors]), rng.dirichlet(np.ones(9) * 5)

    def cost(weights):
        return np.sqrt(products @ weights @ weights).mean() + DOUBT * weights @ np.log(weights / prior)

    best = minimize(lambda logits: cost(softmax(logits)), np.log(prior)).fun
    assert cost(blend_weights([products], prior)) < best + 1e-3
