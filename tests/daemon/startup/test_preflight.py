"""`check` reports what the daemon would refuse or ignore."""

import json

import pytest

POOL = "JOB_ROUTER_ROUTE_Pool = TargetUniverse = 5\nJOB_ROUTER_ROUTE_NAMES = Pool\nCONDOR_IDS = 1.1\n"


def lines_reported(shunter, path, severity):
    findings = json.loads(shunter("check", "-c", path, "--notes", "--format", "json").out)
    return [each["line"] for each in findings if each["severity"] == severity and each["line"] > 3]


def test_check_reports_every_setting_that_serve_refuses(shunter, write, own_process):
    settings = (
        "JOB_ROUTER_MAX_JOBS = many\nPERIODIC_EXPR_INTERVAL = often\nPERIODIC_EXPR_TIMESLICE = half\n"
        "JOB_ROUTER_RELEASE_ON_HOLD = perhaps\n"
    )
    on_schedd = "JOB_ROUTER_IDTOKEN_REFRESH = daily\nJOB_ROUTER_SCHEDD2_NAME = batch\n"
    path = write("site.conf", POOL + settings + on_schedd)
    assert lines_reported(shunter, path, "error") == [4, 5, 6, 7, 8, 9]
    served = shunter("serve", "--state", "state", "--until-empty", "-c", path)
    assert (served.status, served.err.count("--> site.conf:")) == (2, 4)


@pytest.mark.parametrize(
    ("setting", "severity"),
    [
        ("CLASSAD_USER_LIBS = /usr/lib/libsite.so", "warning"),
        ("CLASSAD_USER_PYTHON_MODULES = site", "warning"),
        ("STRICT_CLASSAD_EVALUATION = true", "warning"),
        ("MAX_JOB_ROUTER_LOG = daily", "warning"),
        ("SHUNTER_METRICS_PORT = localhost:9100", "warning"),
        ("UPDATE_INTERVAL = often", "warning"),
        ("Site = North Hall\nJOB_ROUTER_ATTRS = Site", "warning"),
        ("ALL_DEBUG = D_CAT D_ALWAYS:2", "note"),
        ("DEBUG_TIME_FORMAT = %H:%M", "note"),
    ],
)
def test_an_ignored_setting_is_named_and_stops_nothing(shunter, write, own_process, setting, severity):
    path = write("site.conf", f"{POOL}{setting}\n")
    assert lines_reported(shunter, path, severity) == [4]
    served = shunter("serve", "--state", "state", "--until-empty", "-c", path)
    assert served.status == 0
    assert "WARNING: site.conf:4: " in served.err


@pytest.mark.parametrize("setting", ["MAX_JOB_ROUTER_LOG = 1d", "JOB_ROUTER_LOG = SYSLOG"])
def test_htcondors_ways_to_log_are_no_findings(shunter, write, setting):
    assert shunter("check", "-c", write("site.conf", f"{POOL}{setting}\n")) == (0, "", "")


def test_no_command_passes_over_a_translate_hook(shunter, write, own_process):
    hook = "JOB_ROUTER_HOOK_KEYWORD = SITE\nSITE_HOOK_TRANSLATE_JOB = /nonexistent/translate\n"
    path = write("site.conf", POOL + hook)
    job = write("job.ad", 'ClusterId = 7\nProcId = 0\nJobUniverse = 5\nJobStatus = 1\nOwner = "ana"\n')
    assert lines_reported(shunter, path, "note") == [5]
    for command in ["route", job], ["serve", "--state", "state", "--until-empty"]:
        result = shunter(*command, "-c", path)
        assert (result.status, "would run the hook `/nonexistent/translate`" in result.err) == (2, True)
