import random

import pytest

from shunter.classad.eval.context import Context
from shunter.policy.forecast import duration, entering, forecast
from shunter.policy.outlook import Forecaster
from shunter.policy.rules import HELD, IDLE, RUNNING, JobPolicy
from shunter.routing.loading import read_config
from tests.conftest import without_fast_paths
from tests.match.pools import make_ad

NOW = 1_800_000_000
CONTEXT = Context(clock=lambda: NOW)
SITE = """\
TOO_LONG = (JobStatus == 1 && time() - QDate > $(PATIENCE))
PATIENCE = 900
SYSTEM_PERIODIC_HOLD = Owner == "banned" || $(TOO_LONG)
SYSTEM_PERIODIC_HOLD_NAMES = Big
SYSTEM_PERIODIC_HOLD_Big = RequestMemory > 8000
SYSTEM_PERIODIC_HOLD_Big_REASON = strcat("asks for ", RequestMemory)
SYSTEM_PERIODIC_HOLD_Big_SUBCODE = 7
SYSTEM_PERIODIC_REMOVE = $(SYSTEM_PERIODIC_REMOVE) || \\
    NumHolds > 3
SYSTEM_PERIODIC_RELEASE = HoldReasonCode == 13 && time() - EnteredCurrentStatus >= 600
"""


@pytest.fixture
def policy_of(tmp_path):
    def read(text):
        (tmp_path / "site.conf").write_text(text)
        return JobPolicy(read_config([tmp_path / "site.conf"]))

    return read


def job(**attributes):
    times = {"QDate": NOW - 100, "EnteredCurrentStatus": NOW - 100}
    return make_ad(**{"JobStatus": 1, "JobUniverse": 5, "Owner": '"cms"'} | times | attributes)


@pytest.mark.parametrize(
    ("attributes", "said", "after", "line"),
    [
        ({}, "SYSTEM_PERIODIC_HOLD holds it after 13 min 21 s", 801, 1),
        ({"Owner": '"banned"'}, "SYSTEM_PERIODIC_HOLD holds it now", 0, 3),
        ({"Owner": '"banned"', "RequestMemory": 9000}, "SYSTEM_PERIODIC_HOLD_Big holds it now", 0, 5),
        ({"JobStatus": 5, "NumHolds": 4}, "SYSTEM_PERIODIC_REMOVE removes it now", 0, 9),
        (
            {"JobStatus": 5, "HoldReasonCode": 13},
            "SYSTEM_PERIODIC_RELEASE releases it after 8 min 20 s",
            500,
            10,
        ),
        ({"PeriodicRemove": "time() - QDate > 160"}, "PeriodicRemove removes it after 1 min 1 s", 61, None),
        ({"TimerRemove": NOW + 59}, "TimerRemove removes it after 1 min", 60, None),
    ],
)
def test_the_first_rule_to_fire_is_named_with_its_time_and_line(policy_of, attributes, said, after, line):
    found = forecast(policy_of(SITE), job(**attributes), CONTEXT)
    when = f"after {duration(found.after)}" if found.after else "now"
    described = f"{found.firing.rule.name} {found.firing.rule.action}s it {when}"
    assert (described, found.after, found.span and found.span.line) == (said, after, line)
    assert found.clause.holds


def test_a_named_rule_has_its_own_reason_and_subcode(policy_of):
    found = forecast(policy_of(SITE), job(RequestMemory=9000), CONTEXT)
    assert found.firing[1:3] == ("asks for 9000", 7)
    assert [*map(str, found.clause.readings)] == ["RequestMemory is 9000"]


@pytest.mark.parametrize(
    ("status", "attributes", "after"),
    [
        (IDLE, {}, None),
        (HELD, {}, 86_401),
        (HELD, {"HoldReasonCode": 16}, None),
        (RUNNING, {}, 72 * 3600 + 1),
        (RUNNING, {"maxWalltime": 60, "BatchRuntime": 5}, 3601),
        (RUNNING, {"BatchRuntime": 5}, 6),
        (RUNNING, {"AllowedExecuteDuration": 30}, 31),
        (RUNNING, {"RoutedToJobId": '"2.0"', "NumJobStarts": 1}, 0),
    ],
)
def test_a_stock_ce_removes_held_overlong_and_restarted_jobs(policy_of, status, attributes, after):
    found = forecast(policy_of(""), entering(job(**attributes), status, NOW), CONTEXT)
    assert (found and found.after) == after


def test_the_stock_hold_clauses_can_be_put_to_use(policy_of):
    policy = policy_of("SYSTEM_PERIODIC_HOLD = JobStatus != 3 && ($(HOLD_CLAUSE_1) || $(HOLD_CLAUSE_2))")
    assert [forecast(policy, job(JobUniverse=number), CONTEXT).after for number in (5, 9)] == [1701, 0]
    assert not forecast(policy, job(), CONTEXT).firing.is_own_reason


def test_a_setting_that_does_not_parse_is_listed_and_ignored(policy_of):
    policy = policy_of("SYSTEM_PERIODIC_REMOVE = (JobStatus == 1\n")
    assert [*policy.unparsable] == ["SYSTEM_PERIODIC_REMOVE"]
    assert forecast(policy, job(), CONTEXT) is None


def test_a_forecast_is_the_first_second_at_which_the_rule_fires(policy_of):
    rng, policy = random.Random(1), policy_of("")
    for _ in range(50):
        ad = job(PeriodicHold=f"(time() - QDate) / {rng.randint(1, 60)} > {rng.randint(100, 400_000)}")
        after = forecast(policy, ad, CONTEXT).after
        before, then = (policy.firing(ad, Context(clock=lambda t=t: NOW + t)) for t in (after - 1, after))
        assert before is None and then.rule.name == "PeriodicHold"


def said(outlook):
    return {key: each and (each.firing.rule.name, each.firing[1:], each[1:]) for key, each in outlook.items()}


def test_memoized_outlooks_are_the_plain_ones(policy_of):
    rng, config = random.Random(1), policy_of(SITE).config
    quick = Forecaster(config, CONTEXT)
    with without_fast_paths():
        plain = Forecaster(config, CONTEXT)
    for number in range(300):
        ad = job(
            JobStatus=rng.choice((IDLE, RUNNING, HELD)),
            QDate=NOW - rng.choice((100, 1000, number)),
            StageInFinish=rng.choice((0, NOW - number)),
            PeriodicRemove="!(StageInFinish > 0) && time() > QDate + 500",
            RequestMemory=rng.choice((2000, 2000, 9000)),
            HoldReasonCode=rng.choice((1, 13, 16)),
            maxWalltime=rng.choice((5, 60)),
        )
        copy, as_arrival = rng.choice((None, ad | make_ad(RoutedFromJobId='"1.0"'))), rng.random() < 0.3
        found, wanted = (said(each.outlook(ad, copy, as_arrival=as_arrival)) for each in (quick, plain))
        assert found == wanted


def test_a_duration_has_two_units_at_most():
    assert [*map(duration, (0, 59, 3601, 3660, 86_401))] == ["0 s", "59 s", "1 h", "1 h 1 min", "1 d"]
