"""The truth behind the files: what each product would sell in each store on each day."""

import datetime as dt
import zlib
from dataclasses import dataclass
from functools import cached_property

import numpy as np
import polars as pl

from engine import InputError
from engine.panel.arrays import Flags, Floats, Ints
from engine.synthetic.draws import KNOT, MOST_OUT_OF_STOCK, draw_demand, draw_stockouts
from engine.synthetic.names import LIFTS, holiday, product_names, store_names
from engine.synthetic.oddities import BULK_SALE, CREDIT_DAYS, MISTAKE, add_orders, book_mistakes, shape_year

LAST_DAY = dt.date(2026, 5, 3)
HORIZON = 28
NEVER = 1_000_000
WEEK = np.array([0.88, 0.84, 0.87, 0.95, 1.15, 1.3, 1.01])


@dataclass(frozen=True)
class Plan:
    """What the whole chain shares over a stretch of days. Arrays are `(products, days)`."""

    days: range
    priced: Flags
    """From the launch on: a price outlives its listing."""
    listed: Flags
    price: Floats
    promotion: Flags
    rate: Floats
    """Expected demand in an average store."""


@dataclass(frozen=True)
class SimulatedSales:
    """One store over the days of a plan. Arrays are `(products, days)`."""

    expected: Floats
    demand: Ints
    in_stock: Floats
    sales: Ints


