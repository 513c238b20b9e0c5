"""Every verb through the command line and from Python, and those that forecast on Ray too, on generated retailers.

    python -m benchmarks.verbs FOLDER [PRODUCTSxSTORES...] [--no-ray] [--kept]

Command-line times include start-up. Python times are of a call in a process that has already made one, and Ray's are of
that call on a private Ray that is already running. The backtest has one fold and the replay one round. The tables
show every size that has been measured into FOLDER.

From 100,000 series on, the data has no prices, what-if reads a run on a short priced history, and the sales are too
many for one frame or one SQLite file.
"""

import argparse
import shutil
import subprocess
import tempfile
import time
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from functools import partial
from pathlib import Path
from typing import Any

import polars as pl

import engine
from benchmarks.datasets import write_job
from benchmarks.kept import Kept
from benchmarks.tables import show
from benchmarks.timings import SHELFCAST, quietly
from benchmarks.workbench import Client
from engine.job import load_job
from engine.runtime.ray_connection import connect
from engine.synthetic import add_network, write_retailer
from tests.data.sources.stores import arrow, write_table
from tests.panels import CHEAP_MODELS, with_cheap_models

DAYS, PRICED_DAYS = 450, 90
LARGE = 100_000


@dataclass(frozen=True)
class Verb:
    label: str
    arguments: list | None
    """Of the command, if there is one."""
    call: Callable[..., object]
    forecasts: bool = False
    """Then the command takes `--out`, and the call `settings`."""


def seconds(call: Callable[[], object]) -> float:
    began = time.perf_counter()
    call()
    return time.perf_counter() - began


def forecasting(job: Path, scratch: Path, large: bool) -> Iterator[Verb]:
    from deltalake import write_deltalake

    def run(label: str, file: Path) -> Verb:
        return Verb(label, ["run", file], lambda **how: engine.run(file, tempfile.mkdtemp(dir=scratch), **how), True)

    def reading(sales: Any, name: str) -> Path:
        return write_job(load_job(job, {"data.sales": sales}), scratch / name)

    yield run("run", job)
    yield run("run with a warehouse, suppliers and a 28-day plan", add_network(job.parent, name="network.toml"))
    for file in (job.parent / "sales").iterdir():
        write_deltalake(scratch / "delta", arrow(pl.read_parquet(file)), mode="append")
    yield run("run from Delta Lake", reading(scratch / "delta", "delta.toml"))
    if not large:
        sales, horizon = pl.read_parquet(job.parent / "sales"), load_job(job).forecast.horizon
        yield run("run from SQLite", reading(write_table(f"sqlite:///{scratch}/shop.db", "sales", sales), "sql.toml"))
        columns = {"keys": ["sku", "store"], "date": "date", "target": "units"}
        call = partial(engine.forecast, sales.drop("in_stock"), horizon, folder=scratch, **columns)
        yield Verb("`engine.forecast` on a frame of sales", None, call, True)
    yield Verb("backtest", ["backtest", job, "--folds", 1], partial(engine.backtest, job, folds=1), True)
    yield Verb("replay", ["replay", job, "--rounds", 1], partial(engine.replay, job, rounds=1), True)


def others(job: Path, out: Path, priced: Path, scratch: Path) -> Iterator[Verb]:
    """`out` and `priced` hold finished runs, the second with prices."""
    sales, result = job.parent / "sales", engine.open_run(priced)
    yield Verb("init", ["init", sales, "--out", scratch / "a.toml"], partial(engine.init, sales, scratch / "b.toml"))
    yield Verb("check", ["check", job], partial(engine.check, job))
    leaf = engine.open_run(out).leaves({}).top_k(1, by="_total").select("sku", "store").collect().row(0, named=True)
    node = [f"{key}={value}" for key, value in leaf.items()]
    yield Verb("explain", ["explain", out, *node], partial(engine.explain, out, leaf))
    call = partial(engine.paths, out, {"sku": leaf["sku"]})
    yield Verb("paths", ["paths", out, node[0], "--out", scratch / "paths.parquet"], call)
    for name, file in {"CSV": scratch / "orders.csv", "a workbook": scratch / "orders.xlsx"}.items():
        yield Verb(f"export to {name}", ["export", out, "--out", file], partial(engine.export, out, file))
    sku, plan = result.leaves({}).top_k(1, by="_total").select("sku").collect().item(), scratch / "plan.parquet"
    pl.DataFrame({"sku": sku, "date": result.timeline.future[:7], "price": 1.0}).write_parquet(plan)
    yield Verb("what-if", ["what-if", priced, plan], partial(engine.what_if, priced, plan))
    stale = pl.read_parquet(job.with_name("inventory.parquet")).with_columns(stock_date=pl.date(2000, 1, 1))
    try:
        engine.run(job, held := scratch / "held", settings=CHEAP_MODELS | {"stock.inventory": stale})
    except engine.HeldError:
        shutil.copytree(held, copy := scratch / "held too", symlinks=True)
        yield Verb("release", ["release", held], partial(engine.release, copy))
    else:
        raise SystemExit("The night with an old inventory was not held, so there is none to release.")


