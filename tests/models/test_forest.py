import lightgbm
import numpy as np
import pytest

from engine.models.forest import Forest


@pytest.mark.parametrize("signal", [0, 1])
def test_scores_equal_lightgbms_own_with_missing_and_huge_values(signal):
    random = np.random.default_rng(0)
    seen, unseen = random.normal(size=(2, 3001, 5)).round(1).astype(np.float32)
    target = signal * (seen[:, 0] * seen[:, 1] + seen[:, 2] + seen[:, 3] ** 2)
    seen[:, :2][random.random((3001, 2)) < 0.2] = np.nan
    seen[target > 2, 4] = np.nan
    for odd in (np.nan, 1e30, -1e30):
        unseen[random.random(unseen.shape) < 0.05] = odd
    booster = lightgbm.train({"verbose": -1, "num_threads": 1}, lightgbm.Dataset(seen, target), 20)
    for rows in (seen, unseen):
        np.testing.assert_allclose(Forest.of(booster).score(rows.T), booster.predict(rows), atol=1e-12)
