"""What `explain` says of holds and removals."""

import json
import time

from tests.sites import job, slurm_routes

ROUTES = slurm_routes(A='REQUIREMENTS Owner == "astro"')
UNROUTED = """\
WAITING = JobStatus == 1 && RoutedToJobId =?= undefined && time() - QDate >= 1800
SYSTEM_PERIODIC_HOLD = Owner == "banned" || ($(WAITING))
"""
MEMORY = """\
SYSTEM_PERIODIC_HOLD_NAMES = Memory
SYSTEM_PERIODIC_HOLD_Memory = JobStatus == 2 && MemoryUsage > 2 * RequestMemory
SYSTEM_PERIODIC_HOLD_Memory_REASON = strcat("it used ", MemoryUsage, " MB")
"""


def events(explain, config, ad, *flags):
    found = json.loads(explain(config, ad, "--format", "json", *flags).out)[0]["policy"]
    keys = "subject", "state", "action", "after", "rule"
    return [tuple(map(each.get, keys)) for each in found if not each["is_routine"]]


def test_an_unrouted_job_is_told_when_it_will_be_held_and_by_which_line(explain):
    out = explain(ROUTES + UNROUTED, job(Owner='"bio"')).out
    assert "while idle: SYSTEM_PERIODIC_HOLD holds it after 30 min site.conf:7" in out
    assert "RoutedToJobId is undefined" in out


def test_a_routed_job_escapes_a_clause_for_unrouted_ones(explain):
    config = ROUTES + UNROUTED.replace("QDate >= 1800", "QDate >= 1800 && RoutedBy =?= undefined")
    assert events(explain, config, job()) == []


def test_a_named_rule_that_fires_now_comes_first_with_its_values_and_reason(explain):
    out = explain(ROUTES + MEMORY, job(JobStatus=2, MemoryUsage=5000, RequestMemory=1000)).out
    first = out.split("\n\n")[1]
    assert "while running: SYSTEM_PERIODIC_HOLD_Memory holds it now site.conf:8" in first
    assert "MemoryUsage is 5000, RequestMemory is 1000" in first
    assert "reason: it used 5000 MB" in first


def test_a_finished_job_is_taken_as_an_arrival_that_will_use_as_much(explain):
    ended = job(JobStatus=4, MemoryUsage=5000, RequestMemory=1000, EnteredCurrentStatus=1, NumJobStarts=1)
    assert events(explain, ROUTES + MEMORY, ended) == [
        ("job", "running", "hold", 0, "SYSTEM_PERIODIC_HOLD_Memory")
    ]


def test_the_jobs_own_rule_and_one_that_the_route_gives_its_copy(explain):
    config = slurm_routes(A="SET PeriodicHold JobStatus == 1 && time() - QDate >= 7200")
    ad = job(PeriodicRemove="JobStatus == 2 && time() - JobCurrentStartDate >= 600")
    out = explain(config, ad).out
    assert "once running: PeriodicRemove removes it after 10 min the job" in out
    assert "its copy, once idle: PeriodicHold holds it after 2 h site.conf:4" in out


def test_this_schedds_rules_are_not_applied_to_a_copy_on_another(explain):
    config = ROUTES + "SYSTEM_PERIODIC_HOLD = RequestMemory > 1000\n"
    assert events(explain, config, job()) == [("copy", "idle", "hold", 0, "SYSTEM_PERIODIC_HOLD")]
    assert events(explain, config + "JOB_ROUTER_SCHEDD2_NAME = pool\n", job()) == []


def test_a_held_job_shows_its_reason_and_when_the_ce_removes_it(explain):
    since = int(time.time()) - 2 * 86_400
    held = job(JobStatus=5, HoldReason='"no input"', HoldReasonCode=13, EnteredCurrentStatus=since)
    out = explain(ROUTES, held).out
    assert "takes route A\nbut it is held now: no input (HoldReasonCode 13)\n" in out
    assert "while held: SYSTEM_PERIODIC_REMOVE removes it now <built-in>/ce.conf:" in out
    result = explain(ROUTES, held, "--as-queued")
    assert result.status == 1
    assert result.out.startswith("job 1.0 (jobs.ads:1) is held: no input (HoldReasonCode 13)\n")


def test_what_a_stock_ce_does_later_is_folded_away(explain):
    assert "policy" not in explain(ROUTES, job()).out
    assert (
        "once running: SYSTEM_PERIODIC_REMOVE removes it after 1 h"
        in explain(ROUTES, job(maxWallTime=60), "--all").out
    )


def test_a_rule_that_does_not_parse_is_named(explain):
    out = explain(ROUTES + "SYSTEM_PERIODIC_REMOVE = (JobStatus == 5\n", job()).out
    assert "site.conf:7 SYSTEM_PERIODIC_REMOVE does not parse, so the schedd ignores it" in out


def test_a_rule_that_cannot_be_expanded_does_not_hide_the_route(explain):
    result = explain(ROUTES + "SYSTEM_PERIODIC_HOLD = $(A)\nA = $(B)\nB = $(A)\n", job())
    assert (result.status, "takes route A" in result.out) == (0, True)
    assert "SYSTEM_PERIODIC_HOLD is not taken into account" in result.out
