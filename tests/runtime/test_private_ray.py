import json
import os
import subprocess
import sys
from pathlib import Path

import pytest

from engine import InputError
from tests.runtime.toy import toy_job


@pytest.fixture(scope="module")
def folder(tmp_path_factory):
    return tmp_path_factory.mktemp("private")


@pytest.fixture(scope="module")
def seen(folder, ray_environment):
    driver = Path(__file__).parent / "drivers" / "private_ray.py"
    done = subprocess.run([sys.executable, driver, folder], env=ray_environment, capture_output=True, timeout=600)
    assert done.returncode == 0, done.stderr.decode()
    return json.loads(next(line for line in done.stdout.splitlines() if line.startswith(b"{")))


def test_tasks_have_the_threads_of_their_cpus_and_the_users_home(seen, ray_environment):
    home = ray_environment["HOME"]
    assert seen["tasks"] == [{"item": item, "threads": [1], "writable": True, "home": home} for item in range(3)]


def test_a_run_inside_another_uses_the_same_ray_and_leaves_it_running(seen):
    assert (seen["inner"], seen["heads"]) == (seen["tasks"], 1)


def test_a_class_that_the_script_defines_forecasts_on_the_workers(seen):
    assert seen["objects"] == pytest.approx([7, 7])


def test_every_socket_is_on_loopback(seen):
    assert {host.removeprefix("::ffff:") for host in seen["hosts"]} - {"::1"} == {"127.0.0.1"}


def test_ray_has_a_throwaway_home_and_the_users_is_untouched(seen, ray_environment):
    assert seen["skips_probes"]
    assert not Path(seen["ray_home"]).exists()
    assert not (Path(ray_environment["HOME"]) / ".ray").exists()
    assert seen["changed"] == []


def test_the_safe_settings_need_no_wrapper(monkeypatch):
    from ray._private import ray_constants

    from engine.runtime.loopback import loopback_only, private_home

    for name in [name for name in os.environ if name.startswith("RAY_")]:
        monkeypatch.delenv(name)
    monkeypatch.setattr(ray_constants, "ENABLE_RAY_CLUSTER", True)
    before = dict(os.environ)
    with private_home() as home, loopback_only(home):  # No Ray is started.
        assert (Path.home() / "ray_bootstrap_config.yaml").exists()
        assert not ray_constants.ENABLE_RAY_CLUSTER
        assert os.environ["RAY_ENABLE_WINDOWS_OR_OSX_CLUSTER"] == os.environ["RAY_USAGE_STATS_ENABLED"] == "0"
        assert os.environ["RAY_USAGE_STATS_REPORT_URL"] == "disabled"
        assert (os.environ["RAY_AUTH_MODE"], len(os.environ["RAY_AUTH_TOKEN"])) == ("token", 64)
    assert dict(os.environ) == before


def test_few_tasks_are_in_flight(seen):
    assert seen["ahead"] <= 2


def test_an_input_error_comes_back_unchanged_and_is_not_retried(seen, folder):
    assert seen["refused"] == ["InputError", 'sales.csv, row 812: "Qty" is not a number.']
    assert (folder / "refusals").read_text().split() == ["812"]


def test_a_task_whose_worker_dies_is_retried_but_not_for_ever(seen, folder):
    assert seen["survived"] == [5]
    assert seen["gave_up"][0] == "RunError"
    assert (folder / "deaths").read_text().split() == ["5", "5"]


def test_a_node_that_cannot_see_the_run_folder_does_no_work(seen, folder):
    assert "every node mounts" in seen["unshared"][1]
    assert not (folder / "blind").exists()


def test_an_address_chooses_ray_and_a_url_is_not_an_address():
    assert toy_job(address="head:6379").run.executor == "ray"
    assert toy_job(address="head:6379", executor="local").run.executor == "local"
    with pytest.raises(InputError, match="submit --address"):
        toy_job(address="http://head:8265")
