import pytest

from shunter.policy.after_release import removal_after_release
from shunter.policy.rules import HELD, JobPolicy
from shunter.routing.loading import read_config
from tests.policy.test_forecast import CONTEXT, NOW, job

REMOVE = "SYSTEM_PERIODIC_REMOVE = "


@pytest.mark.parametrize(
    ("settings", "attributes", "is_removed"),
    [
        ("", {"NumJobStarts": 0}, False),
        ("", {"NumJobStarts": 1}, True),
        ("", {"NumJobStarts": 1, "RoutedToJobId": '"2.0"'}, True),
        ("", {"NumJobStarts": 1, "RoutedFromJobId": '"1.0"'}, False),
        ("", {"EnteredCurrentStatus": NOW - 10**6}, False),
        ("ENABLE_JOB_RETRIES = True", {"NumJobStarts": 1}, False),
        ("SYSTEM_PERIODIC_HOLD = true", {"NumJobStarts": 1}, True),
        (REMOVE + "NumJobStarts > 1", {"NumJobStarts": 1}, True),
        (REMOVE + "LastHoldReasonCode == 1", {}, True),
        (REMOVE + "HoldReasonCode == 1", {}, False),
        (REMOVE + "JobStatus == 1 && time() - QDate > 120", {}, True),
        (REMOVE + "JobStatus == 1 && time() - EnteredCurrentStatus > 120", {}, False),
        ("", {"PeriodicRemove": "JobStatus == 1 && NumHolds > 0", "NumHolds": 1}, True),
    ],
)
def test_a_released_job_keeps_its_history_and_loses_its_hold(write, settings, attributes, is_removed):
    policy = JobPolicy(read_config([write("site.conf", settings)]))
    found = removal_after_release(policy, job(JobStatus=HELD, HoldReasonCode=1, **attributes), CONTEXT)
    assert (found is not None) == is_removed
