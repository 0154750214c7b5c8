import json
import os
import shlex
from pathlib import Path

import pytest

from tests.lint.sites import job_text, route, site, write

WRONG = site('SET batch_queue "gpu"')
FIELDS = ["rule", "severity", "file", "line", "column", "message", "help"]


@pytest.fixture
def here(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    return tmp_path


def test_text(here, shunter):
    write(here, WRONG)
    result = shunter("check", "-c", "site.conf")
    assert result.status == 1
    assert result.out.splitlines()[:2] == [
        "warning[submit-keyword]: batch_queue is a submit command; the attribute is BatchQueue",
        "  --> site.conf:2:5",
    ]
    assert result.err == "\n1 warning; `--fix --unsafe-fixes` repairs 1\n"


def test_json(here, shunter):
    write(here, WRONG)
    result = shunter("check", "-c", "site.conf", "--format", "json")
    (record,) = json.loads(result.out)
    assert (result.status, result.err, list(record)) == (1, "", FIELDS)
    assert list(record.values())[:5] == ["submit-keyword", "warning", "site.conf", 2, 5]
    write(here, site(""))
    assert shunter("check", "-c", "site.conf", "--format", "json") == (0, "[]\n", "")


def test_github_keeps_a_file_s_text_as_text(here, shunter):
    write(here, site("") + "warning : 100% ::error::x\n", "a,b:c.conf")
    assert shunter("check", "-c", "./a,b:c.conf", "--format", "github").out == (
        "::warning file=a%2Cb%3Ac.conf,line=7,col=1,endColumn=26,title=warning-line::100%25 ::error::x\n"
    )


def test_sarif(here, shunter):
    write(here, site("SET RequestMemory 1000"), "my site.conf")
    document = json.loads(shunter("check", "-c", "my site.conf", "--format", "sarif").out)
    (run,) = document["runs"]
    (result,) = run["results"]
    assert document["version"] == "2.1.0"
    assert run["tool"]["driver"]["rules"][result["ruleIndex"]]["id"] == result["ruleId"] == "dead-write"
    assert result["locations"][0]["physicalLocation"] == {
        "artifactLocation": {"uri": "my%20site.conf"},
        "region": {"startLine": 2, "startColumn": 5, "endColumn": 18},
    }


@pytest.mark.parametrize("format", ["text", "json", "github", "sarif"])
@pytest.mark.parametrize(
    ("text", "rule"),
    [(WRONG.replace("@=", "@"), "block-marker"), ("\0\1", "pasted-characters"), ("", "no-routes")],
)
def test_an_unreadable_configuration_is_a_finding(here, shunter, format, text, rule):
    result = shunter("check", "-c", write(here, text), "--format", format)
    assert result.status == 1
    assert rule in result.out


@pytest.mark.parametrize(
    "flags", [["-c", "absent.conf"], ["--jobs", "absent.ad"], ["--jobs", "bad.ad"], ["--slots", "bad.ad"]]
)
def test_unusable_input(here, shunter, flags):
    write(here, job_text("Broken = (("), "bad.ad")
    result = shunter("check", "-c", write(here, WRONG), *flags)
    assert (result.status, result.out) == (2, "")
    assert flags[1] in result.err


def test_notes_are_shown_on_request_and_never_fail(here, shunter):
    path = write(here, site("UNIVERSE vanilla"))
    assert shunter("check", "-c", path) == (0, "", "")
    result = shunter("check", "-c", path, "--notes")
    assert result.status == 0
    assert "note[needs-targetuniverse]" in result.out


def test_slots_supply_types(here, shunter):
    path = write(here, site('TargetUniverse = 5\nSET Requirements TARGET.Rack == "4"'))
    assert shunter("check", "-c", path).status == 0
    assert (
        "type-mismatch" in shunter("check", "-c", path, "--slots", write(here, "Rack = 4\n", "slot.ad")).out
    )


def test_a_submit_file_is_a_sample(here, shunter):
    job = write(here, "executable = pilot.sh\nrequest_cpus = 8\nqueue\n", "pilot.sub")
    assert "cores-not-forwarded" in shunter("check", "-c", write(here, site("")), "--jobs", job).out


@pytest.mark.parametrize(
    ("above", "is_silenced"),
    [
        ("# shunter: ignore[compare-undefined]\n", True),
        ("  #shunter: ignore[dead-write, compare-undefined] on purpose\n# more words\n", True),
        ("# shunter: ignore[dead-write]\n", False),
        ("# shunter: ignore[compare-undefined]\nSET Site 1\n", False),
        ("# shunter: ignore[compare-undefined]\n\n", False),
    ],
)
@pytest.mark.parametrize("line_end", ["\n", "\r\n"])
def test_a_comment_silences_a_rule_in_the_next_statement(here, shunter, above, is_silenced, line_end):
    text = site(above + "REQUIREMENTS Big || \\\n  xcount != undefined").replace("\n", line_end)
    path = write(here, text)
    assert shunter("check", "-c", path).status == (0 if is_silenced else 1)
    shunter("check", "-c", path, "--fix", "--unsafe-fixes")
    assert (path.read_bytes() == text.encode()) == is_silenced


def test_the_installed_configuration(here, shunter, monkeypatch):
    (here / "config.d").mkdir()
    write(here, WRONG, "config.d/50-site.conf")
    root = f"LOCAL_CONFIG_DIR = {here}/config.d\nJOB_ROUTER_SOURCE_JOB_CONSTRAINT = true\n"
    monkeypatch.setenv("CONDOR_CONFIG", str(write(here, root, "condor_config")))
    assert f"{here}/config.d/50-site.conf:2:5" in shunter("check").out


def test_the_hook_checks_the_whole_folder_of_each_changed_file(here, shunter):
    hook = (Path(__file__).parents[3] / ".pre-commit-hooks.yaml").read_text()
    _, *entry = shlex.split(hook.partition("entry: ")[2].splitlines()[0])
    for ce, body in (("north", ""), ("south", 'SET batch_queue "gpu"')):
        os.makedirs(f"{ce}/config.d")
        write(here, route(body), f"{ce}/config.d/10-routes.conf")
        write(here, "JOB_ROUTER_ROUTE_NAMES = Main\n", f"{ce}/config.d/20-names.conf")
    assert shunter(*entry, "north/config.d/10-routes.conf") == (0, "", "")
    changed = [
        "north/config.d/20-names.conf",
        "south/config.d/10-routes.conf",
        "south/config.d/20-names.conf",
    ]
    records = json.loads(shunter(*entry, *changed, "--format", "json").out)
    assert [(each["rule"], each["file"]) for each in records] == [("submit-keyword", changed[1])]
