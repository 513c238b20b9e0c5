import os
import shutil
import subprocess

import pytest

from tests.runtime.conftest import REPOSITORY

pytestmark = pytest.mark.skipif(not shutil.which("bash"), reason="needs bash")


def nightly(folder, statuses, says="the reason", **settings):
    """Run the wrapper round a command that ends with each status in turn. Returns its end, and the calls it made."""
    command, calls = folder / "shelfcast", folder / "calls"
    command.write_text(
        f'#!/usr/bin/env bash\nstatuses=(0 {statuses})\n(IFS="|"; echo "$*") >>"{calls}"\necho "{says}"\n'
        f'exit "${{statuses[$(wc -l <"{calls}")]}}"\n'
    )
    command.chmod(0o755)
    settings |= {"SHELFCAST": str(command), "SHELFCAST_LOGS": str(folder / "logs"), "SHELFCAST_WAIT": "0"}
    words = [REPOSITORY / "scripts/nightly.sh", "my job.toml", "out", "--set", "forecast.horizon=7"]
    done = subprocess.run(words, env={"PATH": os.environ["PATH"], **settings}, capture_output=True, text=True)
    return done, calls.read_text().splitlines()


def test_a_killed_run_is_tried_again_and_success_is_silent(tmp_path):
    done, calls = nightly(tmp_path, "137 0")
    assert (done.returncode, done.stdout, done.stderr) == (0, "", "")
    assert calls == ["run|my job.toml|--out|out|--as-of|yesterday|--set|forecast.horizon=7"] * 2


@pytest.mark.parametrize(("statuses", "status", "tries"), [("2 0", 2, 1), ("3 0", 3, 1), ("1 1 1 0", 1, 3)])
def test_a_failure_shows_the_log_and_keeps_its_status(tmp_path, statuses, status, tries):
    done, calls = nightly(tmp_path, statuses)
    assert (done.returncode, len(calls)) == (status, tries)
    assert "the reason" in done.stderr


def test_a_run_that_was_published_and_raised_an_alert_is_not_run_again(tmp_path):
    done, calls = nightly(tmp_path, "1 0", says="Results are in out/latest.")
    assert (done.returncode, len(calls)) == (1, 1)


def test_with_an_address_the_job_is_submitted(tmp_path):
    _, calls = nightly(tmp_path, "0", SHELFCAST_ADDRESS="http://head:8265")
    assert calls[0].startswith("submit|--address|http://head:8265|my job.toml")
