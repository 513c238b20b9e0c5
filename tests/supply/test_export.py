import csv

import polars as pl
import pytest

from engine.supply.export import write_csv

PLAIN = ["007", "NA", 'a,"b"', "Beer/Wine", "-12", "+4.5", "Ünï", "'quoted", "a=b", "two\nlines"]
FORMULAS = ["=1+1", "@SUM(A1)", "-A1", "+cmd|x", " =1", "\t1", "'=1"]


def written(path, ids, key="item", order=120.0, **options):
    marked = write_csv(pl.LazyFrame({key: ids, "order": [order] * len(ids)}), path / "orders.csv", **options)
    with (path / "orders.csv").open(newline="", encoding="utf-8") as file:
        return list(csv.reader(file)), marked


def test_only_ids_that_a_spreadsheet_would_run_are_marked(tmp_path):
    rows, marked = written(tmp_path, PLAIN + FORMULAS, key="=key")
    assert rows[0] == ["'=key", "order"]
    assert {row[0] for row in rows[1:]} == {*PLAIN, *(f"'{text}" for text in FORMULAS)}
    assert marked == len(FORMULAS)


def test_exact_changes_no_id(tmp_path):
    rows, marked = written(tmp_path, PLAIN + FORMULAS, exact=True)
    assert [row[0] for row in rows[1:]] == sorted(PLAIN + FORMULAS) and marked == 0


@pytest.mark.parametrize(("order", "text"), [(120.0, "120"), (0.1 + 0.2, "0.3"), (1e12, "1000000000000"), (0.0, "0")])
def test_quantities_are_plain_numbers(tmp_path, order, text):
    assert written(tmp_path, ["a"], order=order, everything=True)[0][1] == ["a", text]


def test_lines_that_order_nothing_are_left_out(tmp_path):
    assert written(tmp_path, ["a"], order=0.0) == ([["item", "order"]], 0)
