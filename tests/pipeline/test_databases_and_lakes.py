"""Whole runs that read from a database or a lake, and load a database."""

import datetime as dt
import json
import subprocess
import sys
import tomllib

import polars as pl
import pytest
import tomli_w
from polars.testing import assert_frame_equal

import engine
from engine.pipeline import load, nightly
from engine.runtime.submit import portable
from tests.data.sources.stores import FIRST, arrow, change, sales, select, shuffled, write_iceberg, write_table
from tests.panels import job_of

CHEAP = {"forecast__models": ["seasonal_naive"], "forecast__aggregate_models": ["seasonal_naive"]}
NIGHTS = "SELECT CAST(origin AS TEXT), count(*) FROM forecast GROUP BY origin ORDER BY origin"


def night(out, day, rows=None, horizon=7, **settings):
    job = job_of(sales() if rows is None else rows, horizon, **CHEAP | {"run__gate": False} | settings)
    return nightly.run(job, out, FIRST + dt.timedelta(day), report=False)


def test_every_store_gives_the_same_run_and_the_manifest_names_its_version(postgres, tmp_path):
    deltalake = pytest.importorskip("deltalake", reason="needs shelfcast[lakes]")
    rows = sales().with_columns(aisle=pl.col("sku").str.len_chars(), unused=1)
    aisles = pl.DataFrame({"aisle": [1, 3], "category": ["x", "y"]})
    settings = {"data__attributes": ["category"], "hierarchy__levels": [["category"]]}
    expected = night(tmp_path / "frames", 39, rows, data__tables=[aisles], **settings)
    for part in (rows[::2], rows[1::2], sales(skus=["gone"]).with_columns(rows[:40].drop(sales().columns))):
        deltalake.write_deltalake(tmp_path / "delta", arrow(part), mode="append")
    deltalake.DeltaTable(tmp_path / "delta").delete("sku = 'gone'")
    deltalake.DeltaTable(tmp_path / "delta").optimize.compact()
    iceberg, path = write_iceberg(tmp_path, "aisles", aisles)
    lakes = night(tmp_path / "lakes", 39, tmp_path / "delta", data__tables=[path], **settings)
    tables = [write_table(postgres, "sales", shuffled(rows)), write_table(postgres, "aisles", aisles)]
    database = night(tmp_path / "sql", 39, tables[0], data__tables=tables[1:], output__url=postgres, **settings)
    for run in (lakes, database):
        assert_frame_equal(run.forecast.collect(), expected.forecast.collect())
    assert lakes.manifest["snapshots"]["data.sales"] == {"format": "delta", "version": 4}
    assert lakes.manifest["snapshots"]["data.tables[0]"]["snapshot"] == iceberg.current_snapshot().snapshot_id
    assert database.manifest["settings"]["data"]["sales"]["table"] == "sales"
    password = postgres.split(":")[2].partition("@")[0].encode()
    assert not [file for file in (tmp_path / "sql").rglob("*") if file.is_file() and password in file.read_bytes()]


@pytest.fixture(scope="module")
def nights(tmp_path_factory):
    """Two nights, and a rerun of the second with other settings."""
    out = tmp_path_factory.mktemp("nights")
    stock = {"stock__service_level": 0.9}
    return night(out, 38, **stock), night(out, 39, **stock), night(out, 39, horizon=3, forecast__quantiles=[0.7])


def loaded(run, url, **settings):
    with load.loading(run, load.Output(url=url, **settings)):
        pass


def test_each_night_is_loaded_and_a_rerun_replaces_its_own(nights, database_url):
    url = database_url
    for run in nights[:2]:
        loaded(run, url)
    found = select(url, "SELECT sku, mean, \"q0.9\" FROM forecast WHERE origin = '2024-02-09' ORDER BY mean, sku")
    assert sorted(found, key=str) == sorted(nights[1].forecast.select("sku", "mean", "q0.9").collect().rows(), key=str)
    assert select(url, "SELECT count(*) FROM orders") == [(6,)]
    loaded(nights[2], url)
    assert select(url, NIGHTS) == [("2024-02-08", 28), ("2024-02-09", 12)]
    assert select(url, 'SELECT count("q0.7"), (SELECT count(*) FROM orders) AS n FROM forecast') == [(12, 3)]
    with pytest.raises(ZeroDivisionError), load.loading(nights[1], load.Output(url=url, keep_days=0)):
        raise ZeroDivisionError
    assert select(url, NIGHTS) == [("2024-02-08", 28), ("2024-02-09", 12)]
    loaded(nights[1], url, keep_days=0)
    assert select(url, NIGHTS) == [("2024-02-09", 28)]


