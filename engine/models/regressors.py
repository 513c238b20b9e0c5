"""The learners behind the recursive models. Each is imported when asked for, and uses one thread, like a shard."""

from typing import Any


def lightgbm(**settings: Any) -> Any:
    from lightgbm import LGBMRegressor

    defaults = {"objective": "tweedie", "tweedie_variance_power": 1.1, "n_estimators": 150, "learning_rate": 0.06}
    repeatable = {"deterministic": True, "force_row_wise": True, "random_state": 0, "n_jobs": 1, "verbose": -1}
    chosen: dict[str, Any] = defaults | repeatable | settings
    return LGBMRegressor(min_child_samples=50, colsample_bytree=0.8, max_bin=63, **chosen)


def xgboost() -> Any:
    from xgboost import XGBRegressor

    objective = {"objective": "reg:tweedie", "tweedie_variance_power": 1.1}
    shape = {"max_depth": 5, "min_child_weight": 20, "colsample_bytree": 0.8, "max_bin": 64}
    return XGBRegressor(n_estimators=150, learning_rate=0.06, random_state=0, n_jobs=1, **objective, **shape)


def random_forest() -> Any:
    from sklearn.ensemble import RandomForestRegressor

    return RandomForestRegressor(60, min_samples_leaf=20, max_features=0.3, random_state=0)


def ridge() -> Any:
    from sklearn.linear_model import Ridge

    return Ridge(alpha=10)


def lasso() -> Any:
    from sklearn.linear_model import Lasso

    return Lasso(alpha=0.001, precompute=True, max_iter=5000)
