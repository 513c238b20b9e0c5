"""Every verb through the command line and from Python, and those that forecast through Ray too, on generated retailers.

    python -m benchmarks.verbs FOLDER [--size 25x4 --size 3000x10] [--no-ray]

Command-line times include start-up. Python times are of a call in a process that has already made one.
"""

import argparse
import subprocess
import sys
import tempfile
import time
from collections.abc import Callable
from pathlib import Path

import polars as pl

import engine
from benchmarks.measure import measure
from benchmarks.tables import show
from engine.synthetic import write_retailer

DAYS = 450
RAY = ("--set", "run.executor=ray")


def shelfcast(*arguments: str | Path) -> float:
    quiet = {"stdout": subprocess.DEVNULL, "stderr": subprocess.DEVNULL}
    return round(measure([sys.executable, "-m", "engine", *arguments], **quiet).seconds, 2)


def python(call: Callable[[], object]) -> float:
    began = time.perf_counter()
    call()
    return round(time.perf_counter() - began, 2)


def verbs(job: Path, scratch: Path, ray: bool) -> list[dict]:
    out, plan, sales = scratch / "out", scratch / "plan.parquet", job.parent / "sales"
    result = engine.run(job, out)
    leaf = result.leaves({}).sort("_total").select(result.keys).tail(1).collect().row(0, named=True)
    node = [f"{key}={value}" for key, value in leaf.items()]
    pl.DataFrame({"sku": leaf["sku"], "date": result.timeline.future[:7], "price": 1.0}).write_parquet(plan)
    cases: dict[str, tuple[list, Callable[[], object]]] = {
        "init": ([sales, "--out", scratch / "a.toml"], lambda: engine.init(sales, scratch / "b.toml")),
        "check": ([job], lambda: engine.check(job)),
        "run": ([job], lambda: engine.run(job, scratch / "python")),
        "backtest": ([job, "--folds", "2"], lambda: engine.backtest(job, folds=2)),
        "replay": ([job, "--rounds", "2"], lambda: engine.replay(job, rounds=2)),
        "explain": ([out, *node], lambda: engine.explain(out, leaf)),
        "what-if": ([out, plan], lambda: engine.what_if(out, plan)),
        "paths": ([out, node[0], "--out", scratch / "paths"], lambda: engine.paths(out, {"sku": leaf["sku"]})),
        "export": ([out, "--out", scratch / "a.csv"], lambda: engine.export(out, scratch / "b.csv")),
    }
    rows = [{"Verb": "--help", "Command line": min(shelfcast("--help") for _ in range(3))}]
    for verb, (arguments, call) in cases.items():
        forecasts = verb in ("run", "backtest", "replay")
        row = {"Verb": verb, "Python": python(call)}
        row["Command line"] = shelfcast(verb, *arguments, *(["--out", scratch / verb] if forecasts else []))
        if forecasts and ray:
            row["Private Ray"] = shelfcast(verb, *arguments, "--out", scratch / f"ray-{verb}", *RAY)
        rows.append(row)
    return rows


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("folder", type=Path)
    parser.add_argument("--size", action="append", metavar="PRODUCTSxSTORES")
    parser.add_argument("--no-ray", dest="ray", action="store_false")
    given = parser.parse_args()
    given.folder.mkdir(parents=True, exist_ok=True)
    for size in given.size or ["25x4", "3000x10"]:
        products, stores = map(int, size.split("x"))
        with tempfile.TemporaryDirectory(dir=given.folder) as scratch:
            rows = verbs(write_retailer(Path(scratch, "data"), products, stores, DAYS), Path(scratch), given.ray)
        show(f"Seconds for {products * stores:,} series of {DAYS} days, with prices and promotions", pl.DataFrame(rows))


if __name__ == "__main__":
    main()
