"""The public data sets: each one's job, and the dates from which it is forecast. README.md describes their files."""

import datetime as dt
import tomllib
from pathlib import Path

import polars as pl
import tomli_w

from engine.job import Job, load_job
from engine.panel.calendar import CALENDARS, Calendar


def _dates(text: str) -> list[dt.date]:
    return list(map(dt.date.fromisoformat, text.split()))


SUITE = {
    "m5_long": _dates("2015-06-14 2015-09-06 2015-11-29 2016-02-21"),
    "bakery": _dates("2018-07-15 2018-12-16 2019-04-14"),
    "vegetables": _dates("2022-09-18 2023-01-15 2023-06-11"),
    "restaurants": _dates("2016-12-11 2017-03-18"),
    "clinics": _dates("2018-06-01 2018-12-01 2019-03-01"),
    "households": _dates("2017-08-28 2017-11-27"),
    "pharmacy": _dates("2018-03-04 2018-12-16 2019-09-08"),
    "spares": _dates("2000-12-01 2001-12-01"),
    "departments": _dates("2011-10-28 2012-01-27 2012-04-27"),
    "vn2": _dates("2023-11-20 2024-03-18"),
    "pasta": _dates("2018-06-03 2018-12-03"),
    "tourism": _dates("2014-12-01 2015-12-01"),
    "breakfast": _dates("2011-11-09"),
}
"""The last period of history of each window on which the peers are scored."""
WINDOWS = SUITE | {
    "fresh": _dates("2024-05-28 2024-06-04 2024-06-11 2024-06-18"),
    "m5": _dates("2016-01-31 2016-02-28 2016-03-27 2016-04-24"),
}
"""With the two data sets that are too large for all the peers."""
ABLATION_WINDOWS = WINDOWS | {
    "vn2": _dates("2023-04-10 2023-07-10 2023-11-20 2024-03-18"),
    "pasta": _dates("2018-03-03 2018-06-03 2018-09-03 2018-12-03"),
    "breakfast": _dates("2011-02-09 2011-05-11 2011-08-10 2011-11-09"),
}
"""Four for each data set on which a part of the forecast is switched off."""
VN2_FIRST_ORDERS = _dates("2023-04-10 2023-07-10 2023-11-13 2024-02-12")


def data_job(data: Path, name: str) -> Job:
    """The job of a data set whose tables are in `data / name`."""
    sections = tomllib.loads(Path(__file__).with_name(f"{name}.toml").read_text())
    folder, files = data.resolve() / name, sections["data"]
    if missing := [file for file in (files["sales"], *files.get("tables", ())) if not (folder / file).exists()]:
        raise SystemExit(f"{folder} has no {missing[0]}. benchmarks/datasets/README.md says what it must hold.")
    tables = [folder / file for file in files.get("tables", ())]
    return load_job(sections, {"data.sales": folder / files["sales"], "data.tables": tables})


def write_job(job: Job, path: Path) -> Path:
    path.write_text(tomli_w.dumps(job.model_dump(exclude_unset=True, exclude_none=True)))
    return path


def joined(job: Job) -> pl.DataFrame:
    """The sales with every other table, read without Shelfcast. Ids are text, and the target is `actual`."""
    rows = pl.read_parquet(str(job.data.sales))
    for table in (pl.read_parquet(str(path)) for path in job.data.tables):
        rows = rows.join(table, [name for name in table.columns if name in rows.columns], how="left")
    ids = pl.col(*job.data.keys, *job.data.attributes).cast(pl.String)
    return rows.rename({job.data.target: "actual"}).with_columns(ids, pl.col("actual").cast(pl.Float64))


def calendar_of(rows: pl.DataFrame) -> Calendar:
    shortest = rows["date"].unique().sort().diff().dt.total_days().min()
    return min(CALENDARS.values(), key=lambda calendar: abs(calendar.days - shortest))


def last_forecast_date(job: Job, rows: pl.DataFrame, as_of: dt.date) -> dt.date:
    return pl.Series([as_of]).dt.offset_by(f"{job.forecast.horizon}{calendar_of(rows).offset}").item()
