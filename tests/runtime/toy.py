"""A pipeline of a few lines, for testing the runtime without forecasting anything."""

import polars as pl

from engine.job import load_job
from engine.runtime import open_workspace
from engine.runtime.files import latest, scan_parquet, write_parquet

SHARDS = range(6)


def toy_job(**run):
    data = {"sales": "/sales.csv", "keys": ["sku"], "date": "date", "target": "units"}
    return load_job({"data": data, "forecast": {"horizon": 3}, "run": run})


def write_shard(shard, output, factor, trouble):
    trouble(shard)
    write_parquet(pl.DataFrame({"value": [shard * factor]}), output / "forecast" / f"{shard}.parquet")
    return shard


def run_toy(out, factor=1, trouble=lambda shard: None, fingerprint=None, job=None, **run):
    with open_workspace(job or toy_job(**{"workers": 1, **run}), out, fingerprint or str(factor)) as work:
        done = list(work.map("write", write_shard, SHARDS, work.output, factor, trouble))
        return work.publish({"done": done})


def fail_at(bad_shard, error):
    def trouble(shard):
        if shard == bad_shard:
            raise error

    return trouble


def values(out):
    return scan_parquet(latest(out) / "forecast").collect()["value"].to_list()


def expected(factor):
    return [shard * factor for shard in SHARDS]
