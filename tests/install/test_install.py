"""Shunter works once installed, away from the checkout, with nothing but its declared dependencies."""

import os
import shutil
import subprocess
import sys
from pathlib import Path

import pytest

ROOT = Path(__file__).resolve().parents[2]


def output(*command, **options):
    done = subprocess.run(command, capture_output=True, text=True, timeout=600, check=False, **options)
    assert done.returncode == 0, done.stderr
    return done.stdout


def wheel(folder):
    output(sys.executable, "-m", "pip", "wheel", "--no-deps", "--wheel-dir", folder, ROOT)
    return next(folder.glob("shunter-*.whl"))


def git_url(folder):
    return f"git+{ROOT.as_uri()}"


@pytest.mark.parametrize("source", [wheel, git_url])
def test_an_installed_shunter_routes_checks_and_serves(tmp_path, source):
    output(sys.executable, "-m", "venv", tmp_path / "venv")
    output(tmp_path / "venv/bin/pip", "install", source(tmp_path))
    examples = shutil.copytree(ROOT / "examples", tmp_path / "examples")
    options = {"cwd": examples, "env": {"PATH": f"{tmp_path}/venv/bin:{os.defpath}", "HOME": str(tmp_path)}}

    assert 'BatchQueue = "gpu"' in output("shunter", "route", "-c", "site.conf", "jobs.ads", **options)
    # These two read data files from the package.
    assert "REQUIREMENTS" in output("shunter", "check", "--rule", "requirements-equals", **options)
    same = ["--old", "site.conf", "--new", "site.conf"]
    output("shunter", "diff", *same, "--html", "page.html", "jobs.ads", **options)
    assert "</html>" in (examples / "page.html").read_text()

    output("shunter", "submit", "embedded/jobs.sub", **options)
    output("shunter", "serve", "--embedded", "-c", "embedded/local.conf", "--until-empty", **options)
    assert output("shunter", "q", "--all", "-af", "JobStatus", **options).split() == ["4"] * 3
    assert "usage" in output("shunter-router", "--help", **options)
