"""Without HTCondor's tables, a result that depends on them is refused, and any other is given.

tests/reference/test_config.py covers a machine that has them.
"""

import pytest

from shunter.config.defaults import tables

ROUTES = "JOB_ROUTER_ROUTE_A = TargetUniverse = 5\nJOB_ROUTER_ROUTE_NAMES = A\n"
JOB = 'ClusterId = 1\nProcId = 0\nJobUniverse = 5\nRequirements = true\nOwner = "cms001"\n'
DEFAULTS = """\
MASTER_NAME = $(UTSNAME_NODENAME)
QUEUE_SUPER_USERS = $(QUEUE_SUPER_USERS), factory
SECOND_SCHEDD = $(SCHEDD)
START = KeyboardIdle > $(StartIdleTime)
UID_DOMAIN = $(NOT_SET)
"""
TEMPLATES = [name for name, _ in tables.outlines().templates.values()]
# The CE gives each job the name of its collector, which these may change.
CHANGING_THE_COLLECTOR = ("ROLE:Personal", "FEATURE:HPC_ANNEX")

pytestmark = pytest.mark.usefixtures("without_htcondor")


@pytest.fixture
def without_htcondor(monkeypatch):
    monkeypatch.setattr(tables, "tables_of", lambda release: None)


@pytest.mark.parametrize("template", TEMPLATES)
def test_every_template_loads(shunter, write, template):
    site = write("site.conf", f"use {template}(a, true, c, d, e)\n{ROUTES}")
    result = shunter("route", "-c", site, write("job.ad", JOB))
    if template in CHANGING_THE_COLLECTOR:
        assert (result.out, f"depends on what `use {template}` sets" in result.err) == ("", True)
    else:
        assert (result.status, result.err, 'RouteName = "A"' in result.out) == (0, "", True)


def test_check_goes_on(shunter, write):
    uses = "use FEATURE : ADSTASH, PelicanRetryPolicy\n"
    uses += "use POLICY : DESKTOP, OnlyRegisteredCheckpointDestinations\n"
    assert shunter("check", "-c", write("site.conf", uses + DEFAULTS + ROUTES)) == (0, "", "")


@pytest.mark.parametrize("flags", [[], ["-raw"]])
def test_no_value_is_built_on_a_default_that_is_missing(shunter, write, flags):
    result = shunter(
        "config-val", "-root-config", write("root", DEFAULTS), *flags, "QUEUE_SUPER_USERS", "SCHEDD"
    )
    assert (result.status, result.out) == (1, "")
    assert "QUEUE_SUPER_USERS: this depends on HTCondor's default for `QUEUE_SUPER_USERS`" in result.err
    assert "pip install 'htcondor==25.14.*'" in result.err


def test_other_values_are_given(shunter, write):
    names = "MASTER_NAME", "UTSNAME_NODENAME", "START", "UID_DOMAIN", "FULL_HOSTNAME"
    result = shunter("config-val", "-root-config", write("root", DEFAULTS), *names)
    name, node, domain, host = result.out.splitlines()
    assert (name, domain) == (node, host)
    assert "default for `StartIdleTime`" in result.err


@pytest.mark.parametrize("flags", ["-dump", "-dump -expanded -verbose", "-summary", "-verbose START"])
def test_no_report_shows_a_placeholder(shunter, write, flags):
    root = write("root", "use POLICY : DESKTOP\n" + DEFAULTS)
    result = shunter("config-val", "-root-config", root, *flags.split())
    assert "START" in result.out + result.err
    assert tables.PLACEHOLDER_PREFIX not in result.out + result.err


@pytest.mark.parametrize(("later", "value"), [("", ""), ("START = $(START) && x", ""), ("START = x", "x\n")])
def test_only_a_new_value_replaces_what_a_template_set(shunter, write, later, value):
    assert (
        shunter("config-val", "-c", write("site.conf", f"use POLICY : DESKTOP\n{later}\n"), "START").out
        == value
    )


def test_a_route_that_needs_a_default_routes_no_job(shunter, write):
    site = "JOB_ROUTER_ROUTE_A @=end\nTargetUniverse = 5\nSET Idle $(StartIdleTime)\n@end\n"
    site += "JOB_ROUTER_ROUTE_NAMES = A\n"
    result = shunter("route", "-c", write("site.conf", site), write("job.ad", JOB))
    assert (result.status, result.out, "`StartIdleTime`" in result.err) == (2, "", True)


def test_a_submit_file_needs_the_transforms_of_a_template(shunter, write):
    site = write("site.conf", "use FEATURE : PelicanRetryPolicy\n" + ROUTES)
    result = shunter("route", "-c", site, write("job.sub", "executable = a\nqueue\n"))
    assert (result.status, result.out, "`use FEATURE:PelicanRetryPolicy`" in result.err) == (2, "", True)


def test_accounting_groups_need_no_htcondor(shunter, write):
    site = write("site.conf", f"use FEATURE : AssignAccountingGroup({write('map', '* ann physics,art')})\n")
    job = write("job.sub", 'executable = a\n+Owner = "ann"\naccounting_group = $(group:)\nqueue\n')
    assert 'AccountingGroup = "art.ann"' in shunter("submit", "--dry-run", "-c", site, job, "group=art").out
    assert "ann is not in law" in shunter("submit", "--dry-run", "-c", site, job, "group=law").err


def test_a_template_is_printed_only_if_it_is_known(shunter):
    known, unknown = (
        shunter("config-val", "-c", "/dev/null", "use", name) for name in ("role:submit", "policy:desktop")
    )
    assert known.out == "use ROLE:submit is\n\tDAEMON_LIST = $(DAEMON_LIST) SCHEDD\n"
    assert (unknown.status, unknown.out) == (1, "")


def test_config_val_reads_as_the_router_does(shunter, write):
    site = write("site.conf", ROUTES + "X = 1\nJOB_ROUTER.X = 2\nSCHEDD.X = 3\n")
    assert shunter("config-val", "-c", site, "JOB_ROUTER_NAME", "X").out == "htcondor-ce\n2\n"
    assert (
        shunter("config-val", "-c", site, "-no-defaults", "-subsystem", "SCHEDD", "JOB_ROUTER_NAME", "X").out
        == "jobrouter\n3\n"
    )
