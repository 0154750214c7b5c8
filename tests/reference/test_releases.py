"""The cases of what differs by release hold for the real tools. `make test-reference` runs each release."""

import pytest

from tests.reference import dry_run, routing, tools
from tests.test_release import JOB, NOT_ROUTED, OLD_ROUTES, ROUTE, ROUTED, SUBMITTED, expected


def routed(scratch, text):
    (site := scratch / "site.conf").write_text(text)
    (jobs := scratch / "jobs").write_text(JOB)
    return routing.by_reference(tools.stock_ce_config(scratch, site), jobs)[1].get('"1.0"')


@pytest.mark.parametrize(("settings", "statements", "first", "before", "after"), ROUTED)
def test_routed_jobs(scratch, settings, statements, first, before, after):
    ad = routed(scratch, f"{settings}\n{ROUTE.format(statements)}")
    assert (ad.get("X") if ad else NOT_ROUTED) == expected(tools.release(), first, before, after)


@pytest.mark.parametrize("commands", [case[0] for case in SUBMITTED])
def test_submitted_jobs(scratch, commands):
    (path := scratch / "job.sub").write_text(f"executable = /bin/true\n{commands}\nqueue\n")
    theirs = dry_run.theirs(path, {})
    assert isinstance(theirs, list)
    assert dry_run.differences(theirs, dry_run.ours(path, {})) == []


@pytest.mark.parametrize(("names", "on_24_0"), [("Old A", '"Old"'), ("A", '"A"')])
def test_when_old_routes_run(scratch, names, on_24_0):
    route = routed(scratch, OLD_ROUTES.format(names))["RouteName"]
    assert route == expected(tools.release(), "24.10.2", on_24_0, '"A"')


def test_a_second_queue_line(scratch):
    tools.root_config(scratch, "COLLECTOR_HOST =\n")
    (path := scratch / "job.sub").write_text("executable = /bin/true\nqueue\nqueue\n")
    assert isinstance(dry_run.theirs(path, {}), str) == expected(tools.release(), "25.14.0", False, True)


SUBMIT_HOSTS = [
    "JOB_DEFAULT_REQUESTMEMORY = 32000\nAPPEND_REQUIREMENTS = TARGET.HasScratch =?= true",
    "JOB_DEFAULT_REQUESTDISK = 2G\nJOB_DEFAULT_REQUESTGPUS = 1\n"
    'APPEND_REQ_VANILLA = OpSys == "X"\nAPPEND_REQUIREMENTS = b',
    "DEFAULT_RANK = Mips\nAPPEND_RANK = 2\nJOB_DEFAULT_NOTIFICATION = error\nJOB_DEFAULT_LEASE_DURATION = 60",
    'Site = "a"\nJobPrio = 3\nRank = 7\nBad = (\nSUBMIT_ATTRS = Site JobPrio +Rank Bad',
    "DEFAULT_UNIVERSE = local\nDEFAULT_JOB_MAX_RETRIES = 5\nNICE_USER_ACCOUNTING_GROUP_NAME = slow",
    "SUBMIT_DEFAULT_SHOULD_TRANSFER_FILES = YES\nSUBMIT_REQUEST_MISSING_UNITS = error",
]


@pytest.mark.parametrize("settings", SUBMIT_HOSTS)
@pytest.mark.parametrize(
    "commands", ["", "requirements = a\nrank = b\nrequest_memory = 200\nretry_until = 3\nnice_user = true"]
)
def test_the_submit_hosts_settings(scratch, settings, commands):
    tools.root_config(scratch, f"COLLECTOR_HOST =\nARCH = X86_64\n{settings}\n")
    (path := scratch / "job.sub").write_text(f"executable = /bin/true\n{commands}\nqueue 2\n")
    assert dry_run.differences(dry_run.theirs(path, {}), dry_run.ours(path, {})) == []
