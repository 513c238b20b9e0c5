"""Time `shelfcast run`, in this checkout or in an installed release."""

import json
import os
import shlex
import subprocess
import sys
import tempfile
from dataclasses import asdict
from pathlib import Path

from benchmarks.measure import Measurement, measure

SHELFCAST = (sys.executable, "-m", "engine")


def quietly(*command: object, **options: object) -> Measurement:
    """What the command prints is shown only if it fails."""
    with tempfile.TemporaryFile("w+") as printed:
        try:
            return measure(list(map(str, command)), stdout=printed, stderr=printed, **options)
        except subprocess.CalledProcessError as error:
            printed.seek(0)
            raise SystemExit(f"{printed.read()}\n{error}") from None


def time_run(job: Path, out: Path, *arguments: object, release: str | None = None) -> dict:
    """A `Measurement`, with the manifest's `series` and `stages`. `release` is the command of another installation."""
    out.mkdir(exist_ok=True)
    words = ["run", job.resolve(), "--out", out.resolve(), *arguments]
    if release:  # It must not find this checkout's code.
        environment = {name: value for name, value in os.environ.items() if name != "PYTHONPATH"}
        whole = quietly(*shlex.split(release), *words, cwd=out, env=environment)
    else:
        whole = quietly(*SHELFCAST, *words)
    manifest = json.loads((out / "latest" / "manifest.json").read_text())
    return asdict(whole) | {"series": manifest["series"], "stages": manifest["stages"]}


def set_options(*settings: str) -> list[str]:
    return [word for setting in settings for word in ("--set", setting)]
