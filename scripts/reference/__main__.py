"""Write the pages under docs/reference from the code: python scripts/reference [--check] [PAGE...]"""

import argparse
import difflib
import importlib
import sys
from pathlib import Path

FOLDER = Path(__file__).parents[2] / "docs" / "reference"
PAGES = ("settings", "commands", "python", "outputs")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--check", action="store_true", help="change nothing, and fail if a page is out of date")
    parser.add_argument("pages", nargs="*", metavar="PAGE", help=", ".join(PAGES))
    given, problems = parser.parse_args(), []
    for name in given.pages or PAGES:
        file = FOLDER / f"{name}.md"
        old = file.read_text(encoding="utf-8") if file.exists() else ""
        new = importlib.import_module(f"{name}_page").page(old)
        if not given.check:
            file.write_text(new, encoding="utf-8")
        elif new != old:
            changes = difflib.unified_diff(old.splitlines(), new.splitlines(), n=0, lineterm="")
            problems += [f"{file} is out of date. Run: python scripts/reference", *changes]
        problems += [f"{file} has no meaning for: {line}" for line in new.splitlines() if line.endswith("|  |")]
    sys.exit("\n".join(problems) or 0)


main()
