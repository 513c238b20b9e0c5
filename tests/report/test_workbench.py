"""The real server, in a real browser."""

import re
import subprocess
import sys
from contextlib import contextmanager

import polars as pl
import pytest
from playwright.sync_api import expect

import engine
from engine.report.planning.amendments import Amendment, amend
from engine.report.workbench.app import make_app
from engine.report.workbench.guard import TOKEN_HEADER, Guard
from engine.report.workbench.nights import Nights
from tests.report import chain
from tests.report.chain import MILK, ODD, day

PATIENCE = 120_000
expect.set_options(timeout=PATIENCE)


@contextmanager
def serving(out, port=0):
    """Yields the process and the link that it printed."""
    command = [sys.executable, "-m", "engine", "serve", out, "--port", str(port)]
    with subprocess.Popen(command, stdout=subprocess.PIPE, text=True) as server:
        try:
            yield server, server.stdout.readline().split()[-1]
        finally:
            server.terminate()


@pytest.fixture
def page(browser):
    """Fails the test on any error in the page's scripts, and on any request to another host."""
    faults = []
    with browser.new_context(viewport={"width": 1400, "height": 800}) as context:
        page = context.new_page()
        page.set_default_timeout(PATIENCE)
        page.on("pageerror", lambda error: faults.append(error))
        page.on("request", lambda request: "//127.0.0.1:" in request.url or faults.append(request.url))
        yield page
    assert faults == []


def press(page, label):
    page.get_by_role("button", name=label, exact=True).first.click()


def fill(page, **fields):
    for label, value in fields.items():
        page.locator("dialog").get_by_label(re.compile(f"^{label}")).fill(value)


def save(page, why):
    fill(page, Why=why)
    press(page, "Save")
    expect(page.locator("dialog")).to_be_hidden()


def test_a_planners_day_survives_a_kill_and_a_restart_and_reaches_the_export_and_the_next_night(page, out, night):
    order = page.locator(".ag-row [col-id=order]")
    with serving(out) as (server, link):
        page.goto(link.replace("/?", "/orders?"))
        expect(page.locator(".ag-row a", has_text=ODD).first).to_be_visible()
        assert "token" not in page.url
        page.get_by_placeholder("Search").fill("whole north")
        expect(page.locator(".totals")).to_contain_text("1 line ")
        order.click()
        press(page, "Amend")
        fill(page, Units="600")
        expect(page.locator("#effect tr", has_text="Cost")).to_contain_text("900")

        night.log.add(amend(night, [Amendment(MILK, 0, "amend", 12)]).entries, "Bob", ODD)
        fill(page, Why="A school fair")
        press(page, "Save")
        expect(page.locator("#refusal")).to_contain_text(ODD)
        assert night.log.count() == 1
        save(page, "A school fair")
        expect(order).to_have_text("600")
        with page.expect_download() as download:
            page.get_by_role("link", name="CSV").click()
        assert pl.read_csv(download.value.path()).select("name", "order").rows() == [("Whole milk", 600)]
        searched = page.url

        page.get_by_role("link", name="Exceptions").click()
        page.get_by_role("link", name="Held back").click()
        expect(page.locator(".totals")).to_contain_text("1 exception ")
        page.get_by_text("the inventory table does not have it").click()
        press(page, "Mark done")
        save(page, "Counted")
        expect(page.locator(".totals")).to_have_text("This list is empty.")
        page.get_by_role("link", name="Changes").click()
        page.get_by_text("Counted").click()
        press(page, "Undo")
        save(page, "Miscounted")
        expect(page.get_by_text("Undone: Done")).to_be_visible()
        page.goto(searched)

        page.get_by_role("link", name="milk", exact=True).click()
        press(page, "Override forecast")
        fill(page, To=str(day(14)), Amount="50")
        expect(page.locator("#effect")).to_contain_text("Forecast on these dates")
        save(page, "A heatwave")
        server.kill()

    with serving(out, re.search(r":(\d+)", link)[1]) as (_, link):
        page.goto(f"{searched}&{link.partition('?')[2]}")
        expect(order).to_have_text("600")
        engine.export(out, out / "orders.csv")
        assert pl.read_csv(out / "orders.csv").filter(**MILK)["order"].item() == 600

        # Yesterday's sales are in grams, so the night is held.
        grams = pl.col("units") * pl.when(pl.col("date") == chain.NEXT).then(1000).otherwise(1)
        with pytest.raises(engine.HeldError):
            engine.run(chain.job(chain.sales().with_columns(grams)), out)
        page.get_by_role("link", name="Changes").click()
        press(page, "Release the night")
        save(page, "It is right")
        milk = engine.open_run(out).forecast.filter(**MILK).collect()
        assert (milk["mean"] / milk["statistical"]).to_list() == pytest.approx([1.5] * 7 + [1] * 7)

        page.go_back()
        expect(page.locator("#news")).to_contain_text("not the latest run")
        expect(order).to_have_text("600")
        assert page.evaluate("window.ran") is None
    reasons = [entry.why for entry in night.log.entries()]
    assert reasons == [ODD, "A school fair", "Counted", "Miscounted", "A heatwave", "It is right"]


def saving(client, night, **headers):
    """The request that the dialog's Save sends, to hold the milk."""
    draft = {"action": "hold", "run": night.name, "target": {"rows": [{"_line": MILK, "_version": 0}]}}
    given = [("draft", "data", draft), ("who", "value", "Ann"), ("why", "value", "Because")]
    request = {
        "output": "saved.data",
        "outputs": {"id": "saved", "property": "data"},
        "inputs": [{"id": "save", "property": "n_clicks", "value": 1}, {"id": "why", "property": "n_submit"}],
        "state": [*(dict(zip(("id", "property", "value"), state, strict=True)) for state in given), [], []],
    }
    return client.post("/_dash-update-component", json=request, headers=headers)


def test_only_its_own_host_is_answered_and_only_its_token_changes_anything(out, night):
    client = make_app(Nights(out, engine.release), Guard("right")).server.test_client()
    assert client.get("/download/orders.csv", headers={"Host": "other.test"}).status_code == 400
    assert client.get("/download/orders.csv").text.startswith("sku,store,name,order")
    assert "no longer kept" in client.get("/download/orders.csv?run=../..").text
    assert "cannot be read" in client.get('/download/orders.csv?filter={"order":1}').text
    client.get("/?token=wrong")
    assert "may only look" in saving(client, night).text
    client.get("/?token=right")
    assert saving(client, night, **{"Sec-Fetch-Site": "same-site"}).status_code == 403
    assert night.log.count() == 0
    saving(client, night)
    assert [entry.who for entry in night.log.entries()] == ["Ann"]


def test_behind_a_proxy_even_looking_needs_the_token_and_the_proxy_names_the_planner(out, night):
    guard = Guard("right", names=("planning.test",), user_header="X-User")
    client = make_app(Nights(out, engine.release), guard).server.test_client()
    for headers in ({"X-User": "Cy"}, {TOKEN_HEADER: "right"}):
        assert client.get("/download/orders.csv", headers={"Host": "planning.test", **headers}).status_code == 403
    saving(client, night, **{"Host": "planning.test", TOKEN_HEADER: "right", "X-User": "Cy"})
    assert [entry.who for entry in night.log.entries()] == ["Cy"]
