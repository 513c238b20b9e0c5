"""A month of real nightly runs, with and without a change in demand."""

import shutil

import pytest

from tests.evaluation.monitoring.nights import CATEGORY, DAYS, chain, date, new_alerts, rates, sell

FIRST, SHIFT = DAYS - 31, DAYS - 16
SEED = 0
SETTINGS = {"run__keep": 3, "run__reuse_models_days": 7, "run__gate": False}


@pytest.fixture(scope="module")
def before_the_shift(tmp_path_factory):
    out = tmp_path_factory.mktemp("month")
    return out, new_alerts(chain(sell(rates(SEED), SEED), **SETTINGS), out, range(FIRST, SHIFT))


def carry_on(before, out, factor, last):
    units, shifted = sell(rates(SEED), SEED), rates(SEED)
    shifted[CATEGORY == "c1"] *= factor
    units[:, SHIFT:] = sell(shifted, SEED)[:, SHIFT:]
    shutil.copytree(before[0], out, symlinks=True, dirs_exist_ok=True)
    return new_alerts(chain(units, **SETTINGS), out, range(SHIFT, last))


def test_an_unchanged_month_raises_at_most_one_false_alarm(before_the_shift, tmp_path):
    assert len(before_the_shift[1] + carry_on(before_the_shift, tmp_path, 1, DAYS)) <= 1


def test_a_shift_of_30_percent_in_one_category_is_flagged_within_a_week(before_the_shift, tmp_path):
    alerts = carry_on(before_the_shift, tmp_path, 1.3, SHIFT + 7)
    found = [alert for alert in alerts if alert["node"] == {"category": "c1"}]
    assert [alert["kind"] for alert in found] == ["break"]
    assert str(date(SHIFT)) <= found[0]["since"] < str(date(SHIFT + 7))
    assert len(alerts) <= 2
