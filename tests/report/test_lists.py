"""The lists and the nodes that the workbench shows, against the run's own tables."""

import shutil

import numpy as np
import polars as pl
import pytest

from engine.data.ingest.packing import Packed
from engine.report.explain import explain
from engine.report.planning import listings
from engine.report.planning.chart import node_chart
from engine.report.planning.groups import every_id
from engine.report.planning.listing import ListQuery
from engine.report.planning.node import NodeView
from engine.report.planning.past import whole_past
from engine.report.workbench.address import Address
from engine.report.workbench.node_page import node_page
from tests.report import chain
from tests.report.chain import FIRST, MILK, ODD, RICE


def found(listing, query):
    return query.rows(listing, query.matches(listing))


def text(kind, word):
    return {"type": kind, "filter": word}


@pytest.mark.parametrize(
    ("filters", "expected"),
    [
        ({"search": text("contains", "BASMATI nor")}, (pl.col("sku") == "rice") & (pl.col("store") == "north")),
        ({"search": text("contains", "1+1<")}, pl.col("sku") == ODD),
        ({"search": text("contains", ".*")}, pl.lit(False)),
        (
            {"id3": text("equals", "acme"), "id1": text("notContains", "so")},
            pl.col("sku").is_in(["007", "milk"]) & (pl.col("store") == "north"),
        ),
        ({"on_hand": {"type": "inRange", "filter": 60, "filterTo": 90}}, pl.col("on_hand").is_between(60, 90)),
        (
            {"on_hand": {"operator": "OR", "conditions": [text("equals", 0), {"type": "blank"}]}},
            pl.col("on_hand").fill_null(0) == 0,
        ),
        ({"arrival_date": {"type": "greaterThan", "dateFrom": f"{FIRST} 00:00:00"}}, pl.lit(True)),
    ],
)
def test_a_filter_and_a_sort_give_the_rows_that_the_orders_table_does(night, filters, expected):
    sort = [{"colId": "id1", "sort": "desc"}, {"colId": "id0", "sort": "asc"}]
    rows = found(listings.orders(night), ListQuery("All lines", filters, sort))
    wanted = night.result.orders.filter(expected).sort("store", "sku", descending=[True, False]).collect()
    assert rows.select("id0", "id1", "order").rows() == wanted.select("sku", "store", "order").rows()


def test_exceptions_come_by_urgency_with_the_engines_own_shortage(night):
    listing = listings.exceptions(night)
    rows = found(listing, ListQuery())
    assert rows["urgency"].is_sorted()
    causes = {(row["id0"], row["id1"], row["kind"]): row for row in rows.iter_rows(named=True)}
    assert causes["soap", "north", "Held back"]["urgency"] == "Today"
    forecast = night.result.forecast.filter(**RICE).collect()["mean"]
    assert causes["rice", "north", "Runs out early"]["units"] == pytest.approx(forecast[:2].sum(), rel=0.02)


def test_a_product_is_found_by_its_name(night):
    rows = found(every_id(night), ListQuery(filters={"search": text("contains", "green")}))
    assert sorted(rows.select("kind", "name", "series").rows()) == [("name", "Green tea", 2), ("sku", "007", 2)]


@pytest.mark.parametrize(
    "node", [{}, {"sku": "milk"}, MILK, {"name": "Whole milk"}, {"supplier": "Acme", "store": "south"}]
)
def test_any_node_has_its_whole_history_and_the_published_steps_and_plan(night, node):
    view, sales = NodeView(night, node), chain.sales().filter(pl.col("date") <= FIRST, **node)
    past = whole_past(view)
    np.testing.assert_allclose(
        np.nan_to_num(past.sales), sales.group_by("date").agg(pl.sum("units")).sort("date")["units"]
    )
    assert list(np.flatnonzero(past.in_stock < 0.99)) == list(chain.EMPTY)
    assert list(np.flatnonzero(past.promoted)) == chain.PROMOTED
    for ours, published in zip(
        view.explanation.parts().values(), explain(night.result, node).parts().values(), strict=True
    ):
        assert ours == pytest.approx(published, abs=1e-3)
    assert view.summed("mean").sum() == pytest.approx(view.explanation.forecast, rel=1e-5)
    assert view.plan()["order"][0] == view.explanation.order


def test_the_long_chart_is_by_the_week_with_last_year_a_year_earlier(night):
    figure, period = node_chart(NodeView(night, MILK), "All")
    traces = {trace["name"]: trace["y"] for trace in figure["data"]}
    sold = chain.sales().filter(pl.col("date") <= FIRST, **MILK)["units"]
    assert (period, traces["Sales"][-1]) == ("week", sold[-7:].sum())
    assert traces["Last year"][52:59] == traces["Sales"][:7]
    assert {"Out of stock", "On promotion", "80% range"} <= set(traces)


def test_a_run_that_kept_no_long_history_shows_the_recent_one(night):
    shutil.rmtree(night.result.folder / "history")
    figure, _ = node_chart(NodeView(night, MILK), "All")
    assert [len(trace["y"]) for trace in figure["data"] if trace["name"] == "Sales"] == [13]


def test_a_warehouses_line_shows_its_own_order_and_plan_beside_its_products_demand(night):
    depot = {"sku": "007", "store": "depot"}
    view, order = NodeView.of(night, depot), night.result.table("warehouse_orders").collect()["order"].item()
    assert (view.node, view.line) == ({"sku": "007"}, depot)
    assert view.explanation.order == view.plan()["order"][0] == order > 0
    assert depot["store"] in str(node_page(night, Address("forecast", node=depot))[0])


def test_the_history_in_published_runs_can_still_be_unpacked():
    """Runs keep these bytes, so a change of packing needs a reader for the old one."""
    planes = "fffefffffefffeff010101000100000000000100000000000001010000000000"
    planes += "0000010000000000000001000000000000000100000000000000010000000000"
    parts = map(bytes.fromhex, ("0008", planes, "c000007d430000204000009643"))
    np.testing.assert_array_equal(Packed((2, 4), *parts, 3).unpack(), [[0, 7, 252, 253], [np.nan, 2.5, 2.5, 300]])
