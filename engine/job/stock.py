"""The `[stock]` section: what an order costs and when it arrives."""

from typing import Annotated, Any, Literal

from pydantic import BeforeValidator, Field, model_validator

from engine.job.section import Section, Source, listed
from engine.panel.calendar import WEEKDAYS

LONGEST_WAIT = 365
"""The most periods that a lead time or a review period may span."""
LONGEST_PLAN = 731
FAULT = "_fault"
"""The column in which a row of the inventory that had to be mended has its reason."""
ZERO_IS_EMPTY = ("unit_cost", "unit_price", "shelf_life", "pack_size", "unit_volume")


def _weekdays(value: Any) -> Any:
    """Full names, from a list or from text such as "Mon, Thu"."""
    names = value.replace(",", " ").replace(";", " ").split() if isinstance(value, str) else listed(value)
    days = []
    for name in names:
        matches = [day for day in WEEKDAYS if day.startswith(str(name).lower())]
        if len(matches) != 1:
            raise ValueError(f'"{name}" is not a weekday. Write days such as "mon, thu"')
        days += matches
    return days


Weekdays = Annotated[list[str], BeforeValidator(_weekdays), Field(min_length=1)]
Where = dict[str, Annotated[list[Annotated[str, Field(coerce_numbers_to_str=True)]], BeforeValidator(listed)]]
"""Key or attribute columns, each with the values that it may have."""


class Terms(Section):
    """What may differ between series: by a rule, or by a column of the inventory table."""

    underage_cost: float | None = Field(default=None, ge=0)
    """Of a unit of lost demand, or a unit backordered for one period. By default, price less `unit_cost`."""
    overage_cost: float | None = Field(default=None, gt=0)
    """Of a unit left at the end of a period, or discarded. By default it follows from `unit_cost`."""
    unit_cost: float | None = Field(default=None, gt=0)
    """What a unit costs to buy."""
    unit_price: float | None = Field(default=None, gt=0)
    """What a unit sells for. By default, `data.price`."""
    holding_rate: float = Field(default=0.25, gt=0)
    """A year's holding cost, as a share of the unit cost."""
    service_level: float | None = Field(default=None, gt=0, lt=1)
    """A target: the chance of no stock-out between two deliveries."""
    fill_rate: float | None = Field(default=None, gt=0, lt=1)
    """Another target: the share of demand that is met from stock."""
    lead_time: int = Field(default=0, ge=0, le=LONGEST_WAIT)
    """In periods. An order placed after period t can be sold from t + `lead_time` + 1."""
    lead_time_sd: float = Field(default=0, ge=0, le=LONGEST_WAIT)
    """The lead time's standard deviation, in periods."""
    review_period: int = Field(default=1, ge=1, le=LONGEST_WAIT)
    """Periods until the next order."""
    order_days: Weekdays | None = None
    """The weekdays after whose sales an order may be placed, such as `mon, thu`. By default, every day."""
    delivery_days: Weekdays | None = None
    """The weekdays on which a delivery can arrive. By default, every day."""
    shelf_life: int | None = Field(default=None, ge=1)
    """Periods for which a delivery can be sold."""
    min_display: float = Field(default=0, ge=0)
    """Units that should remain on the shelf after the expected demand."""
    pack_size: float | None = Field(default=None, gt=0)
    """Orders are multiples of this."""
    min_order: float = Field(default=0, ge=0)
    """The smallest order above nothing, in units."""
    unit_volume: float = Field(default=1, gt=0)
    """What a unit takes of a capacity limit."""
    hold_above: float = Field(default=10, ge=1)
    """An order is held back above this many times what the series has ever sold in as long a time."""

    @model_validator(mode="after")
    def _one_promise(self) -> "Terms":
        if self.service_level is not None and self.fill_rate is not None:
            raise ValueError("give service_level or fill_rate, not both")
        return self


class StockRule(Terms):
    """Terms for the series that match."""

    where: Where = Field(min_length=1)
    """Keys or attributes, each with the values that a series must have."""


class Limit(Section):
    """A bound on tonight's orders, for each group of `by` among the series that match."""

    by: list[str] = Field(default_factory=list)
    """Keys or attributes. Each of their groups has the limit to itself."""
    where: Where = Field(default_factory=dict)
    """Keys or attributes, each with the values that a series must have."""
    budget: float | None = Field(default=None, ge=0)
    """On the sum of order x unit_cost."""
    capacity: float | None = Field(default=None, ge=0)
    """On the sum of order x unit_volume."""

    @model_validator(mode="after")
    def _one_bound(self) -> "Limit":
        if (self.budget is None) == (self.capacity is None):
            raise ValueError("a limit has either a budget or a capacity")
        return self


class Stock(Terms):
    inventory: Source | None = None
    """The keys, `on_hand`, and any term that differs by series. Without it, nothing is on hand."""
    open_orders: Source | None = None
    """What is on its way: the keys, the `date` of arrival and the `quantity`."""
    leftover: Literal["carried", "discarded"] = "carried"
    """Whether unsold stock stays on sale, or is thrown away when the next delivery comes."""
    shortage: Literal["lost", "backordered"] = "lost"
    """Whether demand that finds no stock is lost, or waits for the next delivery."""
    missing_inventory: Literal["hold", "empty"] = "hold"
    """For a series that the inventory table leaves out: hold its order back, or take its shelf as empty."""
    overdue: Literal["expected", "cancelled"] = "expected"
    """For an open order whose date has passed: it arrives in the first period, or never."""
    plan_horizon: int | None = Field(default=None, ge=1, le=LONGEST_PLAN)
    """Periods to plan. With a network, it is the forecast's horizon unless it is given."""
    rules: list[StockRule] = Field(default_factory=list, max_length=1000)
    """Other terms for some series. A later rule beats an earlier one."""
    limits: list[Limit] = Field(default_factory=list, max_length=100)
    """Budgets and capacities for tonight's orders."""

    @model_validator(mode="after")
    def _terms_agree(self) -> "Stock":
        if self.leftover == "discarded" and self.shortage == "backordered":
            raise ValueError('shortage = "backordered" needs leftover = "carried"')
        elsewhere = self.inventory is not None or self.rules or self.unit_cost or self.service_level or self.fill_rate
        if not elsewhere and (self.underage_cost is None) != (self.overage_cost is None):
            raise ValueError("give both underage_cost and overage_cost, or a service_level")
        return self


DAY_TERMS = ("order_days", "delivery_days")
INVENTORY_COLUMNS: dict[str, Literal["id", "number"]] = {
    name: "id" if name in DAY_TERMS else "number" for name in Terms.model_fields
}
"""The optional columns of the inventory table, beside the keys and `on_hand`, with the kind that each is read as."""
