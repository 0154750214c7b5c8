"""A submit file's way into the queue: the command line, the submit host's defaults and the schedd's rules."""

import re

import pytest

import shunter as library
from shunter.routing.loading import read_config
from shunter.submit.schedd import ScheddRules

SITE = 'JOB_ROUTER_ROUTE_Main = GridResource = "batch slurm"\nJOB_ROUTER_ROUTE_NAMES = Main\n'
JOB = "executable = /bin/true\n{}\nqueue\n"
FLOOR = "JOB_TRANSFORM_NAMES = Floor\nJOB_TRANSFORM_Floor = EVALSET RequestCpus max({RequestCpus, 5})\n"
NEED_DISK = """\
SUBMIT_REQUIREMENT_NAMES = NeedDisk
SUBMIT_REQUIREMENT_NeedDisk = RequestDisk >= 2097152
SUBMIT_REQUIREMENT_NeedDisk_REASON = "ask for at least 2 GB of disk"
"""
PILOT = """\
executable = /bin/true
universe = grid
grid_resource = condor ce.example.org ce.example.org:9619
request_cpus = 8
+remote_xcount = 4
periodic_remove = true
output = logs/out
queue
"""


def attributes(result):
    return dict(line.split(" = ", 1) for line in result.out.split("\n") if line)


@pytest.fixture
def queued(shunter, write):
    """Runs a dry run of these commands under these settings."""

    def run(settings, commands="", *arguments):
        files = "-c", write("ap.conf", settings), write("job.sub", JOB.format(commands))
        return shunter("submit", "--dry-run", *files, *arguments)

    return run


def test_the_submit_hosts_defaults(queued, shunter, monkeypatch):
    with_option = queued(
        "JOB_DEFAULT_REQUESTMEMORY = 32000\nAPPEND_REQUIREMENTS = TARGET.HasScratch =?= true\n"
    )
    monkeypatch.setenv("CONDOR_CONFIG", "ap.conf")
    for ad in map(attributes, (with_option, shunter("submit", "--dry-run", "job.sub"))):
        assert ad["RequestMemory"] == "32000"
        assert ad["Requirements"].startswith("(TARGET.HasScratch =?= true) && (TARGET.Arch")


def test_each_program_reads_the_configuration_in_its_own_way(queued):
    settings = (
        "JOB_DEFAULT_REQUESTCPUS = 2\nSUBMIT.JOB_DEFAULT_REQUESTCPUS = $(JOB_DEFAULT_REQUESTCPUS) + 1\n"
    )
    settings += 'if $(IsSchedd)\nJOB_TRANSFORM_NAMES = A\nendif\nJOB_TRANSFORM_A = SET Seen "$(SUBSYSTEM)"\n'
    ad = attributes(queued(settings))
    assert (ad["RequestCpus"], ad["Seen"]) == ("2 + 1", '"SCHEDD"')


def test_a_command_runs_once_however_many_programs_read_it(queued, write, tmp_path):
    write("count.sh", "echo run >> runs\necho JOB_DEFAULT_REQUESTCPUS = 3\n")
    assert attributes(queued("include command : sh count.sh\n", "", "--allow-commands"))["RequestCpus"] == "3"
    assert (tmp_path / "runs").read_text() == "run\n"


def test_transforms_run_in_order_and_cannot_delete(queued):
    settings = FLOOR + "JOB_TRANSFORM_NAMES = $(JOB_TRANSFORM_NAMES) Missing Big Small\n"
    settings += "JOB_TRANSFORM_Big @=end\nREQUIREMENTS RequestCpus > 4\nSET Big true\nDELETE Mine\n@end\n"
    settings += "JOB_TRANSFORM_Small @=end\nREQUIREMENTS RequestCpus < 5\nSET Small true\n@end\n"
    ad = attributes(queued(settings, "request_cpus = 4\n+Mine = 1"))
    assert [ad.get(name) for name in ("RequestCpus", "Big", "Small", "Mine")] == [
        "5",
        "true",
        None,
        "undefined",
    ]


@pytest.mark.parametrize(("version", "renamed"), [("25.0", "1"), ("25.14", "undefined")])
def test_an_older_schedd_keeps_a_renamed_attribute_unless_it_was_written(queued, shunter, version, renamed):
    body = "RENAME A Moved\nDELETE B\nSET C 4\nRENAME C Other"
    settings = f"JOB_TRANSFORM_NAMES = T\nJOB_TRANSFORM_T @=end\n{body}\n@end\n"
    job = attributes(queued(settings, "+A = 1\n+B = 2\n+C = 3", "--htcondor", version))
    assert [job[name] for name in ("A", "Moved", "B", "C")] == [renamed, "1", "undefined", "undefined"]
    story = shunter("explain", "-c", "ap.conf", "job.sub", "--htcondor", version).out
    assert bool(re.search(r"\bA +1 -> \(unset\)", story)) == (renamed == "undefined")


