"""The soak's audit sees each kind of harm."""

import pytest

from tests.live.bed.pools import COMPLETED, HELD, IDLE, REMOVED, Ad
from tests.live.soak import faults_of


def job(status=IDLE, cluster=1, **values):
    return Ad(
        {"ClusterId": cluster, "ProcId": 0, "JobStatus": status, "RoutedToJobId": "2.0", **values}.items()
    )


@pytest.mark.parametrize(
    ("source", "copies", "fate", "expected"),
    [
        (job(), [job(IDLE, 2), job(REMOVED, 3)], None, []),
        (job(HELD), [job(REMOVED, 2)], "held", []),
        (None, [job(IDLE, 2)], None, ["lost"]),
        (job(), [job(REMOVED, 2)], None, ["lost"]),
        (job(Runs=True), [job(COMPLETED, 2)], None, ["lost"]),
        (job(), [job(IDLE, 2), job(IDLE, 3)], None, ["doubled"]),
        (job(REMOVED), [job(IDLE, 2)], "removed", ["doubled"]),
        (job(), [job(IDLE, 3)], None, ["unlinked"]),
        (job(COMPLETED), [job(COMPLETED, 2), job(REMOVED, 3, NumJobStarts=1)], None, ["run twice"]),
        (job(HookKeyword="SOAK"), [job(IDLE, 2)], None, ["not translated"]),
    ],
)
def test_the_audit(source, copies, fate, expected):
    assert list(faults_of(source, copies, fate)) == expected
