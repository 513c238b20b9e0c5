"""History and forecast of any node."""

from collections.abc import Mapping
from typing import TYPE_CHECKING

import polars as pl

from engine.forecasting.distribution import quantiles
from engine.report import figures
from engine.report.selection import Selection, select
from engine.results import Result, node_name

if TYPE_CHECKING:
    import plotly.graph_objects


def plot(result: Result, node: Mapping[str, str]) -> "plotly.graph_objects.Figure":
    """With 80% and 95% bands, unless `node` picks leaves whose sum is not a node of the run."""
    from plotly.graph_objects import Figure

    selection = select(result, node)
    title = figures.text(node_name(node)) + ("" if selection.published is not None else " (a sum, with no ranges)")
    figure = Figure(fan_of(result, selection))
    return figure.update_layout(title={"text": title, "x": 0.01}, margin={"t": 90, "l": 20, "b": 20}, template="none")


def fan_of(result: Result, selection: Selection) -> figures.Figure:
    if selection.published is not None:
        node = selection.published.collect()
        demand = result.demand(node)
        return figures.fan(result, [node["_history"][0], demand.mean[0], *quantiles(demand, figures.BANDS)[:, 0]])
    # Quantiles do not add up, so a sum of leaves has only its mean.
    recent = range(len(selection.leaves.select("_history").head(1).collect().item()))
    sums = (pl.col("_history").arr.get(period).fill_nan(0).sum().alias(str(period)) for period in recent)
    history = selection.leaves.select(sums).collect(engine="streaming").row(0)
    labels = [pl.selectors.by_name(column).as_expr() for column in ("level", *result.keys)]
    rows = result.forecast.join(selection.leaves.select(labels), on=labels, how="semi")
    means = rows.group_by("date").agg(pl.col("mean").cast(pl.Float64).sum()).sort("date").collect(engine="streaming")
    return figures.fan(result, [history, means["mean"]])
