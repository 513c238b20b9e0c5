"""What is on the shelf, and since when: stock-outs, new products and new stores."""

from engine.forecasting.assortment.launches import Launched, Launcher, fit_launches
from engine.forecasting.assortment.predecessors import read_links, wanted
from engine.forecasting.assortment.stockouts import lost_demand, treat_stockouts

__all__ = ["Launched", "Launcher", "fit_launches", "lost_demand", "read_links", "treat_stockouts", "wanted"]
