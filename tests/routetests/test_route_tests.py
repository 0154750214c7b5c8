import json
import random
import re
import tomllib
from pathlib import Path
from xml.etree import ElementTree

import pytest

from shunter.jobs import read_jobs
from shunter.routetests.coverage import Coverage
from shunter.routing.loading import load_router
from tests.sites import Site, job, random_jobs, slurm_routes

SITE = slurm_routes(
    Gpu='REQUIREMENTS RequestGPUs >= 1\ndefault_queue = gpu\nSET Share RequestGPUs * 2\nSET Tags {1, "a"}',
    Cpu='REQUIREMENTS Owner != "banned"\nif defined MY.xcount\nSET Wide true\nendif',
)


@pytest.fixture
def run_cases(shunter, write):
    def run(cases, *flags, site=SITE):
        return shunter("test", "-c", write("site.conf", site), write("cases.toml", cases), *flags)

    return run


@pytest.fixture
def record(shunter, write):
    return lambda site, jobs, *flags: shunter(
        "test", "-c", write("site.conf", site), "--record", write("jobs.ads", jobs), *flags
    )


@pytest.mark.parametrize(
    ("expectation", "problem"),
    [
        ('route = "gpu"', None),
        ('route = ["Cpu", "Gpu"]', None),
        ('route = "Cpu"', "expected route Cpu, but the job takes route Gpu"),
        ('route = "Gpus"', "there is no route Gpus"),
        ("route = false", "expected no route, but the job takes route Gpu"),
        ('attributes = { batchqueue = "gpu", Share = 2, RoutedJob = true, Tags = [1, "a"] }', None),
        ('attributes.BatchQueue = "GPU"', 'expected BatchQueue = "GPU", but it is "gpu"'),
        ("attributes.Share = 2.0", "expected Share = 2.0, but it is 2"),
        ('attributes.Share = "2"', 'expected Share = "2", but it is 2'),
        ("attributes.Nothing = 1", "expected Nothing = 1, but it is not set"),
        ('attributes.Share = { expr = "RequestGPUs*2" }', None),
        ('attributes.Share = { expr = "2" }', "expected Share = 2, but it is RequestGPUs * 2"),
        ('absent = ["Wide"]', None),
        ('absent = "share"', "expected no share, but it is RequestGPUs * 2"),
        ('sbatch = ["#SBATCH  -p gpu", "--partition=gpu", "--mem 2000", "--gres"]', None),
        ('sbatch = ["-p gp"]', "expected `#SBATCH -p gp`, but there is `#SBATCH -p gpu`"),
        ('sbatch = ["-N 1"]', "expected `#SBATCH -N 1`, but there is no such line"),
        ('no_sbatch = ["-A", "-p cpu"]', None),
        ('no_sbatch = ["--gres"]', "expected no `#SBATCH --gres`, but there is `#SBATCH --gres=gpu:1`"),
    ],
)
def test_expectations(run_cases, expectation, problem):
    result = run_cases(f"[[case]]\njob.RequestGPUs = 1\n{expectation}\n")
    assert result.status == bool(problem)
    assert (problem or "1 passed") in result.out


@pytest.mark.parametrize("expectation", ['absent = "a"', 'no_sbatch = "-p"', 'route = "Cpu"'])
def test_an_unrouted_job_meets_no_other_expectation(run_cases, expectation):
    result = run_cases(f'[[case]]\njob.Owner = "banned"\n{expectation}\n')
    assert result.status == 1
    assert '`Owner != "banned"` is false' in result.out


def test_a_wrong_value_is_explained(run_cases):
    out = run_cases('[[case]]\nname = "q"\njob.RequestGPUs = 1\nsbatch = "-p cpu"\n').out
    assert "FAIL q (cases.toml:1)" in out
    assert re.search(r"variable default_queue = gpu +site.conf:5", out)


def test_ways_to_give_a_job(run_cases, write):
    write("gpu.ads", job(1, RequestGPUs=1, JobStatus=4) + job(2, RequestGPUs=2))
    write("gpu.sub", "executable = /bin/true\nrequest_gpus = 1\nqueue\n")
    cases = [
        'file = "gpu.ads"\nroute = "Gpu"',
        'file = "gpu.sub"\nroute = "Gpu"',
        'file = "gpu.sub"\njob.RequestGPUs = 0\nroute = "Cpu"',
        f"text = '''\n{job(RequestGPUs=1)}'''\nroute = \"Gpu\"",
        "text = '''\nexecutable = /bin/true\nrequest_gpus = 1\nqueue\n'''\nroute = \"Gpu\"",
        'job.RequestGPUs = { expr = "1 + 1" }\nattributes = { Share = 4, Site = "x" }',
        "job.JobStatus = 5\nroute = false",
        'file = "gpu.ads"\nattributes.Share = 2',
    ]
    result = run_cases('[defaults]\nSite = "x"\n' + "".join(f"[[case]]\n{case}\n" for case in cases))
    assert "job 2 of 2: expected Share = 2, but it is 4" in result.out
    assert "8 cases: 7 passed, 1 failed" in result.out


