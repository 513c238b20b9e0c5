"""How prices and promotions move demand."""

from engine.forecasting.pricing.plans import plan_table
from engine.forecasting.pricing.response import Factors, Response, fit_response

__all__ = ["Factors", "Response", "fit_response", "plan_table"]
