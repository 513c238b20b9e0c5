import contextlib
from random import Random

import pytest

from engine import InputError
from engine.data.readers.guess import guess_job, job_text
from engine.job import load_job
from tests.data.readers.dialects import make_panel, write_panel
from tests.data.readers.reading import read, write

SCRAPS = [b'"', b",", b";", b"\n", b"\r", b"\0", b"\xff", b"-", b"9" * 30, b"[", b"=", b" "]


def damaged(content, random):
    for _ in range(random.randint(1, 3)):
        at, span = random.randrange(len(content) + 1), random.choice([1, 1, 8, 200])
        content = random.choice(
            [
                content[:at],
                content[:at] + content[at + span :],
                content[:at] + random.randbytes(span) + content[at + span :],
                content[:at] + random.randbytes(1) + content[at + 1 :],
                content[:at] + random.choice(SCRAPS) + content[at:],
                content[:at] + content[max(at - span, 0) :],
            ]
        )
    return content


@pytest.mark.parametrize("seed", range(150))
def test_one_panel_reads_the_same_in_every_dialect_and_layout(tmp_path, seed):
    random = Random(seed)
    panel = make_panel(random)
    source = write_panel(panel, tmp_path / "sales", random)
    assert sorted(read(source)) == sorted(panel)
    if seed % 5 == 0:
        data = guess_job(source).sections["data"]
        assert [name.lower().strip() for name in (*data["keys"], data["date"], data["target"])] == [
            "sku",
            "date",
            "units",
        ]


@pytest.mark.parametrize("seed", range(150))
def test_a_damaged_table_is_read_or_refused_by_name(tmp_path, seed):
    random = Random(seed)
    source = write_panel(make_panel(random), tmp_path / "sales", random)
    path = random.choice(sorted((tmp_path / "sales").iterdir()))
    path.write_bytes(damaged(path.read_bytes(), random))
    for attempt in (read, job_text):
        try:
            attempt(source)
        except InputError as error:
            assert str(error).startswith(("sales", str(source), "the job"))


def test_a_damaged_job_file_is_loaded_or_refused(tmp_path):
    sales = write(tmp_path / "sales.csv", "sku,date,units\na,2024-01-01,1\n")
    text, loaded = job_text(sales, {"data.day_first": True, "data.encoding": "utf-8"}, tmp_path), 0
    settings = "\n".join(line for line in text.splitlines() if line and not line.startswith("#")).encode()
    for seed in range(300):
        (tmp_path / "job.toml").write_bytes(damaged(settings, Random(seed)))
        with contextlib.suppress(InputError):
            data = load_job(tmp_path / "job.toml").data
            read(data.sales, **data.model_dump(exclude={"sales"}))
            loaded += 1
    assert 0 < loaded < 300
