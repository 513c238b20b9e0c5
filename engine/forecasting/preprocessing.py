"""From a panel as it was read to what the models see: demand without spikes, and its effects."""

from collections import Counter
from dataclasses import dataclass, replace

from engine.forecasting.assortment import treat_stockouts
from engine.forecasting.effects import EffectFactors, Effects
from engine.forecasting.spikes import cap_spikes
from engine.job.assortment import Stockouts
from engine.panel import Panel
from engine.panel.arrays import Flags


@dataclass(frozen=True)
class Preprocessed:
    panel: Panel
    """With its `effects` set."""
    factors: EffectFactors
    spiked: Flags
    """`(series,)`"""
    counts: Counter[str]


def clean(panel: Panel, stockouts: Stockouts) -> tuple[Panel, Flags, Counter[str]]:
    """With which series had a spike, and the counts. Cut the history first: cleaning a period looks at later ones."""
    panel, spiked = cap_spikes(panel)
    panel, counts = treat_stockouts(panel, stockouts)
    return panel, spiked, counts + Counter(spikes_capped=int(spiked.sum()))


def preprocess(panel: Panel, stockouts: Stockouts, effects: Effects) -> Preprocessed:
    panel, spiked, counts = clean(panel, stockouts)
    factors = effects.factors(panel)
    return Preprocessed(replace(panel, effects=factors.total), factors, spiked, counts)
