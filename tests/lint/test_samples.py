"""With jobs and slots, a finding shows what the mistake does to them."""

import gc
import re
import subprocess
import sys

import pytest

from shunter import check
from shunter.lint.checking import Checker
from shunter.lint.sample_files import SampleFiles
from shunter.lint.samples import Sample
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


def test_only_the_jobs_that_show_something_are_kept(tmp_path):
    jobs = [job_text(f"ClusterId = {number}\nmaxMemory = {number}") for number in range(1, 500)]
    jobs[300] += "RequestCpus = 8\n"
    jobs[400] += "WantWholeNode = undefined\nBig = true\n"
    kept = []

    def count_samples(router):
        kept.append(sum(type(each) is Sample for each in gc.get_objects()))
        return []

    samples = SampleFiles([write(tmp_path, "\n".join(jobs), "jobs.ads")], [])
    checker = Checker(True, False, samples, False, extra_rules=[count_samples])
    found = checker.check([write(tmp_path, site("REQUIREMENTS Big\nTargetUniverse = 5", ""))])
    assert [re.search(r"job \S+", each.message)[0] for each in found] == ["job 401.0", "job 301.0"]
    assert 0 < max(kept) < 20


def test_a_long_chain_of_macros_is_refused(tmp_path):
    chain = "".join(f"M{number} = $(M{number + 1})\n" for number in range(8000))
    assert [each.rule for each in check([write(tmp_path, chain + site("SET D $(M0)"))])] == ["limit"]


def test_piped_jobs_serve_every_configuration(tmp_path):
    paths = [write(tmp_path, site(""), name) for name in ("a.conf", "b.conf")]
    command = [sys.executable, "-m", "shunter", "check", *paths, "--jobs", "-"]
    done = subprocess.run(
        command, input=job_text("RequestCpus = 8"), capture_output=True, text=True, check=False
    )
    assert done.stdout.count("job 7.0 loses its cores") == 2
