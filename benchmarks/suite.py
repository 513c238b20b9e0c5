"""Shelfcast's error over the best peer's on every window of the suite, and how often its intervals held the outcome.

    python -m benchmarks.suite DATA FOLDER [DATA_SET...] [--set SECTION.KEY=VALUE] [--measure-peers] [--kept]

The peers' errors are read from DATA/windows.csv where it has the window. Otherwise they are measured once, which
takes far longer than the suite, and kept. The tables show every data set that has been run into FOLDER.
"""

import argparse
import datetime as dt
import sys
from pathlib import Path

import polars as pl

from benchmarks import peers
from benchmarks.datasets import SUITE, WINDOWS, data_job, joined
from benchmarks.kept import Kept
from benchmarks.scoring import leaf_errors
from benchmarks.tables import show
from benchmarks.windows import COVERAGES, score_windows
from engine.job import load_job
from engine.job.load import parse_setting

NAMES = [*SUITE, "fresh"]
ERRORS = ("rmse", "wql", "upper")
GEOMETRIC_MEAN = pl.col(ERRORS).log().mean().exp()


def peer_errors(data: Path, folder: Path, name: str, as_of: dt.date, measure: bool) -> dict[str, float | None]:
    """By names such as `rmse_ets`."""
    if not measure and (data / "windows.csv").exists():
        for row in pl.read_csv(data / "windows.csv").filter(data=name, as_of=str(as_of)).iter_rows(named=True):
            return row
    kept, job, found = Kept(folder, "peers"), data_job(data, name), {}
    for peer in peers.PEERS:
        if (key := f"{name} {as_of} {peer}") not in kept and peer in peers.installed():
            rows = joined(job)
            kept[key] = leaf_errors(job, rows, peers.forecast(peer, job, rows, as_of), as_of)
        found |= {f"{error}_{peer}": value for error, value in kept.get(key, {}).items()}
    return found


def over_the_best(ours: dict, theirs: dict) -> dict[str, float | None]:
    best = {error: min(filter(None, (theirs.get(f"{error}_{p}") for p in peers.PEERS)), default=0) for error in ERRORS}
    return {error: ours[error] / best[error] if best[error] else None for error in ERRORS}


def run(data: Path, folder: Path, name: str, settings: list[str], measure_peers: bool) -> dict:
    job = load_job(data_job(data, name), dict(map(parse_setting, settings)))
    scored, coverage = score_windows(job, WINDOWS[name])
    windows = []
    for as_of, ours in zip(WINDOWS[name], scored.iter_rows(named=True), strict=True):
        ratios = over_the_best(ours, peer_errors(data, folder, name, as_of, measure_peers) if name in SUITE else {})
        windows.append({"ours": ours, "ratios": ratios})
        shown = [f"{error} {ratio:.3f}" for error, ratio in ratios.items() if ratio]
        print(name, as_of, *shown, f"bias {ours['bias']:+.3f}", f"{ours['seconds']:.0f} s", sep="  ", file=sys.stderr)
    return {"data": name, "settings": " ".join(settings), "windows": windows, "coverage": coverage}


def by_data_set(results: list[dict]) -> pl.DataFrame:
    rows = [
        {"settings": each["settings"], "Data": each["data"], "seconds": window["ours"]["seconds"]}
        | window["ratios"]
        | each["coverage"]
        for each in sorted(results, key=lambda each: NAMES.index(each["data"]))
        for window in each["windows"]
    ]
    windows = pl.DataFrame(rows, schema_overrides=dict.fromkeys(ERRORS, pl.Float64))
    return windows.group_by("settings", "Data", maintain_order=True).agg(
        pl.len().alias("Windows"),
        GEOMETRIC_MEAN,
        pl.max_horizontal("rmse", "wql").max().alias("Worst window"),
        pl.max("seconds").round().cast(int).alias("Longest run, s"),
        pl.first(*COVERAGES),
    )


def in_all(table: pl.DataFrame) -> pl.DataFrame:
    """Data sets count alike, however many windows they have."""
    overall = [pl.sum("Windows"), GEOMETRIC_MEAN, pl.max("Worst window", "Longest run, s")]
    return table.select(pl.lit("**All**").alias("Data"), *overall)


def report(results: list[dict]) -> None:
    table = by_data_set(results)
    compared = table.drop_nulls("rmse").drop(COVERAGES)
    default = compared.filter(settings="").drop("settings")
    if default.height:
        show("Error over that of the best peer", pl.concat([default, in_all(default)]), decimals=3)
    for (settings,), other in compared.filter(pl.col("settings") != "").group_by("settings", maintain_order=True):
        rows = [other.drop("settings"), in_all(other)]
        if set(other["Data"]) <= set(default["Data"]):
            same = in_all(default.join(other, "Data", how="semi"))
            rows.append(same.with_columns(Data=pl.lit("The same data, with default settings")))
        show(f"The same with `{settings}`", pl.concat(rows), decimals=3)
    if (coverage := table.filter(settings="").select("Data", *COVERAGES)).height:
        mean = coverage.mean().with_columns(Data=pl.lit("**Mean**"))
        show("Outcomes inside each interval, %", pl.concat([coverage, mean]), decimals=1)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("data", type=Path)
    parser.add_argument("folder", type=Path)
    parser.add_argument("names", nargs="*", metavar="DATA_SET", help=", ".join(NAMES))
    parser.add_argument("--set", action="append", default=[], metavar="SECTION.KEY=VALUE")
    parser.add_argument("--measure-peers", action="store_true", help="even where DATA/windows.csv has their errors")
    parser.add_argument("--kept", action="store_true", help="run nothing, and show what has been measured")
    given = parser.parse_intermixed_args()
    if unknown := set(given.names) - set(NAMES):
        parser.error(f"the suite has no data set {unknown.pop()}")
    kept = Kept(given.folder, "suite")
    for name in [] if given.kept else given.names or NAMES:
        kept[" ".join([name, *given.set])] = run(given.data, given.folder, name, given.set, given.measure_peers)
    if kept:
        report(list(kept.values()))


if __name__ == "__main__":
    main()
