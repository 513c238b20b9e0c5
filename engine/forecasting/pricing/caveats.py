"""Where a what-if cannot know the answer, because the history has nothing like the plan."""

from typing import Any

import numpy as np
import polars as pl

from engine.forecasting.pricing.changes import Applied
from engine.forecasting.pricing.curves import UPLIFT
from engine.forecasting.pricing.plans import StoredPlan
from engine.forecasting.pricing.terms import PRICE
from engine.forecasting.pricing.tuning import PRICING

_STATE = 'Give the plan an "uplift" column to state what you expect.'
NOTES = {
    "no_known_price_effect": f"The history shows no clear effect of price, so the change in units is unknown. {_STATE}",
    "no_known_lift": f"The history shows no effect of a driver that the plan sets, so its lift is unknown. {_STATE}",
    "price_beyond_history": f"The price is beyond any that the series has had, so its effect is a guess. {_STATE}",
    "beyond_horizon": "The plan changes periods after the forecast's horizon, which units and revenue leave out. "
    "Run the job with a longer forecast.horizon to see them.",
}


def caveats(stored: StoredPlan, applied: Applied, horizon: int, imposed: bool) -> pl.Series:
    """`(series,)`: the first of `NOTES` that holds, or null. `imposed`: the job bounds the elasticity below 0."""
    curves, plan, nothing = stored.curves, applied.plan, np.zeros(stored.ids.height, bool)
    found: dict[str, Any] = dict.fromkeys(NOTES, nothing)
    for lever, changed in applied.changed.items():
        found["beyond_horizon"] = found["beyond_horizon"] | (changed[:, horizon:].any(1) & ~changed[:, :horizon].any(1))
        changed = changed & np.isnan(plan.get(UPLIFT, np.nan))
        if lever is None:
            unclear = ~nothing
            if PRICE in curves.terms and stored.elasticity_error is not None:
                unclear = (curves.coefficients[:, 0] > -2 * stored.elasticity_error) & (not imposed)
            found["no_known_price_effect"] = changed.any(axis=1) & unclear
            if stored.price_range is not None:
                low, high = (
                    stored.price_range[:, :1] / PRICING.seen_margin,
                    stored.price_range[:, 1:] * PRICING.seen_margin,
                )
                found["price_beyond_history"] = (changed & ((plan[None] < low) | (plan[None] > high))).any(axis=1)
        elif lever != UPLIFT:
            own = [k for k, term in enumerate(curves.terms) if term.driver == lever]
            flat = (np.abs(curves.coefficients[:, own]) < PRICING.smallest_effect).all(axis=1)
            found["no_known_lift"] = found["no_known_lift"] | (changed.any(axis=1) & flat)
    first = np.select(list(found.values()), range(len(found)), len(found))
    return pl.Series("caveat", [*NOTES, None]).gather(first)
