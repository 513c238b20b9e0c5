import subprocess
import sys
from pathlib import Path


def test_the_reference_pages_are_current_and_give_everything_a_meaning():
    script = Path(__file__).parents[1] / "scripts" / "reference"
    checked = subprocess.run([sys.executable, script, "--check"], capture_output=True, text=True)
    assert checked.returncode == 0, checked.stderr
