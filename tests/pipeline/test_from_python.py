import numpy as np
import pandas as pd
import polars as pl
import pytest

import engine
from tests.panels import job_of, long_table

SALES = long_table(np.full((2, 30), 3))


def test_a_pandas_index_of_dates_is_read_with_no_name_or_beside_its_column():
    unnamed = pd.DataFrame({"units": 3}, index=pd.date_range("2024-01-01", periods=30))
    repeated = SALES.to_pandas().set_index("date", drop=False)
    assert [engine.check(sales).accounting["units"]["used"] for sales in (unnamed, repeated)] == [90, 180]


def test_a_pandas_frame_with_a_column_twice_is_refused():
    with pytest.raises(engine.InputError, match=r'two columns called "units"\.$'):
        engine.check(SALES.to_pandas()[["sku", "date", "units", "units"]])


def test_as_of_may_be_any_kind_of_date():
    for day in ("2021-01-20", np.datetime64("2021-01-20"), pd.Timestamp("2021-01-20 09:00")):
        assert str(engine.check(SALES, as_of=day).timeline.origin) == "2021-01-20"


def test_one_value_stands_for_a_list_of_one_and_a_number_for_an_id():
    job = job_of(SALES, forecast__models="ets", forecast__quantiles=0.9, stock__rules=[{"where": {"sku": 7}}])
    assert (job.forecast.models, job.forecast.quantiles, job.stock.rules[0].where) == (["ets"], [0.9], {"sku": ["7"]})


def test_a_frame_cannot_be_named_in_a_job_file(tmp_path):
    with pytest.raises(engine.InputError, match="path of the sales"):
        engine.init(SALES, tmp_path / "job.toml")


def test_totals_take_lazy_nodes_and_refuse_percentages_and_unknown_spans(finished):
    total = finished.nodes.filter(level="total")
    assert finished.totals(total)["mean"].sum() == pytest.approx(total.select(pl.col("_total")).collect().item())
    for wrong in ({"levels": [50, 90]}, {"every": "week"}):
        with pytest.raises(engine.InputError, match="totals takes"):
            finished.totals(total, **wrong)
