"""Folders and machines that are not as Shelfcast left them."""

import json
import os
import re
import socket
from importlib.metadata import packages_distributions
from pathlib import Path

import pytest
from numba.core.caching import CacheImpl

from engine import InputError, RunError
from engine.panel.arrays import kernel
from engine.runtime import fingerprint, open_workspace
from engine.runtime.files import write_text
from tests.runtime.toy import expected, fail_at, run_toy, toy_job, values


def flip_a_bit(path):
    data = bytearray(path.read_bytes())
    data[len(data) // 2] ^= 1
    path.write_bytes(data)


DAMAGE = pytest.mark.parametrize("damage", [flip_a_bit, Path.unlink, lambda path: path.write_bytes(b"")])


@DAMAGE
@pytest.mark.parametrize("pattern", [".shelfcast/work/checkpoints/*/*", "runs/*/forecast/*"])
def test_a_damaged_checkpoint_or_output_is_made_again_and_the_rest_is_reused(tmp_path, pattern, damage):
    with pytest.raises(KeyboardInterrupt):
        run_toy(tmp_path, trouble=fail_at(4, KeyboardInterrupt()))
    damage(next(tmp_path.glob(pattern)))
    run = run_toy(tmp_path)
    assert (json.loads((run / "manifest.json").read_text())["shards_reused"], values(tmp_path)) == (3, expected(1))


@DAMAGE
@pytest.mark.parametrize("name", ["result", "piece"])
def test_a_damaged_cache_entry_is_made_again(tmp_path, name, damage):
    made = []

    def night(out):
        with open_workspace(toy_job(), out, "") as work:
            work.cache.remembered("file", lambda: made.append(write_text("rows", work.cache.path("file/piece"))))
            work.publish({})

    night(tmp_path / "here")
    night(out := (tmp_path / "here").rename(tmp_path / "moved"))
    damage(next(out.glob(f".shelfcast/cache/*/file/{name}")))
    assert len(made) == 1
    night(out)
    assert len(made) == 2


def test_a_damaged_record_of_the_attempt_starts_afresh(tmp_path):
    run_toy(tmp_path)
    (tmp_path / ".shelfcast/attempt.json").write_text('{"run": "2')
    run_toy(tmp_path, factor=2)
    assert values(tmp_path) == expected(2)


@pytest.mark.parametrize("link", [".shelfcast", ".shelfcast/cache", ".shelfcast/work"])
def test_a_link_to_a_shared_disk_costs_nobody_a_file(tmp_path, link):
    theirs = [tmp_path / "disk" / name for name in ("thesis.txt", "work/a", "cache/a", "scratch/a", f"{'a' * 24}/a")]
    for path in theirs:
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_text("mine")
    (tmp_path / "out" / link).parent.mkdir(parents=True)
    (tmp_path / "out" / link).symlink_to(tmp_path / "disk")
    with pytest.raises(InputError):
        run_toy(tmp_path / "out", trouble=fail_at(3, InputError("bad row")))
    run_toy(tmp_path / "out")
    assert all(path.exists() for path in theirs)


def test_held_runs_never_push_out_published_ones(tmp_path):
    published = run_toy(tmp_path, keep=1)
    for _ in range(5):
        with open_workspace(toy_job(keep=1), tmp_path, "") as work:
            assert work.earlier == [published]
            work.hold({"held": [{"message": "why"}]})
    assert (len(list((tmp_path / "runs").iterdir())), values(tmp_path)) == (4, expected(1))
    assert list((tmp_path / "runs").iterdir()) != [last := run_toy(tmp_path, keep=1)] == list(last.parent.iterdir())


def test_publishing_works_where_a_rename_cannot_replace_a_link_as_on_windows(tmp_path, monkeypatch):
    def replace(source, target, rename=os.replace):
        if Path(target).is_symlink():
            raise PermissionError("Access is denied")
        rename(source, target)

    monkeypatch.setattr(os, "replace", replace)
    for factor in (1, 2):
        run_toy(tmp_path, factor)
    assert values(tmp_path) == expected(2)


def test_a_kernel_runs_with_nowhere_to_cache_it(monkeypatch):
    monkeypatch.setattr(CacheImpl, "_locator_classes", [])
    assert kernel(lambda number: number + 1)(1) == 2


def test_submit_gives_up_on_a_server_that_never_answers(shop, monkeypatch):
    from engine.runtime import submit

    monkeypatch.setattr(submit, "ANSWER_SECONDS", 0.2)
    monkeypatch.setenv("no_proxy", "127.0.0.1")
    monkeypatch.setenv("RAY_AUTH_MODE", "token")  # Without a token, Ray stops before it asks the server.
    monkeypatch.setenv("RAY_AUTH_TOKEN", "0" * 32)
    with socket.create_server(("127.0.0.1", 0)) as silent, pytest.raises(RunError, match="Cannot submit"):
        submit.submit(shop, f"http://127.0.0.1:{silent.getsockname()[1]}", "out")


def test_every_library_that_a_model_imports_is_in_the_fingerprint():
    source = "".join(path.read_text() for path in (fingerprint.source_of("engine") / "models").rglob("*.py"))
    installed, imported = packages_distributions(), set(re.findall(r"^\s*(?:from|import) (\w+)", source, re.MULTILINE))
    missing = {name for name in imported & installed.keys() if not set(installed[name]) & set(fingerprint.LIBRARIES)}
    assert missing <= {"engine", "hierarchy", "pydantic", "cloudpickle"}
