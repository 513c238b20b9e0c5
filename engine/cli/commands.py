"""The commands. Each parses its arguments, calls a verb of `engine.api` and prints the result."""

import os
import shlex
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Annotated, Any

import typer

import engine
from engine.cli import terminal
from engine.cli.heap import share_one_heap

app = typer.Typer(
    help="Coherent demand forecasts, honest quantiles and orders.",
    no_args_is_help=True,
    add_completion=False,
    rich_markup_mode=None,
    pretty_exceptions_enable=False,
)

Job = Annotated[str, typer.Argument(metavar="JOB", help="A job file (.toml), or a sales file, folder or glob.")]
Run = Annotated[str, typer.Argument(metavar="DIR", help="The folder that `run --out` wrote.")]
Node = Annotated[list[str] | None, typer.Argument(metavar="KEY=VALUE...", help="The node. None is the total.")]
Out = Annotated[str, typer.Option(metavar="DIR", help="The folder for results.")]
AsOf = Annotated[str | None, typer.Option(metavar="DATE", help="The last date whose sales count, or yesterday.")]
Horizon = Annotated[int | None, typer.Option(metavar="N", help="Periods to forecast. Needed with no job file.")]
Work = Annotated[str | None, typer.Option(metavar="DIR", help="Keep the runs here. A cluster needs a shared folder.")]
_TABLES = "orders, warehouse_orders, purchase_orders, plan, warehouse_plan, or purchases by supplier and week."
Sets = Annotated[list[str] | None, typer.Option("--set", metavar="SECTION.KEY=VALUE", help="Change a setting.")]


def _show_version(wanted: bool) -> None:
    if wanted:
        print(f"shelfcast {engine.__version__}")
        raise typer.Exit


@app.callback()
def _options(
    version: Annotated[
        bool, typer.Option("--version", callback=_show_version, is_eager=True, help="Show the version and exit.")
    ] = False,
) -> None:
    pass


@app.command()
def demo(out: Out = "shelfcast-demo") -> None:
    """Make up a retailer and run the whole job on it."""
    with terminal.progress() as progress:
        result = engine.demo(out, progress=progress)
    terminal.summarise(result, out)
    print(f"To open the planners' workbench: shelfcast serve {shlex.quote(out)}")


@app.command()
def run(
    job: Job,
    out: Out = "out",
    as_of: AsOf = None,
    horizon: Horizon = None,
    sets: Sets = None,
    fail_on_alert: Annotated[
        bool, typer.Option("--fail-on-alert", help="Publish, then exit 1 on a new alert.")
    ] = False,
) -> None:
    """Forecast, reconcile and order: the nightly job."""
    share_one_heap()
    with terminal.progress() as progress:
        result = engine.run(job, out, as_of=as_of, horizon=horizon, settings=_settings(sets), progress=progress)
    terminal.summarise(result, out)
    raise typer.Exit(1 if fail_on_alert and result.manifest["new_alerts"] else 0)


@app.command()
def release(run: Run) -> None:
    """Publish the night that was held, once its input is known to be right."""
    result = engine.release(run)
    print(f"Published the night of {result.manifest['origin']}, which was held because:")
    print(*(f"- {reason['message']}" for reason in result.manifest["released"]["reasons"]), sep="\n")


@app.command()
def init(
    sales: Annotated[str, typer.Argument(metavar="SALES", help="A sales file, folder or glob.")],
    out: Annotated[str, typer.Option(metavar="FILE", help="The job file to write.")] = "job.toml",
    sets: Sets = None,
) -> None:
    """Write a commented job file to start from."""
    print(f"Wrote {engine.init(sales, out, settings=_settings(sets))}. Read it, then: shelfcast check {out}")


@app.command()
def check(job: Job, as_of: AsOf = None, horizon: Horizon = None, sets: Sets = None) -> None:
    """Validate a job and describe its data, without forecasting."""
    print(*engine.check(job, as_of=as_of, horizon=horizon, settings=_settings(sets)).lines(), sep="\n")