def serve(out: Path) -> None:
    """Start the workbench, and stop it once it has sent its first page."""
    with subprocess.Popen([*SHELFCAST, "serve", out, "--port", "0"], stdout=subprocess.PIPE, text=True) as server:
        try:
            Client(server.stdout.readline().split()[-1], "")
        finally:
            server.kill()


def measure(products: int, stores: int, folder: Path, ray: bool, warm_up: bool = False) -> list[dict]:
    """A warm-up makes only the Python calls, and all but the first with cheap models."""
    large = products * stores >= LARGE
    with tempfile.TemporaryDirectory(dir=folder) as name:
        scratch = Path(name).resolve()
        job, out = write_retailer(scratch / "data", products, stores, DAYS, bare=large), scratch / "out"
        engine.run(job, priced := out)
        if large:
            engine.run(write_retailer(scratch / "short", products, stores, PRICED_DAYS), priced := scratch / "priced")
        job = with_cheap_models(job) if warm_up else job
        verbs = [*forecasting(job, scratch, large), *others(job, out, priced, scratch)]
        rows: list[dict] = [{"Verb": verb.label} for verb in verbs]
        for verb, row in zip(verbs, rows, strict=True):
            if verb.arguments and not warm_up:
                results = ["--out", tempfile.mkdtemp(dir=scratch)] if verb.forecasts else []
                command = quietly(*SHELFCAST, *verb.arguments, *results)
                row |= {"Command line": command.seconds, "Its peak GiB": command.peak_gib}
            row["Python"] = seconds(verb.call)
        rows.append({"Verb": "serve, until it answers", "Command line": seconds(partial(serve, out))})
        rows.append({"Verb": "--help", "Command line": quietly(*SHELFCAST, "--help").seconds})
        if ray:
            began, on_ray = time.perf_counter(), {"run.executor": "ray"}
            with connect(load_job(job)):
                verbs[0].call(settings=on_ray | CHEAP_MODELS)
                rows.append(
                    {"Verb": "Starting Ray, with a run that loads its workers", "Ray": time.perf_counter() - began}
                )
                for verb, row in zip(verbs, rows, strict=False):
                    row |= {"Ray": seconds(partial(verb.call, settings=on_ray))} if verb.forecasts else {}
        return rows


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("folder", type=Path)
    parser.add_argument("sizes", nargs="*", default=["25x4", "3000x10", "10000x100"], metavar="PRODUCTSxSTORES")
    parser.add_argument("--no-ray", dest="ray", action="store_false")
    parser.add_argument("--kept", action="store_true", help="run nothing, and show what has been measured")
    given = parser.parse_intermixed_args()
    given.folder.mkdir(parents=True, exist_ok=True)
    kept = Kept(given.folder, "verbs")
    if not given.kept:
        measure(25, 4, given.folder, ray=False, warm_up=True)
        for products, stores in (map(int, size.split("x")) for size in given.sizes):
            kept[str(products * stores)] = measure(products, stores, given.folder, given.ray)
    for series in sorted(map(int, kept)):
        kind = "no prices" if series >= LARGE else "with prices and promotions"
        show(f"Seconds for {series:,} series of {DAYS} days, {kind}", pl.DataFrame(kept[str(series)]), decimals=2)


if __name__ == "__main__":
    main()
