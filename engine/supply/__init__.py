"""From the distribution of demand to orders."""

from engine.supply.horizon import periods_needed
from engine.supply.orders import Orders, plan_orders

__all__ = ["Orders", "periods_needed", "plan_orders"]
