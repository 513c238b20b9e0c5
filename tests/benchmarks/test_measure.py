import subprocess
import sys

import pytest

from benchmarks import measure as measuring
from benchmarks.measure import measure


def test_memory_includes_what_the_commands_children_hold(tmp_path, monkeypatch):
    seen, own_share = tmp_path / "seen", measuring._own_share

    def spy(process):
        if (share := own_share(process)) > 2**28:
            seen.touch()
        return share

    monkeypatch.setattr(measuring, "_own_share", spy)
    child = (
        "import os, sys, time; held = b'x' * 2**28\n"
        "for _ in range(1200): os.path.exists(sys.argv[1]) or time.sleep(0.05)"
    )
    parent = f"import subprocess, sys; subprocess.run([sys.executable, '-c', {child!r}, {str(seen)!r}])"
    assert 0.25 < measure([sys.executable, "-c", parent]).peak_gib < 0.35


def test_a_command_that_fails_gives_no_measurement():
    with pytest.raises(subprocess.CalledProcessError):
        measure([sys.executable, "-c", "raise SystemExit(3)"])
