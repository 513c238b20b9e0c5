"""Run by test_private_ray.py in a process of its own. Prints what it saw as JSON."""

import json
import os
import signal
import sys
from contextlib import suppress
from pathlib import Path

import numpy as np
import polars as pl
import psutil
from threadpoolctl import threadpool_info

import engine
from engine import InputError, RunError
from engine.job import load_job
from engine.models.contract import Prediction
from engine.runtime import open_workspace


class Seven:
    """As in a notebook, no worker can import it."""

    def fit(self, panel):
        return self

    def predict(self, panel):
        return Prediction(np.full((len(panel), panel.timeline.horizon), 7.0))


def forecast_with_objects():
    sales = pl.DataFrame({"ds": np.datetime64("2024-01-01") + np.arange(30), "unique_id": "a", "y": 3})
    found = engine.forecast(sales, 2, models=["__main__:Seven", Seven()], levels=[], settings={"run.executor": "ray"})
    return found["mean"].to_list()


def look_around(item, array):
    threads = {pl.thread_pool_size(), *(pool["num_threads"] for pool in threadpool_info())}
    return {"item": item, "threads": sorted(threads), "writable": array.flags.writeable, "home": str(Path.home())}


def note(item, log):
    with log.open("a") as file:
        file.write(f"{item}\n")


def die(item, log, times):
    note(item, log)
    if len(log.read_text().split()) <= times:
        os.kill(os.getpid(), signal.SIGKILL)
    return item


def refuse(item, log):
    note(item, log)
    raise InputError(f'sales.csv, row {item}: "Qty" is not a number.')


def failure(results):
    try:
        list(results)
    except (InputError, RunError) as error:
        return [type(error).__name__, str(error)]


def processes():
    """This one and all that it started. Ray stops idle workers at any moment."""
    for process in (psutil.Process(), *psutil.Process().children(recursive=True)):
        with suppress(psutil.NoSuchProcess):
            yield process.as_dict(["name", "environ", "net_connections"])


def main(folder):
    data = {"sales": "/sales.csv", "keys": ["sku"], "date": "date", "target": "units"}
    run = {"executor": "ray", "workers": 1, "retries": 1}
    seen, before = {}, dict(os.environ)
    job = load_job({"data": data, "forecast": {"horizon": 1}, "run": run})
    with open_workspace(job, folder / "out", "") as work:
        with open_workspace(job, folder / "inner", "") as inner:
            seen["inner"] = list(inner.map("look", look_around, range(3), np.zeros(1)))
        seen["tasks"] = list(work.map("look", look_around, range(3), np.zeros(100_000)))
        seen["objects"] = forecast_with_objects()
        family = list(processes())
        sockets = [socket for process in family for socket in process["net_connections"] or ()]
        seen["hosts"] = sorted({end.ip for socket in sockets for end in (socket.laddr, socket.raddr) if end})
        seen["ray_home"] = next(process["environ"]["HOME"] for process in family if process["name"] == "gcs_server")
        seen["heads"] = sum(process["name"] == "gcs_server" for process in family)
        seen["skips_probes"] = (Path(seen["ray_home"]) / "ray_bootstrap_config.yaml").exists()
        seen["ahead"] = max(
            len((folder / "begun").read_text().split()) - done
            for done, _ in enumerate(work.map("note", note, range(30), folder / "begun"))
        )
        seen["refused"] = failure(work.map("refuse", refuse, [812], folder / "refusals"))
        seen["survived"] = list(work.map("die once", die, [5], folder / "one death", 1))
        seen["gave_up"] = failure(work.map("die always", die, [5], folder / "deaths", 99))
        (work.output / "unfinished.partial").unlink()  # As a node without the shared disk sees it.
        seen["unshared"] = failure(work.map("blind", note, [0], folder / "blind"))
    seen["changed"] = [name for name in ("HOME", "RAY_AUTH_TOKEN", "RAY_TMPDIR") if os.getenv(name) != before.get(name)]
    print(json.dumps(seen))


if __name__ == "__main__":
    main(Path(sys.argv[1]))
