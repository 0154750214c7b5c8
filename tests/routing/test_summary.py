import json

import pytest

SITE = """\
JOB_ROUTER_ROUTE_Cms @=end
  REQUIREMENTS Owner == "cms"
  TargetUniverse = 5
  EVALSET Hours 60 * Minutes
  SET Note "a = error"
  SET Size $(MY.Text:1)
@end
JOB_ROUTER_ROUTE_Idle = REQUIREMENTS Owner == "nobody"
JOB_ROUTER_ROUTE_Rest = REQUIREMENTS Owner != "guest"
JOB_ROUTER_ROUTE_NAMES = Cms Idle Rest
"""
JOBS = [
    'Owner = "atlas"\nxcount = 8',
    'Owner = "lhcb"\nRequestCpus = 2\nOld = error',
    'Owner = "lhcb"',
    'Owner = "cms"\nMinutes = "ten"',
    'Owner = "cms"\nText = "1) + (2"',
    'Owner = "cms"\nText = "3) + (4"',
    'Owner = "guest"\nRequestCpus = 4',
    'Owner = "cms"\nRoutedFromJobId = "1.0"\nRoutedBy = "htcondor-ce"',
]


@pytest.fixture
def summarize(shunter, write):
    def run(jobs, *options):
        write("jobs.ads", "".join(f"JobUniverse = 5\n{job}\n\n" for job in jobs))
        return shunter("route", "-c", write("site.conf", SITE), "jobs.ads", "--summary", *options)

    return run


def test_a_history_is_counted_by_route_and_group(summarize):
    status, out, err = summarize(JOBS, "--by", "Owner")
    lines = [" ".join(line.split()) for line in out.splitlines()]
    assert (status, err) == (1, "")
    assert lines[:8] == [
        "8 jobs: 4 routed, 3 not routed, 1 skipped as a routed copy",
        "",
        "Routed",
        "jobs cores route Owner",
        "1 1 Cms cms",
        "3 11 Rest (all)",
        "2 3 lhcb",
        "1 8 atlas",
    ]
    assert lines[11].startswith("2 2 cms route Cms: transform failed at site.conf:6: job text")
    assert lines[12:] == [
        "1 4 guest no route matches (first: job 7.0)",
        "",
        "Attributes that became `error`",
        "jobs cores attribute",
        "1 1 Hours on route Cms (first: job 4.0)",
        "",
        "Routes that took no job",
        "Idle",
    ]


def test_json(summarize):
    data = json.loads(summarize(JOBS, "--format", "json").out)
    assert [data[key] for key in ("jobs", "routed", "unrouted", "unreadable", "skipped")] == [8, 4, 3, 0, 1]
    assert data["routes"][1] == {"route": "Rest", "group": None, "jobs": 3, "cores": 11, "example": "1.0"}
    assert [(each["route"], each["jobs"]) for each in data["reasons"]] == [("Cms", 2), (None, 1)]
    assert (data["unused_routes"], [each["attribute"] for each in data["errors"]]) == (["Idle"], ["Hours"])


@pytest.mark.parametrize(
    ("jobs", "status"), [(JOBS[:3], 0), (JOBS[3:4], 1), ([*JOBS[:1], "a = ("], 2), ([], 0)]
)
def test_exit_status(summarize, jobs, status):
    assert summarize(jobs).status == status


def test_any_value_makes_a_group_and_none_steers_the_terminal(summarize):
    jobs = [f'Owner = "a"\nG = {value}' for value in ('"\x1b[2J"', "1 / 0", "{1,2}", '""', "undefined")]
    groups = [line.split(maxsplit=2)[2] for line in summarize(jobs, "--by", "G").out.splitlines()[5:10]]
    assert groups == ["\\x1b[2J", "error", "{ 1,2 }", '""', "undefined"]


@pytest.mark.parametrize(("options", "message"), [(["--by", "a +"], "`--by`"), (["--format", "xml"], "json")])
def test_bad_options(summarize, options, message):
    status, out, err = summarize(JOBS, *options)
    assert (status, out, message in err) == (2, "", True)
