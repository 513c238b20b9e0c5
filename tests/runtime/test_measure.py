import subprocess
import sys

import pytest

from benchmarks.measure import measure


def test_memory_includes_what_the_commands_children_hold():
    child = "import time; held = b'x' * 2**28; time.sleep(3)"
    parent = f"import subprocess, sys; subprocess.run([sys.executable, '-c', {child!r}])"
    assert 0.25 < measure([sys.executable, "-c", parent]).peak_gib < 0.35


def test_a_command_that_fails_gives_no_measurement():
    with pytest.raises(subprocess.CalledProcessError):
        measure([sys.executable, "-c", "raise SystemExit(3)"])
