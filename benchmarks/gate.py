"""Clean nights in sequence, on samples of real data: how many the gate holds, and how many lines it flags.

    python -m benchmarks.gate DATA [--series 300] [--only m5]

Each night has `--as-of` as a scheduled run would, also where the shops were shut. Stock is played forward from the
orders and the recorded sales, so that the checks of the inventory see it move. The model is `smoothed`.
"""

import argparse
import datetime as dt
import tempfile
from collections import Counter
from pathlib import Path

import polars as pl

import engine
from benchmarks.samples import sampled_job
from engine.job import Job, load_job
from engine.pipeline.nightly import run
from engine.supply.reasons import NEEDS_A_PERSON

NIGHTS = 30
FIRST_NIGHTS = {
    "m5": {"Christmas": "2015-12-10", "Easter": "2016-03-12"},
    "bakery": {"Christmas": "2018-12-10", "Easter, its largest day": "2017-04-01"},
    "vegetables": {
        "Christmas and Lunar New Year": "2022-12-24",
        "its largest day": "2022-11-05",
        "Easter": "2023-03-25",
    },
    "breakfast": {"Christmas, Easter and its largest promotions": "2009-11-04"},
}


def play(job: Job, first: dt.date, step: int) -> Counter[str]:
    keys, tally = job.data.keys, Counter[str]()
    assert isinstance(job.data.sales, pl.DataFrame)
    sales = job.data.sales.with_columns(pl.col(keys).cast(pl.String))
    stock = sales.filter(pl.col("date") <= first).group_by(keys).agg(on_hand=pl.mean(job.data.target) * 2)
    with tempfile.TemporaryDirectory() as out:
        for night in (first + dt.timedelta(step * count) for count in range(NIGHTS)):
            sold = sales.filter(pl.col("date") == night).group_by(keys).agg(sold=pl.sum(job.data.target))
            left = (pl.col("on_hand") - pl.col("sold").fill_null(0)).clip(0)
            stock = stock.join(sold, keys, how="left").select(*keys, left)
            try:
                result = run(load_job(job, {"stock.inventory": stock}), out, night, report=False)
            except engine.HeldError as held:
                print(f"    {night}: {' '.join(held.reasons)}")
                result, tally["held"] = held.run, tally["held"] + 1
            orders = result.orders.collect()
            tally.update(orders["reason"].filter(orders["reason"].is_in(NEEDS_A_PERSON)), lines=orders.height)
            stock = orders.select(*keys, on_hand=pl.col("on_hand").fill_null(0) + pl.col("order"))
    return tally


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("data", type=Path)
    parser.add_argument("--series", type=int, default=300)
    parser.add_argument("--only", action="append", choices=list(FIRST_NIGHTS))
    options = parser.parse_args()
    print(f"| Data | {NIGHTS} nights over | Held | Lines flagged | Reasons |\n|---|---|---|---|---|")
    for name in options.only or FIRST_NIGHTS:
        job, step = sampled_job(options.data, name, options.series), 7 if name == "breakfast" else 1
        stock = {"service_level": 0.95, "missing_inventory": "empty"}
        sections = job.model_dump(exclude_unset=True) | {"stock": stock, "hierarchy": {"levels": [[]]}}
        sections["forecast"] |= {"models": ["smoothed"], "aggregate_models": ["smoothed"], "refits": 1}
        job = load_job(sections, {"run.reuse_models_days": NIGHTS * step, "run.keep": 1, "forecast.horizon": 4})
        for occasion, first in FIRST_NIGHTS[name].items():
            tally = play(job, dt.date.fromisoformat(first), step)
            held, lines = tally.pop("held", 0), tally.pop("lines")
            reasons = ", ".join(f"`{reason}` {count}" for reason, count in tally.most_common())
            print(f"| {name} | {occasion} | {held} | {tally.total() / lines:.2%} | {reasons} |", flush=True)


if __name__ == "__main__":
    main()
