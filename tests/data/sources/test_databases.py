import datetime as dt
import socket
import traceback

import polars as pl
import pytest

from engine import InputError, RunError
from engine.data.readers import open_sales
from engine.data.sources.fetch import fetched, snapshots
from engine.job import load_job
from tests.data.readers.reading import KINDS, read
from tests.data.sources.stores import FIRST, change, sales, select, shuffled, write_table


def job_of(source, **data):
    data = {"sales": source, "keys": ["sku"], "date": "date", "target": "units", **data}
    return load_job({"data": data, "forecast": {"horizon": 7}})


def night(source, out, kinds=KINDS, **data):
    """The rows that a run would see, and how many came from the database."""
    with fetched(job_of(source, **data), out) as job:
        return sorted(open_sales(job.data).read(kinds).rows()), snapshots(job)["data.sales"]["rows_read"]


def test_a_table_and_a_query_give_their_rows(database_url, tmp_path):
    url = database_url
    source = write_table(url, "Daily Sales", shuffled(sales()))
    query = {"url": url, "query": "SELECT * FROM \"Daily Sales\" WHERE sku LIKE '0%' -- one product\n;"}
    assert night(source, tmp_path / "out")[0] == sorted(read(source)) == sorted(sales().rows())
    assert night(query, tmp_path / "out")[0] == sales(skus=["007"]).rows()
    assert len(list((tmp_path / "out/.shelfcast/extracts").iterdir())) == 1


def test_tomorrow_reads_only_recent_days_unless_old_ones_have_changed(database_url, tmp_path):
    url = database_url
    source = write_table(url, "sales", shuffled(sales(40))) | {"restated_days": 5}

    def rows_read(*statements, **settings):
        change(url, *statements)
        rows, count = night(source | settings, tmp_path / "out")
        assert rows == sorted(read(source))
        return count

    assert rows_read() == 120
    assert rows_read() == 15
    write_table(url, "sales", sales(41).filter(date=FIRST + dt.timedelta(40)), "append")
    assert rows_read("UPDATE sales SET units = 99 WHERE date = '2024-02-06'") == 18
    assert rows_read() == 15
    assert rows_read("UPDATE sales SET units = 50 WHERE date = '2024-01-03' AND sku = 'a'") == 123
    assert rows_read("DELETE FROM sales WHERE date < '2024-01-02'") == 120
    assert rows_read("UPDATE sales SET sku = 'c' WHERE sku = 'b'") == 120
    assert rows_read("INSERT INTO sales VALUES ('a', '2024-02-12', 1)", refresh_days=2) == 121
    assert rows_read("DELETE FROM sales WHERE date > '2024-01-11'") == 30
    for file in (tmp_path / "out").rglob("*.parquet"):
        file.write_bytes(b"PAR1")
    assert rows_read() == 30
    assert rows_read("DELETE FROM sales") == 0


def test_the_check_bears_the_rounding_of_many_prices_and_still_sees_one_cent(postgres, tmp_path):
    change(
        postgres,
        "CREATE TABLE sales AS SELECT 4000000000000 + n / 100 AS sku, DATE '2024-01-01' + n % 100 AS date, "
        "1 AS units, 3.98::float8 AS price FROM generate_series(0, 299999) AS n",
    )

    def rows_read():
        with fetched(job_of({"url": postgres, "table": "sales"}, price="price"), tmp_path) as job:
            return snapshots(job)["data.sales"]["rows_read"]

    assert (rows_read(), rows_read()) == (300_000, 42_000)
    change(postgres, "UPDATE sales SET price = 3.99 WHERE sku = 4000000000000 AND date = '2024-01-01'")
    assert rows_read() == 300_000


def test_without_the_check_old_rows_are_not_looked_at(tmp_path):
    url = f"sqlite:///{tmp_path}/shop.db"
    source = write_table(url, "sales", sales()) | {"check_history": False}
    night(source, tmp_path / "out")
    change(url, "UPDATE sales SET units = 50 WHERE date = '2024-01-03'")
    assert night(source, tmp_path / "out") == (sorted(sales().rows()), 42)


@pytest.mark.parametrize(
    "date",
    [
        "date + time '23:30'",
        "(date + time '23:30') AT TIME ZONE 'Asia/Tokyo'",
        "date::text",
        "to_char(date, 'YYYYMMDD')::int",
    ],
)
def test_every_type_of_date_splits_without_losing_or_repeating_a_row(postgres, tmp_path, date):
    write_table(postgres, "sales", sales())
    source = {"url": postgres, "query": f"SELECT sku, {date} AS date, units FROM sales"}
    first, second = (night(source, tmp_path, time_zone="Asia/Tokyo") for _ in range(2))
    assert (first, second) == ((sorted(sales().rows()), 120), (first[0], 42))


def test_postgresqls_own_types_are_read_and_unused_columns_are_not(postgres, tmp_path):
    store = "123e4567-e89b-12d3-a456-426614174000"
    change(
        postgres,
        "CREATE SCHEMA mart",
        "CREATE TYPE deal AS ENUM ('none', 'flyer')",
        "CREATE TABLE mart.sales (sku numeric(22, 2), store uuid, size char(4), date date, units numeric(9, 3), "
        "price money, deal deal, open bool, notes jsonb, tags int[], span tsrange)",
        "INSERT INTO mart.sales VALUES "
        f"(12345678901234567891, '{store}', 'XL', '2024-01-01', 1.25, 0.5, 'flyer', true)",
    )
    data = {"keys": ["sku", "store", "size"], "price": "price", "drivers": ["deal", "open"]}
    kinds = dict.fromkeys(data["keys"], "id") | {"units": "number", "price": "number", "deal": "any", "open": "any"}
    with fetched(job_of({"url": postgres, "table": "mart.sales"}, **data), tmp_path) as job:
        table = open_sales(job.data)
        assert table.read(kinds).rows() == [("12345678901234567891", store, "XL", 1.25, 0.5, "flyer", 1.0)]
        assert not table.has("notes")


