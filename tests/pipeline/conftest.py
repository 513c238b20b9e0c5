import pytest

import engine
from engine.synthetic import write_retailer
from tests.panels import with_cheap_models


@pytest.fixture(scope="session")
def retailer(tmp_path_factory):
    return with_cheap_models(write_retailer(tmp_path_factory.mktemp("retailer"), 30, 4, days=200, seed=5))


@pytest.fixture(scope="session")
def finished(retailer, tmp_path_factory):
    return engine.run(retailer, tmp_path_factory.mktemp("run"))