@app.command()
def backtest(
    job: Job,
    out: Out = "backtest",
    as_of: Annotated[str | None, typer.Option(metavar="DATE", help="The last date to score.")] = None,
    horizon: Horizon = None,
    folds: Annotated[int | None, typer.Option(metavar="N", help="Origins. By default 4.")] = None,
    step: Annotated[int | None, typer.Option(metavar="N", help="Periods between origins.")] = None,
    window: Annotated[int | None, typer.Option(metavar="N", help="Slide a history of this many periods.")] = None,
    models: Annotated[list[str] | None, typer.Option("--model", metavar="NAME", help="Also score this model.")] = None,
    compare: Annotated[
        list[str] | None, typer.Option(metavar="SECTION.KEY=VALUE", help="Also score the job with this setting.")
    ] = None,
    current: Annotated[
        str | None, typer.Option(metavar="TABLE", help="Also score the current system's forecasts.")
    ] = None,
    sets: Sets = None,
    work: Work = None,
) -> None:
    """Measure accuracy walking forward, by level, horizon and model."""
    from engine.evaluation.backtest_result import HEADLINES
    from engine.report import write_backtest

    _refuse_a_file(out)
    with terminal.progress() as progress:
        result = engine.backtest(
            job,
            as_of=as_of,
            horizon=horizon,
            folds=folds,
            step=step,
            window=window,
            models=models,
            compare={setting: _settings([setting]) for setting in compare or []},
            current=current,
            folder=work,
            settings=_settings(sets),
            progress=progress,
        )
    with _writing(out):
        result.save(out)
        write_backtest(result, f"{out}/backtest.html")
    terminal.show(result.by_level.filter(model="forecast")[["level", *HEADLINES]], ["", "Mean over the levels:"])
    notes = ["", *result.verdicts(), *result.notes]
    terminal.show(result.summary[["model", *HEADLINES]], [*notes, f"Every cut is in {out}/backtest.html."])


@app.command()
def explain(
    run: Run,
    node: Node = None,
    chart: Annotated[str | None, typer.Option(metavar="FILE.html", help="Also save the charts.")] = None,
) -> None:
    """Show why this forecast and this order."""
    explanation = engine.explain(run, _node(node))
    print(explanation)
    if chart:
        with _writing(chart):
            explanation.save(chart)


@app.command()
def replay(
    job: Job,
    out: Out = "replay",
    as_of: Annotated[str | None, typer.Option(metavar="DATE", help="When the first order is placed.")] = None,
    rounds: Annotated[int, typer.Option(metavar="N", help="Orders to place.")] = 8,
    actual_orders: Annotated[str | None, typer.Option(metavar="TABLE", help="Also play these past orders.")] = None,
    sets: Sets = None,
    work: Work = None,
) -> None:
    """Cost the ordering policy on history, against simple rules."""
    from engine.report.replay import costs_that_add_up, write_replay

    _refuse_a_file(out)
    with terminal.progress() as progress:
        result = engine.replay(
            job,
            as_of=as_of,
            rounds=rounds,
            actual_orders=actual_orders,
            folder=work,
            settings=_settings(sets),
            progress=progress,
        )
    with _writing(out):
        write_replay(result, f"{out}/replay.html")
    terminal.show(
        costs_that_add_up(result.summary).drop("demand", "wasted_units", "saving_share"),
        ["", "At Shelfcast's fill rate:"],
    )
    terminal.show(result.at_equal_service, ["", result.headline, *result.notes, f"More is in {out}/replay.html."])


@app.command()
def what_if(
    run: Run,
    plan: Annotated[str, typer.Argument(metavar="PLAN", help="A table of other prices or promotions.")],
    out: Annotated[str | None, typer.Option(metavar="DIR", help="A folder for the detail.")] = None,
) -> None:
    """Try another price or promotion plan on a finished run."""
    with _writing(out):
        result = engine.what_if(run, plan, out)
    terminal.show(result.totals, [*terminal.counted(result.counts), *result.notes])


@app.command()
def export(
    run: Run,
    node: Annotated[list[str] | None, typer.Argument(metavar="KEY=VALUE...", help="Only this node's lines.")] = None,
    out: Annotated[str, typer.Option(metavar="FILE", help="The CSV file or .xlsx workbook to write.")] = "orders.csv",
    table: Annotated[str, typer.Option(metavar="NAME", help=_TABLES)] = "orders",
    everything: Annotated[bool, typer.Option("--everything", help="Also the lines that order nothing.")] = False,
    exact: Annotated[bool, typer.Option("--exact", help="Do not mark ids that a spreadsheet would run.")] = False,
) -> None:
    """Write the orders, with the planners' amendments, as CSV or a workbook."""
    from engine.runtime.files import as_path
    from engine.runtime.history import waiting

    result = engine.open_run(run)
    with _writing(out):
        marked = engine.export(result, out, table=table, node=_node(node), everything=everything, exact=exact)
    print(f"Wrote {out}, for the night of {result.manifest['origin']}.")
    if marked:
        print(f"{marked:,} lines have an id marked with ' so that it stays text.")
    if held := waiting(as_path(run)):
        print(
            f"A newer run, for the night of {engine.open_run(held).manifest['origin']}, is held and was not exported."
        )