def test_sqlite_columns_whose_first_rows_mislead_are_read_whole(tmp_path):
    url, rows = f"sqlite:///{tmp_path}/shop.db", sales(1500, ["7"])
    write_table(url, "typed", rows)
    change(
        url,
        "CREATE TABLE sales (sku, date, units, note)",
        "INSERT INTO sales SELECT CAST(sku AS INTEGER), date, units, NULL FROM typed",
        "INSERT INTO sales VALUES ('x', '2024-01-01', 0.5, 'late')",
    )
    found = night({"url": url, "table": "sales"}, tmp_path / "out", KINDS | {"note": "id"}, attributes=["note"])[0]
    assert found == [*rows.with_columns(note=pl.lit(None)).rows(), ("x", FIRST, 0.5, "late")]


def test_a_wrong_table_column_or_query_is_the_users_to_mend(database_url, tmp_path):
    url = database_url
    write_table(url, "sales", sales())
    for source, cause in [
        ({"table": "sale"}, "sale"),
        ({"query": "SELECT sku, date, qty FROM sales"}, "qty"),
        ({"query": "SELECT sku, date FROM sales"}, 'has no column "units"'),
        ({"query": "DELETE FROM sales"}, "(?i)syntax error"),
    ]:
        with pytest.raises(InputError, match=cause):
            night({"url": url, **source}, tmp_path / "out")
    assert select(url, "SELECT count(*) FROM sales") == [(120,)]
    assert not (tmp_path / "out").exists()


def test_a_connection_that_drops_loses_nothing_and_the_rerun_is_whole(postgres, tmp_path):
    write_table(postgres, "plain", sales(20_000))
    view = "CREATE OR REPLACE VIEW sales AS SELECT sku, date, {} AS units FROM plain"
    drop = (
        "CASE WHEN sku = '007' THEN pg_terminate_backend(pg_backend_pid())::int + pg_sleep(1)::text::int ELSE units END"
    )
    change(postgres, view.format(drop))
    with pytest.raises(RunError, match="Run again once the database is available"):
        night({"url": postgres, "table": "sales"}, tmp_path)
    change(postgres, view.format("units"))
    assert night({"url": postgres, "table": "sales"}, tmp_path)[0] == sorted(sales(20_000).rows())


def test_a_password_comes_from_the_environment_or_the_url_whatever_its_characters(postgres, tmp_path, monkeypatch):
    write_table(postgres, "sales", sales())
    user, place, password = postgres.rpartition("/")[2], postgres.rpartition("@")[2], "p@ss/w:rd?#&1"
    change(postgres, f"CREATE ROLE {user} LOGIN PASSWORD '{password}'", f"GRANT SELECT ON sales TO {user}")
    monkeypatch.setenv("SECRET", password)
    monkeypatch.setenv("WHOLE", postgres)
    for url in (
        f"postgres://{user}:${{SECRET}}@{place}",
        f"postgresql+psycopg2://{user}:{password}@{place}",
        "${WHOLE}",
    ):
        assert len(read({"url": url, "table": "sales"})) == 120
        assert "p@ss" not in job_of({"url": url, "table": "sales"}).model_dump_json()
    with pytest.raises(InputError, match="variable UNSET is not set"):
        read({"url": "${UNSET}", "table": "sales"})


def test_no_error_shows_a_password(postgres):
    place, secret = postgres.rpartition("@")[2], "hunter" + "2"
    with socket.socket() as unused:
        unused.bind(("127.0.0.1", 0))
        down = f"127.0.0.1:{unused.getsockname()[1]}/shop"
        for source, kind, cause in [
            ({"url": f"postgresql://shop:{secret}@{place}", "table": "t"}, InputError, "authentication failed"),
            (
                {"url": f"postgresql://shop@{place}?password={secret}", "table": "t"},
                InputError,
                "authentication failed",
            ),
            ({"url": f"postgresql://me@shop:{secret}@{down}", "table": "t"}, RunError, "refused"),
            ({"url": f"postgresql://shop:{secret}@{down}?what", "table": "t"}, InputError, "URI"),
            ({"url": f"teradata://shop:{secret}@{down}", "table": "t"}, InputError, "no ADBC driver"),
            ({"url": f"host=127.0.0.1 password={secret}", "table": "t"}, InputError, "must be a URL"),
            ({"url": f"postgresql://shop:{secret}@{down}"}, InputError, "either table or query"),
            ({"url": f"postgresql://shop:{secret}@{down}", "tabel": "t"}, InputError, "Did you mean table"),
            ({"uri": f"postgresql://shop:{secret}@{down}", "table": "t"}, InputError, "url is required"),
            (f"postgresql://shop:{secret}@{down}", InputError, "is written { url"),
        ]:
            with pytest.raises(kind, match=cause) as caught:
                night(source, None)
            assert secret not in "".join(traceback.format_exception(caught.value))


def test_a_database_file_is_found_from_the_job_file_and_never_made_by_reading(tmp_path):
    (tmp_path / "job.toml").write_text(
        '[data]\nsales = { url = "sqlite:///shop.db", table = "sales" }\nkeys = ["sku"]\ndate = "date"\n'
        'target = "units"\n[forecast]\nhorizon = 7\n'
    )
    data = load_job(tmp_path / "job.toml").data
    with pytest.raises(InputError, match="no such file"):
        open_sales(data)
    write_table(f"sqlite:///{tmp_path}/shop.db", "sales", sales())
    assert open_sales(data).read(KINDS).height == 120
