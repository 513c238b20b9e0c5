import subprocess
import sys

import pytest

from engine import InputError
from engine.models import registry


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
