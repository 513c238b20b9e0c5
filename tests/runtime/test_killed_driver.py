"""The real pipeline, killed without warning in each of its stages."""

import multiprocessing
import os
import shutil
import signal

import polars as pl
import pytest

from tests.runtime.retail import assert_same_run, manifest, run_shop, table

pytestmark = pytest.mark.skipif(os.name != "posix", reason="needs SIGKILL")


@pytest.fixture(scope="module")
def steps(shop, tmp_path_factory):
    """Every `(stage, done, total)` that an undisturbed run reports."""
    seen = []
    run_shop(shop, tmp_path_factory.mktemp("steps"), progress=lambda *step: seen.append(step))
    return seen


def middle_of(stage, steps):
    """The step half way through the stage's shards, or at its end if it has none."""
    total = max(total for name, _, total in steps if name == stage)
    return stage, (total + 1) // 2, total


def run_until(job, out, fatal):
    run_shop(job, out, progress=lambda *step: step == fatal and os.kill(os.getpid(), signal.SIGKILL))


def kill_at(step, job, out):
    context = multiprocessing.get_context("forkserver")
    context.set_forkserver_preload(["engine.pipeline.nightly"])
    driver = context.Process(target=run_until, args=(job, out, step))
    driver.start()
    driver.join()
    assert driver.exitcode == -signal.SIGKILL


def test_a_run_killed_in_one_stage_after_another_resumes_to_the_same_result(shop, reference, steps, tmp_path):
    fatal = sorted({middle_of(stage, steps) for stage, _, _ in steps}, key=steps.index)
    assert {"survey", "fit", "forecast", "decide", "gate", "publish"} <= {stage for stage, _, _ in fatal}
    assert manifest(reference)["shards"] > 2
    for step in fatal:
        kill_at(step, shop, tmp_path)
        assert not (tmp_path / "latest").exists()
    assert_same_run(run_shop(shop, tmp_path), reference)
    assert manifest(tmp_path)["shards_reused"] >= sum(done > 0 and total > 1 for _, done, total in steps)
    assert not list(tmp_path.rglob("*.partial"))


def test_a_killed_run_leaves_latest_whole_and_is_not_resumed_on_other_input(shop, reference, steps, tmp_path):
    job, out = shutil.copytree(shop.parent, tmp_path / "shop") / shop.name, tmp_path / "out"
    shutil.copytree(reference, out, symlinks=True)
    kill_at(middle_of("decide", steps), job, out)
    assert_same_run(out, reference)
    inventory = job.parent / "inventory.parquet"
    pl.read_parquet(inventory).with_columns(on_hand=pl.col("on_hand") + 20).write_parquet(inventory)
    run_shop(job, out)
    assert manifest(out)["shards_reused"] == 0
    assert table(out, "orders")["order"].sum() < table(reference, "orders")["order"].sum() / 2
