import re
from pathlib import Path

import pytest

import shunter
from shunter.daemon.startup.preflight import setting_findings
from shunter.lint.pages import manual, pages
from shunter.routing.loading import load_router
from tests.lint.sites import POOL, findings, site, write

SOURCE = Path(shunter.__file__).parent
RULE = re.compile(
    r"(?:(?:Finding|\bwarning|_rewrite)\(\s*|\brule(?:: str)? ?= ?|rule or |RULE = |\.finding\()"
    r'"([a-z]+(?:-[a-z]+)*)"'
)


def configuration(page, example):
    if not re.search("JOB_ROUTER_|SYSTEM_", example) and page.group != "Files that cannot be read":
        return site(example)
    if example.startswith("GridResource"):
        return site(example)
    return ("" if page.name == "no-routes" or "ROUTE_NAMES" in example else POOL) + example + "\n"


@pytest.mark.parametrize("page", pages().values(), ids=list(pages()))
def test_examples(page, tmp_path):
    job, notes = page.job or None, page.severity == "note"
    if page.group == "Settings of the daemon":
        for text, rules in (page.bad, [page.name]), (page.good, []):
            router = load_router([write(tmp_path, configuration(page, text))])
            assert [finding.rule for finding in setting_findings(router)] == rules
        return
    bad = findings(tmp_path, configuration(page, page.bad), job, notes=notes)
    assert page.name in {finding.rule for finding in bad}
    assert any(finding.fix for finding in bad if finding.rule == page.name) <= (page.fix != "none")
    # With one sample job, one of two routes is always unused.
    good = findings(tmp_path, configuration(page, page.good), job, notes=page.name != "unused-route")
    assert page.name not in {finding.rule for finding in good}
    assert [each for each in good if each.severity != "note"] == []


def test_the_manual_is_current():
    assert (Path(__file__).parents[2] / "docs/rules.md").read_text(encoding="utf-8") == manual()


def test_every_rule_has_a_page():
    packages = ("classad", "config", "transform", "routing", "lint")
    paths = {path for each in packages for path in (SOURCE / each).rglob("*.py")}
    paths |= {SOURCE / "daemon/settings.py", SOURCE / "daemon/startup/preflight.py"}
    # A router runs no loops, and `check` no hooks.
    paths -= {SOURCE / "config/iteration.py", SOURCE / "routing/hooks/protocol.py"}
    texts = [path.read_text(encoding="utf-8") for path in paths]
    assert {name for text in texts for name in RULE.findall(text)} == set(pages())


def test_a_page_is_printed(shunter):
    result = shunter("check", "--rule", "dead-write")
    assert result.status == 0
    assert result.out.removeprefix("#") in manual()


def test_an_unknown_rule_gets_a_suggestion(shunter):
    result = shunter("check", "--rule", "dead-rite")
    assert result.status == 2
    assert "`dead-write`" in result.err
