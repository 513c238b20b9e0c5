"""The pages in a real browser, with no network."""

import numpy as np
import pytest
from playwright.sync_api import expect

from engine.pipeline import nightly as pipeline
from engine.report.explain import explain
from engine.report.plot import plot
from engine.report.words import about
from tests.panels import job_of, long_table
from tests.report.pages import MARKUP


@pytest.fixture
def page(browser):
    """Fails the test on any console error, and on any request that is not for the file itself."""
    faults = []
    with browser.new_context(offline=True) as context:
        page = context.new_page()
        page.set_default_timeout(120_000)
        page.on("console", lambda message: message.type == "error" and faults.append(message.text))
        page.on("pageerror", lambda error: faults.append(error))
        page.on("request", lambda request: request.is_navigation_request() or faults.append(request.url))
        yield page
    assert faults == []


def drawn_forecast(page):
    return sum(page.evaluate("document.getElementById('fan').data[1].y"))


def test_a_planner_drills_from_the_total_to_a_series_and_back(page, shop):
    page.goto((shop.folder / "report.html").as_uri())
    assert page.inner_text("#name") == "Total"
    page.click("#children a:has-text('a1')")
    expect(page.locator("#name")).to_have_text("a1")
    assert page.locator("#children a span:first-child").all_inner_texts() == ["p0010", "p0007", "p0004", "p0001"]
    page.click("#children a:has-text('p0007')")
    expect(page.locator("#name")).to_have_text("p0007")
    leaf = explain(shop, {"sku": "p0007"})
    assert drawn_forecast(page) == pytest.approx(leaf.forecast, rel=1e-3)
    assert page.locator("#steps .bartext").all_text_contents()[-2:] == ["0", about(leaf.forecast)]
    assert page.locator("#scenarios tr:last-child td").nth(2).inner_text() == about(leaf.forecast)
    page.click("#trail a:has-text('Total')")
    expect(page.locator("#name")).to_have_text("Total")
    assert drawn_forecast(page) == pytest.approx(explain(shop, {}).forecast, rel=1e-3)

    page.fill("#search", "0002")
    assert page.locator("#children a").count() == 1
    page.click(".choices button:has-text('Held back')")
    page.click(".pane:not([hidden]) .link")
    expect(page.locator("#command")).to_have_text("shelfcast explain DIR sku=p0011")
    assert "the inventory table does not have it" in page.inner_text("#causes")
    assert page.evaluate("document.getElementById('order-steps').data[0].y")[-2:] == ["Held back", "Order"]
    page.reload()
    expect(page.locator("#name")).to_have_text("p0011")
    page.go_back()
    expect(page.locator("#name")).to_have_text("Total")


def test_a_phone_needs_no_sideways_scrolling(page, shop):
    page.set_viewport_size({"width": 375, "height": 700})
    page.goto((shop.folder / "report.html").as_uri())
    assert page.evaluate("document.documentElement.scrollWidth") <= 375


@pytest.mark.parametrize(("levels", "first"), [([], "p0000"), ([[]], "Total")])
def test_one_series_opens_with_or_without_a_total(page, levels, first, tmp_path):
    job = job_of(long_table(np.full((1, 30), 4)), 1, hierarchy__levels=levels, forecast__models=["smoothed"])
    page.goto((pipeline.run(job, tmp_path).folder / "report.html").as_uri())
    assert page.inner_text("#name") == first
    assert drawn_forecast(page) == pytest.approx(4, rel=0.05)


def test_markup_and_formulas_stay_text(page, marked_up, tmp_path):
    page.goto((marked_up.folder / "report.html").as_uri())
    assert page.locator("#level option").all_text_contents() == ["By <i>group", "By sku"]
    for place in ("#children a span:first-child", "article:first-child .link"):
        assert sorted(page.locator(place).all_text_contents()) == sorted(MARKUP)
    assert page.locator(".alert").all_text_contents() == [f"warning {text}" for text in MARKUP]
    assert set(MARKUP) <= set(page.locator(".notes li").all_text_contents())
    page.locator("#children a", has_text=MARKUP[1]).click()
    expect(page.locator("#name")).to_have_text(MARKUP[1])
    assert page.inner_text("#command") == f"shelfcast explain DIR '<i>group={MARKUP[1]}'"
    assert page.locator("img").count() == 0
    assert page.evaluate("window.ran") is None

    explain(marked_up, {"sku": MARKUP[0]}).save(tmp_path / "why.html")
    page.goto((tmp_path / "why.html").as_uri())
    assert page.inner_text("h1") == f"sku={MARKUP[0]}"
    assert page.locator(".js-plotly-plot").count() == 3
    for text in MARKUP:
        layout = plot(marked_up, {"sku": text}).layout.to_plotly_json()
        page.evaluate("layout => { Plotly.newPlot(document.querySelector('.chart'), [], layout) }", layout)
        assert page.text_content(".gtitle") == f"sku={text}"
