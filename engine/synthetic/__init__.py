"""A seeded, realistic retailer of any size, for the demo, the tests and the benchmarks."""

from engine.synthetic.files import add_day, write_retailer
from engine.synthetic.network import add_network
from engine.synthetic.retailer import Retailer

__all__ = ["Retailer", "add_day", "add_network", "write_retailer"]
