import json
import shutil
import sys

import numpy as np
import pytest

from engine.job import load_job
from engine.runtime import fingerprint, open_workspace
from tests.runtime.toy import expected, fail_at, run_toy, toy_job, values


def interrupt(out, **options):
    with pytest.raises(KeyboardInterrupt):
        run_toy(out, trouble=fail_at(4, KeyboardInterrupt()), **options)


def reused(run):
    return json.loads((run / "manifest.json").read_text())["shards_reused"]


def test_a_rerun_does_only_the_unfinished_shards(tmp_path):
    interrupt(tmp_path)
    seen = []
    run = run_toy(tmp_path, trouble=seen.append)
    assert (seen, reused(run), values(tmp_path)) == ([4, 5], 4, expected(1))


def test_a_finished_run_is_not_taken_for_an_interrupted_one(tmp_path):
    run_toy(tmp_path)
    assert reused(run_toy(tmp_path)) == 0


def test_settings_that_only_place_the_work_do_not_spoil_resuming(tmp_path):
    interrupt(tmp_path)
    assert reused(run_toy(tmp_path, workers=3, keep=2, retries=0, task_cpus=2)) == 4


@pytest.mark.parametrize(
    "change",
    [{"fingerprint": "other input"}, {"shard_size": 5}, {"job": load_job(toy_job(), {"forecast.horizon": 4})}],
)
def test_changed_input_or_settings_reuse_nothing_and_leave_nothing(tmp_path, change):
    interrupt(tmp_path, factor=7, fingerprint="input")
    run = run_toy(tmp_path, **{"fingerprint": "input", **change})
    assert (reused(run), values(tmp_path)) == (0, expected(1))
    assert list((tmp_path / "runs").iterdir()) == [run]


def test_changed_code_reuses_neither_shards_nor_the_cache(tmp_path, monkeypatch):
    with pytest.raises(KeyboardInterrupt), open_workspace(toy_job(), tmp_path, "1") as work:
        work.cache.save("model", 1)
        assert list(work.map("square", pow, [2, 3], 2)) == [4, 9]
        raise KeyboardInterrupt
    monkeypatch.setattr(fingerprint, "code_fingerprint", lambda: "edited")
    with open_workspace(toy_job(), tmp_path, "1") as work:
        assert not work.cache.has("model")
        list(work.map("square", pow, [2, 3], 2))
        assert reused(work.publish({})) == 0
    assert not list(tmp_path.rglob("model"))


def test_an_edit_to_the_users_own_model_is_a_change_of_code(tmp_path, monkeypatch):
    model = tmp_path / "house_models" / "naive.py"
    model.parent.mkdir()
    monkeypatch.setattr(sys, "path", [str(tmp_path), *sys.path])
    job = load_job(toy_job(), {"forecast.models": ["house_models.naive:Naive"]})
    model.write_text("WINDOW = 7")
    before = fingerprint.job_code_fingerprint(job)
    model.write_text("WINDOW = 8")
    assert fingerprint.job_code_fingerprint(job) != before
    assert str(model.parent) in fingerprint.sources_to_ship(job)


def test_checkpoints_follow_their_items_and_calls_when_a_rerun_asks_for_less(tmp_path):
    with pytest.raises(KeyboardInterrupt), open_workspace(toy_job(), tmp_path, "1") as work:
        list(work.map("power", pow, [2, 3, 4], 2))
        list(work.map("power", pow, [2, 3, 4], 3))
        assert [work.once("sum", sum, [1, 2]), work.once("sum", sum, [3, 4])] == [3, 7]
        raise KeyboardInterrupt
    with open_workspace(toy_job(), tmp_path, "1") as work:
        assert list(work.map("power", pow, [4, 5], 3)) == [64, 125]
        assert [work.once("sum", sum, None), work.once("sum", sum, None)] == [3, 7]
        assert reused(work.publish({})) == 1


@pytest.mark.parametrize(("cells", "done_again"), [(1, [4, 5]), (300_000, [3, 4, 5])])
def test_a_fold_resumes_from_one_saved_total_which_is_saved_less_often_when_large(tmp_path, cells, done_again):
    def attempt(trouble):
        def term(item):
            trouble(item)
            return np.full(cells, 10.0**item)

        with open_workspace(toy_job(workers=1), tmp_path, "") as work:
            return work.fold("sum", term, range(6), np.zeros(cells), np.ndarray.__iadd__)

    with pytest.raises(KeyboardInterrupt):
        attempt(fail_at(4, KeyboardInterrupt()))
    assert len(list(tmp_path.glob(".shelfcast/work/checkpoints/*"))) == 1
    seen = []
    assert (attempt(seen.append) == 111_111).all()
    assert seen == done_again


def test_a_finished_phase_keeps_only_what_its_result_refers_to(tmp_path):
    calls = []

    def square(item, scratch):
        calls.append(item)
        scratch.put(f"spent/{item}", item)
        return scratch.put(f"kept/{item}", item**2)

    def attempt():
        with open_workspace(toy_job(), tmp_path, "") as work:
            found = work.phase("phase", lambda: {"squares": list(work.map("square", square, [2, 3], work.scratch))})
            assert [stored.load() for stored in found["squares"]] == [4, 9]
            assert work.scratch.names() == ["kept/2", "kept/3"]
        return found["squares"]

    attempt()
    assert len(list(tmp_path.glob(".shelfcast/work/checkpoints/*"))) == 1
    attempt()[0].path.write_bytes(b"damaged")
    assert len(calls) == 2
    attempt()
    assert len(calls) == 4


def test_unfinished_output_that_someone_tidied_away_is_made_again(tmp_path):
    interrupt(tmp_path)
    shutil.rmtree(tmp_path / "runs")
    assert (reused(run_toy(tmp_path)), values(tmp_path)) == (0, expected(1))


def test_an_interrupted_run_that_was_moved_starts_again(tmp_path):
    interrupt(tmp_path / "here")
    (tmp_path / "here").rename(tmp_path / "there")
    assert (reused(run_toy(tmp_path / "there")), values(tmp_path / "there")) == (0, expected(1))


@pytest.mark.parametrize(
    "step", ["history.write_text", "history.make_latest", "attempt.Attempt.finish", "history.prune"]
)
def test_a_stop_at_any_step_of_publishing_leaves_a_whole_latest(tmp_path, monkeypatch, step):
    def stop(*_):
        raise KeyboardInterrupt

    run_toy(tmp_path, factor=2)
    with monkeypatch.context() as patch, pytest.raises(KeyboardInterrupt):
        patch.setattr(f"engine.runtime.{step}", stop)
        run_toy(tmp_path, factor=3)
    before = values(tmp_path)
    assert before in (expected(2), expected(3))
    interrupt(tmp_path, factor=5)
    assert values(tmp_path) == before
    run_toy(tmp_path, factor=3, keep=1)
    assert values(tmp_path) == expected(3)
    assert len(list((tmp_path / "runs").iterdir())) == 1
