"""What happened to the input on its way to the forecast."""

from engine.report.page import Card, Chapter, Notes, PageTable, Row
from engine.report.words import exactly, plain
from engine.results import Result


def quality(result: Result) -> Chapter:
    from engine.data.ingest.findings import WORDING  # Here, so that `explain` does not load the readers.

    manifest = result.manifest
    rows, units = (manifest["accounting"][measure] for measure in ("rows", "units"))
    fates = [fate for fate in rows | units if fate != "used" and (rows.get(fate) or units.get(fate))]
    accounts = [Row([plain(fate), exactly(rows.get(fate)), exactly(units.get(fate))]) for fate in [*fates, "used"]]
    sales = Card("From read to used", PageTable(["Sales", "Rows", "Units"], accounts))
    counted = [
        Row([WORDING.get(name, plain(name)), exactly(count)]) for name, count in manifest["counts"].items() if count
    ]
    repairs = PageTable(["What", "Count"], counted) if counted else Notes(["Nothing needed repair."])
    return Chapter("Data quality", [sales, Card("Repairs and fallbacks", repairs)])
