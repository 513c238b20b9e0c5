"""Random small jobs with holes in every table. `ingested` also checks that the accounts balance."""

import numpy as np
import polars as pl
import pytest

from engine import InputError
from tests.data.ingest.jobs import assert_same, day, ingested


def odd_job(seed):
    random = np.random.default_rng(seed)
    step, span = random.choice([1, 1, 7, 30]), random.choice([1, 3, 40])
    dates = [day(step * number) for number in range(span)]
    values = {"sku": ["a", "b", "c", "<d>"], "store": ["1", "01"], "units": [0.0, 1, 2.5, -3, 900], "price": [0.0, 2]}
    values |= {"promo": [0, 1], "event": ["x", "y"], "there": [0, 0.5, 1], "kind": ["tea"], "on_hand": [0, -1]}
    values |= {"quantity": [1, 2], "date": dates, "listed": dates[:2], "delisted": dates[-1:], "closed_to": dates}

    def drawn(columns, most, unique=0):
        rows, frame = random.integers(most + 1), {}
        for name in columns.split():
            holes = 0 if name == "date" else random.choice([0, 0, 0.2, 1], p=[0.4, 0.35, 0.2, 0.05])
            column = pl.Series(values[name], strict=False).gather(random.integers(len(values[name]), size=rows))
            frame[name] = column.scatter(np.flatnonzero(random.random(rows) < holes), None)
        return pl.DataFrame(frame).unique(columns.split()[:unique] or None, keep="first", maintain_order=True)

    def maybe(value):
        return value if random.random() < 0.5 else None

    promotions = drawn("sku date promo", 9, 2).vstack(pl.DataFrame({"sku": "a", "date": day(2000), "promo": 1}))
    tables = [drawn("sku kind", 3), promotions, drawn("date event", 3, 1), drawn("sku store date price", 9, 3)]
    stock = {"inventory": maybe(drawn("sku store on_hand", 4, 2)), "open_orders": drawn("sku store date quantity", 3)}
    return drawn("sku store date units price there", 150), {
        "tables": tables,
        "attributes": ["kind"],
        "drivers": ["promo", "event"],
        "price": "price",
        "in_stock": "there",
        "stock": stock,
        "lifecycle": maybe(drawn("sku store listed delisted closed_to", 3)),
        "frequency": maybe(str(random.choice(["daily", "weekly", "monthly"]))),
        "missing_rows": str(random.choice(["zero", "unknown"])),
        "as_of": maybe(int(random.integers(step * span + 9))),
    }


@pytest.mark.parametrize("seed", range(20))
def test_an_odd_job_is_refused_plainly_or_gives_one_sound_panel_in_any_order_and_sharding(seed):
    sales, settings = odd_job(seed)
    try:
        whole = ingested(sales, **settings)
    except InputError as error:
        assert "data.sales" in str(error) or "data.lifecycle" in str(error)
        return
    sharded = ingested(sales.reverse(), run={"shard_size": 2}, **settings)
    assert_same(whole.panel, sharded.panel)
    assert whole.dataset.findings == sharded.dataset.findings
    panel = whole.panel
    assert not (panel.sales < 0).any() and not (panel.price <= 0).any()
    assert np.isnan(panel.sales[~panel.on_sale()[:, : panel.timeline.history]]).all()