@pytest.mark.parametrize(("version", "expected"), [("25.0", "2"), ("25.14", None)])
def test_a_transform_in_the_old_syntax(queued, version, expected):
    settings = "N = 1\nJOB_TRANSFORM_NAMES = Old\nJOB_TRANSFORM_Old = [ eval_set_X = $(N) + 1 ]\n"
    assert attributes(queued(settings, "", "--htcondor", version)).get("X") == expected


@pytest.mark.parametrize(
    ("settings", "reason"),
    [
        (NEED_DISK, "submit requirement NeedDisk is not met: ask for at least 2 GB of disk"),
        ("SUBMIT_REQUIREMENT_NAMES = R\nSUBMIT_REQUIREMENT_R = MY.RequestCpus > 0", "R is undefined"),
        ("JOB_TRANSFORM_NAMES = T\nJOB_TRANSFORM_T = error : no", "a job transform fails: no"),
        (FLOOR + "SUBMIT_REQUIREMENT_NAMES = R\nSUBMIT_REQUIREMENT_R = JOB.RequestCpus < 5", "R is not met"),
    ],
)
def test_a_rejected_job_is_not_routed(queued, shunter, settings, reason):
    dry_run = queued(SITE + settings + "\n")
    routed = shunter("route", "-c", "ap.conf", "job.sub")
    assert (dry_run.status, dry_run.out, routed.status, routed.out) == (2, "", 1, "")
    for result in (dry_run, routed):
        assert "the schedd rejects " in result.err
        assert reason in result.err


@pytest.mark.parametrize(
    ("settings", "warning"),
    [
        (NEED_DISK + "SUBMIT_REQUIREMENT_NeedDisk_IS_WARNING = true", "ask for at least 2 GB"),
        (
            "SUBMIT_REQUIREMENT_NAMES = R\nSUBMIT_REQUIREMENT_R = TotalJobAds < 9",
            "depends on the running schedd",
        ),
    ],
)
def test_a_requirement_that_only_warns(queued, settings, warning):
    result = queued(settings + "\n")
    assert (result.status, result.err.count("warning")) == (0, 1)
    assert warning in result.err


def test_an_ad_from_a_queue_has_had_the_rules(shunter, write):
    job = 'ClusterId = 1\nProcId = 0\nJobUniverse = 5\nOwner = "a"\nRequestDisk = 1\n'
    site = SITE + NEED_DISK + "JOB_TRANSFORM_NAMES = T\nJOB_TRANSFORM_T = SET Twice true\n"
    result = shunter("route", "-c", write("site.conf", site), write("job.ad", job))
    assert (result.status, attributes(result).get("Twice")) == (0, None)


def test_the_embedded_queue_applies_the_rules(shunter, write):
    site = write(
        "site.conf",
        "JOB_ROUTER_ROUTE_A = TargetUniverse = 5\nJOB_ROUTER_ROUTE_NAMES = A\n" + FLOOR + NEED_DISK,
    )
    submit = "submit", "--state", "state", "-c", site, write("job.sub", JOB.format("request_disk = $(disk)"))
    assert "the schedd rejects job" in shunter(*submit, "disk=1G").err
    assert shunter(*submit, "disk=2G").status == 0
    assert attributes(shunter("q", "--state", "state", "-l"))["RequestCpus"] == "5"


def test_what_the_schedd_would_ignore_is_reported(write):
    settings = "JOB_TRANSFORM_NAMES = Missing Broken Lost\nJOB_TRANSFORM_Broken = REQUIREMENTS (\n"
    settings += (
        "JOB_TRANSFORM_Lost = REQUIREMENTS = true\nSUBMIT_REQUIREMENT_NAMES = R\nSUBMIT_REQUIREMENT_R = (\n"
    )
    rules = ScheddRules(read_config(write("ap.conf", settings)))
    assert [each.rule for each in rules.findings] == [
        "listed-undefined",
        "bad-statement",
        "bad-value",
        "requirements-equals",
    ]
    assert [[each.name for each in group] for group in (rules.transforms, rules.dropped)] == [
        ["Lost"],
        ["Broken"],
    ]


def test_the_library_takes_the_router(write):
    router = library.load_router(write("site.conf", SITE + FLOOR))
    (job,) = library.read_jobs(write("job.sub", JOB.format("")), router=router)
    assert (job.admission.submitted.text("RequestCpus"), job.ad.text("RequestCpus")) == ("1", "5")


