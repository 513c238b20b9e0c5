"""Plotly figures as plain dictionaries, so that pages and notebooks share one look and pages need no import."""

from collections.abc import Mapping, Sequence
from typing import Any

import polars as pl

from engine.panel.arrays import Floats
from engine.report.words import about
from engine.results import Result

Figure = dict[str, Any]
Values = Sequence[Any] | pl.Series | Floats

INK, MUTED, GRID, BLUE, GREEN, RUST = "#1c2733", "#66727f", "#e9ecef", "#1f5f99", "#3c8d72", "#c4613c"
COLOURS = (BLUE, "#d9a441", RUST, GREEN, "#8a76b5", "#9aa5b1", "#6db1d1")
MARKS = {"Out of stock": RUST, "On promotion": "#d9a441", "One-off": "#8a76b5", "Corrected": GREEN}
FONT = "-apple-system, 'Segoe UI', Roboto, Helvetica, Arial, sans-serif"
BANDS = (0.025, 0.975, 0.1, 0.9)
"""The quantiles that a fan takes, in its order."""


def text(label: object) -> str:
    """Plotly reads tags, entities, %{templates} and $formulas$ in any label."""
    return str(label).translate({ord(mark): f"&#{ord(mark)};" for mark in "&<>%$"})


def fan(result: Result, values: Sequence[Values]) -> Figure:
    """`values` are the recent sales, the mean and then, where they are known, the `BANDS`."""
    timeline = result.timeline
    past, future = timeline.dates[: timeline.history].tail(len(values[0])), timeline.future[: result.horizon]
    return _figure(_fan_traces(past, future, values), yaxis={"rangemode": "tozero"})


def _fan_traces(past: Values, future: Values, values: Sequence[Values]) -> list[dict[str, Any]]:
    history, mean, *bands = values
    traces = [_line("Sales", past, history, color=MUTED, width=1.4), _line("Forecast", future, mean, color=BLUE)]
    edges = [("95% range", "low", 0), ("95% range", "high", 0.12), ("80% range", "low", 0), ("80% range", "high", 0.2)]
    for (name, edge, shade), band in zip(edges, bands, strict=False):
        trace = _line(name, future, band, color="rgba(31,95,153,0.3)", width=0, hover=f"{name}, {edge}")
        fill = {"fill": "tonexty", "fillcolor": f"rgba(31,95,153,{shade})"} if shade else {"showlegend": False}
        traces.append(trace | fill | {"legendgroup": name})
    return traces


def marked_fan(
    past: Values,
    future: Values,
    curves: Sequence[Values],
    *,
    last_year: Values | None,
    price: Values | None,
    shares: Mapping[str, Values],
    points: Mapping[str, tuple[Values, Values]],
) -> Figure:
    """A fan with its context. `last_year`, `price` and `shares`, which are shaded, run over the past and the future."""
    dates = [*_listed(past), *_listed(future)]
    traces = _fan_traces(past, future, curves)
    if last_year is not None:
        traces.insert(0, _line("Last year", dates, last_year, color="#b9c2cb", width=1.2, dash="dot"))
    if price is not None:
        traces.append(_line("Price", dates, price, color=GREEN, width=1, shape="hvh") | {"yaxis": "y3"})
    for name, share in shares.items():
        bar = {"type": "bar", "name": name, "x": dates, "y": _listed(share), "yaxis": "y2", "opacity": 0.22}
        traces.append(bar | {"marker": {"color": MARKS[name], "line": {"width": 0}}, "hovertemplate": "%{y:.0%}"})
    for name, (x, y) in points.items():
        marker = {"color": MARKS[name], "size": 9, "symbol": "diamond"}
        traces.append(_line(name, x, y) | {"mode": "markers", "marker": marker})
    over = {"overlaying": "y", "fixedrange": True, "showgrid": False, "zeroline": False}
    axes = {
        "yaxis2": over | {"visible": False, "range": [0, 1]},
        "yaxis3": over
        | {
            "side": "right",
            "tickmode": "auto",
            "rangemode": "tozero",
            "automargin": True,
            "tickfont": {"color": GREEN},
        },
    }
    return _figure(traces, yaxis={"rangemode": "tozero"}, barmode="overlay", bargap=0, **axes)


def stock_plan(dates: Values, stock: Values, flows: Mapping[str, Values]) -> Figure:
    figure = stacked(dates, flows)
    figure["data"].append(_line("Stock", dates, stock, color=INK, width=2))
    return figure


