import pytest

import engine
from engine.synthetic import write_retailer


@pytest.fixture(scope="session")
def retailer(tmp_path_factory):
    return write_retailer(tmp_path_factory.mktemp("retailer"), products=30, stores=4, days=200, seed=5)


@pytest.fixture(scope="session")
def finished(retailer, tmp_path_factory):
    return engine.run(retailer, tmp_path_factory.mktemp("run"))
