import numpy as np
import pytest

from tests.evaluation.monitoring.nights import date
from tests.evaluation.monitoring.runs import CATEGORY, DAYS, RATE, SERIES, Folder, poisson

LATER = np.arange(DAYS) >= 60


def kinds(news):
    return [(alert.kind, alert.node) for _, alert in news]


@pytest.mark.parametrize(
    ("rows", "factor", "node"),
    [
        (CATEGORY == 2, 1.8, {"category": "c2"}),
        (CATEGORY >= 0, 0.6, {}),
        (np.arange(SERIES) == 7, 0, {"sku": "p7"}),
    ],
)
def test_a_break_is_one_alert_at_the_node_where_it_happened(tmp_path, rows, factor, node):
    out = Folder(tmp_path)
    news = out.news(range(55, 68), poisson(np.where(rows[:, None] & LATER, factor, 1)))
    assert kinds(news) == [("break", node)]
    (standing,) = out.file["alerts"]
    assert (standing["since"], standing["new"], standing["severity"]) == (str(news[0][0]), False, "critical")
    assert standing["size"] == pytest.approx(factor - 1, abs=0.06)


def test_two_categories_that_break_are_two_alerts(tmp_path):
    factors = np.array([1, 1.4, 1, 0.6])[CATEGORY, None]
    news = Folder(tmp_path).news(range(58, 65), poisson(np.where(LATER, factors, 1)))
    assert sorted(alert.node["category"] for _, alert in news) == ["c1", "c3"]


def test_one_wild_day_is_not_a_break(tmp_path):
    assert Folder(tmp_path).news(range(55, 66), poisson(np.where(np.arange(DAYS) == 60, 3, 1))) == []


def test_a_small_gap_that_lasts_is_a_bias(tmp_path):
    news = Folder(tmp_path).news(range(30, 62, 4), poisson(np.where(CATEGORY == 1, 1.12, 1)[:, None]))
    assert ("bias", {"category": "c1"}) in kinds(news)
    assert "break" not in dict(kinds(news))


def test_error_that_grows_with_no_bias_is_flagged_once(tmp_path):
    swings = np.where(LATER, 1 + 0.5 * (-1) ** np.add.outer(np.arange(SERIES) // 4, np.arange(DAYS)), 1)
    news = Folder(tmp_path).news(range(30, 80, 4), poisson(swings))
    assert [day > date(60) for day, alert in news if alert.kind == "error"] == [True]


@pytest.mark.parametrize("variance", [RATE / 4, RATE * 6])
def test_intervals_of_the_wrong_width_are_flagged(tmp_path, variance):
    news = Folder(tmp_path).news(range(30, 54, 4), poisson(), variance=variance)
    assert [np.sign(alert.size) for _, alert in news if alert.kind == "coverage"] == [np.sign(variance - RATE)]


@pytest.mark.parametrize(("mean", "statistical"), [(RATE * 1.1, RATE), (RATE, RATE * 1.1)])
def test_overrides_are_scored_against_the_statistical_forecast(tmp_path, mean, statistical):
    out = Folder(tmp_path)
    news = out.news([50, 55, 60], poisson(), mean=mean, statistical=statistical)
    total = out.scores.filter(level="total")
    harmed = total["overridden_error"].sum() > total["statistical_error"].sum()
    assert harmed == (("overrides", {}) in kinds(news)) == (mean > RATE)
