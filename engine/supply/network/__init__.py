"""Warehouses: who supplies whom, what the stores will ask of each, and how it orders."""
