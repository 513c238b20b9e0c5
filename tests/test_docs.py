"""The manual's examples, as they are printed."""

import re
import shlex
import sys
import tomllib
from pathlib import Path

import pytest

from engine.cli import main
from engine.job import load_job
from engine.synthetic import write_retailer
from tests.panels import CHEAP_MODELS

ROOT = Path(__file__).parents[1]
PAGES = sorted([*ROOT.glob("*.md"), *(ROOT / "docs").rglob("*.md")])
DATA = {
    "sales": "sales.csv",
    "keys": ["sku", "store"],
    "date": "date",
    "target": "units",
    "attributes": ["category", "supplier"],
}


def blocks(page, language):
    return re.findall(f"```{language}\n(.*?)```", page.read_text(encoding="utf-8"), re.DOTALL)


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_every_link_leads_to_a_file_and_a_heading(page):
    for path, anchor in re.findall(r"\]\((?!http)([^)#]*)#?([^)]*)\)", page.read_text(encoding="utf-8")):
        target = page.parent / path if path else page
        assert target.exists()
        if anchor:
            headings = re.findall("^#+ (.*)", target.read_text(encoding="utf-8"), re.MULTILINE)
            assert anchor in [re.sub(r"[^\w -]", "", heading).lower().replace(" ", "-") for heading in headings]


def test_the_readme_leads_to_every_page_and_the_source_names_only_real_ones():
    linked = {ROOT / path for path in re.findall(r"\]\(([^)#]*\.md)", (ROOT / "README.md").read_text(encoding="utf-8"))}
    assert set(PAGES) - linked == {ROOT / "README.md"}
    sources = [
        file for name in ("engine", "hierarchy", "benchmarks", "scripts") for file in (ROOT / name).rglob("*.py")
    ]
    named = {path for file in sources for path in re.findall(r"docs/[\w/-]+\.md", file.read_text(encoding="utf-8"))}
    assert named
    assert [path for path in named if not (ROOT / path).exists()] == []


@pytest.mark.parametrize("text", [text for page in PAGES for text in blocks(page, "toml")], ids=lambda text: text[:12])
def test_every_piece_of_a_job_file_is_valid(text, monkeypatch):
    monkeypatch.setattr("engine.models.registry.EXTRAS", dict.fromkeys(["prophet", "neural", "chronos"], "json"))
    settings = {
        f"{name}.{key}": value for name, section in tomllib.loads(text).items() for key, value in section.items()
    }
    job = load_job({"data": DATA, "forecast": {"horizon": 7}}, settings)
    assert all(key in getattr(job, name).model_fields_set for name, key in (setting.split(".") for setting in settings))


def small_retailer(folder, products, stores, days, **options):
    return write_retailer(folder, min(products, 40), min(stores, 2), min(days, 150), **options)


def test_the_first_run_and_then_every_python_example_work_as_written(tmp_path, monkeypatch, capsys):
    """But for a smaller retailer and cheaper models."""
    monkeypatch.chdir(tmp_path)
    monkeypatch.setattr("engine.synthetic.write_retailer", small_retailer)
    monkeypatch.setattr(
        "engine.api.load_job", lambda job, settings=(): load_job(job, CHEAP_MODELS | dict(settings or ()))
    )
    for line in "".join(blocks(ROOT / "docs" / "first-run.md", "sh")).splitlines():
        monkeypatch.setattr(sys, "argv", shlex.split(line))
        with pytest.raises(SystemExit, match="0"):
            main()
    for page in PAGES:
        exec("".join(blocks(page, "python")), {"__name__": __name__})
    assert "(28, 100)\n" in capsys.readouterr().out
    assert {"orders.csv", "scores", "snacks.html"} <= {path.name for path in tmp_path.iterdir()}
