"""The workbench on a large run: start-up, memory, each kind of request, and ten planners saving at once.

    python -m benchmarks.workbench FOLDER [--size 10000x100] [--days 730]

The run is made once, with cheap models, ten warehouses, 500 suppliers and a 28-day plan. Requests are those that the
page sends to the real server, so the times leave out only the browser's drawing.
"""

import argparse
import json
import os
import subprocess
import sys
import time
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from http.cookiejar import CookieJar
from pathlib import Path
from typing import Any
from urllib.request import HTTPCookieProcessor, ProxyHandler, Request, build_opener

import polars as pl
import psutil

import engine
from benchmarks.tables import show
from engine.report.planning.folder import DECISIONS, open_log
from engine.report.workbench.address import Address
from engine.runtime.files import as_path
from engine.synthetic import add_network, write_retailer

PLANNERS, EDITS = 10, 3


def large_run(folder: Path, products: int, stores: int, days: int) -> Path:
    out = folder / f"workbench-{products}x{stores}x{days}"
    if not (out / "latest").exists():
        job = write_retailer(out / "data", products, stores, days, bare=True)
        engine.run(add_network(job.parent, 10, 500), out, settings={"forecast.models": ["smoothed"]})
    (out / DECISIONS).unlink(missing_ok=True)
    return out


class Client:
    def __init__(self, link: str, run: str) -> None:
        self._opener = build_opener(ProxyHandler({}), HTTPCookieProcessor(CookieJar()))
        self._root, self._run = link.partition("?")[0], run
        self._opener.open(link).read()

    def page(self, page: str, node: dict[str, str]) -> Any:
        query = Address(page, self._run, node).query
        inputs = [
            ("location", "pathname", page),
            ("location", "search", query),
            ("saved", "data", None),
            ("narrow", "data", False),
        ]
        outputs = [("page", "children"), ("menu", "children"), ("run", "data"), ("address", "data")]
        found = self._call(outputs, inputs, [("run", "data", None)])
        assert found["run"]["data"], found["page"]
        return found

    def rows(self, page: str, view: str = "", first: int = 0, **models: Any) -> list[dict]:
        request, grid = {"startRow": first, "endRow": first + 100, **models}, {"grid": 0}
        outputs = [(grid, "getRowsResponse"), (grid | {"part": "totals"}, "children")]
        address = [page, Address(page, self._run, options={"view": view}).query]
        found = self._call(outputs, [(grid, "getRowsRequest", request)], [("address", "data", address)])
        rows = found['{"grid":0}']["getRowsResponse"]["rowData"]
        assert rows, found
        return rows

    def plan(self, node: dict[str, str]) -> Any:
        address, card = ["forecast", Address("forecast", self._run, node).query], {"plan": 0}
        return self._call([(card, "children")], [(card, "id", card)], [("address", "data", address)])

    def amend(self, row: dict, order: int, who: str) -> bool:
        """False on a conflict."""
        draft = {"action": "amend", "run": self._run, "target": {"rows": [row]}}
        state = [("draft", "data", draft), ("who", "value", who), ("why", "value", "A test")]
        fields = [[({"field": "order"}, "value", order)], []]
        return "saved" in self._call(
            [("saved", "data")], [("save", "n_clicks", 1), ("why", "n_submit", 0)], [*state, *fields]
        )

    def _call(self, outputs: list[tuple], inputs: list[tuple], state: list) -> dict:
        def given(part: Any) -> Any:
            return (
                list(map(given, part))
                if isinstance(part, list)
                else dict(zip(("id", "property", "value"), part, strict=False))
            )

        def name(identity: Any) -> str:
            return (
                identity
                if isinstance(identity, str)
                else json.dumps(identity, separators=(",", ":")).replace("0", '["MATCH"]')
            )

        names = [f"{name(identity)}.{attribute}" for identity, attribute in outputs]
        body = {
            "output": f"..{'...'.join(names)}.." if names[1:] else names[0],
            "inputs": given(inputs),
            "state": given(state),
        }
        body["outputs"] = given(outputs if names[1:] else outputs[0])
        request = Request(
            f"{self._root}_dash-update-component", json.dumps(body).encode(), {"Content-Type": "application/json"}
        )
        return json.load(self._opener.open(request))["response"]


