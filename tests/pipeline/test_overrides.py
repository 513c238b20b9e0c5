import datetime as dt

import numpy as np
import polars as pl
import pytest

import engine
from engine.panel.timeline import Timeline
from engine.pipeline.overrides import read_overrides
from tests.panels import MONDAY, job_of, long_table

SALES = long_table(np.full((3, 28), 3))
FIRST = MONDAY + dt.timedelta(28)
TABLE = f"""sku,from,to,value,factor
p0000,,,7,
typo,,,9,
p0001,,,lots,
p0001,2021-02-31,,9,
p0001,,,,+20%
p0001,,,-1,
p0001,,,1,1
,{FIRST},{FIRST},2,
p0002,,,4,
p0002,,,5,
"""


def test_a_stray_override_costs_its_row_and_check_finds_it_first(tmp_path):
    (tmp_path / "plan.csv").write_text(TABLE.replace("p0000,,,7,", f"p0000,{FIRST + dt.timedelta(1)},,7,"))
    job = job_of(SALES, 3, hierarchy__overrides=tmp_path / "plan.csv", forecast__models=["naive"])
    run = engine.run(job, tmp_path / "out")
    means = run.forecast.filter(level="sku").sort("sku", "date").collect()["mean"].to_numpy().reshape(3, 3)
    np.testing.assert_allclose(means, [[3, 7, 7], [3, 3, 3], [5, 5, 5]], rtol=1e-4)
    assert (run.manifest["counts"]["overrides"], run.manifest["counts"]["overrides_left_out"]) == (2, 8)
    with pytest.raises(engine.InputError) as found:
        engine.check(job)
    for said in (str(found.value), "\n".join(run.manifest["notes"])):
        assert [row for row in range(2, 12) if f"left out. plan.csv, row {row}" in said] == list(range(3, 11))


def test_a_later_table_replaces_an_earlier_one_period_by_period():
    earlier = pl.DataFrame({"sku": ["p0000", "p0001"], "value": [1, 2]})
    later = pl.DataFrame({"sku": ["p0000"], "date": [FIRST + dt.timedelta(1)], "factor": [2]})
    read = read_overrides(job_of(SALES, 3, hierarchy__overrides=[earlier, later]), Timeline("daily", MONDAY, 28, 3))
    assert [list(override.periods) for override in read.overrides.overrides] == [[0, 2], [0, 1, 2], [1]]
    assert read.left_out == []