@dataclass(frozen=True)
class Retailer:
    """Day 0 is the first with sales, and day `days - 1` the origin. Any later day can be drawn too."""

    products: int
    stores: int
    days: int
    seed: int = 0
    out_of_stock: float = 0.03
    """The share of the time that shelves are empty."""

    def __post_init__(self) -> None:
        if min(self.products, self.stores, self.days) < 1 or self.days > 36_500 or self.seed < 0:
            raise InputError(f"A retailer needs a product, a store, 1 to 36,500 days and a seed from 0. Got {self}.")
        if not 0 <= self.out_of_stock <= MOST_OUT_OF_STOCK:
            raise InputError(f"out_of_stock must be from 0 to {MOST_OUT_OF_STOCK:.1f}. Got {self.out_of_stock}.")

    def date(self, day: int) -> dt.date:
        return LAST_DAY + dt.timedelta(day + 1 - self.days)

    def random(self, purpose: str, *place: int) -> np.random.Generator:
        """A stream for each purpose, so that drawing more of one thing changes nothing else."""
        return np.random.default_rng([self.seed, zlib.crc32(purpose.encode()), *place])

    @cached_property
    def catalogue(self) -> pl.DataFrame:
        """A row per product: its names, and the true `price`, `rate`, `elasticity`, `lift`, `listed` and `delisted`."""
        names, random, count = product_names(self.products), self.random("catalogue"), self.products
        category, kind = (_codes(names[column]) for column in ("category", "subcategory"))

        def spread(of_category: float, of_kind: float, own: float) -> Floats:
            shared = random.normal(0, of_category, count)[category] + random.normal(0, of_kind, count)[kind]
            return np.exp(shared + random.normal(0, own, count))

        dearness, fate = spread(0.3, 0.3, 0.35), random.random(count)
        listed = np.where(fate < 0.1, random.integers(0, self.days, count), -NEVER)
        coming = np.arange(count) % 100 == 19
        listed = np.where(coming, self.days + random.integers(0, 14, count), listed)
        delisted = self.days // 4 + 1 + random.integers(0, self.days, count)
        return names.with_columns(
            price=np.ceil(30 * dearness) / 10 - 0.01,
            rate=0.7 * dearness**-0.7 * spread(0.35, 0.5, 0.9),
            elasticity=-1.6 * spread(0.25, 0.0, 0.2),
            lift=1 + 0.3 * spread(0.3, 0.0, 0.3),
            listed=listed,
            delisted=np.where((fate > 0.94) & ~coming, delisted, NEVER),
        )

    @cached_property
    def branches(self) -> pl.DataFrame:
        """A row per store: its names, its `size`, and the `markup` on the chain's prices."""
        random = self.random("branches")
        size, markup = random.lognormal(0, 0.3, self.stores), random.choice([0.97, 1.0, 1.05], self.stores)
        return store_names(self.stores).with_columns(size=size, markup=markup)

    def plan(self, days: range) -> Plan:
        truth = {name: self.catalogue[name].to_numpy()[:, None] for name in self.catalogue.columns[3:]}
        day = np.array(days)
        week = (day + self.date(0).weekday()) // 7
        price, promotion, drift = self._weeks(range(week[0], week[-1] + 1))
        rate = truth["rate"] * drift * price ** truth["elasticity"] * np.where(promotion, truth["lift"], 1)

        def daily(weekly: Floats) -> Floats:
            return np.take(weekly, week - week[0], axis=1)

        priced = day >= truth["listed"]
        listed = priced & (day < truth["delisted"])
        rate = daily(rate.astype(np.float32)) * self._seasons(days)[_codes(self.catalogue["category"])] * listed
        new = truth["listed"][:, 0] >= 0
        # Half of all launches build slowly; the others open with a rush that fades.
        opening = np.where(self.random("openings").random(self.products) < 0.5, -0.7, 0.8)[new, None]
        rate[new] *= 1 + opening * np.exp(-np.maximum(day - truth["listed"][new], 0) / 21)
        shape_year(rate, [self.date(day) for day in days])
        return Plan(days, priced, listed, daily((truth["price"] * price).astype(np.float32)), daily(promotion), rate)

    def trade(self, store: int, plan: Plan) -> SimulatedSales:
        random = self.random("store", store)
        keys = random.integers(0, 2**64, self.products, dtype=np.uint64)
        taste = self.branches["size"][store] * random.lognormal(-0.06, 0.35, self.products)
        weekdays = (np.array(plan.days) + self.date(0).weekday()) % 7
        footfall = (WEEK * random.lognormal(0, 0.04, 7))[weekdays].astype(np.float32)
        knots = range(plan.days[0] // KNOT, plan.days[-1] // KNOT + 2)
        drift = [self.random("drift", store, knot).uniform(0.8, 1.2, self.products) for knot in knots]
        levels = (np.column_stack(drift) * taste[:, None]).astype(np.float32)
        expected, demand = draw_demand(keys, plan.days[0], plan.rate, footfall, levels)
        add_orders(expected, demand, weekdays == 0, self._odd_days(BULK_SALE, store, plan))
        return SimulatedSales(expected, demand, *draw_stockouts(keys, plan.days[0], demand, float(self.out_of_stock)))

    def booked(self, store: int, plan: Plan, sales: Ints) -> Ints:
        """The sales, changed in place to what the store's books show."""
        always_listed = (self.catalogue["listed"] < 0) & (self.catalogue["delisted"] == NEVER)
        if self.days > 2 * CREDIT_DAYS:
            book_mistakes(sales, always_listed.to_numpy(), self._odd_days(MISTAKE, store, plan))
        return sales

    def _odd_days(self, number: int, store: int, plan: Plan) -> Ints:
        """A day of the history for each product with this number in a hundred, counted from the plan's first."""
        random, count = self.random("oddities", number, store), len(range(number, self.products, 100))
        return random.integers(0, max(self.days - CREDIT_DAYS, 1), count) - plan.days[0]

    def shelf_price(self, store: int, plan: Plan) -> Floats:
        """`(products, days)`. A store's markup never changes, so its effect is part of the store's size."""
        return np.round(plan.price.astype(np.float64) * self.branches["markup"][store], 2)

    def truth(self, days: range | None = None) -> pl.DataFrame:
        """A row per series and day, listed or not, with `expected`, `demand`, `in_stock` and `sales`.

        By default the days are the 28 after the origin.
        """
        plan = self.plan(days or range(self.days, self.days + HORIZON))
        dates = pl.DataFrame({"date": [self.date(day) for day in plan.days]})
        rows = self.catalogue.select("sku").join(dates, how="cross", maintain_order="left_right")
        return pl.concat(
            rows.select("sku", pl.lit(name).alias("store"), "date").with_columns(
                **{column: values.ravel() for column, values in vars(self.trade(store, plan)).items()}
            )
            for store, name in enumerate(self.branches["store"])
        )

    def _weeks(self, weeks: range) -> tuple[Floats, Flags, Floats]:
        """`(products, weeks)`: the price as a share of the first, the promotions, and the drift in popularity."""
        shape = (weeks.stop, self.products)
        often = self.random("promoted").choice([0, 0.04, 0.12], self.products)
        promotion = self.random("promotions").random(shape) < often
        cut = np.floor(self.random("cuts").uniform(2, 7, shape)) * 0.05
        change = self.random("changes").normal(0.02, 0.06, shape) * (self.random("repricing").random(shape) < 0.04)
        price = np.exp(change.cumsum(axis=0)) * (1 - cut * promotion)
        drift = np.exp(self.random("popularity").normal(0, 0.02, shape).cumsum(axis=0))
        return price[weeks.start :].T, promotion[weeks.start :].T, drift[weeks.start :].T

    def _seasons(self, days: range) -> Floats:
        """`(categories, days)` float32: the yearly season times the holidays."""
        dates = [self.date(day) for day in days]
        swing, peak, festive = self.random("seasons").random((3, self.catalogue["category"].n_unique(), 1))
        year = np.array([date.timetuple().tm_yday for date in dates]) / 365.25
        holidays = np.array([LIFTS.get(holiday(date) or "", 1.0) for date in dates])
        season = 1 + (0.05 + 0.25 * swing) * np.cos(2 * np.pi * (year - peak))
        return (season * holidays ** (0.5 + festive)).astype(np.float32)


def _codes(names: pl.Series) -> Ints:
    return names.rank("dense").to_numpy() - 1
