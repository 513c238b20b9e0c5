"""What happened to the input on its way to the forecast."""

from engine.report.page import Card, Notes, Row, Section, Table
from engine.report.words import exactly, plain
from engine.results import Result


def quality(result: Result) -> Section:
    from engine.data.ingest.findings import WORDING  # Here, so that `explain` does not load the readers.

    manifest = result.manifest
    rows, units = (manifest["accounting"][measure] for measure in ("rows", "units"))
    fates = [fate for fate in rows | units if fate != "used" and (rows.get(fate) or units.get(fate))]
    accounts = [Row([plain(fate), exactly(rows.get(fate)), exactly(units.get(fate))]) for fate in [*fates, "used"]]
    sales = Card("From read to used", Table(["Sales", "Rows", "Units"], accounts))
    counted = [
        Row([WORDING.get(name, plain(name)), exactly(count)]) for name, count in manifest["counts"].items() if count
    ]
    repairs = Table(["What", "Count"], counted) if counted else Notes(["Nothing needed repair."])
    return Section("Data quality", [sales, Card("Repairs and fallbacks", repairs)])