def test_someone_elses_table_is_left_alone(nights, postgres):
    change(postgres, "CREATE TABLE orders (id int, origin date)", "INSERT INTO orders VALUES (1, '2024-02-08')")
    with pytest.raises(engine.InputError, match=r"not this job's\. Set output\.prefix"):
        loaded(nights[0], postgres)
    change(postgres, 'CREATE SCHEMA "Plans"')
    loaded(nights[0], postgres, db_schema="Plans", prefix="Our_")
    change(postgres, 'ALTER TABLE "Plans"."Our_orders" ALTER "order" TYPE real, ADD note text')
    loaded(nights[0], postgres, db_schema="Plans", prefix="Our_")
    found = select(postgres, 'SELECT sum("order"), (SELECT count(*) FROM orders) AS n FROM "Plans"."Our_orders"')
    assert found == [(nights[0].orders.collect()["order"].sum(), 1)]


def test_a_process_killed_while_it_loads_leaves_every_night_whole(nights, postgres):
    for run in nights[:2]:
        loaded(run, postgres)
    before = [select(postgres, f"SELECT * FROM {table} ORDER BY 1, 2, 3, 4") for table in ("forecast", "orders")]
    script = """if True:
        import os, sys, engine
        from engine.pipeline import load
        append = load._append
        load._append = lambda *given: (append(*given), os.kill(os.getpid(), 9))
        load.loading(engine.open_run(sys.argv[1]), load.Output(url=sys.argv[2], keep_days=0)).__enter__()
    """
    assert subprocess.run([sys.executable, "-c", script, str(nights[2].folder), postgres]).returncode == -9
    assert [
        select(postgres, f"SELECT * FROM {table} ORDER BY 1, 2, 3, 4") for table in ("forecast", "orders")
    ] == before


def test_a_night_that_cannot_be_loaded_or_is_held_is_not_published_until_it_can_be(postgres, tmp_path):
    out, job = tmp_path / "out", tmp_path / "job.toml"
    sections = job_of(write_table(postgres, "sales", sales()), 7, **CHEAP).model_dump(exclude_unset=True)
    job.write_text(tomli_w.dumps(sections | {"output": {"url": postgres}}))
    first = engine.run(job, out, as_of="2024-02-08")
    change(
        postgres,
        "CREATE FUNCTION drop_it() RETURNS trigger LANGUAGE plpgsql AS "
        "'BEGIN PERFORM pg_terminate_backend(pg_backend_pid()), pg_sleep(1); RETURN NEW; END'",
        "CREATE TRIGGER cut BEFORE INSERT ON forecast FOR EACH ROW EXECUTE FUNCTION drop_it()",
    )
    with pytest.raises(engine.RunError, match=r"output\.url.*Run again"):
        engine.run(job, out)
    assert (engine.open_run(out).folder, select(postgres, NIGHTS)) == (first.folder, [("2024-02-08", 28)])
    change(postgres, "DROP TRIGGER cut ON forecast")
    assert engine.run(job, out).manifest["shards_reused"] > 0
    with pytest.raises(engine.HeldError):
        engine.run(job, out, as_of="2024-02-16")
    assert len(select(postgres, NIGHTS)) == 2
    released = engine.release(out)
    assert select(postgres, NIGHTS)[2:] == [(released.manifest["origin"], 28)]
    engine.backtest(job, folds=1)
    assert len(select(postgres, NIGHTS)) == 3
    assert postgres not in json.dumps(released.manifest)


def test_a_password_is_not_shipped_to_a_cluster_and_a_variable_is():
    source = {"url": "postgresql://shop:${PASSWORD}@127.0.0.1/shop", "table": "sales"}
    assert tomllib.loads(portable(job_of(source)))["data"]["sales"] == source
    with pytest.raises(engine.InputError, match="password is not sent"):
        portable(job_of(source, output__url="postgresql://shop:secret@127.0.0.1/shop"))
