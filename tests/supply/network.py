"""Small chains with known demand, and a plain closed loop that runs the night's code on them period by period."""

import datetime as dt
from dataclasses import dataclass, field, replace

import numpy as np
import polars as pl

from engine.forecasting.distribution.demand import Demand
from engine.job import load_job
from engine.panel import Panel
from engine.panel.timeline import Timeline
from engine.supply.horizon import periods_needed
from engine.supply.night import draft_lines, open_part, steps, take_steps
from tests.supply.optimum import cheapest_top_up, serial_cost, serial_optimum
from tests.supply.shop import SUNDAY, chain_for, plan_orders

HISTORY = 196


@dataclass
class Shops:
    """Every product in every store. Nodes are the leaves, product by product, and then each warehouse's products."""

    mean: np.ndarray
    """`(products, stores, periods)`"""
    stock: dict
    sources: list[dict] | None = None
    terms: list[dict] | None = None
    columns: dict = field(default_factory=dict)
    """Of the inventory, by node."""
    dispersion: float = 1
    suppliers: int = 1
    sales: np.ndarray | None = None

    def __post_init__(self):
        products, stores, _ = self.mean.shape
        self.warehouses = sorted({row["source"] for row in self.sources or ()} - {None})
        pairs = [(p, f"s{s}") for p in range(products) for s in range(stores)]
        self.leaves = len(pairs)
        pairs += [(p, name) for name in self.warehouses for p in range(products)]
        rows = [(f"p{p:04}", place, f"v{p % self.suppliers}") for p, place in pairs]
        self.ids = pl.DataFrame(rows, ["item", "store", "vendor"], orient="row")
        self.keys = self.ids["item", "store"]

    def inventory(self, on_hand):
        columns = {name: pl.Series(np.asarray(values)) for name, values in self.columns.items()}
        return self.keys.with_columns(on_hand=np.broadcast_to(on_hand, len(self.keys)).astype(float), **columns)

    def job(self, **stock):
        data = {
            "sales": "sales.csv",
            "keys": ["item", "store"],
            "date": "date",
            "target": "u",
            "attributes": ["vendor"],
        }
        job = {"data": data, "forecast": {"horizon": 1}, "stock": self.stock | stock | {"inventory": self.inventory(0)}}
        job["purchasing"] = {"supplier": "vendor", "terms": pl.DataFrame(self.terms) if self.terms else None}
        if self.sources:
            job["network"] = {"location": "store", "sources": pl.DataFrame(self.sources)}
        return load_job(job)

    def forecast(self, first, periods):
        mean = self.mean.reshape(self.leaves, -1)[:, first : first + periods].astype(np.float32)
        demand = Demand(mean, mean * self.dispersion, np.zeros(self.leaves), np.ones(self.leaves, bool))
        timeline = Timeline("daily", SUNDAY + dt.timedelta(first + 1 - HISTORY), HISTORY, mean.shape[1])
        steady = np.repeat(np.ceil(3 * self.mean.max(axis=2).reshape(-1, 1)), HISTORY, axis=1)
        sales = (steady if self.sales is None else self.sales).astype(np.float32)
        return Panel(timeline, ("item", "store"), self.ids[: self.leaves], sales, np.zeros(self.leaves)), demand

    def night(self, on_hand, open_orders=None, remaining=None, **stock):
        """The tables of the first night, with each one sorted by its keys and dates."""
        job = self.job(**stock)
        panel, demand = self.forecast(0, self.mean.shape[2])
        night = plan_orders(job, panel, demand, self.inventory(on_hand), open_orders, remaining)
        for name, table in vars(night).items():
            if isinstance(table, pl.DataFrame):
                setattr(night, name, table.sort(pl.selectors.by_name("item", "store", "date", require_all=False)))
        return night

    def play(self, on_hand, periods, seed=0):
        """`(nodes, periods + 1)` orders from the first night on, and stock and shortfall at the end of each period."""
        job, random, nodes = self.job(plan_horizon=1), np.random.default_rng(seed), len(self.keys)
        ahead, backorders = periods_needed(job), self.stock.get("shortage") == "backordered"
        on_hand, due = np.broadcast_to(on_hand, nodes).astype(float), np.zeros((nodes, periods + ahead + 1))
        orders, stock, short = np.zeros((3, nodes, periods + 1))
        chain = chain_for(job, self.forecast(0, ahead)[0])
        for now in range(periods + 1):
            row, later = np.nonzero(due[:, now:])
            tables = self.inventory(on_hand), self.keys[row].with_columns(period=later, quantity=due[row, now + later])
            panel, demand = self.forecast(now, ahead)
            chain = replace(chain, timeline=panel.timeline, inventory=tables[0], open_orders=tables[1])
            part = take_steps(
                open_part([draft_lines(chain, panel, demand, *tables)[0]], chain), chain, steps(chain, plan=False)
            )
            found = pl.concat(lines.ids["item", "store"] for lines in part.tiers)
            node = found.join(self.keys.with_row_index(), ["item", "store"], maintain_order="left")["index"].to_numpy()
            orders[node, now] = order = part.gather("order")
            due[node, now + part.gather("problem.schedule.arrival")] += order
            np.subtract.at(on_hand, node[part.source[part.source >= 0]], order[part.source >= 0])
            assert (on_hand[self.leaves :] >= 0).all()
            stock[:, now], mean = np.maximum(on_hand, 0), demand.mean[:, 0]
            level = mean if self.dispersion == 1 else random.gamma(mean / (self.dispersion - 1), self.dispersion - 1)
            on_hand += due[:, now]
            on_hand[: self.leaves] -= random.poisson(level)
            short[:, now] = np.maximum(-on_hand, 0)
            on_hand = on_hand if backorders else np.maximum(on_hand, 0)
        return orders, stock, short


