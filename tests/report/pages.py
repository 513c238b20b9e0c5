"""What a written page says, read without a browser."""

import io
import json
import re
from html.parser import HTMLParser

from engine.report.planning.chart import SPANS
from engine.report.planning.night import OpenNight
from engine.report.planning.workbook import write_workbook
from engine.report.workbench import pages
from engine.report.workbench.actions import ACTIONS
from engine.report.workbench.address import Address
from engine.report.workbench.grid import block, pages_of
from engine.report.workbench.node_page import node_page, stock_plan

MARKUP = [
    "</script><script>window.ran=1</script>",
    "<img src=x onerror=window.ran=1>",
    "<b>bold</b> &amp; 'q' \"d\"",
    "=SUM(A1:A9)",
    "$x^2$ %{y} {{ 7*7 }}",
    "<!--<script",
]


class Read(HTMLParser):
    def __init__(self, path):
        super().__init__()
        self.texts, self.rows, self.figures, self._cell, self._code = [], [], [], None, False
        html = path.read_text(encoding="utf-8")
        self.feed(html)
        nodes = re.search(r'<script id="nodes"[^>]*>(.*?)</script>', html)
        self.nodes = json.loads(nodes[1]) if nodes else []
        self.text = "\n".join(self.texts)

    def handle_starttag(self, tag, attributes):
        self._code = tag in ("script", "style")
        if tag == "tr":
            self.rows.append([])
        if figure := dict(attributes).get("data-figure"):
            self.figures.append(json.loads(figure))

    def handle_data(self, data):
        if data.strip() and not self._code:
            self.texts.append(data.strip())
            if self.lasttag in ("td", "span", "small", "i") and self.rows:
                self.rows[-1].append(data.strip())


def open_the_workbench(result):
    """Draws every page, fills every list and previews every change of a node. Returns the totals of the lists."""
    night, totals = OpenNight(result), {}
    leaf = result.leaves({}).select(result.keys).collect().row(0, named=True)
    pages.today(night, Address(""))
    for page in (*pages_of(night), "forecast"):
        address = Address(page)
        assert node_page(night, address) if page == "forecast" else pages.list_page(night, address)
        totals[page] = block(night, address, {"startRow": 0, "endRow": 100})[1]
    for span in SPANS:
        assert node_page(night, Address("forecast", node=leaf, options={"span": span}))
    assert stock_plan(night, Address("forecast", node=leaf))
    for name in ("override", "correct", "promote"):
        action, target = ACTIONS[name], {"node": leaf, "seen": 0}
        values = {question.name: question.value or "10" for question in action.questions(night, target)}
        assert action.propose(night, target, values).entries
    write_workbook(night, io.BytesIO(), {})
    return totals
