"""How well the forecasts and the orders would have done in the past."""
