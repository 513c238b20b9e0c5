import threading

import lightgbm  # noqa: F401  (it loads OpenMP)
import pytest
from threadpoolctl import threadpool_info

from engine.runtime import open_workspace, usable_cores
from tests.runtime.toy import toy_job


def test_results_come_in_order_though_tasks_finish_out_of_it(tmp_path):
    second_done = threading.Event()

    def task(item):
        assert item != 0 or second_done.wait(30)
        second_done.set()
        return item

    with open_workspace(toy_job(workers=2), tmp_path, "") as work:
        assert list(work.map("stage", task, range(9))) == list(range(9))


def test_tasks_never_run_far_ahead_of_the_reader(tmp_path):
    begun = []
    with open_workspace(toy_job(workers=2), tmp_path, "") as work:
        for position, _ in enumerate(work.map("stage", begun.append, range(40))):
            assert max(begun) < position + 4


def test_tasks_share_the_cores_and_blas_has_one_thread_throughout(tmp_path):
    def threads(api):
        return usable_cores(), {pool["num_threads"] for pool in threadpool_info() if pool["user_api"] == api}

    cores, blas = threads("blas")
    with open_workspace(toy_job(workers=cores + 1), tmp_path, "") as work:
        assert list(work.map("many", threads, ["openmp", "blas"] * cores)) == [(1, {1})] * 2 * cores
        assert list(work.map("one", threads, ["blas"])) == [(cores, {1})]
        assert work.once("driver", threads, "blas") == (cores, {1})
    assert threads("blas") == (cores, blas)


def test_a_failure_stops_the_tasks_that_have_not_begun(tmp_path):
    begun = []

    def task(item):
        begun.append(item)
        return 1 / item

    with pytest.raises(ZeroDivisionError), open_workspace(toy_job(workers=2), tmp_path, "") as work:
        list(work.map("stage", task, range(100)))
    assert len(begun) <= 4


def test_progress_counts_up_to_the_total(tmp_path):
    calls = []
    with open_workspace(toy_job(), tmp_path, "", lambda *call: calls.append(call)) as work:
        list(work.map("shards", abs, [1, 2]))
        work.once("fit", abs, 1)
    assert calls == [("shards", 0, 2), ("shards", 1, 2), ("shards", 2, 2), ("fit", 0, 1), ("fit", 1, 1)]
