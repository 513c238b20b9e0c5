"""The next night's run reads less, and equals a run from scratch."""

import datetime as dt
from pathlib import Path

import polars as pl
import pytest

from engine.data.ingest import split, tasks
from engine.synthetic import add_day
from tests.runtime.retail import assert_same_run, run_shop, table, write_shop

DAYS = 45
UNGATED = {"run.gate": False}
"""Earlier nights are run into the folder too."""


@pytest.fixture
def job(tmp_path):
    return write_shop(tmp_path / "shop", DAYS, layout="day", bare=True)


@pytest.fixture
def read(monkeypatch):
    """The names of the sales files that have been parsed, each by a task of its own."""
    names, spill_parts = [], split.spill_parts

    def spy(parts, *args):
        names.extend(Path(part.name).name for part in parts if part.name.startswith("sales"))
        return spill_parts(parts, *args)

    monkeypatch.setattr(tasks, "MOST_FILES", 1)
    monkeypatch.setattr(split, "spill_parts", spy)
    return names


def test_each_night_equals_a_run_from_scratch_and_reads_only_what_changed(job, read, tmp_path):
    out, sales = tmp_path / "out", sorted((job.parent / "sales").iterdir())

    def night(name, as_of=None):
        run_shop(job, tmp_path / name, as_of)
        read.clear()
        assert_same_run(run_shop(job, out, as_of, **UNGATED), tmp_path / name)
        return table(out, "forecast")

    first = table(run_shop(job, out), "forecast")
    assert len(read) == DAYS

    new_file = add_day(job.parent)
    second = night("one more day")
    assert read == [new_file.name]
    assert second["date"].min() == first["date"].min() + dt.timedelta(days=1)

    pl.read_parquet(sales[-3]).with_columns(pl.col("units") * 2).write_parquet(sales[-3])
    sales[0].unlink()
    assert night("restated")["mean"].sum() > second["mean"].sum()
    assert read == [sales[-3].name]

    night("an earlier date", dt.date.fromisoformat(sales[-10].stem))
    assert_same_run(run_shop(job, out), tmp_path / "restated")
    assert read == []
