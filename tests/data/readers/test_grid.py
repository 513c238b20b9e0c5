import polars as pl
import pytest

from engine.data.readers.grid import coded, spelled_out


@pytest.mark.parametrize("tail", [[], ["b", "a", "c"], [None, "a", None]])
def test_a_column_in_runs_is_coded_as_each_of_its_values_once(tail):
    cells = pl.Series(["a"] * 3000 + ["b"] * 500 + ["a"] * 9 + tail)
    distinct = coded(cells)
    assert sorted(distinct.values) == sorted(cells.drop_nulls().unique())
    assert spelled_out(distinct).to_list() == cells.to_list()