def test_a_pilot_is_routed_as_the_ce_receives_it(shunter, write):
    site = write(
        "site.conf",
        SITE
        + "JOB_DEFAULT_REQUESTDISK = 7\nJOB_TRANSFORM_NAMES = T\nJOB_TRANSFORM_T = SET U $(MY.JobUniverse)\n",
    )
    result = shunter("route", "-c", site, write("pilot.sub", PILOT))
    ad = attributes(result)
    assert (ad["RouteName"], ad["U"], ad["xcount"], ad["Out"]) == ('"Main"', "5", "4", '"logs/out"')
    assert ad.get("PeriodicRemove") != "true"
    assert ad["RequestDisk"] != "7"
    assert "as the CE receives it" in result.err
    explanation = shunter("explain", "-c", site, "pilot.sub").out
    assert "takes route Main" in explanation
    assert "PeriodicRemove removes it" not in explanation


@pytest.mark.parametrize(("version", "status"), [("25.0", 1), ("25.14", 0)])
def test_a_requirement_sees_the_default_request_of_the_release(shunter, write, version, status):
    site = write("site.conf", SITE + NEED_DISK.replace("2097152", "1048576"))
    result = shunter("explain", "--htcondor", version, "-c", site, write("job.sub", JOB.format("")))
    assert (result.status, "NeedDisk" in result.out) == (status, bool(status))


def test_a_router_on_the_factorys_side_sees_the_grid_job(shunter, write):
    site = write("site.conf", SITE + "JOB_ROUTER_SOURCE_JOB_CONSTRAINT = TARGET.JobUniverse == 9\n")
    assert attributes(shunter("route", "-c", site, write("pilot.sub", PILOT)))["remote_xcount"] == "4"


NODE = "executable = /bin/true\nrequest_memory = $(mem)\n"


@pytest.mark.parametrize(
    ("text", "arguments", "memory", "jobs"),
    [
        (NODE + "queue", ["mem=64GB"], "65536", 1),
        (NODE + "mem = 1G\nqueue", ["mem = 64GB"], "1024", 1),
        (NODE + "mem = 1G\nqueue", ["-a", "mem = 2G"], "2048", 1),
        (NODE + "queue\nmem = 1G\nqueue", ["-append", "mem = 2G"], "2048", 2),
        (NODE, ["mem=1G", "-queue", "3"], "1024", 3),
        (NODE, ["-queue", "mem", "in", "1G,", "2G"], "2048", 2),
        (NODE, ["-append", "mem=1G", "-append", "queue 2"], "1024", 2),
    ],
)
@pytest.mark.parametrize("command", [["submit", "--dry-run"], ["route", "--no-defaults", "-c", "site.conf"]])
def test_the_command_line_of_condor_submit(shunter, write, command, text, arguments, memory, jobs):
    write("site.conf", SITE + "JOB_ROUTER_SOURCE_JOB_CONSTRAINT = true\n")
    result = shunter(*command, write("node.sub", text), *arguments)
    assert (attributes(result)["RequestMemory"], result.out.count("\nCmd = ")) == (memory, jobs)
    assert "not set" not in result.err


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        (["node.sub", "-queue", "1"], "the file has a `queue` line too"),
        (["node.sub", "-append", "nonsense"], "`nonsense` is not `command = value`"),
        (["mem=1"], "no file of jobs is named"),
    ],
)
def test_a_bad_command_line(shunter, write, arguments, message):
    write("node.sub", NODE + "queue")
    result = shunter("submit", "--dry-run", *arguments)
    assert (result.status, result.out) == (2, "")
    assert message in result.err


def test_an_older_schedd_keeps_what_an_included_file_renames(queued, write):
    settings = f"JOB_TRANSFORM_NAMES = T\nJOB_TRANSFORM_T = include : {write('more', 'RENAME A Moved')}\n"
    job = attributes(queued(settings, "+A = 1", "--htcondor", "25.0"))
    assert (job["A"], job["Moved"]) == ("1", "1")


def test_an_older_schedd_keeps_only_what_was_renamed_in_that_run(queued):
    body = "EVALMACRO heads random(2)\nif $(heads)\nRENAME A Moved\nelse\nDELETE A\nendif"
    settings = f"JOB_TRANSFORM_NAMES = T\nJOB_TRANSFORM_T @=end\n{body}\n@end\n"
    jobs = [attributes(queued(settings, "+A = 1", "--htcondor", "25.0")) for _ in range(30)]
    assert {(job["A"], job.get("Moved")) for job in jobs} == {("1", "1"), ("undefined", None)}
