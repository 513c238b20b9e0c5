"""The log of decisions, and what they do to the exports and to the next night."""

import datetime as dt
import hashlib
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import polars as pl
import pytest

import engine
from engine import InputError, RunError
from engine.job.database import Output
from engine.report.planning import listings
from engine.report.planning.adjustments import correction, override, promotion
from engine.report.planning.amended import amended_table
from engine.report.planning.amendments import Amendment, amend, mark_done
from engine.report.planning.folder import open_log
from engine.report.planning.log import ConflictError, LogEntry
from engine.report.planning.next_run import with_decisions
from engine.report.planning.night import OpenNight
from engine.report.planning.node import NodeView
from engine.report.planning.outcomes import judge
from engine.report.planning.stretch import Stretch
from engine.runtime.files import as_path
from tests.panels import job_of
from tests.report import chain
from tests.report.chain import FIRST, MILK, ODD, RICE, SOAP, day


def save(night, proposal, who="Ann"):
    night.log.add(proposal.entries, who, "because")
    return proposal


def stretch(night, node, first, last):
    return Stretch(NodeView(night, node), day(first), day(last), night.log.last_id())


def exported(out, table="orders"):
    engine.export(out, out / "export.csv", table=table, exact=True)
    return pl.read_csv(out / "export.csv", schema_overrides={"sku": pl.String})


@pytest.fixture(params=["sqlite", "postgresql"])
def opener(request, tmp_path, monkeypatch):
    if request.param == "postgresql":
        monkeypatch.setenv("DECISIONS", request.getfixturevalue("postgres"))
    return lambda: open_log(as_path(tmp_path), "${DECISIONS}" if request.param == "postgresql" else None)


def entry(subject, version, **details):
    return LogEntry("order", subject, version, FIRST, {"sku": ODD}, details, "Changed")


def test_ten_people_who_all_edit_one_line_lose_no_edit(opener):
    def add_one(person):
        log = opener()
        while True:
            seen = log.latest().get("line")
            version, count = (seen.version, seen.details["count"]) if seen else (0, 0)
            try:
                return log.add([entry("line", version + 1, count=count + 1), entry(person, 1)], person, ODD)
            except ConflictError:
                continue

    with ThreadPoolExecutor(10) as people:
        list(people.map(add_one, "abcdefghij"))
    latest = opener().latest()
    assert latest["line"].details == {"count": 10}
    assert (len(latest), opener().count()) == (11, 20)
    assert (latest["a"].who, latest["a"].why, latest["a"].node) == ("a", ODD, {"sku": ODD})


def test_undoing_puts_back_what_stood_before_and_only_the_latest_can_be_undone(opener):
    log = opener()
    for version in (1, 2):
        log.add([entry("line", version, order=version)], "Ann", "")
    first, second = log.entries()
    with pytest.raises(ConflictError, match="Ann"):
        log.add([log.undoing(first)], "Bob", "")
    log.add([log.undoing(second)], "Bob", "")
    assert [standing.details for standing in log.standing()] == [{"order": 1}]


def test_a_database_out_of_reach_is_named_and_a_password_is_kept_out_of_the_job(tmp_path):
    (tmp_path / "decisions.sqlite").write_text("not a database" * 100)
    with pytest.raises(RunError, match=r"decisions\.sqlite are out of reach"):
        engine.run(chain.job(), tmp_path)
    with pytest.raises(InputError, match=r"\$\{NAME\}") as refusal:
        job_of(chain.sales(), run__decisions="postgresql://ann:hunter2@127.0.0.1/shop")
    assert "hunter2" not in str(refusal.value)


