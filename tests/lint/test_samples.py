"""With jobs and slots, a finding shows what the mistake does to them."""

import pytest

from shunter.lint import check
from tests.lint.sites import job_text, site, write

SLOTS = """\
Name = "north"
Rack = "a"
Healthy = true
Gpus = 4

Name = "south"
Rack = "b"
Healthy = false
"""


def checked(folder, body, job):
    jobs, slots = write(folder, job_text(job), "job.ad"), write(folder, SLOTS, "slots.ad")
    return check([write(folder, site("TargetUniverse = 5\n" + body))], jobs=[jobs], slots=[slots])


@pytest.mark.parametrize(
    ("body", "job", "severity", "note"),
    [
        (
            "SET Requirements $(MY.Requirements) && TARGET.Healthy",
            'Requirements = TARGET.Rack == "b" || TARGET.Rack == "a"',
            "warning",
            "job 7.0 accepts south, which this line should rule out",
        ),
        (
            "SET Requirements TARGET.Healthy",
            'Requirements = TARGET.Rack == "b"',
            "note",
            "job 7.0 accepts north, which it had ruled out",
        ),
        (
            "SET Requirements TARGET.Rack > 1",
            "",
            "warning",
            "job 7.0 refuses north, because its Requirements are an error there",
        ),
        ("", "RequestGPUs = 1", "warning", "job 7.0 asks for a GPU and accepts south, which has none"),
    ],
)
def test_a_finding_names_a_job_and_a_slot(tmp_path, body, job, severity, note):
    (found,) = checked(tmp_path, body, job)
    assert (found.severity, found.notes[-1]) == (severity, note)


def test_conditions_that_lose_nothing_may_be_discarded(tmp_path):
    assert checked(tmp_path, "SET Requirements TARGET.Healthy", 'Requirements = TARGET.Rack == "a"') == []
