import errno
import json
import os
import shutil
import threading
from pathlib import Path

import polars as pl
import pytest

from engine import InputError, RunError
from engine.runtime import open_workspace
from engine.runtime.files import as_path, latest, writing
from tests.runtime.toy import expected, fail_at, run_toy, toy_job, values


def snapshot(folder):
    return {path: path.is_file() and path.read_bytes() for path in folder.rglob("*")}


def test_latest_is_an_ordinary_folder_to_other_programs(tmp_path):
    run_toy(tmp_path, factor=2)
    assert pl.read_parquet(tmp_path / "latest/forecast/**/*.parquet")["value"].to_list() == expected(2)
    manifest = json.loads((tmp_path / "latest/manifest.json").read_text())
    assert (manifest["format_version"], manifest["done"]) == (1, [0, 1, 2, 3, 4, 5])
    assert manifest["versions"]["polars"] == pl.__version__
    assert manifest["stages"]["write"]["tasks"] == 6
    assert manifest["stages"]["write"]["peak_mib"] > 10


def test_a_reader_never_sees_a_run_half_written(tmp_path):
    run_toy(tmp_path)
    seen, finished = [], threading.Event()

    def read():
        while not finished.is_set():
            seen.append(values(tmp_path))

    reader = threading.Thread(target=read)
    reader.start()
    for factor in range(2, 9):
        run_toy(tmp_path, factor)
    alive = reader.is_alive()
    finished.set()
    reader.join()
    assert alive
    assert all(found == expected(found[1]) for found in seen)


def test_only_the_newest_runs_are_kept_and_no_scratch(tmp_path):
    runs = [run_toy(tmp_path, factor, keep=2) for factor in range(4)]
    assert sorted((tmp_path / "runs").iterdir()) == runs[2:]
    with open_workspace(toy_job(), tmp_path, "") as work:
        assert work.earlier == [runs[3], runs[2]]
        work.scratch.save("shards/0", [1])
        work.publish({})
    assert [path.name for path in (tmp_path / ".shelfcast").iterdir()] == ["lock"]


def test_nothing_that_the_user_put_there_is_removed(tmp_path):
    first = run_toy(tmp_path)
    theirs = [tmp_path / "notes.txt", tmp_path / "runs/mine/manifest.json", first / "forecast/checked.xlsx"]
    for path in theirs:
        path.parent.mkdir(exist_ok=True)
        path.write_text("mine")
    for factor in (2, 3):
        run_toy(tmp_path, factor, keep=1)
    assert [path.read_text() for path in theirs] == ["mine"] * 3
    assert [path.name for path in first.rglob("*") if path.is_file()] == ["checked.xlsx"]


@pytest.mark.parametrize("name", ["latest", "latest/photo.jpg", "latest/manifest.json"])
def test_someone_elses_latest_is_refused_and_left_alone(tmp_path, name):
    (tmp_path / name).parent.mkdir(exist_ok=True)
    (tmp_path / name).write_text("{}")
    before = snapshot(tmp_path)
    with pytest.raises(InputError, match="not a Shelfcast run"):
        run_toy(tmp_path)
    assert snapshot(tmp_path) == before


def test_a_file_is_refused_as_the_folder(tmp_path):
    (tmp_path / "out").write_text("mine")
    with pytest.raises(InputError, match="another --out"):
        run_toy(tmp_path / "out")


def test_the_cache_holds_what_the_last_finished_run_kept(tmp_path):
    with open_workspace(toy_job(), tmp_path, "") as work:
        for name in ("parts/a/0", "parts/a/1", "parts/ab", "model"):
            work.cache.save(name, name)
        work.cache.keep("parts/a")
        work.cache.keep("model")
        work.publish({})
    with pytest.raises(KeyboardInterrupt), open_workspace(toy_job(), tmp_path, "an earlier date") as work:
        raise KeyboardInterrupt
    with open_workspace(toy_job(), tmp_path, "") as work:
        assert work.cache.names() == ["model", "parts/a/0", "parts/a/1"]
        assert work.cache.load("parts/a/1") == "parts/a/1"