@app.command()
def amend(
    run: Run,
    workbook: Annotated[str, typer.Argument(metavar="FILE.xlsx", help="An exported workbook with other orders.")],
    why: Annotated[str, typer.Option(metavar="TEXT", help="For the lines that give no reason of their own.")] = "",
    who: Annotated[str | None, typer.Option(metavar="NAME", help="By default, your login name.")] = None,
) -> None:
    """Load the amendments that were typed into a workbook."""
    print(*engine.amend(run, workbook, why=why, who=who), sep="\n")


@app.command()
def serve(
    run: Run,
    port: Annotated[int, typer.Option(metavar="N", help="0 takes any free port.")] = 8740,
    host: Annotated[str, typer.Option(metavar="ADDRESS", help="Listen here, for other machines.")] = "127.0.0.1",
    allow_host: Annotated[list[str] | None, typer.Option(metavar="NAME", help="Also answer to this name.")] = None,
    user_header: Annotated[str | None, typer.Option(metavar="NAME", help="A sign-in proxy's header of names.")] = None,
) -> None:
    """Open the planners' workbench."""

    def announce(link: str) -> None:
        print(f"The workbench is at {link}\nPress Ctrl-C to stop it.", flush=True)

    # Read as Polars loads. Its allocator would keep freed memory for reuse, which adds up in a busy server.
    os.environ.setdefault("_RJEM_MALLOC_CONF", "dirty_decay_ms:0,muzzy_decay_ms:0")
    engine.serve(run, port=port, host=host, allow_hosts=allow_host or (), user_header=user_header, announce=announce)


@app.command()
def paths(
    run: Run,
    node: Node = None,
    out: Annotated[str, typer.Option(metavar="FILE", help="The Parquet file to write.")] = "paths.parquet",
    draws: Annotated[int, typer.Option(metavar="N", help="Paths for each leaf.")] = 200,
) -> None:
    """Draw sample paths that add up, for the leaves under a node."""
    from engine.runtime.files import as_path, write_parquet

    if not out.lower().endswith(".parquet"):
        raise engine.InputError(f"{out}: the paths are written as Parquet. Give a name that ends in .parquet.")
    with _writing(out):
        write_parquet(engine.paths(run, _node(node), draws=draws).frame(), as_path(out))
    print(f"Wrote {out}.")


@app.command()
def submit(
    job: Job,
    address: Annotated[str, typer.Option(metavar="URL", help="The cluster's Jobs API.")],
    out: Out,
    as_of: AsOf = None,
    sets: Sets = None,
) -> None:
    """Run the nightly job on a Ray cluster."""
    raise typer.Exit(engine.submit(job, address, out, as_of=as_of, settings=_settings(sets)))


def _settings(sets: list[str] | None) -> dict[str, Any]:
    from engine.job.load import parse_setting

    return dict(map(parse_setting, sets or []))


def _node(pairs: list[str] | None) -> dict[str, str]:
    if bare := [pair for pair in pairs or [] if "=" not in pair]:
        raise engine.InputError(f'A node is written KEY=VALUE, such as store=12. Got "{bare[0]}".')
    node = dict(pair.split("=", 1) for pair in pairs or [])
    if len(node) < len(pairs or []):
        raise engine.InputError("A node has one value for each key. Ask for one node at a time.")
    return node


def _refuse_a_file(out: str) -> None:
    """Before the work, which may take long."""
    if Path(out).is_file():
        raise engine.InputError(f"{out} is a file. Give a folder as --out.")


@contextmanager
def _writing(path: str | None) -> Iterator[None]:
    try:
        yield
    except (IsADirectoryError, NotADirectoryError, FileExistsError, FileNotFoundError, PermissionError) as error:
        if path is None:
            raise
        raise engine.InputError(f"{path}: cannot write there ({error.strerror}). Choose another place.") from None
