from benchmarks import scale
from benchmarks.kept import Kept


def test_both_versions_see_the_same_two_nights_and_the_generated_input_stays_as_it_was(tmp_path, monkeypatch, capsys):
    seen = []

    def time_run(job, out, *options, release):
        seen.append((len(list(job.with_name("sales").iterdir())), out.name, release))
        return {"seconds": 8.0 if release else 2.0, "cpu_seconds": 3.0, "peak_gib": 1.0, "series": 1_000_000}

    monkeypatch.setattr(scale, "time_run", time_run)
    case, release = scale.Case(scale.CASES["daily"].rows, "daily", size=scale.Size(5, 2, 30)), "shelfcast"
    inventory = scale.job_of(case, tmp_path).with_name("inventory.parquet")
    before = inventory.read_bytes()
    for row, result in scale.measure(case, tmp_path, release, []):
        Kept(tmp_path, "scale")[row] = result
    assert seen == [(days, *program) for days in (30, 31) for program in (("out-0", None), ("out-1", release))]
    assert (len(list(inventory.with_name("sales").iterdir())), inventory.read_bytes()) == (30, before)
    scale.report(Kept(tmp_path, "scale"), stages=False)
    assert "| A file a day: the next night | 1,000,000 | 2.0 | 1.0 | 2 | 1.5 | 8.0 |  |" in capsys.readouterr().out
