"""What a forecast of demand may be scored against, given that sales do not always show demand."""

import numpy as np

from engine.panel.arrays import Flags, Floats

LEAST_SHOWN = 0.5


def outcomes(sales: Floats, shown: Floats, leaf: Flags) -> Floats:
    """`(nodes, periods)`, NaN where demand is not known. `shown` is the share of demand that sales could show.

    A leaf counts only when fully in stock. An aggregate nearly always has a leaf that is not, so it is scaled up.
    """
    known = np.where(leaf[:, None], shown >= 1, shown > LEAST_SHOWN)
    return np.where(known, sales / np.maximum(shown, LEAST_SHOWN), np.nan)
