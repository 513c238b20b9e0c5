"""Which numeric drivers are discounts, so that no fit lets a deeper one lower the forecast."""

import re

import numpy as np

from engine.panel import Panel

_AMOUNT = "off|amount|amt|value|depth"
_DISCOUNT = "discounts?|disc|markdowns?|rebate|reduction|savings?|cut|off|paid|rabatt|remise|descuento|sconto|korting"
_QUALIFIER = f"{_AMOUNT}|pct|perc|percent|percentage|rate|ratio|share|factor|level|price|promo|promotion|planned|avg"
_SERIES = 2000


def discount_sign(panel: Panel, name: str) -> int:
    """1 if the driver rises as the discount deepens, -1 if it falls, and 0 if it is no discount.

    Sales cannot tell, since markdowns often come when they are low. So the name must say that it is a discount and
    nothing else, which `rival_discount` and `days_since_markdown` do not. The values then say which way it runs.
    """
    driver, words = panel.drivers[name], [word.lower() for word in re.findall("[A-Z]?[a-z]+|[A-Z]+(?![a-z])", name)]
    telling = [word for word in words if word == "off" or not re.fullmatch(_QUALIFIER, word)]
    if driver.kind != "number" or not telling or not all(re.fullmatch(_DISCOUNT, word) for word in telling):
        return 0
    past = driver.values[:_SERIES, : panel.timeline.history]
    if not len(past := past[np.isfinite(past)]):
        return 0
    middle, top = np.quantile(past, [0.5, 0.99])
    # The share of the price that is paid stays just under 1, or 100. A share or an amount off stays near 0.
    is_share_paid = any(0.6 * full < middle and top < 1.25 * full for full in (1, 100))
    if is_share_paid and not any(re.fullmatch(_AMOUNT, word) for word in words):
        return -1
    if "paid" in words:  # An amount of money.
        return 0
    return -1 if np.sum(past < 0) > np.sum(past > 0) else 1
