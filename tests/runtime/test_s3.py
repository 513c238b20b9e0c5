import json
import subprocess
import sys
from collections import Counter
from concurrent.futures import ThreadPoolExecutor

import pytest

from engine import InputError, RunError
from engine.data.readers import open_sales
from engine.data.sources.fetch import fetched
from engine.job import load_job
from engine.pipeline.nightly import run
from engine.runtime import lock, open_workspace
from engine.runtime.files import as_path, files_under, latest, writing
from tests.data.readers.reading import KINDS
from tests.data.sources.stores import arrow, sales
from tests.panels import job_of
from tests.runtime.conftest import REPOSITORY
from tests.runtime.retail import assert_same_run
from tests.runtime.toy import expected, fail_at, run_toy, toy_job, values


@pytest.fixture
def out(s3, request):
    return f"{s3}/{request.node.name}"


def test_latest_names_a_whole_run_while_the_next_is_written(out):
    first = run_toy(out, factor=2)

    def look(shard):
        assert values(out) == expected(2)

    second = run_toy(out, factor=3, trouble=look, workers=2)
    assert (values(out), values(f"{out}/latest"), values(first)) == (expected(3), expected(3), expected(2))
    assert json.loads(as_path(f"{out}/latest/manifest.json").read_text())["run"] == second.name


def test_old_runs_and_scratch_are_removed_and_the_users_objects_are_not(out):
    first = run_toy(out)
    (first / "notes.txt").write_text("mine")
    with open_workspace(toy_job(keep=1), out, "") as work:
        work.cache.save("kept/model", [1])
        work.cache.save("dropped", [2])
        work.cache.keep("kept")
        work.publish({})
    assert files_under(first) == ["notes.txt"]
    assert work.cache.names() == ["kept/model"]
    assert work.cache.load("kept/model") == [1]
    assert not files_under(as_path(out) / ".shelfcast/work")


def test_a_killed_run_is_resumed_at_once(out):
    script = (
        "import os, sys; from tests.runtime.toy import *; run_toy(sys.argv[1], 1, lambda n: n == 4 and os._exit(9))"
    )
    assert subprocess.run([sys.executable, "-c", script, out], cwd=REPOSITORY).returncode == 9
    with pytest.raises(InputError, match="no finished run"):
        latest(out)
    seen = []
    run_toy(out, trouble=seen.append)
    assert (seen, values(out)) == ([4, 5], expected(1))


def test_bad_input_leaves_the_previous_run_and_no_other_objects(out):
    run_toy(out, factor=2)
    before = [name for name in files_under(as_path(out)) if "/lock/" not in name]
    with pytest.raises(InputError):
        run_toy(out, trouble=fail_at(3, InputError("bad row")))
    assert [name for name in files_under(as_path(out)) if "/lock/" not in name] == before


def test_of_several_runs_that_start_together_one_gets_the_lock(out):
    def attempt(_):
        try:
            return lock.acquire(as_path(out) / "lock", as_path(out))
        except RunError:
            return None

    for _ in range(3):
        with ThreadPoolExecutor(4) as threads:
            (winner,) = filter(None, threads.map(attempt, range(4)))
        winner.release()


def test_a_run_that_stalled_past_its_lease_does_not_publish(out, monkeypatch):
    monkeypatch.setattr(lock, "EXPIRE_SECONDS", 0)
    with pytest.raises(RunError, match="took over"):
        run_toy(out, factor=2, trouble=lambda shard: shard == 5 and run_toy(out, factor=3))
    assert values(out) == expected(3)


@pytest.mark.parametrize("size", [0, 10, 60 << 20])
def test_an_upload_appears_whole_or_not_at_all(s3, size):
    path = as_path(f"{s3}/upload-{size}")
    with pytest.raises(ZeroDivisionError), writing(path) as file:
        file.write(bytes(size))
        raise ZeroDivisionError
    assert not path.exists()
    with writing(path) as file:
        file.write(bytes(size))
    assert path.stat().st_size == size


def test_a_missing_bucket_is_the_users_mistake(s3):
    with pytest.raises(InputError, match="no-such-bucket"):
        open_workspace(toy_job(), "s3://no-such-bucket/out", "").__enter__()


@pytest.fixture
def downloaded(s3, monkeypatch):
    """The bytes that are asked of the store, by object."""
    import s3fs

    sizes, call = Counter(), s3fs.S3FileSystem._call_s3

    async def counted(self, method, *args, **options):
        response = await call(self, method, *args, **options)
        if method == "get_object":
            sizes[options["Key"]] += response["ContentLength"]
        return response

    monkeypatch.setattr(s3fs.S3FileSystem, "_call_s3", counted)
    return sizes


def test_lakes_in_a_bucket_are_read_and_each_file_is_downloaded_once(s3, tmp_path, downloaded):
    deltalake = pytest.importorskip("deltalake", reason="needs shelfcast[lakes]")
    from pyiceberg.catalog.sql import SqlCatalog

    deltalake.write_deltalake(tmp_path / "delta", arrow(sales()), partition_by="sku")
    as_path(s3).fs.put(str(tmp_path / "delta"), f"{s3}/delta", recursive=True)
    files = {"py-io-impl": "pyiceberg.io.fsspec.FsspecFileIO"}
    catalog = SqlCatalog("shop", uri=f"sqlite:///{tmp_path}/catalog.db", warehouse=s3, **files)
    catalog.create_namespace("mart")
    catalog.create_table("mart.sales", arrow(sales()).schema).append(arrow(sales()))
    for path in (f"{s3}/delta", f"{s3}/mart/sales"):
        with fetched(job_of(path), tmp_path / "out") as job:
            for _ in range(2):
                assert sorted(open_sales(job.data).read(KINDS).rows()) == sorted(sales().rows())
    data = {key: size for key, size in downloaded.items() if key.endswith(".parquet")}
    assert len(data) == 4
    assert data == {key: as_path(f"{s3}/{key}").stat().st_size for key in data}
    assert not files_under(as_path(tmp_path / "out/.shelfcast/downloads"))


def test_the_whole_job_reads_from_and_writes_to_a_bucket(s3, shop, reference, downloaded):
    as_path(s3).fs.put(str(shop.parent), f"{s3}/shop", recursive=True)
    job = json.loads(load_job(shop).model_dump_json(exclude_unset=True).replace(str(shop.parent), f"{s3}/shop"))
    assert job["data"]["sales"] == f"{s3}/shop/sales"
    result = run(load_job(job), f"{s3}/forecasts")
    inputs = {key.removeprefix("shop/"): size for key, size in downloaded.items() if key.startswith("shop/")}
    assert len(inputs) > 3
    assert inputs == {name: (shop.parent / name).stat().st_size for name in inputs}
    assert_same_run(f"{s3}/forecasts", reference)
    assert result.orders.collect().height == result.manifest["series"]