def steady(rates, stores=1, periods=60):
    return np.asarray(rates, float).reshape(-1, 1, 1) * np.ones((1, stores, periods))


def grid(table, column):
    """`(series, dates)` of a sorted plan."""
    return table[column].to_numpy().reshape(-1, table["date"].n_unique()).astype(float)


def assert_balanced(plan):
    demand, receipt, lost, waste, stock = (grid(plan, name) for name in ("demand", "receipt", "lost", "waste", "stock"))
    np.testing.assert_allclose(np.diff(stock), (receipt - demand + lost - waste)[:, 1:], atol=2e-3)
    assert min(receipt.min(), lost.min(), waste.min(), (demand - lost).min(), plan["order"].min()) >= -1e-5


def two_level_costs(cases, copies=4):
    """A store under a warehouse, for each `(rate, lead times, holding costs, penalty)`, with the warehouse's first.

    With backorders both order up to a level, whose exact cost is given as a multiple of Clark and Scarf's optimum.
    """
    rate, lead_times, holding, penalty = (np.repeat(values, copies, axis=0) for values in zip(*cases, strict=True))
    columns = {
        "lead_time": lead_times.T[::-1].ravel(),
        "overage_cost": holding.T[::-1].ravel(),
        "underage_cost": np.tile(penalty, 2),
    }
    shops = Shops(steady(rate, 1, 30), {"shortage": "backordered"}, [{"store": "s0", "source": "dc"}], None, columns)
    store = shops.night(1000).orders["target_level"].to_numpy() + rate * lead_times[:, 1]
    warehouse = shops.night(np.append(store.round(), 0 * store)).warehouse_orders["order"].to_numpy()
    costs = list(map(serial_cost, rate, lead_times, holding, penalty, warehouse, store.round()))
    return np.reshape(costs, (-1, copies)).mean(axis=1) / [serial_optimum(*case) for case in cases]


def top_up_costs(seed, orders=12, lines=10):
    """Of meeting some random minimums: as the night does, and the least possible."""
    random, count = np.random.default_rng(seed), orders * lines
    rate, pack, value = (
        np.exp(random.normal(1, 1, count)),
        random.choice([1.0, 4, 6, 12], count),
        random.uniform(1, 8, count),
    )
    columns = {"pack_size": pack, "unit_cost": value, "unit_price": 3 * value}
    minimum = (rate * value).reshape(lines, orders).sum(axis=0) * random.uniform(4, 8, orders)
    terms = [{"vendor": f"v{place}", "min_value": least} for place, least in enumerate(minimum)]
    on_hand = np.round(rate * random.uniform(2, 12, count)) * (np.arange(count) >= orders)
    found = Shops(steady(rate), {}, None, terms, columns, suppliers=orders).night(on_hand).orders
    added, order = found["brought_forward"].to_numpy(), found["order"].to_numpy()
    wait = (
        np.maximum(found["projected_stock"].to_numpy() + order - added - found["target_level"].to_numpy(), 0) / rate
        + 0.5
    )
    holding = value * 0.25 / 365.25
    ours, best = (holding * added * (wait + added / (2 * rate))).reshape(lines, orders).sum(axis=0), []
    for place in range(orders):
        own = slice(place, None, orders)
        assert order[own] @ value[own] >= minimum[place] * (1 - 1e-7)
        missing = minimum[place] - (order - added)[own] @ value[own]
        best.append(cheapest_top_up(holding[own], wait[own], rate[own], pack[own], value[own], missing))
    return ours, np.array(best)
