"""What each part of the price and promotion response gains on real sales.

    python -m benchmarks.pricing DATA [--only breakfast|pasta|fresh|m5] [--windows N]

Each row is the mean over whole runs. With a part switched off, the rest of the forecast still sees the same prices and
drivers. fresh and m5 run only when asked for.
"""

import argparse
from pathlib import Path

from benchmarks.tables import show
from benchmarks.windows import ablation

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


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("data", type=Path, help="the folder that holds breakfast and pasta")
    parser.add_argument("--only", choices=list(APPLIES))
    parser.add_argument("--windows", type=int, default=4, help="scored windows of each data set, at most")
    given = parser.parse_args()
    for name in [given.only] if given.only else ["breakfast", "pasta"]:
        variants = {variant: VARIANTS[variant] for variant in APPLIES[name]}
        errors = ["wrmsse", "wspl", "bias"] if name == "m5" else ["rmse", "wql", "bias"]
        show(f"Prices and promotions on {name}", ablation(given.data, name, variants, errors, given.windows))


if __name__ == "__main__":
    main()
