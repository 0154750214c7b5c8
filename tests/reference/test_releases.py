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
