"""Purchase orders, within each supplier's minimum, truck and fixed cost."""
