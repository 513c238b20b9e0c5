"""From the distribution of demand to orders."""

from engine.stocking.horizon import periods_needed
from engine.stocking.orders import Orders, plan_orders

__all__ = ["Orders", "periods_needed", "plan_orders"]
