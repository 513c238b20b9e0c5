"""Shelfcast: coherent demand forecasts, quantiles and orders."""
