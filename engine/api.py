"""The verbs, for Python and for the command line."""

import datetime as dt
import getpass
import logging
import tempfile
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from pathlib import Path
from typing import TYPE_CHECKING, Any

from engine import InputError
from engine.job import Job, load_job
from engine.job.section import as_source
from engine.results import Result, open_run
from engine.runtime import Progress

if TYPE_CHECKING:
    from engine.data.ingest.check import Check
    from engine.evaluation.backtest import Backtest
    from engine.evaluation.replay_summary import Replay
    from engine.report.explain import Explanation
    from engine.results.sample_paths import Paths
    from engine.results.what_if import WhatIf


Settings = Mapping[str, Any] | None
"""`section.key` to a value, as `--set` gives them."""
Day = dt.date | str | None
Run = Result | str | Path
"""A finished run, or the folder that holds it."""


def run(
    job: Any,
    out: str | Path = "out",
    *,
    as_of: Day = None,
    horizon: int | None = None,
    settings: Settings = None,
    progress: Progress | None = None,
) -> Result:
    """The nightly job. `job` is a job file, a mapping of its sections, or just the sales as a path or a frame.

    Raises `HeldError` if the night is not fit to publish.
    """
    from engine.pipeline import nightly as pipeline
    from engine.report.planning.next_run import with_decisions

    job = to_job(job, settings, horizon)
    day = to_date(as_of, job)
    return pipeline.run(with_decisions(job, out, day), out, day, progress=progress)


def forecast(
    frame: Any,
    horizon: int,
    *,
    models: Sequence[Any] | None = None,
    quantiles: Sequence[float] | None = None,
    levels: Sequence[Sequence[str]] | None = None,
    as_of: Day = None,
    settings: Settings = None,
    folder: str | Path | None = None,
    progress: Progress | None = None,
    **data: Any,
) -> Any:
    """The `forecast/` table as a frame of the kind given, pandas or Polars. Nothing is left on disk.

    `models` are names or objects, for the series. Other keywords are settings of `[data]`, such as `keys` or `drivers`.
    The columns that they do not name are guessed. The work is done in a temporary folder, inside `folder` if given.
    """
    from engine.pipeline import nightly

    named = {"forecast.models": models, "forecast.quantiles": quantiles, "hierarchy.levels": levels}
    given: dict[str, Any] = {setting: value for setting, value in named.items() if value is not None}
    given |= {f"data.{name}": value for name, value in data.items()} | dict(settings or {}) | {"run.gate": False}
    job = to_job(frame, given, horizon).model_copy(update={"output": None})
    with tempfile.TemporaryDirectory(prefix="shelfcast-", dir=folder) as out:
        run = nightly.run(job, out, to_date(as_of, job), report=False, progress=progress)
        table = run.forecast.collect()
    for note in run.manifest["notes"]:
        logging.getLogger("shelfcast").warning(note)
    is_pandas = any(kind.__module__.startswith("pandas") for kind in type(frame).__mro__)
    return table.to_pandas() if is_pandas else table


def release(out: Run) -> Result:
    """Publish the night that is held in this folder. One held run, or its own folder, may be given instead."""
    from engine.pipeline.publish import release

    return release(out.folder if isinstance(out, Result) else out)


def demo(out: str | Path = "shelfcast-demo", *, progress: Progress | None = None) -> Result:
    """Make up a retailer with a warehouse and suppliers in `out/data`, and run the whole job on it."""
    from engine.synthetic import add_network, write_retailer

    job = write_retailer(Path(out) / "data", products=200, stores=6, days=800)
    return run(add_network(job.parent), out, progress=progress)


def check(job: Any, *, as_of: Day = None, horizon: int | None = None, settings: Settings = None) -> "Check":
    """Read and validate a job's input without forecasting."""
    from engine.data.sources.fetch import fetched
    from engine.pipeline.check import check

    with fetched(to_job(job, settings, horizon, default_horizon=1)) as job:
        return check(job, to_date(as_of, job))


def init(sales: str | Path, path: str | Path = "job.toml", *, settings: Settings = None) -> Path:
    """Write a commented job file for a sales table."""
    from engine.data.readers.guess import job_text

    path = Path(path)
    if not isinstance(sales, str | Path) or is_job_file(sales) or not is_job_file(path):
        raise InputError("init takes the path of the sales, and writes a job file whose name ends in .toml.")
    text = job_text(sales, settings or {}, path.parent)
    try:
        with path.open("x", encoding="utf-8") as file:
            file.write(text)
    except OSError as error:
        raise InputError(f"{path}: cannot write the job file ({error.strerror}). Choose another with --out.") from None
    return path


def backtest(
    job: Any,
    *,
    as_of: Day = None,
    horizon: int | None = None,
    folds: int | None = None,
    step: int | None = None,
    window: int | None = None,
    models: Sequence[Any] | None = None,
    compare: Mapping[str, Mapping[str, Any]] | None = None,
    current: Any = None,
    settings: Settings = None,
    folder: str | Path | None = None,
    progress: Progress | None = None,
) -> "Backtest":
    """Walk-forward accuracy. `as_of` is the last date scored, and `models` are each run beside the job's own.

    So are the settings in `compare`, each under its name. `current` is a table of the current system's forecasts.
    """
    from engine.evaluation.backtest import backtest
    from engine.pipeline import nightly

    job = to_job(job, settings, horizon)
    options: dict[str, Any] = {
        "compare": compare,
        "current": job.monitor.current if current is None else as_source(current),
    }
    with _in_the_past(job, folder, progress) as job:
        last = to_date(as_of, job)
        return backtest(
            nightly.run, job, last, folds, step, window, models, folder=folder, progress=progress, **options
        )


