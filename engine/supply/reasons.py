"""Why an order is not simply what the forecast and the target ask for."""

REASONS = {
    "closed": "it is not on sale when an order would arrive",
    "not_an_order_day": "the last day of sales is not one of its order days",
    "missing_from_inventory": "the inventory table does not have it",
    "no_unit_cost": "it is under a budget and has no unit cost",
    "stopped_selling": "it has not sold for a quarter",
    "far_beyond_past_sales": "the forecast asks for far more than it has ever sold",
    "implausible_stock": "the stock on hand looks mistyped, so the order only replaces the expected sales",
    "conflicting_inventory": "its rows of the inventory table disagree, so the highest stock was taken",
    "invalid_term": "a term in its row of the inventory table is out of range, so the job's own was used",
    "stale_open_order": "an open order is long overdue, and was taken as cancelled",
    "mistyped_price": "a planned price looks mistyped, so it is ordered for the regular price",
    "unusual_sale": "a recent sale is far beyond its others, so it is ordered from its ordinary sales",
    "over_limit": "a budget or capacity ran out",
    "warehouse_short": "its warehouse has too little, and other orders needed it more",
    "truck_full": "the supplier's truck is full",
    "below_minimum": "skipping this delivery costs less than meeting the supplier's minimum",
    "minimum_out_of_reach": "the supplier's minimum cannot be met within the truck, the limits and the shelf lives",
    "order_cost": "this delivery is not yet worth its fixed cost",
    "added_for_minimum": "it was brought forward to meet the supplier's minimum",
    "added_for_order_cost": "it was brought forward to save the fixed cost of another delivery",
    "predecessor_stock": "its predecessor's stock is sold first",
    "delisting": "more would be left over when it is delisted",
    "shelf_life": "more would expire before it is sold",
    "pack_size": "the next pack, or the minimum order, costs more than missing the service target",
}
CODES = {name: code for code, name in enumerate(REASONS, start=1)}
"""As arrays hold them. 0 is no reason."""

NOT_TONIGHT = ("closed", "not_an_order_day")
HELD = ("missing_from_inventory", "no_unit_cost", "stopped_selling", "far_beyond_past_sales", "implausible_stock")
"""The order is fixed at what is safe to place, which may be nothing. No later step adds to it."""
NEEDS_A_PERSON = (
    *HELD,
    "conflicting_inventory",
    "invalid_term",
    "stale_open_order",
    "mistyped_price",
    "unusual_sale",
    "minimum_out_of_reach",
)
