"""A correct site of nine routes with its sample jobs, and mistakes made in it."""

import tomllib
from pathlib import Path

import pytest

from shunter import check
from tests.lint.sites import write

FOLDER = Path(__file__).with_name("nine_routes")
CORRECT = (FOLDER / "site.conf").read_text()
MISTAKES = tomllib.loads((FOLDER / "mistakes.toml").read_text())


@pytest.fixture(autouse=True)
def in_the_folder(monkeypatch):
    monkeypatch.chdir(FOLDER)


def test_the_correct_site_is_clean():
    assert check(["site.conf"]) == check(["site.conf"], jobs=["jobs.ads"]) == []


@pytest.mark.parametrize("mistake", MISTAKES.values(), ids=list(MISTAKES))
def test_a_mistake_is_caught_at_its_line(mistake, tmp_path):
    text = CORRECT.replace(mistake["old"], mistake["new"])
    culprit = mistake.get("at", mistake["new"])
    first = text[: text.index(culprit) if "at" in mistake else CORRECT.index(mistake["old"])].count("\n") + 1
    lines = range(first, first + culprit.count("\n") + 1)
    found = check([write(tmp_path, text)], jobs=["jobs.ads"])
    assert [
        each
        for each in found
        if each.rule == mistake.get("rule", each.rule)
        and any(span.line in lines for span in (each.span, *(span for span, _ in each.related)))
    ], found
