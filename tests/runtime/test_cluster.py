"""The real pipeline on two real Ray nodes."""

import os
import secrets
import subprocess
import time
import tomllib
from contextlib import suppress

import polars as pl
import psutil
import pytest

from engine import InputError
from engine.job import load_job
from tests.runtime.conftest import REPOSITORY, running
from tests.runtime.retail import COMMAND, assert_same_run, manifest

HOUSE_MODEL = """
from engine.models.registry import build

class Model(type(build("smoothed"))):
    '''The default for aggregates, from a file that only the client has.'''
"""


def submit(environment, job, out, *options, address=None, **changes):
    address = address or environment["RAY_API_SERVER_ADDRESS"]
    command = [*COMMAND, "submit", job, "--address", address, "--out", out, *options]
    return subprocess.run(command, env=environment | changes, capture_output=True, text=True, timeout=900)


def kill_a_busy_worker(cluster):
    """Whether there was one. It is held still first, so that it cannot finish its task between look and kill."""
    for process in cluster.children(recursive=True):
        with suppress(psutil.NoSuchProcess):
            if is_in_a_task(process):
                process.suspend()
                if is_in_a_task(process):
                    process.kill()
                    return True
                process.resume()
    return False


def is_in_a_task(process):
    return "_run_task" in " ".join(process.cmdline())


def test_a_submitted_job_runs_on_both_nodes_and_equals_the_local_run(cluster, shop, reference, tmp_path):
    out = tmp_path / "Ann's $HOME; forecasts"
    (tmp_path / "house.py").write_text(HOUSE_MODEL)
    options = ["--as-of", manifest(reference)["origin"], "--set", 'forecast.aggregate_models=["house:Model"]']
    done = submit(cluster[1], shop, out, *options, PYTHONPATH=f"{REPOSITORY}{os.pathsep}{tmp_path}")
    assert done.returncode == 0, done.stdout + done.stderr
    assert "/latest" in done.stdout  # The closing summary came through the log.
    assert_same_run(out, reference)
    assert manifest(out)["executor"]["nodes"] == 2
    assert list(manifest(out)["levels"]["total"]["models"]) == ["house:Model"]


def test_a_worker_killed_in_mid_run_leaves_the_result_unchanged(cluster, shop, reference, tmp_path):
    head, environment = cluster
    command = [*COMMAND, "run", shop, "--out", tmp_path, "--set", f"run.address={environment['RAY_ADDRESS']}"]
    with running(command, env=environment) as driver:
        while not (any(tmp_path.glob(".shelfcast/work/scratch/*")) and kill_a_busy_worker(head)):
            assert driver.poll() is None, "the run ended before a worker could be killed"
            time.sleep(0.01)
        assert driver.wait(900) == 0
    assert manifest(tmp_path)["executor"]["retries"] >= 1
    assert_same_run(tmp_path, reference)


def test_bad_input_found_on_the_cluster_gives_status_2_and_its_message(cluster, shop, tmp_path):
    done = submit(cluster[1], shop, tmp_path / "out", "--set", "data.target=quantity sold")
    assert done.returncode == 2
    assert "quantity sold" in done.stdout
    assert not (tmp_path / "out").exists()


def test_a_wrong_token_is_refused_plainly(cluster, shop, tmp_path):
    done = submit(cluster[1], shop, tmp_path / "out", RAY_AUTH_TOKEN=secrets.token_hex(16))
    assert done.returncode == 1
    assert "RAY_AUTH_TOKEN" in done.stderr
    assert "Traceback" not in done.stderr


def test_the_shipped_job_means_what_the_users_job_means(shop):
    from engine.runtime.submit import portable

    job = load_job(shop, {"data.target": 'units "sold"\n\\', "forecast.quantiles": [0.5]})
    assert load_job(tomllib.loads(portable(job))) == job
    with pytest.raises(InputError, match="frame"):
        portable(load_job(shop, {"data.sales": pl.DataFrame({"units": [1]})}))
