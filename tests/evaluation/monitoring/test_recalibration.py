"""Intervals learn from the coverage that earlier nights had."""

import json
from dataclasses import replace

import numpy as np
import polars as pl
import pytest

import engine
from engine.evaluation.monitoring import Widening, recalibrate
from engine.evaluation.monitoring.recalibration import revised
from engine.panel.timeline import Timeline
from engine.results import open_run
from tests.evaluation.monitoring.nights import date
from tests.evaluation.monitoring.runs import RATE, Folder, poisson
from tests.panels import MONDAY, job_of, long_table


def after(day):
    return Timeline("daily", MONDAY, day + 1, 5)


def scores(days, inside, count=500):
    dates = [date(day) for day in days]
    return pl.DataFrame({"origin": [date(day - 1) for day in days], "date": dates, "count": count, "inside_80": inside})


@pytest.mark.parametrize(("stated", "lowest", "highest"), [(1, 1, 1), (0.5, 1.25, 1.5), (2, 0.66, 0.8)])
def test_a_wrong_variance_is_moved_half_way_and_a_right_one_is_left(tmp_path, stated, lowest, highest):
    folder, sales = Folder(tmp_path), poisson()
    for day in range(40, 75, 5):
        folder.night(day, sales, variance=stated * RATE)
    assert lowest <= recalibrate(open_run(folder.runs[0]), after(71))["sku"].factor <= highest


def test_thin_evidence_changes_nothing():
    assert revised(Widening(), scores(range(20, 47), 250), after(47)) == Widening()
    assert revised(Widening(), scores(range(20, 48), 250), after(48)) == Widening(1.5, str(date(48)))


def test_forecasts_from_before_a_change_do_not_count_again():
    changed = Widening(1.5, str(date(48)))
    assert revised(changed, scores(range(20, 60), 250), after(60)) == changed


def test_nights_settle_where_coverage_is_right():
    random, widening, history = np.random.default_rng(0), Widening(), []
    for day in range(1, 200):
        inside = np.abs(random.normal(0, np.sqrt(2), 500)) < 1.2816 * np.sqrt(widening.factor)
        history.append(scores([day], int(inside.sum())))
        widening = revised(widening, pl.concat(history[-91:]), after(day))
    assert 1.55 < widening.factor < 2.2


def test_a_night_applies_the_widening_that_the_last_one_left(tmp_path):
    sales = long_table(np.random.default_rng(1).poisson(20, (10, 100)))
    first = engine.run(job_of(sales), tmp_path, as_of=date(98))
    manifest = json.loads((first.folder / "manifest.json").read_text())
    manifest["levels"]["sku"]["widening"] = vars(replace(Widening(), factor=2.0))
    (first.folder / "manifest.json").write_text(json.dumps(manifest))

    def variance(**settings):
        run = engine.run(job_of(sales, **settings), tmp_path)
        return (run.forecast.collect().filter(level="sku")["sd"] ** 2).sum()

    widened, again = variance(), variance()
    assert again == widened == pytest.approx(2 * variance(monitor__recalibrate=False), rel=1e-3)
