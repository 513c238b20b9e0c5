"""A small retailer in several shards, and a comparison of two runs on it."""

import json
import re
import sys

import polars as pl
from polars.testing import assert_frame_equal

from engine.job import load_job
from engine.pipeline.nightly import run
from engine.runtime.files import latest, scan_parquet
from engine.synthetic import write_retailer
from tests.panels import with_cheap_models

COMMAND = [sys.executable, "-m", "engine"]


def write_shop(folder, days=120, **options):
    job = with_cheap_models(write_retailer(folder, products=20, stores=3, days=days, seed=3, **options))
    levels = re.sub(r"levels = .*", 'levels = [[], ["store"], ["category"]]', job.read_text())
    job.write_text(levels + "\n[run]\nshard_size = 20\n")
    return job


def run_shop(job, out, as_of=None, progress=None, **settings):
    run(load_job(job, settings), out, as_of, report=False, progress=progress)
    return out


def manifest(out):
    return json.loads((latest(out) / "manifest.json").read_text())


def table(out, name):
    frame = scan_parquet(latest(out) / name).collect()
    return frame.sort(pl.exclude(pl.Float32, pl.Float64))


def assert_same_run(out, reference):
    assert manifest(out)["counts"] == manifest(reference)["counts"]
    for name in ("forecast", "orders"):
        assert_frame_equal(table(out, name), table(reference, name), rel_tol=1e-5, abs_tol=1e-6)
    assert table(out, "orders")["order"].sum() > 0
