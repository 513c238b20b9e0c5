"""Weeks on end that were far from usual, are over, and did not happen in other years: a lockdown, a refit, a recall."""

import datetime as dt
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
import polars as pl
from scipy.ndimage import median_filter

from engine.forecasting.seasonality.anchors import Anchors
from engine.forecasting.seasonality.groups import Grouping, Groups, sum_rows
from engine.forecasting.tuning import SHOCKS
from engine.models.features.history import at_mean_rate, observed_rows
from engine.panel import Panel
from engine.panel.arrays import Flags, Floats, batches


@dataclass(frozen=True)
class Shock:
    grouping: Grouping
    groups: Floats
    """`(shocks,)`: the group that each one hit, from `first` to `last`."""
    first: list[dt.date]
    last: list[dt.date]


def shocked(shocks: list[Shock], panel: Panel) -> Flags | None:
    """`(series, history)`"""
    if not shocks:
        return None
    flags, dates = np.zeros(panel.sales.shape, bool), panel.timeline.dates
    for shock in shocks:
        rows = shock.grouping.locate(panel.ids)
        edges = (dates.search_sorted(pl.Series(shock.first)), dates.search_sorted(pl.Series(shock.last), "right"))
        for group, first, stop in zip(shock.groups, *edges, strict=True):
            flags[rows == group, first:stop] = True
    return flags


def find_shocks(panel: Panel, groupings: Sequence[Groups], anchors: Anchors) -> list[Shock]:
    """For the chain, and then each group. `panel.effects` has what prices and promotions explain, and no season."""
    timeline, step = panel.timeline, panel.timeline.calendar.week
    skipped, year = timeline.history % step, timeline.year // step
    if timeline.history // step < 1.15 * year:
        return []
    sales, exposure = np.empty((2, len(panel), timeline.history // step), np.float32)
    for batch in batches(len(panel), timeline.history, 200_000):
        for sums, cells in zip((sales, exposure), observed_rows(panel, batch), strict=True):
            sums[batch] = sum(cells[:, first::step] for first in range(skipped, skipped + step))
    expected = at_mean_rate(sales, exposure)
    moving = Anchors(*(array[1:] / step for array in anchors.after(skipped)))
    shocks = []
    for grouping, rows in groupings:
        sold, due = (sum_rows(array, rows, len(grouping)) for array in (sales, expected))
        flags = _find(sold, due, moving, year)
        groups, edges = np.nonzero(np.diff(flags, axis=1, prepend=False, append=False))
        if len(groups):
            first, last = (timeline.dates.gather(skipped + edges[end::2] * step - end).to_list() for end in (0, 1))
            shocks.append(Shock(grouping, groups[::2], first, last))
            sales, expected = sales * ~flags[rows], expected * ~flags[rows]
    return shocks


def _find(sold: Floats, due: Floats, feasts: Anchors, year: int) -> Flags:
    """`(groups, weeks)`, or months. A week's edge is seldom the shock's, so one more goes at each end."""
    flags, count, edge = np.zeros(sold.shape, bool), sold.shape[1], int(year > 12)
    ratio = np.where(due > 0, np.log(sold / (due + 1e-20) + 0.05), np.nan)
    # A centred median follows a lasting step, and not a shock.
    level = median_filter(np.where(due > 0, ratio, _median(ratio)[:, None]).ravel(), year + 1).reshape(ratio.shape)
    departure = ratio - level[:, np.arange(count).clip(year // 2, count - year // 2 - 1)]
    changes = np.abs(departure[:, year:] - departure[:, :-year])
    noise = 1.05 * np.maximum(_median(changes), _median(np.abs(np.diff(departure))))
    limit = np.maximum(SHOCKS.deviations * noise, SHOCKS.least)[:, None]
    # Slow movers' weeks are often equal, which says nothing of their noise.
    known = (np.isfinite(changes).sum(axis=1) >= year / 8) & (_median(np.where(due > 0, sold, np.nan)) > 0)
    excess = _beyond_other_years(departure, year, edge) / limit * known[:, None]
    for far in (excess, -excess):
        rows = np.flatnonzero((far > 1).sum(axis=1) > edge)
        places, edges = np.nonzero(np.diff(far[rows] > 0.5, axis=1, prepend=False, append=False))
        runs = rows[places[::2]], edges[::2], edges[1::2]
        peaks = np.array([far[row, first:stop].max() for row, first, stop in zip(*runs, strict=True)])
        for row, first, stop, peak in zip(*(array[peaks > 1] for array in (*runs, peaks)), strict=True):
            over = (due[row, :first] > 0).sum() > edge and (due[row, stop:] > 0).sum() > edge
            rare = (peaks[runs[0] == row] > peak / 2).sum() <= SHOCKS.most
            if over and rare and edge < (far[row, first:stop] > 1).sum() and stop - first <= year / 2:
                flags[row, first - edge : stop + edge] |= not _follows_a_feast(departure[row], first, stop, feasts)
    share = flags.mean(axis=0)
    return (
        flags & (share > 5 * share.mean())
        if np.median(share[np.isfinite(departure).any(axis=0)]) > SHOCKS.background
        else flags
    )


def _middle(values: Floats) -> tuple[Floats, Floats]:
    """The two middle values along the second axis, without NaN. Both are 0 where there is nothing else."""
    ordered, count = np.sort(values, axis=1), np.isfinite(values).sum(axis=1, keepdims=True)
    low, high = (np.take_along_axis(ordered, place, axis=1)[:, 0] for place in ((count - 1) // 2, count // 2))
    return np.nan_to_num(low), np.nan_to_num(high)


def _median(values: Floats) -> Floats:
    return np.mean(_middle(values), axis=0)


def _beyond_other_years(departure: Floats, year: int, leeway: int) -> Floats:
    """What the season cannot explain. The season is the median of the years, and of a tie the one nearer to none."""
    slots = np.arange(departure.shape[1]) % year
    years = np.pad(departure, ((0, 0), (0, -len(slots) % year)), constant_values=np.nan).reshape(
        len(departure), -1, year
    )
    season = np.where(np.isfinite(years).sum(axis=1) > 1, np.clip(0, *_middle(years)), np.nan)
    usual = season[:, slots]
    for lag in (-leeway, leeway):
        near = season[:, (slots + lag) % year]
        usual = np.where(np.abs(departure - near) < np.abs(departure - usual), near, usual)
    gap = departure - usual
    return np.where(np.abs(gap) > 0.6 * np.maximum(np.abs(departure), np.abs(usual)), gap, 0)


def _follows_a_feast(departure: Floats, first: int, stop: int, feasts: Anchors) -> bool:
    """Whether at least half of the other years did the same, at the same distance from one moving feast."""
    here = departure[first:stop].mean()
    for anchor, at in enumerate(feasts.positions):
        for position in at[(at + feasts.lowest[anchor] <= first + 1) & (stop - 1 <= at + feasts.highest[anchor])]:
            alike = years = 0
            for other in at[np.isfinite(at) & (at != position)]:
                shift = round(other - position)
                if first + shift >= 0 and stop + shift <= len(departure):
                    there = np.nan_to_num(departure[first + shift : stop + shift]).mean()
                    alike, years = alike + (there * here > 0.4 * here**2), years + 1
            if alike and 2 * alike >= years:
                return True
    return False
