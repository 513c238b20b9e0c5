"""From a panel as it was read to what the models see: demand without its one-offs, and its effects."""

from dataclasses import dataclass, replace

import numpy as np

from engine.forecasting.cleaning import Cleaned, Cleaner, bound
from engine.forecasting.effects import EffectFactors, Effects
from engine.forecasting.spikes import Spikes
from engine.forecasting.tuning import SPIKES
from engine.panel import Panel


@dataclass(frozen=True)
class Preprocessed(Cleaned):
    """Its panel has its `effects` set."""

    factors: EffectFactors


def preprocess(panel: Panel, cleaner: Cleaner, effects: Effects, shared: EffectFactors | None = None) -> Preprocessed:
    """Spikes are judged against what series share, and bounded before a series' own season could learn from them."""
    cleaned = cleaner.clean(panel)
    shared = shared or effects.shared(cleaned.panel)
    spikes = cleaner.spikes(cleaned.panel, shared.total)
    cells = spikes.rows, spikes.periods
    promoted = shared.total[cells] > SPIKES.promotion * shared.calendar[cells]
    spikes = spikes.take(~promoted | (cleaned.panel.sales[cells] > SPIKES.promotion_gap * spikes.learned))
    panel = bound(cleaned.panel, spikes)
    factors = effects.with_own_season(panel, shared)
    spikes = Spikes(*map(np.concatenate, zip(cleaned.spikes, spikes, strict=True)))
    return Preprocessed(replace(panel, effects=factors.total), spikes, cleaned.left_out, cleaned.counts, factors)
