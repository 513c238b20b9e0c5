"""The real pipeline on two real Ray nodes."""

import secrets
import subprocess
import time
import tomllib
from contextlib import suppress

import polars as pl
import psutil
import pytest

from engine.errors import InputError
from engine.job import load_job
from tests.runtime.conftest import running
from tests.runtime.retail import COMMAND, assert_same_run, manifest


def submit(environment, job, out, *options, address=None, **changes):
    address = address or environment["RAY_API_SERVER_ADDRESS"]
    command = [*COMMAND, "submit", job, "--address", address, "--out", out, *options]
    return subprocess.run(command, env=environment | changes, capture_output=True, text=True, timeout=900)


def busy_workers(cluster):
    for process in cluster.children(recursive=True):
        with suppress(psutil.Error):
            if "_run_task" in " ".join(process.cmdline()):
                yield process


def test_a_submitted_job_runs_on_both_nodes_and_equals_the_local_run(cluster, shop, reference, tmp_path):
    out = tmp_path / "Ann's $HOME; forecasts"
    done = submit(cluster[1], shop, out, "--as-of", manifest(reference)["origin"], "--set", "run.keep=3")
    assert done.returncode == 0, done.stdout + done.stderr
    assert "orders" in done.stdout  # The closing summary came through the log.
    assert_same_run(out, reference)
    assert manifest(out)["executor"]["nodes"] == 2
    assert manifest(out)["settings"]["run"]["keep"] == 3


def test_a_worker_killed_in_mid_run_leaves_the_result_unchanged(cluster, shop, reference, tmp_path):
    head, environment = cluster
    command = [*COMMAND, "run", shop, "--out", tmp_path, "--set", f"run.address={environment['RAY_ADDRESS']}"]
    with running(command, env=environment) as driver:
        killed = []
        while driver.poll() is None and not killed:
            if any(tmp_path.glob(".shelfcast/work/scratch/*")):
                killed = list(busy_workers(head))
            time.sleep(0.01)
        for worker in killed:
            worker.kill()
        assert driver.wait(900) == 0
    assert killed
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
