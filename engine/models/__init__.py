"""Forecasting models: one contract, one file per family."""
