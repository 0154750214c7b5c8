"""Cases from public reports, each kept whole."""

import pytest

from shunter import check
from tests.lint.sites import findings, job_text, site, write

ACCESS_POINT = """\
JOB_TRANSFORM_First @=end
  SET Site "north"
@end
JOB_TRANSFORM_NAMES = First
JOB_TRANSFORM_Second @=end
  REQUIREMENTS = SendCredentials == true
  SET Size (1 +
@end
JOB_TRANSFORM_NAMES = Second Missing
"""
MAIL = """\
JOB_ROUTER_ROUTE_Gpu @=jrt

~ # jobs that want a GPU go to the gpu partition, which has
four nodes

~ GridResource = "batch slurm"

~ SET PeriodicRemove JobStatus == 5 && time() -
EnteredCurrentStatus > 3600

~ REQUIREMENTS = (RequestGPUs >= 1) || \\

~ ~ ~ (Owner == "gpuuser")

@jrt

~

JOB_ROUTER_ROUTE_Cpu = GridResource = "batch slurm"

SYSTEM_PERIODIC_HOLD = JobStatus == 1 && time() - QDate > 3600 &&
isUndefined(RoutedToJobId)

JOB_ROUTER_ROUTE_NAMES =~ Gpu Cpu
"""


def places(found):
    return [(each.severity, each.rule, each.span.line) for each in found]


@pytest.mark.parametrize("has_routes", [True, False])
def test_a_schedds_transforms_get_the_findings_of_a_routers(tmp_path, has_routes):
    assert places(findings(tmp_path, ACCESS_POINT + site("") * has_routes, defaults=has_routes)) == [
        ("error", "requirements-equals", 6),
        ("error", "bad-value", 7),
        ("error", "listed-undefined", 9),
        ("warning", "not-listed", 1),
        ("warning", "near-miss-name", 6),
    ]


def test_periodic_policies(tmp_path):
    text = """\
SYSTEM_PERIODIC_REMOVE = (JobStatus == 5 && NumHolds > 3) || NumJobStarts > 1)
SYSTEM_PERIODIC_HOLD = JobStatus == 1 && RoutedToJid =?= undefined && time() - QDate > 900
SYSTEM_PERIODIC_HOLD_REASON = ifThenElse(((time() - QDate) > 900, "late", "other")
"""
    found = findings(tmp_path, text + site(""))
    assert places(found) == [
        ("error", "bad-policy", 1),
        ("error", "bad-policy", 3),
        ("warning", "near-miss-name", 2),
    ]
    assert found[2].help == "did you mean RoutedToJobId?"


def test_the_stock_hold_policy_cannot_be_extended(tmp_path):
    (found,) = findings(
        tmp_path, "SYSTEM_PERIODIC_HOLD = $(SYSTEM_PERIODIC_HOLD) || NumHolds > 9\n" + site("")
    )
    assert (found.rule, found.severity) == ("bad-policy", "error")
    assert "stock CE" in found.notes[0]


def test_the_packaged_old_defaults_line_is_no_warning(tmp_path):
    assert findings(tmp_path, "JOB_ROUTER_DEFAULTS = $(JOB_ROUTER_DEFAULTS_GENERATED)\n" + site("")) == []


def test_a_stored_expression_does_not_hide_a_dead_write(tmp_path):
    body = "TargetUniverse = 5\nSET Requirements TARGET.Memory >= RequestMemory\n"
    body += "EVALSET RequestMemory maxMemory * 1.1"
    assert places(findings(tmp_path, site(body), "maxMemory = 6000")) == [("warning", "dead-write", 4)]


def test_a_lost_memory_request_and_its_repair(tmp_path):
    job = write(tmp_path, "executable = run.sh\nrequest_memory = 32GB\nqueue\n", "job.submit")
    (found,) = check([write(tmp_path, site(""))], jobs=[job])
    assert "asks for 32768 MB of memory and gets 2000" in found.message
    assert check([write(tmp_path, site(found.help.split("`")[1]))], jobs=[job]) == []


def test_a_sample_that_misses_its_route_by_a_slash(tmp_path):
    text = site('REQUIREMENTS AuthTokenIssuer =?= "https://cms.example.org"')
    (found,) = findings(tmp_path, text, 'AuthTokenIssuer = "https://cms.example.org/"')
    assert found.rule == "near-miss-value"
    assert found.notes == ("job 7.0 is not routed: it meets no route's condition",)


def test_values_that_become_errors(tmp_path):
    body = (
        'TargetUniverse = 5\ndefault_pilot_job_env = "export A=1"\nEVALSET maxWallTime min(maxWallTime, 4320)'
    )
    found = findings(tmp_path, site(body), "maxWallTime = 600")
    assert [(each.rule, each.notes[0].lower()) for each in found] == [
        ("bad-value", "job 7.0 is routed with environment = error"),
        ("bad-call", "job 7.0 is routed with batchruntime = error"),
    ]


