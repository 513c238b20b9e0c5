import subprocess
import sys

import pytest

from engine import InputError
from engine.job.load import load_job, parse_setting
from engine.models import registry
from engine.models.boosted import Boosted


def test_an_unknown_name_lists_the_known_ones():
    with pytest.raises(InputError, match=r'no model "arima".*auto_arima.*package\.module:Class'):
        registry.build("arima")


@pytest.mark.parametrize(
    ("name", "extra"), [("xgboost",) * 2, ("prophet",) * 2, ("deepar", "neural"), ("chronos",) * 2]
)
def test_a_missing_extra_gives_the_install_command(name, extra, monkeypatch):
    monkeypatch.setitem(sys.modules, registry.EXTRAS[extra], None)
    with pytest.raises(InputError) as caught:
        registry.check(name)
    assert f'`uv sync --extra {extra}` or `pip install ".[{extra}]"`' in str(caught.value)


@pytest.mark.parametrize("name", ["no_such_module:Model", "json:Missing", "engine.panel:Panel", "builtins:dict"])
def test_a_users_model_that_cannot_be_built_is_an_input_error(name):
    with pytest.raises(InputError, match=name):
        registry.build(name)


def test_checking_names_imports_nothing_heavy():
    code = "from engine.models import registry as r; import sys; r.check('sarima'); print('numpy' in sys.modules)"
    assert subprocess.check_output([sys.executable, "-c", code], text=True).strip() == "False"


def _job(**settings):
    data = {"sales": "sales.csv", "date": "date", "target": "units"}
    return load_job({"data": data, "forecast": {"horizon": 7}}, settings)


def test_a_setting_reaches_one_parameter_and_keeps_the_others():
    texts = ["forecast.parameters.lightgbm={learning_rate=1}", "forecast.parameters.lightgbm.num_leaves=63"]
    forecast = _job(**dict(map(parse_setting, texts))).forecast
    assert registry.build("lightgbm", forecast.parameters["lightgbm"]) == Boosted(learning_rate=1, num_leaves=63)


def test_parameters_reach_the_library():
    assert registry.build("ridge", {"alpha": 3, "rows": 500})._regressor().alpha == 3


def test_a_users_model_takes_parameters_as_keyword_arguments():
    name = "engine.models.baselines:MovingAverage"
    forecast = _job(**{f'forecast.parameters."{name}".window': 3}).forecast
    assert registry.build(name, forecast.parameters[name]).window == 3
    with pytest.raises(InputError, match="unexpected keyword argument 'span'"):
        _job(**{f'forecast.parameters."{name}".span': 3}).forecast.check_models()


@pytest.mark.parametrize(
    ("setting", "value", "message"),
    [
        ("lgbm.num_leaves", 63, 'no model "lgbm"'),
        ("lightgbm.leaves", 63, r"job: forecast\.parameters\.lightgbm\.leaves is not a parameter.*num_leaves"),
        ("lightgbm.num_leaves", 1, r"lightgbm\.num_leaves: .* 2\. Got 1"),
        ("lightgbm.learning_rate", "fast", r"lightgbm\.learning_rate: .*number\. Got 'fast'"),
        ("moving_average.window", True, r"window: .*integer\. Got True"),
        ("naive.window", 7, '"naive" has none'),
        ("ridge.regressor", "lasso", "regressor is not a parameter"),
        ("ridge.alpha", -1, r"parameters\.ridge: .*alpha"),
    ],
)
def test_a_bad_parameter_is_refused_with_the_job(setting, value, message):
    with pytest.raises(InputError, match=message):
        _job(**{f"forecast.parameters.{setting}": value})