def lines(
    x: Values, series: Mapping[str, Values], *, x_title: str = "", x_format: str = "", y_format: str = ""
) -> Figure:
    """The first series is the one that matters."""
    traces = [
        _line(text(name), x, y, color=COLOURS[place % len(COLOURS)], width=1.4 if place else 2.4, digits=y_format)
        for place, (name, y) in enumerate(series.items())
    ]
    x_axis = {"title": {"text": x_title, "font": {"size": 12}, "standoff": 8}, "tickformat": x_format}
    return _figure(traces, xaxis=x_axis, yaxis={"tickformat": y_format, "rangemode": "tozero"})


def stacked(x: Values, series: Mapping[str, Values]) -> Figure:
    bar = {"type": "bar", "x": _listed(x), "hovertemplate": "%{y:+,.3~r}"}
    traces = [
        bar | {"name": name, "y": _listed(y), "marker": {"color": colour}}
        for (name, y), colour in zip(series.items(), COLOURS, strict=False)
    ]
    return _figure(traces, barmode="relative")


def waterfall(steps: Mapping[str, float], end: str) -> Figure:
    """Each step from the first, and then their sum, which is called `end`."""
    names, values = list(steps), list(steps.values())
    changes = [("+" if value >= 0.005 else "") + about(value) for value in values[1:]]
    colours = {"increasing": GREEN, "decreasing": RUST, "totals": BLUE}
    trace = {
        "type": "waterfall",
        "orientation": "h",
        "y": [*names, end],
        "x": [*_listed(values), 0],
        "measure": ["absolute", *["relative"] * (len(names) - 1), "total"],
        "text": [about(values[0]), *changes, about(sum(values))],
        "textposition": ["auto" if value else "outside" for value in (*values, sum(values))],  # A 0 has no bar.
        "textangle": 0,
        "insidetextfont": {"color": "white"},
        "cliponaxis": False,
        "hoverinfo": "skip",
        "connector": {"line": {"color": "#c9d0d6", "width": 1}},
        **{kind: {"marker": {"color": colour}} for kind, colour in colours.items()},
    }
    y_axis = {"autorange": "reversed", "showgrid": False, "tickfont": {"color": INK}}
    return _figure(
        [trace], showlegend=False, xaxis={"visible": False}, yaxis=y_axis, margin={"l": 0, "r": 60, "t": 0, "b": 0}
    )


def _listed(values: Values) -> list[Any]:
    series = pl.Series(values, strict=False)
    if series.dtype.is_float():
        return series.cast(pl.Float64).fill_nan(None).round_sig_figs(7).to_list()
    return (series.cast(pl.String) if series.dtype.is_temporal() else series).to_list()


def _line(name: str, x: Values, y: Values, hover: str = "", digits: str = "", **line: Any) -> dict[str, Any]:
    return {
        "type": "scatter",
        "mode": "lines" if len(x) > (1 if line.get("width") == 0 else 4) else "lines+markers",
        "name": name,
        "x": _listed(x),
        "y": _listed(y),
        "line": line,
        "hovertemplate": f"{hover or name}: %{{y:{digits or ',.3~r'}}}<extra></extra>",
    }


def _figure(traces: list[dict[str, Any]], **changes: Any) -> Figure:
    axis = {"automargin": True, "gridcolor": GRID, "zerolinecolor": "#c9d0d6", "fixedrange": True}
    points = sorted({x for trace in traces for x in trace["x"] if x is not None})
    # Between a few dates or steps, Plotly would mark hours and halves.
    ticks = {"tickvals": points} if len(points) < 8 else {}
    layout = {
        "font": {"family": FONT, "size": 12, "color": MUTED},
        "margin": {"l": 0, "r": 12, "t": 30, "b": 0},
        "paper_bgcolor": "white",
        "plot_bgcolor": "white",
        "hovermode": "x unified",
        "showlegend": True,
        "legend": {"orientation": "h", "x": 0, "y": 1, "yanchor": "bottom", "traceorder": "normal"},
        "xaxis": axis | {"showgrid": False, "zeroline": False} | ticks | changes.pop("xaxis", {}),
        "yaxis": axis | {"ticksuffix": " ", "separatethousands": True} | changes.pop("yaxis", {}),
    }
    return {"data": traces, "layout": layout | changes}