def requests(client: Client, series: int) -> dict[str, Callable[[], Any]]:
    row = client.rows("orders")[50]
    leaf, supplier = row["_line"], row["id2"]

    def listed(page: str, view: str = "", **models: Any) -> Callable[[], Any]:
        return lambda: client.rows(page, view, **models)

    def search(words: str) -> dict:
        return {"filterModel": {"search": {"filter": words}}}

    return {
        "Today": lambda: client.page("", {}),
        "Open the orders": lambda: (client.page("orders", {}), client.rows("orders")),
        "Filter all lines by an attribute and a figure": listed(
            "orders",
            "All lines",
            filterModel={"id2": {"type": "equals", "filter": supplier}, "order": {"type": "greaterThan", "filter": 0}},
        ),
        "Sort all lines by a figure": listed("orders", "All lines", sortModel=[{"colId": "on_hand", "sort": "desc"}]),
        "Sort all lines by product": listed("orders", "All lines", sortModel=[{"colId": "id0", "sort": "asc"}]),
        "Scroll to the middle of all lines": listed("orders", "All lines", first=series // 2),
        "Search all lines": listed("orders", "All lines", **search(" ".join(leaf.values()))),
        "Open the purchase orders": lambda: (client.page("purchase_orders", {}), client.rows("purchase_orders")),
        "Open the exceptions": lambda: (client.page("exceptions", {}), client.rows("exceptions")),
        "Find a product": listed("find", **search(leaf["sku"])),
        "Open a series": lambda: client.page("forecast", leaf),
        "Open a product": lambda: client.page("forecast", {"sku": leaf["sku"]}),
        "Open a store": lambda: client.page("forecast", {"store": leaf["store"]}),
        "Open the total": lambda: client.page("forecast", {}),
        "Open a supplier, which is no level of the job": lambda: client.page("forecast", {"supplier": supplier}),
        "The stock plan of a series, after its page": lambda: client.plan(leaf),
        "The stock plan of a store, after its page": lambda: client.plan({"store": leaf["store"]}),
        "Save an amendment, and refresh the list": lambda: (
            client.amend(client.rows("orders")[60], 6, "Ann"),
            client.rows("orders"),
        ),
    }


def edit_together(link: str, run: str) -> tuple[int, int]:
    """Each planner adds one unit to the same line, again and again. The units added, and the conflicts met."""

    def planner(number: int) -> int:
        client, conflicts, saved = Client(link, run), 0, 0
        while saved < EDITS:
            row = client.rows("warehouse_orders")[0]
            is_saved = client.amend(row, row["_order"] + 1, f"Planner {number}")
            saved, conflicts = saved + is_saved, conflicts + (not is_saved)
        return conflicts

    before = Client(link, run).rows("warehouse_orders")[0]["_order"]
    with ThreadPoolExecutor(PLANNERS) as planners:
        conflicts = sum(planners.map(planner, range(PLANNERS)))
    return round(Client(link, run).rows("warehouse_orders")[0]["_order"] - before), conflicts


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("folder", type=Path)
    parser.add_argument("--size", default="10000x100", metavar="PRODUCTSxSTORES")
    parser.add_argument("--days", type=int, default=730)
    given = parser.parse_args()
    out = large_run(given.folder, *map(int, given.size.split("x")), given.days)
    os.environ.pop("_RJEM_MALLOC_CONF", None)  # Polars set it in this process, and the server must choose its own.
    manifest, began = engine.open_run(out).manifest, time.perf_counter()
    with subprocess.Popen(
        [sys.executable, "-m", "engine", "serve", out, "--port", "0"], stdout=subprocess.PIPE, text=True
    ) as server:
        try:
            link, process = server.stdout.readline().split()[-1], psutil.Process(server.pid)
            client = Client(link, manifest["run"])
            rows = [
                (
                    "Start, until it answers",
                    time.perf_counter() - began,
                    sum(process.cpu_times()[:2]),
                    peak_gib(process),
                )
            ]
            while process.cpu_percent(1) > 2:  # It prepares the lists while a browser would be starting.
                pass
            rows.append(
                (
                    "Start, until every list is ready",
                    time.perf_counter() - began - 1,
                    sum(process.cpu_times()[:2]),
                    peak_gib(process),
                )
            )
            for name, request in requests(client, manifest["series"]).items():
                began, used = time.perf_counter(), sum(process.cpu_times()[:2])
                request()
                rows.append((name, time.perf_counter() - began, sum(process.cpu_times()[:2]) - used, peak_gib(process)))
                print(*rows[-1], file=sys.stderr, flush=True)
            added, conflicts = edit_together(link, manifest["run"])
            peak = peak_gib(process)
        finally:
            server.terminate()
    table = pl.DataFrame(rows, ["Request", "Seconds", "CPU seconds", "Peak GiB so far"], orient="row")
    show(
        f"{manifest['series']:,} series of {given.days} days, each request once",
        table.with_columns(pl.col(pl.Float64).round(2)),
    )
    logged = open_log(as_path(out), None).count() - 1
    print(
        f"{PLANNERS} planners each added one unit to the same line {EDITS} times, all at once. The order rose by "
        f"{added}, the log has {logged} entries, and {conflicts:,} saves were refused as conflicts and made again. "
        f"The peak was then {peak:.2f} GiB."
    )


def peak_gib(process: psutil.Process) -> float:
    """Linux's high-water mark of resident memory."""
    return int(Path(f"/proc/{process.pid}/status").read_text().partition("VmHWM:")[2].split()[0]) / 2**20


if __name__ == "__main__":
    main()
