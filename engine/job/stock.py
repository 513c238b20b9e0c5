"""The `[stock]` section: what an order costs and when it arrives."""

from engine.job.section import Section, Source


class Stock(Section):
    inventory: Source | None = None
    open_orders: Source | None = None
