"""Runs one benchmark, prints its tables, and writes them into docs/benchmarks.md where that page has a place for them.

    python -m benchmarks DATA FOLDER NAME [ARGUMENT...]

DATA holds the public data sets, as benchmarks/datasets/README.md describes them. FOLDER takes generated data and kept
results. Further arguments are the benchmark's own, and --help after NAME lists them.
"""

import argparse
import re
import subprocess
import sys
from pathlib import Path

PAGE = Path(__file__).parents[1] / "docs" / "benchmarks.md"
BENCHMARKS = {
    "suite": "suite DATA FOLDER",
    "m5-accuracy": "accuracy m5 DATA",
    "vn2": "vn2 DATA",
    "scale": "scale FOLDER",
    "m5": "m5 DATA FOLDER",
    "verbs": "verbs FOLDER",
    "workbench": "workbench FOLDER",
    "interfaces": "interfaces FOLDER",
    "shapes": "shapes FOLDER",
    "read": "read FOLDER",
    "ingest": "ingest FOLDER",
    "reading-parts": "reading_parts",
    "databases": "databases DATA",
    "reconcile": "reconcile DATA/tourism/sales.parquet",
    "ets": "ets DATA",
    "solvers": "solvers",
    "orders": "orders",
    "supply-plan": "supply plan",
    "supply-optimum": "supply optimum",
    "supply-replay": "supply replay DATA",
    "gate": "gate DATA",
    "methods": "accuracy methods DATA",
    "pricing": "pricing DATA",
    "assortment": "assortment DATA",
    "models": "models DATA",
}


def with_tables(page: str, name: str, tables: str) -> str:
    """What lies between the name's two marks is replaced."""
    marked = re.compile(rf"(?<=<!-- {name} -->\n).*?(?=<!-- /{name} -->)", re.DOTALL)
    return marked.sub(lambda _: f"\n{tables.strip()}\n\n", page)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("data", metavar="DATA")
    parser.add_argument("folder", metavar="FOLDER")
    parser.add_argument("name", choices=list(BENCHMARKS), metavar="NAME", help=", ".join(BENCHMARKS))
    parser.add_argument("arguments", nargs=argparse.REMAINDER, metavar="ARGUMENT")
    given = parser.parse_args()
    module, *words = BENCHMARKS[given.name].split()
    arguments = [re.sub("^(DATA|FOLDER)", lambda word: getattr(given, word[0].lower()), word) for word in words]
    command = [sys.executable, "-m", f"benchmarks.{module}", *arguments, *given.arguments]
    done = subprocess.run(command, stdout=subprocess.PIPE, text=True)
    print(done.stdout, end="")
    if not done.returncode and re.search(r"^\| ?---", done.stdout, re.MULTILINE):
        PAGE.write_text(with_tables(PAGE.read_text(encoding="utf-8"), given.name, done.stdout), encoding="utf-8")
    sys.exit(done.returncode)


if __name__ == "__main__":
    main()
