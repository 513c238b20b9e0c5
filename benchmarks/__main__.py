"""Runs the benchmarks and writes their tables into the docs. All of them take about 80 minutes and 25 GB of disk.

python -m benchmarks DATA FOLDER [NAME...]

DATA holds the real data, with its scorer and baseline in a `tools` folder beside it. FOLDER takes generated data.
"""

import argparse
import re
import subprocess
import sys
from pathlib import Path

DOCS = Path(__file__).parents[1] / "docs"
BENCHMARKS = {
    "m5": "m5 DATA",
    "scale": "scale FOLDER --size 1000x100 --size 10000x100 --size 30000x200 --read",
    "ray": "scale FOLDER --size 10000x100 --ray",
    "tomorrow": "scale FOLDER --size 10000x100 --tomorrow --no-local",
    "priced": "scale FOLDER --size 10000x100 --priced",
    "verbs": "verbs FOLDER",
    "workbench": "workbench FOLDER",
    "interfaces": "interfaces FOLDER",
    "shapes": "shapes FOLDER --peer DATA",
    "read": "read FOLDER",
    "ingest": "ingest FOLDER",
    "reading-parts": "reading_parts",
    "databases": "databases DATA",
    "reconcile": "reconcile DATA/tourism/sales.parquet",
    "ets": "ets DATA",
    "solvers": "solvers",
    "orders": "orders",
    "supply-scale": "supply scale FOLDER",
    "supply-plan": "supply plan",
    "supply-optimum": "supply optimum",
    "supply-replay": "supply replay DATA",
    "gate": "gate DATA",
    "m5-accuracy": "accuracy DATA --only m5",
    "peers": "accuracy DATA --only peers",
    "vn2-orders": "accuracy DATA --only orders",
    "coverage": "accuracy DATA --only coverage",
    "methods": "accuracy DATA --only methods",
    "pricing": "pricing DATA",
    "assortment": "assortment DATA --windows 2",
    "models": "models DATA",
}


def write(name: str, tables: str) -> None:
    """Replace what lies between the name's two marks, in whichever page has them."""
    marked = re.compile(rf"(?<=<!-- {name} -->\n).*?(?=<!-- /{name} -->)", re.DOTALL)
    for page in DOCS.glob("*.md"):
        text, found = marked.subn(lambda _: f"\n{tables.strip()}\n\n", page.read_text(encoding="utf-8"))
        if found:
            page.write_text(text, encoding="utf-8")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("data")
    parser.add_argument("folder")
    parser.add_argument("names", nargs="*", metavar="NAME", help=", ".join(BENCHMARKS))
    given = parser.parse_args()
    if unknown := set(given.names) - set(BENCHMARKS):
        parser.error(f"there is no benchmark {unknown.pop()}")
    places = {"DATA": given.data, "FOLDER": given.folder}
    for name in given.names or BENCHMARKS:
        module, *words = BENCHMARKS[name].split()
        arguments = [re.sub("^(DATA|FOLDER)", lambda word: places[word[0]], word) for word in words]
        tables = subprocess.check_output([sys.executable, "-m", f"benchmarks.{module}", *arguments], text=True)
        print(f"{name}\n{tables}", flush=True)
        write(name, tables)


if __name__ == "__main__":
    main()
