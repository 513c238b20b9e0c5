"""What a written page says, read without a browser."""

import json
import re
from html.parser import HTMLParser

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