def explain(run: Run, node: Mapping[str, str] | None = None) -> "Explanation":
    """The steps from a node's base rate to its forecast, and on to its order."""
    from engine.report.explain import explain

    return explain(open_run(run), node or {})


def plot(run: Run, node: Mapping[str, str] | None = None) -> Any:
    """A Plotly figure of a node's history and forecast."""
    from engine.report.plot import plot

    return plot(open_run(run), node or {})


def replay(
    job: Any,
    *,
    as_of: Day = None,
    rounds: int = 8,
    actual_orders: Any = None,
    settings: Settings = None,
    folder: str | Path | None = None,
    progress: Progress | None = None,
) -> "Replay":
    """Play the ordering policy against history, beside simple rules. `as_of` is the first order's date."""
    from engine.evaluation.replay import replay
    from engine.pipeline import nightly

    job = to_job(job, settings, default_horizon=1)
    placed = None if actual_orders is None else as_source(actual_orders)
    with _in_the_past(job, folder, progress) as job:
        first = to_date(as_of, job)
        return replay(nightly.run, job, first, rounds, actual_orders=placed, folder=folder, progress=progress)


def what_if(run: Run, plan: Any, out: str | Path | None = None) -> "WhatIf":
    """The change in units, revenue and orders under another price or promotion plan, a path or a frame."""
    from engine.results.what_if import what_if

    return what_if(run, plan, out)


def paths(run: Run, node: Mapping[str, str] | None = None, *, draws: int = 200, seed: int = 0) -> "Paths":
    """Sample paths of the leaves under a node, which add up in every draw."""
    from engine.results.sample_paths import sample_paths

    return sample_paths(open_run(run), node or {}, draws, seed)


def export(
    run: Run,
    path: str | Path,
    *,
    table: str = "orders",
    node: Mapping[str, str] | None = None,
    everything: bool = False,
    exact: bool = False,
) -> int:
    """Write the orders with the planners' amendments, as CSV or as a workbook (.xlsx).

    A `node` keeps only its leaves' lines. Returns how many lines of a CSV file have an id that was marked so that
    spreadsheets keep it text.
    """
    from engine.report.planning.export import export

    return export(open_run(run), path, table, node or {}, everything=everything, exact=exact)


def amend(run: Run, workbook: str | Path, *, why: str = "", who: str | None = None) -> list[str]:
    """Save the orders that were typed into an exported workbook: all of them, or none. Returns each in words."""
    from engine.report.planning.typed_amendments import load_amendments

    return load_amendments(open_run(run), str(workbook), who or getpass.getuser(), why)


def serve(
    out: str | Path,
    *,
    port: int = 8740,
    host: str = "127.0.0.1",
    allow_hosts: Sequence[str] = (),
    user_header: str | None = None,
    announce: Callable[[str], None] = print,
) -> None:
    """Serve the planners' workbench until interrupted. `announce` is given the link to open."""
    try:
        from engine.report.workbench.server import serve
    except ModuleNotFoundError as error:
        raise InputError(f"The workbench needs {error.name}: pip install 'shelfcast[serve]'.") from None
    serve(out, host, port, allow_hosts, user_header, lambda held: release(open_run(held)), announce)


def submit(job: str | Path, address: str, out: str, *, as_of: Day = None, settings: Settings = None) -> int:
    """Run the job on a Ray cluster through its Jobs API, and return the job's exit status."""
    from engine.runtime.submit import submit

    return submit(job, address, out, to_date(as_of, load_job(job, settings)), settings)


@contextmanager
def _in_the_past(job: Job, folder: str | Path | None, progress: Progress | None) -> Iterator[Job]:
    """All the past nights read one version of the input, and none of them is loaded into a database."""
    from engine.data.sources.fetch import fetched

    monitor = job.monitor.model_copy(update={"current": None})
    with fetched(job.model_copy(update={"output": None, "monitor": monitor}), folder, progress) as fixed:
        yield fixed


def to_job(job: Any, settings: Settings, horizon: int | None = None, default_horizon: int | None = None) -> Job:
    settings = dict(settings or {}) | ({} if horizon is None else {"forecast.horizon": horizon})
    if isinstance(job, Job) or (isinstance(job, Mapping) and "url" not in job) or is_job_file(job):
        return load_job(job, settings)
    if settings.setdefault("forecast.horizon", default_horizon) is None:
        raise InputError(
            "A job file's name ends in .toml. For sales alone, say how many periods to forecast: --horizon N."
        )
    from engine.data.readers.guess import guess_job

    guess = guess_job(job, settings)
    for line in guess.explanation:
        logging.getLogger("shelfcast").warning(line)
    return load_job(guess.sections)


def is_job_file(source: Any) -> bool:
    return isinstance(source, str | Path) and str(source).lower().endswith(".toml")


def to_date(day: Day, job: Job) -> dt.date | None:
    if isinstance(day, str) and day.lower() == "yesterday":
        from engine.data.ingest.periods import yesterday

        return yesterday(job.data)
    if isinstance(day, dt.datetime):
        return day.date()
    try:
        return None if day is None else dt.date.fromisoformat(str(day))
    except ValueError:
        raise InputError(f'--as-of must be a date such as 2024-03-31, or yesterday. Got "{day}".') from None