def test_exports_carry_the_amendments_and_the_run_stays_as_it_was(out, night):
    def contents():
        return {
            path: hashlib.sha256(path.read_bytes()).digest() for path in (out / "runs").rglob("*") if path.is_file()
        }

    before, published, depot = contents(), exported(out), {"sku": "007", "store": "depot"}
    assert not (out / "decisions.sqlite").exists()
    held = night.result.orders.filter(**SOAP).collect()["held_back"].item()
    changes = [(MILK, "amend", 600), (RICE, "hold", None), (SOAP, "release", None), (depot, "amend", 6000)]
    save(night, amend(night, [Amendment(line, 0, *change) for line, *change in changes]))

    orders, purchases = exported(out), exported(out, "purchase_orders")
    assert orders.columns == published.columns
    for table in (orders, purchases):
        assert table.filter(**MILK).select("order", "reason").rows() == [(600, "amended_by_planner")]
        assert table.filter(**SOAP)["order"].item() == held > 0
        assert table.filter(**RICE).is_empty()
        assert (
            table.filter(sku="milk", store="south")["order"].item()
            == published.filter(sku="milk", store="south")["order"].item()
        )
    assert purchases.filter(**MILK).select("cases", "cost").row(0) == (100, 900)
    assert purchases.filter(**SOAP)["po"].item() == purchases.filter(sku=ODD, store="north")["po"].item()
    assert (
        exported(out, "warehouse_orders")["order"].to_list() == purchases.filter(**depot)["order"].to_list() == [6000]
    )
    assert listings.purchase_orders(night).frame["cost"].sum() == pytest.approx(purchases["cost"].sum())

    night.log.add(list(map(night.log.undoing, night.log.entries())), "Bob", "")
    assert exported(out).equals(published)
    assert contents() == before


def test_a_jobs_postgresql_is_found_through_the_manifest_and_read_by_the_next_run(out, postgres, monkeypatch):
    monkeypatch.setenv("DECISIONS", postgres)
    job, run = chain.job(run__decisions="${DECISIONS}"), engine.open_run(out)
    run.manifest["settings"] = job.model_dump(mode="json")
    night = OpenNight(run)
    save(night, amend(night, [Amendment(MILK, 0, "amend", 600)]))
    save(night, override(stretch(night, MILK, 1, 1), "each", 5))
    assert amended_table(run, "orders").filter(**MILK).collect()["order"].item() == 600
    assert with_decisions(job, out, None).hierarchy.overrides[0].select("from", "value").rows() == [(day(1), 5)]
    assert not (out / "decisions.sqlite").exists()


@pytest.mark.parametrize("order", [-1, float("nan"), 1e12, None])
def test_an_impossible_order_is_refused(night, order):
    with pytest.raises(InputError, match="from 0 to"):
        amend(night, [Amendment(MILK, 0, "amend", order)])


def test_overrides_that_cannot_both_hold_are_refused_and_one_that_was_not_seen_is_a_conflict(night):
    unaware = stretch(night, {"sku": "milk"}, 2, 5)
    save(night, override(stretch(night, {"sku": "milk"}, 1, 3), "each", 50))
    with pytest.raises(ConflictError):
        override(unaware, "percent", 10)
    with pytest.raises(InputError, match="more than its whole"):
        override(stretch(night, MILK, 3, 4), "each", 51)
    with pytest.raises(InputError, match="within the forecast"):
        override(stretch(night, MILK, 0, 4), "each", 5)