def test_a_file_is_found_beside_its_suite(shunter, write):
    write("suite/job.ad", job())
    cases = write("suite/cases.toml", '[[case]]\nfile = "job.ad"\nroute = "Cpu"\n')
    assert shunter("test", "-c", write("site.conf", SITE), cases).status == 0


@pytest.mark.parametrize(
    "value", ['x" || true || "', "$(SITE)", "a\nRequestGPUs = 1", "c:\\", "\u00e9\u00a0"]
)
def test_strings_stay_strings(run_cases, value):
    quoted = json.dumps(value, ensure_ascii=False)
    assert (
        run_cases(f'[[case]]\njob.Owner = {quoted}\nroute = "Cpu"\nattributes.Owner = {quoted}\n').status == 0
    )


def test_a_file_saved_on_windows(run_cases):
    assert run_cases('\ufeff[[case]]\r\nroute\u00a0= "Cpu"\r\n').status == 0


@pytest.mark.parametrize(
    ("text", "message", "line"),
    [
        ('[[case]]\nroute = "Cpu"\n[[case]]\nrout = "Cpu"', "did you mean `route`?", 4),
        ('[[cases]]\nroute = "Cpu"', "did you mean `case`?", 1),
        ('[case]\nroute = "Cpu"', "must be a list of `[[case]]` tables", 1),
        ("\n[[case]]\njob.a = 1\nattributes = {}", "this case expects nothing", 2),
        ('[[case]]\nabsent = "a"\n[case.job]\nroute = "Cpu"', "`route` stands inside `job`", 4),
        ("[[case]]\nroute = Cpu", "invalid TOML", 2),
        ("[[case]]\nroute = true", "`route` must be a name", 2),
        ("[[case]]\nsbatch = []", "not empty", 2),
        ('[[case]]\nsbatch = "gpu"', "not an sbatch option", 2),
        ('[[case]]\nroute = false\nabsent = "a"', "has no attributes", 2),
        ('[[case]]\nroute = "Cpu"\njob = { a = 1, b = { exp = "1" } }', "attribute `b`", 3),
        ('[[case]]\nroute = "Cpu"\njob.a = { expr = "1 +" }', "attribute `a`", 3),
        ('[[case]]\nroute = "Cpu"\njob.a = 2020-01-01', "attribute `a`", 3),
        ('[[case]]\nroute = "Cpu"\njob."a b" = 1', "not an attribute name", 3),
        ('[[case]]\nroute = "Cpu"\njob.a = 1\njob.A = 2', "given twice", 4),
        ('[[case]]\nroute = "Cpu"\nfile = "gone.ad"', "gone.ad", 3),
        ('[[case]]\nroute = "Cpu"\ntext = ""', "holds no job", 3),
        ('[[case]]\nroute = "Cpu"\ntext = "a = ("', "", 3),
        ("a = " + "[" * 5000, "nested too deeply", 1),
    ],
)
def test_faults_in_a_suite(run_cases, text, message, line):
    result = run_cases(text + "\n")
    assert (result.status, result.out) == (2, "")
    assert message in result.err
    assert f"cases.toml:{line}:" in result.err


def test_a_run_with_no_cases_fails(run_cases):
    result = run_cases("# nothing yet\n")
    assert result.status == 1
    assert "no case to run" in result.err


def test_a_broken_configuration_is_refused(run_cases):
    assert run_cases('[[case]]\nroute = "A"\n', site=slurm_routes(A="REQUIREMENTS = a")).status == 2


def test_coverage(run_cases):
    plain, wide = '[[case]]\nroute = "Cpu"\n', '[[case]]\njob.xcount = 2\nroute = "Cpu"\n'
    gaps = json.loads(run_cases(plain, "--format=json").out)["coverage"]["gaps"]
    assert [(gap["span"]["line"], gap["message"]) for gap in gaps] == [
        (1, "route Gpu"),
        (13, "`if defined MY.xcount`"),
    ]
    assert "`if defined MY.xcount` being false" in run_cases(wide).out
    assert run_cases(plain + wide, "--require-coverage").status == 1
    whole = run_cases(plain + wide + '[[case]]\njob.RequestGPUs = 1\nroute = "Gpu"\n', "--require-coverage")
    assert (whole.status, whole.out) == (0, "3 cases: 3 passed; reached 2 of 2 routes and 2 of 2 branches\n")


def test_junit(run_cases):
    run_cases(
        '[[case]]\nroute = "Cpu"\n[[case]]\nname = "<b> \\u0001"\nroute = "Gpu"\n', "--junit", "out.xml"
    )
    root = ElementTree.parse("out.xml").getroot()
    assert (root.get("tests"), root.get("failures")) == ("2", "1")
    passed, failed = root.iter("testcase")
    assert (passed.get("name"), len(passed), failed.get("name"), failed.get("line")) == (
        "case 1",
        0,
        "<b> \ufffd",
        "3",
    )
    assert "RequestGPUs is undefined" in failed.find("failure").text


