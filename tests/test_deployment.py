"""What can be checked of the files in scripts/ without Docker, Kubernetes or Airflow."""

import importlib.metadata
import re
import shlex
import sys
import tomllib
from pathlib import Path

import pytest
import typer.main
import yaml

from engine.cli import app, main
from engine.job import load_job

ROOT = Path(__file__).parents[1]


def test_the_ray_job_holds_a_valid_job_and_command_and_asks_for_a_token():
    settings, job = yaml.safe_load_all((ROOT / "scripts/rayjob.yaml").read_text())
    assert load_job(tomllib.loads(settings["data"]["job.toml"])).run.address == "auto"
    _, _, _, verb, *arguments = shlex.split(job["spec"]["entrypoint"])
    given = typer.main.get_command(app).commands[verb].make_context(verb, arguments).params
    cluster = job["spec"]["rayClusterSpec"]
    (mount,) = cluster["headGroupSpec"]["template"]["spec"]["containers"][0]["volumeMounts"]
    assert given["job"] == f"{mount['mountPath']}/job.toml"
    locked = {package["name"]: package for package in tomllib.loads((ROOT / "uv.lock").read_text())["package"]}
    assert (cluster["authOptions"], cluster["rayVersion"]) == ({"mode": "token"}, locked["ray"]["version"])


def test_the_image_copies_every_package_and_names_real_extras():
    text, project = (ROOT / "scripts/Dockerfile").read_text(), tomllib.loads((ROOT / "pyproject.toml").read_text())
    copied = {name for line in re.findall("^COPY (.*) ", text, re.M) for name in line.split()}
    assert copied == set(re.findall("^!(.*)", (ROOT / "scripts/Dockerfile.dockerignore").read_text(), re.M))
    assert copied >= {*project["tool"]["hatch"]["build"]["targets"]["wheel"]["packages"], project["project"]["readme"]}
    assert set(re.findall(r"--extra (\w+)", text)) <= set(project["project"]["optional-dependencies"])


def test_the_version_is_the_installed_one(monkeypatch, capsys):
    monkeypatch.setattr(sys, "argv", ["shelfcast", "--version"])
    with pytest.raises(SystemExit, match="0"):
        main()
    assert capsys.readouterr().out == f"shelfcast {importlib.metadata.version('shelfcast')}\n"
