"""From the distribution of demand to orders, warehouses' orders, purchase orders and the plan."""
