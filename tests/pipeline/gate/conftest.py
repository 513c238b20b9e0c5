import shutil

import pytest

from tests.pipeline.gate.chain import Chain


@pytest.fixture(scope="session")
def last_night(tmp_path_factory):
    out = tmp_path_factory.mktemp("last night")
    Chain(back=1).run(out)
    return out


@pytest.fixture
def out(last_night, tmp_path):
    """A nightly folder, with last night published."""
    return shutil.copytree(last_night, tmp_path / "out", symlinks=True)
