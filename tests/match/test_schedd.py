import pytest

from tests.match.pools import judge, make_ad, partitionable

TWO_CPUS = "universe = scheduler\nrequirements = true\nRequestCpus = 2"


def schedd(version, name="ap", **attributes):
    base = {"MyType": '"Scheduler"', "Name": f'"{name}"', "CondorVersion": f'"$CondorVersion: {version} x $"'}
    return make_ad(**base | {"DetectedCpus": 16, "DetectedMemory": 64000} | attributes)


def test_the_job_that_idles_on_a_sixteen_core_host():
    report = judge(TWO_CPUS, schedd("24.0.7"), partitionable(cpus=16))
    assert report.verdict == "never"
    assert report.conflicts == (("TARGET.Cpus >= RequestCpus",),)
    assert "which submit appended" in report.reasons[1]
    assert "Cpus is 1" in report.reasons[1]
    assert report.schedds[0].ad.text("Cpus") == "1"
    assert [suggestion.changes[0].split("`")[1] for suggestion in report.suggestions] == [
        "request_cpus = 1",
        "TARGET.Cpus >= 1",
        "MY.Requirements = true",
    ]


@pytest.mark.parametrize(
    "fix", ["request_cpus = 1", "requirements = TARGET.Cpus >= 1", "MY.Requirements = true"]
)
def test_each_fix_works_in_the_submit_file(fix):
    assert judge(f"universe = scheduler\nrequest_cpus = 2\n{fix}", version=(24, 0, 7)).verdict == "starts"


@pytest.mark.parametrize(
    ("version", "verdict"),
    [
        ((23, 9, 6), "never"),
        ((24, 0, 23), "never"),
        ((24, 11, 2), "never"),
        ((24, 12, 4), "starts"),
        ((24, 12), "starts"),
        ((25, 0, 1), "starts"),
    ],
)
def test_the_version_decides(version, verdict):
    assert judge(TWO_CPUS, version=version).verdict == verdict
    assert judge(TWO_CPUS, schedd(".".join(map(str, version)))).verdict == verdict
    assert judge(TWO_CPUS, schedd("9.0.0"), version=version).verdict == verdict


def test_an_unknown_version_gives_both_answers_only_if_it_matters():
    report = judge(TWO_CPUS)
    assert (report.verdict, [answer.verdict for answer in report.schedds]) == ("depends", ["never", "starts"])
    report = judge("universe = local")
    assert (report.verdict, len(report.schedds)) == ("starts", 1)


@pytest.mark.parametrize(
    ("commands", "ads", "verdict"),
    [
        ("request_cpus = 17", [schedd("25.0.1")], "never"),
        ("request_memory = 9000000", [schedd("25.0.1")], "never"),
        ("request_memory = 500G", [], "depends"),
        ("request_memory = 9000000", [], "never"),
        ("cron_minute = 5\nMY.Requirements = true", [], "depends"),
        ("requirements = TARGET.HasFileTransfer", [], "never"),
        ("requirements = TARGET.DetectedCpus > 0", [schedd("25.0.1")], "never"),
        ('requirements = TARGET.OpSysAndVer == "AlmaLinux9"', [], "depends"),
        ("", [schedd("25.0.1", TotalSchedulerJobsRunning=500)], "busy"),
        ("", [schedd("25.0.1", StartSchedulerUniverse='Owner == "bob"')], "never"),
        ("", [schedd("25.0.1", StartLocalUniverse="false")], "starts"),
        ("request_cpus = 2", [schedd("25.0.1"), schedd("24.0.7", "other")], "depends"),
        ("request_cpus = 2", [schedd("25.0.1"), schedd("24.0.7", "example.org")], "never"),
    ],
)
def test_verdict(commands, ads, verdict):
    assert judge(f"universe = scheduler\n{commands}", *ads).verdict == verdict