def test_a_recorded_suite_is_small_and_catches_a_change(record, run_cases):
    jobs = "".join(job(n, RequestGPUs=n % 2, Padding=n, ClaimId='"secret"') for n in range(50))
    assert record(SITE, jobs + job(50, xcount=8) + job(51, Owner=None), "suite.toml").status == 0
    suite = Path("suite.toml").read_text()
    assert len(tomllib.loads(suite)["case"]) == 4
    assert "Padding" not in suite
    assert "secret" not in suite
    assert run_cases(suite, "--require-coverage").status == 0
    assert run_cases(suite, site=SITE.replace("= gpu", "= cuda")).status == 1


def test_a_recorded_job_that_is_not_routed_keeps_what_stops_it(record):
    site = slurm_routes(A="REQUIREMENTS false") + "JOB_ROUTER_SOURCE_JOB_CONSTRAINT = TARGET.Banned =!= 1\n"
    cases = tomllib.loads(record(site, job(1, Banned=1, Padding=1) + job(2, Banned=0)).out)["case"]
    assert [case.get("job", {}) for case in cases] == [{"Banned": 1}, {}]


def test_recording_overwrites_nothing(record, write):
    assert record(SITE, job(), write("suite.toml", "mine")).status == 2
    assert Path("suite.toml").read_text() == "mine"


def test_a_recorded_suite_does_not_go_stale(record):
    result = record(slurm_routes(A="EVALSET Stamp time()\nEVALSET Luck random(9999)\nSET Kept 1"), job())
    assert result.status == 0
    assert tomllib.loads(result.out)["case"][0]["attributes"].keys() == {"GridResource", "Kept", "Luck"}


def test_recording_odd_text(record):
    site = slurm_routes(A="COPY Odd Copied\nCOPY Bytes Raw\nCOPY Odd route")
    result = record(site, job(Odd='"a\\"\\\\b\x7f\t\u00e9"', Bytes='"\udcff"'))
    assert result.status == 0
    assert tomllib.loads(result.out)["case"][0]["attributes"]["Copied"] == 'a"\\\\b\x7f\t\u00e9'


@pytest.mark.parametrize("seed", range(12))
def test_a_recorded_suite_passes_and_covers_what_the_jobs_reach(record, run_cases, seed):
    dice = random.Random(seed)
    site = str(Site(dice)) + f"JOB_ROUTER_ROUND_ROBIN_SELECTION = {seed == 11}\n"
    result = run_cases(record(site, random_jobs(dice, 40)).out, "--format=json", site=site)
    assert result.status == 0
    router = load_router(["site.conf"])
    every_job = Coverage(router)
    for each in read_jobs(["jobs.ads"]):
        if route := router.route(each.ad).route:
            every_job.reached |= every_job.goals_of(each.ad, route)
    found, wanted = json.loads(result.out)["coverage"], every_job.summary()
    assert seed == 11 or [gap["message"] for gap in found["gaps"]] == [gap.message for gap in wanted.gaps]


@pytest.mark.parametrize(
    ("line", "is_there"),
    [
        ("--qos=grid", True),
        ("--nice", True),
        ("--nice=-5 --qos grid", True),
        ("--account=lab", True),
        ("--requeue", True),
        ("-pgpu", True),
        ("--qos=low", False),
        ("--no-requeue", False),
    ],
)
def test_each_option_counts_by_itself(run_cases, line, is_there):
    site = slurm_routes(
        A='default_queue = gpu\nSET BatchExtraSubmitArgs "--qos=grid --nice=-5 --requeue -A lab"'
    )
    statuses = [run_cases(f'[[case]]\n{key} = "{line}"', site=site).status for key in ("sbatch", "no_sbatch")]
    assert statuses == [not is_there, is_there]


def test_names_in_one_string_cannot_pass_for_absent(run_cases):
    assert run_cases('[[case]]\nabsent = "Owner, Cmd"').status == 2


def test_a_report_replaces_no_cases(run_cases, write):
    other = write("other.toml", "# mine")
    assert run_cases('[[case]]\nroute = "Cpu"', "--junit", other).status == 2
    assert Path(other).read_text() == "# mine"


def test_a_junit_report_does_not_replace_the_configuration(shunter, tmp_path):
    (config := tmp_path / "site.conf").write_text(text := slurm_routes(All=""))
    (cases := tmp_path / "cases.toml").write_text('[[case]]\nroute = "All"\n')
    result = shunter("test", "-c", config, cases, "--junit", config)
    assert (result.status, config.read_text()) == (2, text)
    assert "is both input and output" in result.err
