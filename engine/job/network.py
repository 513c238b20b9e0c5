"""The `[network]` and `[purchasing]` sections: who supplies the stores, and on what terms the chain buys."""

from engine.job.section import Section, Source


class Network(Section):
    location: str
    """The key that names a store or a warehouse."""
    sources: Source
    """That key, any other keys or attributes, and `source`: the warehouse that supplies them."""


class Purchasing(Section):
    supplier: str
    """The attribute that names a product's supplier."""
    terms: Source | None = None
    """That attribute, and any of `min_value`, `min_units`, `max_volume` and `order_cost`."""
