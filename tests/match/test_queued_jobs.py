"""Jobs from a queue, whose ads say more than their Requirements; and limits on `Child*` lists."""

import re

import pytest

from tests.match.pools import judge, partitionable, save
from tests.sites import job

REQUESTS = {"RequestMemory": 2000, "RequestDisk": 1000}
HELD = job(7, JobStatus=5, HoldReasonCode=13, HoldReason='"could not read input file data.csv"', **REQUESTS)
POOL_ROUTE = "JOB_ROUTER_ROUTE_A @=end\nTargetUniverse = 5\n@end\nJOB_ROUTER_ROUTE_NAMES = A\n"


@pytest.fixture
def match(shunter, write, tmp_path):
    slots = save(tmp_path / "slots.ads", partitionable(cpus=4))
    return lambda jobs, *flags: shunter("match", write("jobs.ads", jobs), "--slots", slots, *flags)


def test_a_held_job_is_held_and_says_why(match, write):
    result = match(HELD)
    assert result.status == 1
    assert result.out.split("\n")[:3] == [
        "job 7.0 (jobs.ads:1): held",
        "  - it is held: could not read input file data.csv (HoldReasonCode 13)",
        "  - once it is released, the verdict is `starts`",
    ]
    routed = match(HELD, "-c", write("site.conf", POOL_ROUTE))
    assert (routed.status, routed.out.split("\n")[0]) == (1, "job 7.0 (jobs.ads:1), routed by A: held")


def test_the_negotiators_last_refusal_is_shown_until_a_later_match(match):
    refused = REQUESTS | {"LastRejMatchReason": '"group quota exceeded"', "LastRejMatchTime": 1798900000}
    assert "the negotiator last turned it down with: group quota exceeded" in match(job(**refused)).out
    assert "quota" not in match(job(**refused, LastMatchTime=1798900001)).out


@pytest.mark.parametrize(
    "start", ["!member(TARGET.User,ChildRemoteUser)", "Cpus > 0 && size(MY.ChildRemoteUser) < 2"]
)
def test_a_start_that_tests_children_gets_a_form_that_dynamic_slots_pass(start):
    report = judge("", partitionable(Start=start))
    (suggestion,) = report.suggestions
    assert (report.verdict, suggestion.verdict) == ("claim-refused", "starts")
    old, new = re.findall("`(.*?)`", *suggestion.changes)
    mended = judge("", partitionable(Start=start.replace(old, new).replace("START", f"({start})")))
    assert mended.verdict == "starts"
    assert mended.copies.landings[0].copies == (2 if "size" in start else 1)


def test_an_old_startd_that_retests_the_job_gets_a_form_that_passes():
    slot, clause = partitionable(CondorVersion='"9.0.17"'), "!member(MY.User,TARGET.ChildRemoteUser)"
    report = judge(f"requirements = {clause}", slot)
    assert report.verdict == "claim-refused"
    _, new = re.findall("`(.*?)`", *report.suggestions[0].changes)
    assert judge(f"requirements = {new}", slot).copies.landings[0].copies == 1


@pytest.mark.parametrize(
    "test",
    [
        "member(MY.user, TARGET.ChildRemoteUser)",
        'stringListMember(MY.user, join(",", TARGET.ChildRemoteUser))',
    ],
)
def test_a_limit_that_wants_the_user_there_already_gets_the_working_one(test):
    report = judge(f"requirements = TARGET.DynamicSlot || {test}", partitionable())
    assert report.verdict == "never"
    _, new = re.findall("`(.*?)`", *report.suggestions[0].changes)
    assert judge(f"requirements = {new}", partitionable()).copies.landings[0].copies == 1
