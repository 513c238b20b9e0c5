"""Every verb through the command line and from Python, and those that forecast through Ray too, on generated retailers.

    python -m benchmarks.verbs FOLDER [--size 25x4 --size 3000x10 --size 10000x100] [--no-ray]

Command-line times include start-up. Python times are of a call in a process that has already made one. The verbs that
read a run share one. From 100,000 series on, there is one fold and one round, and the data has no prices, except that
what-if reads a run on a short priced history.
"""

import argparse
import subprocess
import sys
import tempfile
import time
from collections.abc import Callable, Iterator
from pathlib import Path
from typing import Any

import polars as pl

import engine
from benchmarks.measure import Measurement, measure
from benchmarks.tables import show
from engine.synthetic import write_retailer

DAYS = 450
PRICED_DAYS = 90
LARGE = 100_000
FORECASTING = ("run", "backtest", "replay")

Case = tuple[str, list, Callable[[], object]]
"""A verb, its arguments on the command line, and the same as a call."""


def shelfcast(*arguments: Any) -> Measurement:
    return measure([sys.executable, "-m", "engine", *arguments], stdout=subprocess.DEVNULL, stderr=subprocess.DEVNULL)


def python(call: Callable[[], object]) -> float:
    began = time.perf_counter()
    call()
    return round(time.perf_counter() - began, 2)


def cases(products: int, stores: int, scratch: Path) -> Iterator[Case]:
    """Each must be called before the next is asked for, since the later ones read the run."""
    large, out, plan = products * stores >= LARGE, scratch / "out", scratch / "plan.parquet"
    job, times = write_retailer(scratch / "data", products, stores, DAYS, bare=large), 1 if large else 2
    sales = job.parent / "sales"
    yield "init", [sales, "--out", scratch / "a.toml"], lambda: engine.init(sales, scratch / "b.toml")
    yield "check", [job], lambda: engine.check(job)
    yield "run", [job], lambda: engine.run(job, out)
    yield "backtest", [job, "--folds", times], lambda: engine.backtest(job, folds=times)
    yield "replay", [job, "--rounds", times], lambda: engine.replay(job, rounds=times)

    result = engine.open_run(out)
    leaf = result.leaves({}).top_k(1, by="_total").select(result.keys).collect().row(0, named=True)
    node = [f"{key}={value}" for key, value in leaf.items()]
    yield "explain", [out, *node], lambda: engine.explain(out, leaf)
    yield "paths", [out, node[0], "--out", scratch / "p.parquet"], lambda: engine.paths(out, {"sku": leaf["sku"]})
    yield "export", [out, "--out", scratch / "a.csv"], lambda: engine.export(out, scratch / "b.csv")

    if large:
        result = engine.run(write_retailer(scratch / "data", products, stores, PRICED_DAYS), scratch / "priced")
    sku = result.leaves({}).top_k(1, by="_total").select("sku").collect().item()
    pl.DataFrame({"sku": sku, "date": result.timeline.future[:7], "price": 1.0}).write_parquet(plan)
    yield "what-if", [result.folder, plan], lambda: engine.what_if(result, plan)


def timed(case: Case, scratch: Path, ray: bool) -> dict:
    verb, arguments, call = case

    def command(*more: str) -> Measurement:
        with tempfile.TemporaryDirectory(dir=scratch) as out:
            return shelfcast(verb, *arguments, *(["--out", out] if verb in FORECASTING else []), *more)

    local = command()
    row = {"Verb": verb, "Command line": round(local.seconds, 2), "Its peak GiB": round(local.peak_gib, 1)}
    row["Python"] = python(call)
    if ray and verb in FORECASTING:
        row["Private Ray"] = round(command("--set", "run.executor=ray").seconds, 2)
    print(*row.values(), sep="  ", file=sys.stderr, flush=True)
    return row


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("folder", type=Path)
    parser.add_argument("--size", action="append", metavar="PRODUCTSxSTORES")
    parser.add_argument("--no-ray", dest="ray", action="store_false")
    given = parser.parse_args()
    given.folder.mkdir(parents=True, exist_ok=True)
    with tempfile.TemporaryDirectory(dir=given.folder) as scratch:
        for _, _, call in cases(25, 4, Path(scratch)):  # Imports, and compiles kernels.
            call()
    for size in given.size or ["25x4", "3000x10", "10000x100"]:
        products, stores = map(int, size.split("x"))
        rows = [{"Verb": "--help", "Command line": round(min(shelfcast("--help").seconds for _ in range(3)), 2)}]
        with tempfile.TemporaryDirectory(dir=given.folder) as scratch:
            rows += [timed(case, Path(scratch), given.ray) for case in cases(products, stores, Path(scratch))]
        large = products * stores >= LARGE
        kind = "no prices; one fold, one round" if large else "with prices and promotions; two folds, two rounds"
        show(f"Seconds for {products * stores:,} series of {DAYS} days, {kind}", pl.DataFrame(rows))


if __name__ == "__main__":
    main()
