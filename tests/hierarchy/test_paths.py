import numpy as np
import pytest

from hierarchy import HierarchyError, Structure, coherent_paths

from .cases import CROSSED, random_ids


def world(seed, rate=3.0):
    """Counts with shocks for the chain, each store and each item, and the variances that those give the aggregates."""
    rng = np.random.default_rng(seed)
    ids = random_ids(rng)
    membership = Structure.from_leaves(ids, CROSSED).locate(ids)
    shocks = rng.normal(0, 0.25, (membership.nodes.max() + 1, 4, 1000))[membership.nodes[[0, 2, 6]]].sum(axis=0)
    truth = rng.poisson(rate * rng.lognormal(0, 0.7, (len(ids), 1, 1)) * np.exp(shocks)).astype(np.float32)
    return membership, rng.permuted(truth, axis=2), membership.sum(truth).values.var(axis=2)


@pytest.mark.parametrize("rate", [0.3, 3, 100])
def test_leaves_keep_their_marginals_and_aggregates_reach_their_variances(rate):
    membership, draws, variances = world(0, rate)
    paths = coherent_paths(membership, draws, variances, correlation=0.3)
    np.testing.assert_array_equal(np.sort(paths), np.sort(draws))
    miss = np.abs(membership.sum(paths).values.std(axis=2) / np.sqrt(variances) - 1)
    assert miss.mean() < 0.015 and miss.max() < 0.08
    assert membership.sum(draws).values[0].var() < 0.9 * variances[0].mean()


@pytest.mark.parametrize("correlation", [0, 0.6])
def test_periods_keep_their_correlation(correlation):
    membership, draws, variances = world(1, 100)
    paths = coherent_paths(membership, draws, variances, correlation)
    assert np.mean([np.corrcoef(leaf)[0, 3] for leaf in paths]) == pytest.approx(correlation, abs=0.06)


def test_an_aggregate_may_be_steadier_than_independent_leaves():
    membership, draws, variances = world(2)
    variances[:] = np.nan
    variances[0] = 0.4 * membership.sum(draws).values[0].var(axis=1)
    total = coherent_paths(membership, draws, variances).sum(axis=0)
    np.testing.assert_allclose(total.var(axis=1), variances[0], rtol=0.1)


@pytest.mark.parametrize("scale", [0, 1e9])
def test_targets_out_of_reach_and_constant_leaves_do_no_harm(scale):
    membership, draws, variances = world(3)
    draws[:9] = 0
    paths = coherent_paths(membership.take(slice(12)), draws[:12], variances * scale)
    np.testing.assert_array_equal(np.sort(paths), np.sort(draws[:12]))


def test_wrong_shapes_are_named():
    membership, draws, variances = world(0)
    with pytest.raises(HierarchyError, match="variances must"):
        coherent_paths(membership, draws, variances[:3])
