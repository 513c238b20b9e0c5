"""Whole runs on the real data, scored by the independent scorer that lies beside it."""

import datetime as dt
import json
import subprocess
import sys
import tempfile
from pathlib import Path
from typing import Any

from engine.job import load_job
from engine.pipeline.nightly import run

WINDOWS = {
    "m5": ["2016-04-24", "2016-03-27", "2016-02-28", "2016-01-31"],
    "vn2": ["2024-03-18", "2023-11-20", "2023-07-10", "2023-04-10"],
    "pasta": ["2018-12-03", "2018-06-03", "2018-09-03", "2018-03-03"],
    "breakfast": ["2011-11-09", "2011-08-10", "2011-05-11", "2011-02-09"],
    "fresh": ["2024-06-18", "2024-06-11", "2024-06-04", "2024-05-21"],
    "tourism": ["2015-12-01", "2014-12-01", "2013-12-01", "2012-12-01"],
}


def tool(data: Path, name: str) -> list[str]:
    return [sys.executable, str(data.resolve().parent / "tools" / f"{name}.py")]


def scores(data: Path, name: str, as_of: str, settings: dict[str, Any] | None = None) -> dict[str, Any]:
    job = data / name / "job.toml"
    with tempfile.TemporaryDirectory() as out:
        result = run(load_job(job, settings), out, dt.date.fromisoformat(as_of), report=False)
        return json.loads(subprocess.check_output([*tool(data, "score"), job, str(result.folder), "--as-of", as_of]))
