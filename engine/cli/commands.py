"""The commands. Each parses its arguments, calls a verb of `engine.api` and prints the result."""

from typing import Annotated, Any

import typer

import engine
from engine.cli import terminal

app = typer.Typer(
    help="Coherent demand forecasts, honest quantiles and orders.",
    no_args_is_help=True,
    add_completion=False,
    rich_markup_mode=None,
    pretty_exceptions_enable=False,
)

Job = Annotated[str, typer.Argument(metavar="JOB", help="A job file (.toml), or a sales file, folder or glob.")]
Out = Annotated[str, typer.Option(metavar="DIR", help="The folder for results.")]
AsOf = Annotated[str | None, typer.Option(metavar="DATE", help="The last date whose sales may be seen.")]
Horizon = Annotated[int | None, typer.Option(metavar="N", help="Periods to forecast. Needed with no job file.")]
Sets = Annotated[list[str] | None, typer.Option("--set", metavar="SECTION.KEY=VALUE", help="Change a setting.")]


@app.command()
def demo(out: Out = "shelfcast-demo") -> None:
    """Make up a retailer and run the whole job on it."""
    with terminal.progress() as progress:
        result = engine.demo(out, progress=progress)
    terminal.summarise(result, out)


@app.command()
def run(job: Job, out: Out = "out", as_of: AsOf = None, horizon: Horizon = None, sets: Sets = None) -> None:
    """Forecast, reconcile and order: the nightly job."""
    with terminal.progress() as progress:
        result = engine.run(job, out, as_of=as_of, horizon=horizon, settings=_settings(sets), progress=progress)
    terminal.summarise(result, out)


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
