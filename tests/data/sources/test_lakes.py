import json
import pickle
import shutil

import polars as pl
import pytest

from engine import InputError
from engine.data.readers import open_sales
from engine.data.sources import lakes
from tests.data.readers.reading import KINDS, job_data, read
from tests.data.sources.stores import arrow, sales, write_iceberg

deltalake = pytest.importorskip("deltalake", reason="needs shelfcast[lakes]")
pytestmark = pytest.mark.filterwarnings("ignore:Delete operation did not match")


def assert_holds(path, frame):
    assert sorted(read(path)) == sorted(frame.rows())


@pytest.mark.parametrize("partition_by", [None, "sku"])
def test_a_delta_table_gives_its_live_rows_after_every_kind_of_change(tmp_path, partition_by):
    rows, path = sales(skus=("a", "b c/%", "007")), tmp_path / "sales"
    for half in (rows[::2], rows[1::2]):
        deltalake.write_deltalake(path, arrow(half), mode="append", partition_by=partition_by)
    assert_holds(path, rows)
    deltalake.DeltaTable(path).optimize.compact()
    assert_holds(path, rows)
    deltalake.DeltaTable(path).delete("sku = 'a'")
    assert_holds(path, rows.filter(pl.col("sku") != "a"))
    deltalake.write_deltalake(path, arrow(rows[:5]), mode="overwrite")
    assert_holds(path, rows[:5])
    deltalake.DeltaTable(path).delete()
    assert_holds(path, rows[:0])


def test_a_delta_table_with_deletion_vectors_turned_on_is_read_by_the_librarys_scan(tmp_path):
    deltalake.write_deltalake(tmp_path, arrow(sales()), configuration={"delta.enableDeletionVectors": "true"})
    (part,) = open_sales(job_data(tmp_path)).parts
    deltalake.DeltaTable(tmp_path).delete("sku = 'a'")
    assert pl.concat(pickle.loads(pickle.dumps(part)).batches(KINDS)).height == sales().height
    assert_holds(tmp_path, sales().filter(pl.col("sku") != "a"))


def test_an_iceberg_table_gives_its_live_rows_after_every_kind_of_change(tmp_path):
    rows = sales()
    table, path = write_iceberg(tmp_path, "sales", rows[::2].rename({"units": "qty"}))
    first = table.metadata_location
    table.update_schema().rename_column("qty", "units").commit()
    table.update_spec().add_identity("sku").commit()
    table.append(arrow(rows[1::2]))
    assert_holds(path, rows)
    table.delete("sku = 'a'")
    assert_holds(path, rows.filter(pl.col("sku") != "a"))
    table.overwrite(arrow(rows[:5]))
    assert_holds(path, rows[:5])
    assert lakes.open_lake(str(path)).facts["snapshot"] == table.current_snapshot().snapshot_id
    assert open_sales(job_data(first)).columns == ["sku", "date", "qty"]
    table.delete()
    assert_holds(path, rows[:0])


def test_files_that_stay_keep_their_fingerprints_and_can_travel(tmp_path):
    table, iceberg = write_iceberg(tmp_path, "sales", sales())
    deltalake.write_deltalake(delta := tmp_path / "delta", arrow(sales()))
    before = [open_sales(job_data(path)).parts for path in (delta, iceberg)]
    deltalake.write_deltalake(delta, arrow(sales(skus=["z"])), mode="append")
    table.append(arrow(sales(skus=["z"])))
    for path, (old,) in zip((delta, iceberg), before, strict=True):
        parts = open_sales(job_data(path)).parts
        assert [(part.name, part.fingerprint) == (old.name, old.fingerprint) for part in parts].count(True) == 1
        assert pl.concat(pickle.loads(pickle.dumps(old)).batches(KINDS)).rows() == sales().rows()


def test_what_would_read_removed_rows_is_refused(tmp_path, monkeypatch):
    deltalake.write_deltalake(delta := tmp_path / "delta", arrow(sales()), partition_by="sku")
    table, iceberg = write_iceberg(tmp_path, "sales", sales())
    for part in (delta / "sku=a", delta / "*" / "*.parquet", iceberg / "data"):
        with pytest.raises(InputError, match="Give the table's own path"):
            read(part)
    current = iceberg / "metadata" / table.metadata_location.rpartition("/")[2]
    shutil.copy(current, current.with_name(current.name[:6] + "rival.metadata.json"))
    with pytest.raises(InputError, match="cannot tell which file in metadata/ is current"):
        read(iceberg)
    monkeypatch.setitem(lakes.LIBRARIES, "delta", "not_installed")
    with pytest.raises(InputError, match='needs the "lakes" extra'):
        read(delta)


def test_a_damaged_lake_names_the_cause(tmp_path):
    deltalake.write_deltalake(tmp_path, arrow(sales()))
    log = next((tmp_path / "_delta_log").glob("*.json"))
    (added,) = [json.loads(line)["add"]["path"] for line in log.read_text().splitlines() if '"add"' in line]
    (tmp_path / added).unlink()
    with pytest.raises(InputError, match="No such file"):
        read(tmp_path)
    log.write_text("{")
    with pytest.raises(InputError, match="Delta's format"):
        read(tmp_path)
