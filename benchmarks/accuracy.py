"""The default forecast on every scored window, its orders on VN2, its intervals, and its choice of reconciliation.

    python -m benchmarks.accuracy DATA [--only m5|peers|orders|coverage|methods]

The peers' scores come with the data.
"""

import argparse
import json
import re
import shlex
import subprocess
import sys
from pathlib import Path

import polars as pl

import engine
from benchmarks.orders import VN2_ORIGINS
from benchmarks.scoring import WINDOWS, scores, tool
from benchmarks.tables import show

SOUNDNESS = ("incoherence", "bad_quantiles", "missing_rows")
METHODS = ("auto", "bottom_up", "top_down", "mint_struct", "mint_var", "mint_shrink")


def sound(scored: dict) -> dict:
    if scored["incoherence"] >= 1e-4 or scored["bad_quantiles"] or scored["missing_rows"]:
        raise SystemExit(f"The forecast is not sound: { {name: scored[name] for name in SOUNDNESS} }")
    return scored


def m5(data: Path) -> None:
    scored = {as_of: sound(scores(data, "m5", as_of)) for as_of in sorted(WINDOWS["m5"])}
    table = pl.DataFrame(
        [{"As of": day, "WRMSSE": each["wrmsse"], "WSPL": each["wspl"]} for day, each in scored.items()]
    )
    means = [
        table.tail(count).mean().with_columns(pl.lit(name).alias("As of"))
        for name, count in (("Mean", 4), ("Latest two", 2))
    ]
    show("M5", pl.concat([table, *means]))


def peers(data: Path) -> None:
    command = [*tool(data, "suite"), "--data", data, "--command", shlex.join([sys.executable, "-m", "engine"])]
    printed = subprocess.check_output(command, text=True)
    windows = re.findall(r"^(\w+) +\S+ +rmse +(\S+) +wql +(\S+) +upper +(\S+) .* (\d+) s$", printed, re.M)
    table = pl.DataFrame(windows, ["Data", "rmse", "wql", "upper", "Seconds"], orient="row")
    table = table.with_columns(pl.exclude("Data").cast(float, strict=False))
    means = pl.col("rmse", "wql", "upper").log().mean().exp()
    table = table.group_by("Data", maintain_order=True).agg(means, pl.max("Seconds"))
    table = pl.concat([table, table.select(pl.lit("Geometric mean").alias("Data"), means)], how="diagonal")
    show("Error over that of the best peer", table.with_columns(pl.selectors.float().round(3)))


def orders(data: Path) -> None:
    rows = []
    for name, options in (
        ("Shelfcast", ["--command", shlex.join([sys.executable, "-m", "engine"])]),
        ("Benchmark rule", ["--benchmark"]),
    ):
        command = [*tool(data, "replay"), data / "vn2" / "job.toml", *options, "--as-of"]
        costs = {day: json.loads(subprocess.check_output([*command, day]))["cost"] for day in VN2_ORIGINS}
        rows.append({"Policy": name, **costs, "Sum": sum(costs.values())})
    show("Cost of six rounds of orders on VN2", pl.DataFrame(rows))


def coverage(data: Path) -> None:
    rows = []
    for name in WINDOWS:
        levels = engine.backtest(data / name / "job.toml").by_level.filter(model="forecast")
        row: dict = {"Data": name}
        for nodes, table in (("Leaves", levels.tail(1)), ("Aggregates", levels.head(-1))):
            row |= {f"{nodes} {width}%": 100 * table[f"coverage_{width}"].to_numpy().mean() for width in (80, 95)}
        rows.append(row)
    table = pl.DataFrame(rows)
    table = pl.concat([table, table.mean().with_columns(Data=pl.lit("Mean"))]).with_columns(
        pl.selectors.float().round(1)
    )
    show("Share of outcomes inside each interval, by `shelfcast backtest`", table)


def methods(data: Path) -> None:
    table: dict[str, list] = {"Method": [f"`{method}`" for method in METHODS]}
    for name in ("m5", "tourism"):
        runs = (engine.backtest(data / name / "job.toml", settings={"hierarchy.method": method}) for method in METHODS)
        table[name] = [run.by_level.filter(model="forecast")["wrmsse"].mean() for run in runs]
    show("WRMSSE by `shelfcast backtest`, averaged over levels and four folds", pl.DataFrame(table))


def main() -> None:
    parts = {part.__name__: part for part in (m5, peers, orders, coverage, methods)}
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("data", type=Path)
    parser.add_argument("--only", choices=list(parts))
    given = parser.parse_args()
    for name in [given.only] if given.only else parts:
        parts[name](given.data)


if __name__ == "__main__":
    main()