def test_the_next_night_reads_the_decisions_and_says_whether_they_helped(out, night):
    """The rice really sells 30 a day. The next night is a week later."""
    tea, south_milk = {"sku": "007", "store": "south"}, {"sku": "milk", "store": "south"}
    wrong = save(night, override(stretch(night, RICE, 1, 14), "total", 1400))
    save(night, override(stretch(night, RICE, 13, 14), "each", 7))
    save(night, override(stretch(night, {"sku": "soap"}, 8, 9), "percent", 50))
    save(night, correction(stretch(night, tea, -3, -2), 11))
    save(night, correction(stretch(night, tea, -2, -1), None))
    kept = save(night, promotion(stretch(night, south_milk, 8, 10), None, None, ("deal", "")))
    save(night, amend(night, [Amendment(RICE, 0, "amend", 6)]))
    save(night, mark_done(night, [(RICE, "Runs out early", 0)]))
    assert wrong.effects[0][2] == "1,400"
    assert float(wrong.effects[1][2]) > 2 * float(wrong.effects[1][1])
    assert np.sum(kept.entries[0].details["after"]) == pytest.approx(3 * 40, rel=0.2)
    assert {judge(night, standing) for standing in night.log.standing()} == {"", "The sales do not tell yet"}

    later = OpenNight(engine.run(chain.job(), out))
    forecast = later.result.forecast.filter(level="sku/store").collect()
    rice = forecast.filter(**RICE)["mean"].to_numpy()
    np.testing.assert_allclose(rice[:7], [*wrong.entries[0].details["after"][7:12], 7, 7], rtol=1e-4)
    soap = forecast.filter(sku="soap").group_by("date").agg(pl.sum("mean") / pl.sum("statistical")).sort("date")
    np.testing.assert_allclose(soap["mean"][:3], [1.5, 1.5, 1], rtol=1e-4)
    milk = forecast.filter(**south_milk)["mean"]
    assert milk[:3].mean() / milk[3:].mean() == pytest.approx(2, rel=0.2)
    history = later.result.leaves(tea).collect()["_history"].item()
    np.testing.assert_array_equal(history[-11:-8], [11, np.nan, np.nan])

    verdicts = {standing.summary.split(",")[0]: judge(later, standing) for standing in later.log.standing()}
    assert verdicts["Forecast overridden: 1"].startswith("Hurt: off by 4")
    assert next(verdict for summary, verdict in verdicts.items() if summary.startswith("Amended")).startswith("Hurt")
    rice_line = later.lines().filter(later.matching(RICE))
    assert rice_line.select("last_order", "_change").row(0) == (6, None)
    assert (
        listings.exceptions(later).frame.filter(later.matching(RICE), kind="Runs out early")["status"].item() == "Open"
    )


def test_an_override_nearer_to_the_sales_is_said_to_have_helped(night):
    sold = chain.sales().filter(pl.col("date").is_between(day(-1), day(0)), **MILK)["units"].to_numpy()
    details = {"dates": [str(day(-1)), str(day(0)), str(day(1))], "after": [*sold + 1, 0], "without": [*sold - 5, 0]}
    past = LogEntry("override", "", 1, FIRST - dt.timedelta(2), MILK, details, "")
    assert judge(night, past) == "Helped: off by 2 units with it and 10 without, over 2 days"


def test_a_planner_is_told_before_saving_that_a_purchase_order_would_miss_its_minimum(night):
    """Bolt sells three products to the north, whose soap is held. Earlier amendments count."""
    terms = pl.DataFrame({"supplier": ["Acme", None], "min_value": [None, 180.0], "min_units": [6.0, None]})
    terms.write_parquet(night.result.folder / "supply_inputs" / "supplier_terms.parquet")
    save(night, amend(night, [Amendment({"sku": ODD, "store": "north"}, 0, "amend", 60)]))

    def notes(rice):
        return amend(night, [Amendment(RICE, 0, "amend", rice)]).notes

    (note,) = notes(54)
    assert "of Bolt for north" in note
    assert "a value of 171, under the supplier's minimum of a value of 180" in note
    assert notes(60) == []
    nothing = [Amendment(RICE, 0, "hold"), Amendment({"sku": ODD, "store": "north"}, 1, "hold")]
    assert amend(night, nothing).notes == []


def test_a_planner_is_told_that_an_amendment_is_not_loaded_into_the_output_database(night):
    night.result.manifest["settings"]["output"] = Output(url="sqlite:///orders.db").model_dump(mode="json")
    assert "output.url keeps the published orders" in amend(night, [Amendment(MILK, 0, "hold")]).notes[-1]
