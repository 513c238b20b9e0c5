"""The real pipeline, killed without warning in each of its stages."""

import itertools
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
    """The place of the step half way through the stage's shards, or at its end if it has none."""
    total = max(total for name, _, total in steps if name == stage)
    return steps.index((stage, (total + 1) // 2, total))


def run_until(job, out, fatal_place):
    places = itertools.count()
    run_shop(job, out, progress=lambda *_: next(places) == fatal_place and os.kill(os.getpid(), signal.SIGKILL))


def kill_at(place, job, out):
    context = multiprocessing.get_context("forkserver")
    context.set_forkserver_preload(["engine.pipeline.nightly"])
    driver = context.Process(target=run_until, args=(job, out, place))
    driver.start()
    driver.join()
    assert driver.exitcode == -signal.SIGKILL


def test_a_run_killed_in_any_stage_resumes_to_the_same_result(shop, reference, steps, tmp_path):
    stages = dict.fromkeys(stage for stage, _, _ in steps)
    assert {"survey", "fit", "forecast", "decide", "publish"} <= set(stages)
    assert manifest(reference)["shards"] > 2
    for stage in stages:
        out, place = tmp_path / stage, middle_of(stage, steps)
        kill_at(place, shop, out)
        assert not (out / "latest").exists()
        assert_same_run(run_shop(shop, out), reference)
        finished = sum(done > 0 and total > 1 for _, done, total in steps[: place + 1])
        assert manifest(out)["shards_reused"] >= finished, stage
        assert not list(out.rglob("*.partial"))


def test_a_killed_run_leaves_latest_whole_and_is_not_resumed_on_other_input(shop, reference, steps, tmp_path):
    job, out = shutil.copytree(shop.parent, tmp_path / "shop") / shop.name, tmp_path / "out"
    shutil.copytree(reference, out, symlinks=True)
    kill_at(middle_of("decide", steps), job, out)
    assert_same_run(out, reference)
    inventory = job.parent / "inventory.parquet"
    pl.read_parquet(inventory).with_columns(on_hand=10**6).write_parquet(inventory)
    run_shop(job, out, **{"run.gate": False})
    assert manifest(out)["shards_reused"] == 0
    assert table(out, "orders")["order"].sum() == 0