@pytest.mark.parametrize(
    ("condition", "rule"),
    [
        ('MY.Owner == "astro001"', "routers-differ"),
        (r'regexp("^astro\d+$", Owner)', "routers-differ"),
        ('Owner == "cms001" || "cms002"', "type-mismatch"),
    ],
)
def test_a_condition_that_stops_htcondors_router(tmp_path, condition, rule):
    others = [""] * (rule == "type-mismatch")
    text = site(f"REQUIREMENTS {condition}", *others)
    (found,) = findings(tmp_path, text, "")
    assert (found.rule, found.span.line) == (rule, 2)
    assert "HTCondor's router passes it over" in found.notes[0]
    assert [each.rule for each in findings(tmp_path, text, "", router="shunter")] == [rule] * len(others)


def test_the_second_schedd(tmp_path):
    text = "JOB_ROUTER_SCHEDD2_NAME = ap.example.org\nJOB_ROUTER_SCHEDD2_POOL = cm.example.org\n"
    spool, port = findings(tmp_path, text + site("TargetUniverse = 5"))
    assert (spool.severity, "SPOOL is not set" in spool.message) == ("error", True)
    assert "has no port" in port.message


def test_a_submit_requirement_rejects_a_sample(tmp_path):
    text = (
        "SUBMIT_REQUIREMENT_NAMES = NeedDisk\nSUBMIT_REQUIREMENT_NeedDisk = RequestDisk >= 1048576\n"
        + site("")
    )
    assert places(findings(tmp_path, text, "RequestDisk = 1024")) == [("warning", "job-refused", 2)]
    assert findings(tmp_path, text, "RequestDisk = 2000000") == []


def test_the_error_comes_before_one_finding_for_all_pasted_spaces(tmp_path):
    body = "~ # a comment\n" * 6 + '~ REQUIREMENTS = RequestGPUs >= 1\n~ set_batch_queue = "gpu"'
    found = findings(tmp_path, site(body).replace("~", "\u00a0"))
    assert [each.rule for each in found] == ["requirements-equals", "old-prefix", "pasted-characters"]
    assert found[1].help == 'write `SET BatchQueue "gpu"`'


def test_a_snippet_with_no_route_list_is_looked_into(tmp_path):
    found = findings(tmp_path, site('SET batch_queue = "gpu"').rpartition("JOB_ROUTER_ROUTE_NAMES")[0])
    assert places(found) == [("error", "not-listed", 1), ("warning", "submit-keyword", 2)]


@pytest.mark.parametrize("debris", ["\u00c2", "\u00c2\u00a0"])
def test_a_paste_from_a_mail_archive_shows_the_real_cause_first(tmp_path, shunter, debris):
    path = write(tmp_path, MAIL.replace("~", debris))
    assert [each.rule for each in check([path])] == ["requirements-equals", "pasted-characters"]
    assert shunter("check", "-c", path, "--fix", "--unsafe-fixes").status == 0
    job = write(tmp_path, job_text('Owner = "gpuuser"'), "job.ad")
    assert 'RouteName = "Gpu"' in shunter("route", "-c", path, job).out


@pytest.mark.parametrize(
    ("line", "repair"),
    [
        ('set_default_queue = "long"', "default_queue = long"),
        ("set_RequestMemory = 4000", "SET maxMemory 4000"),
        ("request_memory = 4000", "SET maxMemory 4000"),
        ("set_MaxIdleJobs = 10", "MaxIdleJobs = 10"),
        ("set_xcount = xcount * 2", "EVALSET xcount xcount * 2"),
        ("+batch_queue = gpu", 'SET BatchQueue "gpu"'),
    ],
)
def test_a_repair_is_no_mistake_itself(tmp_path, line, repair):
    (found,) = findings(tmp_path, site(line))
    assert found.help == f"write `{repair}`"
    assert findings(tmp_path, site(repair)) == []


def test_an_overflow_route_needs_no_sample(tmp_path):
    wide = "REQUIREMENTS xcount > 1"
    text = site(wide + "\nMaxJobs = 100", wide, "")
    jobs = write(tmp_path, job_text("xcount = 8") + "\n" + job_text(), "jobs.ads")
    assert check([write(tmp_path, text)], jobs=[jobs]) == []


def test_the_remedy_for_a_lost_environment_names_the_sites_variable(tmp_path):
    (found,) = findings(tmp_path, site('SET Environment "A=1"'))
    assert found.help.startswith("set default_pilot_job_env instead")


def test_an_unparsable_appended_requirement_stops_submission(tmp_path):
    (found,) = findings(tmp_path, "APPEND_REQUIREMENTS = (TARGET.A == 1\n")
    assert found.message.endswith("every condor_submit fails")


def test_a_route_for_jobs_that_have_waited_is_an_overflow(tmp_path):
    text = site("MaxIdleJobs = 200", "REQUIREMENTS time() - QDate > 600")
    jobs = "\n".join(job_text(f"QDate = 1700000000\nxcount = {count}") for count in range(1, 12))
    assert check([write(tmp_path, text)], jobs=[write(tmp_path, jobs, "jobs.ads")]) == []
