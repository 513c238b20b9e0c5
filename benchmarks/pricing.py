"""What each part of the price and promotion response gains on real sales.

    python -m benchmarks.pricing DATA [--only breakfast|pasta|fresh|m5] [--windows N]

Each cell is a whole run, scored by the scorer that lies beside the data. With a part switched off, the rest of the
forecast still sees the same prices and drivers. fresh and m5 run only when asked for.
"""

import argparse
from pathlib import Path

import polars as pl

from benchmarks.scoring import WINDOWS, scores
from benchmarks.tables import show

VARIANTS: dict[str, dict] = {
    "default": {},
    "no promotion lifts": {"pricing.promotions": False},
    "no elasticity": {"pricing.elasticity": False},
    "neither": {"pricing.elasticity": False, "pricing.promotions": False},
    "no lifts by series": {"pricing.series_lifts": False},
    "with cross effects": {"pricing.cross_effects": True},
}
APPLIES = {
    "breakfast": list(VARIANTS),
    "pasta": ["default", "no promotion lifts"],
    "fresh": ["default", "no promotion lifts", "no lifts by series"],
    "m5": ["default", "no elasticity", "with cross effects"],
}


def ablation(data: Path, name: str, windows: list[str]) -> pl.DataFrame:
    """A row for each variant: its error in each window, then its mean scores."""
    measures, rows = ("wrmsse", "wspl") if name == "m5" else ("rmse", "wql"), []
    for variant in APPLIES[name]:
        scored = {as_of: scores(data, name, as_of, VARIANTS[variant]) for as_of in windows}
        each = {f"{measures[0]} {as_of}": found[measures[0]] for as_of, found in scored.items()}
        means = {f"mean {m}": sum(found[m] for found in scored.values()) / len(windows) for m in (*measures, "bias")}
        rows.append({"setting": variant} | each | means)
    return pl.DataFrame(rows)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("data", type=Path, help="the folder that holds breakfast and pasta")
    parser.add_argument("--only", choices=list(APPLIES))
    parser.add_argument("--windows", type=int, default=4, help="scored windows of each data set, at most")
    given = parser.parse_args()
    for name in [given.only] if given.only else ["breakfast", "pasta"]:
        show(f"Prices and promotions on {name}", ablation(given.data.resolve(), name, WINDOWS[name][: given.windows]))


if __name__ == "__main__":
    main()