def test_a_half_written_file_is_removed_from_a_folder_that_is_kept(tmp_path):
    with open_workspace(toy_job(), tmp_path, "") as work:
        work.cache.save("parts/0", 1)
        work.cache.path("parts/.cut-short.partial").write_bytes(b"half")
        work.cache.keep("parts")
        work.publish({})
    assert work.cache.names() == ["parts/0"]


def test_bad_input_leaves_the_folder_exactly_as_it_was(tmp_path):
    with open_workspace(toy_job(), tmp_path, "") as work:
        work.cache.save("old", 1)
        work.cache.keep("old")
        work.publish({})
    before = snapshot(tmp_path)
    with pytest.raises(InputError, match="bad row"), open_workspace(toy_job(), tmp_path, "new") as work:
        work.cache.save("parts/new", 2)
        work.scratch.save("shard", 3)
        raise InputError("bad row")
    assert snapshot(tmp_path) == before


def test_bad_input_on_a_first_run_leaves_no_folder(tmp_path):
    with pytest.raises(InputError):
        run_toy(tmp_path / "new" / "out", trouble=fail_at(3, InputError("bad row")), workers=3)
    assert snapshot(tmp_path) == {}


def test_a_second_run_on_a_busy_folder_is_refused_and_harms_nothing(tmp_path):
    def start_another(shard):
        with pytest.raises(RunError, match="Another run"):
            run_toy(tmp_path, factor=9)

    run_toy(tmp_path, trouble=start_another)
    assert values(tmp_path) == expected(1)


@pytest.mark.skipif(not Path("/dev/full").exists(), reason="needs /dev/full")
@pytest.mark.parametrize("write", [lambda: Path("/dev/full").write_text("x"), lambda: _parquet_to("/dev/full")])
def test_a_full_disk_is_said_plainly_and_the_run_can_be_resumed(tmp_path, write):
    run_toy(tmp_path, factor=2)
    with pytest.raises(RunError, match="no room left"):
        run_toy(tmp_path, factor=3, trouble=lambda shard: shard == 4 and write())
    assert values(tmp_path) == expected(2)
    seen = []
    run_toy(tmp_path, factor=3, trouble=seen.append)
    assert (seen, values(tmp_path)) == ([4, 5], expected(3))


def _parquet_to(device):
    with Path(device).open("wb") as file:
        pl.DataFrame({"value": range(100_000)}).write_parquet(file)


def test_a_write_that_fails_leaves_the_old_file_and_no_other(tmp_path):
    (tmp_path / "file").write_text("old")
    with pytest.raises(ZeroDivisionError), writing(as_path(tmp_path / "file")) as file:
        file.write(b"half")
        raise ZeroDivisionError
    assert snapshot(tmp_path) == {tmp_path / "file": b"old"}


@pytest.mark.parametrize("keeps_links", [True, False])
def test_a_copied_folder_opens_and_takes_more_runs(tmp_path, keeps_links):
    run_toy(tmp_path / "here", factor=2)
    there = shutil.copytree(tmp_path / "here", tmp_path / "there [1]*", symlinks=keeps_links)
    shutil.rmtree(tmp_path / "here")
    assert values(there) == values(there / "latest") == expected(2)
    run_toy(there, factor=3)
    assert sorted(values(run)[1] for run in (there / "runs").iterdir()) == [2, 3]
    assert values(there) == expected(3)


def test_a_file_system_without_links_still_has_a_latest_folder(tmp_path, monkeypatch):
    def refuse(*_, **__):
        raise OSError(errno.EPERM, "no links here")

    monkeypatch.setattr(os, "symlink", refuse)
    for factor in (1, 2, 3):
        assert run_toy(tmp_path, factor, keep=2) == tmp_path / "latest"
    assert values(tmp_path) == expected(3)
    assert [values(run) for run in (tmp_path / "runs").iterdir()] == [expected(2)]


def test_a_folder_with_no_run_says_so(tmp_path):
    with pytest.raises(InputError, match="no finished run"):
        latest(tmp_path)
