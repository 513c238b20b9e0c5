"""The whole job on shapes of data that the defaults were not tuned to, beside the mlforecast baseline.

    python -m benchmarks.shapes FOLDER [--series 3000] [--no-baseline]

The baseline reads only Parquet, so for CSV it gets the same rows as Parquet.
"""

import argparse
import datetime as dt
import sys
import tempfile
from dataclasses import dataclass
from pathlib import Path

import numpy as np
import polars as pl
import tomli_w

from benchmarks.tables import show
from benchmarks.timings import SHELFCAST, quietly


@dataclass(frozen=True)
class Shape:
    periods: int = 730
    step: int = 1
    horizon: int = 28
    rate: float = 1.0
    stores: int = 10
    drivers: int = 0
    csv: bool = False


SHAPES = {
    "weekly, three years": Shape(periods=156, step=7, horizon=8, rate=7),
    "five years": Shape(periods=1826),
    "99% zeros": Shape(rate=0.006),
    "20 drivers": Shape(periods=365, drivers=20),
    "one huge store": Shape(stores=1),
    "CSV": Shape(csv=True),
}


def write(shape: Shape, series: int, folder: Path) -> tuple[Path, Path, str]:
    """Our job, the baseline's, and the as-of date."""
    random, periods = np.random.default_rng(0), shape.periods + shape.horizon
    row, period = np.indices((series, periods)).reshape(2, -1)
    drivers = {f"driver{n}": (random.random(len(row)) < 0.1).astype(np.int8) for n in range(shape.drivers)}
    season = 1 + 0.3 * np.sin(2 * np.pi * period * shape.step / 365) + 0.3 * (period % 7 > 4) * (shape.step == 1)
    rate = shape.rate * random.lognormal(0, 1, series)[row] * season * (1 + 0.1 * sum(drivers.values()))
    dates = np.datetime64("2020-01-06") + period * shape.step
    ids = {"sku": row // shape.stores, "store": row % shape.stores, "category": row // shape.stores % 12}
    sales = pl.DataFrame({**ids, "date": dates, "units": random.poisson(rate), **drivers})
    sales = sales.with_columns((name + pl.col(name).cast(pl.String)).alias(name) for name in ids)
    sales.write_parquet(folder / "sales.parquet")
    if shape.csv:
        sales.write_csv(folder / "sales.csv")
    data = {
        "keys": ["sku", "store"],
        "date": "date",
        "target": "units",
        "attributes": ["category"],
        "drivers": [*drivers],
    }
    job = {
        "forecast": {"horizon": shape.horizon, "quantiles": [0.1, 0.5, 0.9]},
        "hierarchy": {"levels": [[], ["store"], ["category"], ["sku"]]},
        "stock": {"service_level": 0.95, "lead_time": 2},
    }
    for name, file in (("ours", "sales.csv" if shape.csv else "sales.parquet"), ("peer", "sales.parquet")):
        (folder / f"{name}.toml").write_text(tomli_w.dumps({"data": data | {"sales": file}} | job))
    return (
        folder / "ours.toml",
        folder / "peer.toml",
        str(dt.date(2020, 1, 6) + dt.timedelta((shape.periods - 1) * shape.step)),
    )


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("folder", type=Path)
    parser.add_argument("--series", type=int, default=3000)
    parser.add_argument("--no-baseline", dest="baseline", action="store_false")
    given = parser.parse_args()
    given.folder.mkdir(parents=True, exist_ok=True)
    rows = []
    for name, shape in SHAPES.items():
        with tempfile.TemporaryDirectory(dir=given.folder) as scratch:
            job, peer_job, as_of = write(shape, given.series, Path(scratch))
            options = ["--as-of", as_of, "--out", Path(scratch, "out")]
            runs = {"Shelfcast": quietly(*SHELFCAST, "run", job, *options)}
            if given.baseline:
                runs["Baseline"] = quietly(sys.executable, "-m", "benchmarks.peers", peer_job, *options)
        rows.append(
            {"Shape": name} | {who: f"{run.seconds:.1f} s, {run.peak_gib:.1f} GiB" for who, run in runs.items()}
        )
    show(f"{given.series:,} series", pl.DataFrame(rows))


if __name__ == "__main__":
    main()
