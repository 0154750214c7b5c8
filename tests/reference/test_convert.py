"""Old routes under HTCondor 23.0.3, against their conversion under today's."""

import json
import re
from collections import Counter
from functools import cache

import pytest

from shunter.classad.ad import Ad, make_line
from shunter.classad.eval.evaluation import evaluate_attribute
from shunter.classad.limits import EvaluationError
from shunter.classad.syntax.parser import parse
from shunter.classad.syntax.printer import format_value
from tests.conftest import run_shunter
from tests.convert.generator import OldRoutes
from tests.reference import tools
from tests.reference.arrivals import generated_jobs
from tests.reference.routing import by_reference, read_output, tool_flags, write_jobs

LEGACY = tools.CORPUS / "legacy"
SEEDS = 100
ROUTES = {
    "aglt2-backslash": 10,
    "aglt2": 10,
    "bnl-atlas": 4,
    "ce-condor-v0.6.3": 1,
    "ce-condor-v3.4.4": 1,
    "ce-generated-defaults-v23": 1,
    "cern-example": 1,
    "cern-prod": 2,
    "htcondor-manual-v23": 3,
    "htcondor-test-basic": 4,
    "nebraska-crane-gpu": 2,
    "nebraska-hcc-tuning": 2,
    "nebraska-t3-edit-in-place": 1,
    "nebraska-tusker": 1,
    "osg-docs-covid": 2,
    "osg-hosted-ce-2023": 1,
    "osg-test": 3,
    "prominence-hooks": 1,
}
# The line of each true syntax error, and its repair.
BROKEN = {
    "nebraska-crane-gpu": (1, r"(?m)^;", "#"),
    "nebraska-t3-edit-in-place": (120, r"FALSE;\n", "FALSE; \\\\\n"),
    "osg-docs-covid": (4, r'"Local_Condor"', '"Local_Condor";'),
}
# What the sites define in other files; and round robin, which alone reaches routes with the same condition.
ELSEWHERE = """\
IdleMP8Pressure = true
LastAndFrac = false
JOB_ROUTER_SCHEDD2_POOL = pool.example.org
JOB_ROUTER_ROUND_ROBIN_SELECTION = true
"""
# What the old defaults made of a route's settings, and what the stock transforms call it.
OUTCOMES = {name: name for name in ("requestmemory", "requestcpus", "remote_nodenumber", "batchruntime")}
OUTCOMES |= {"remote_queue": "batchqueue", "cerequirements": "cerequirements"}
OUTCOMES |= {"jobuniverse": "jobuniverse", "gridresource": "gridresource"}
PLAIN_ROUTER = "JOB_ROUTER_SOURCE_JOB_CONSTRAINT = true\nMERGE_JOB_ROUTER_DEFAULT_ADS = true\n"


def old_config(scratch, site, is_ce):
    generated = (LEGACY / "ce-generated-defaults-v23.conf").read_text().partition("@jrd\n")
    ce = f"include : {tools.CORPUS}/routes/ce-defaults-v23.0.18.conf\n{generated[0]}@jrd\n"
    return tools.root_config(scratch, f"{ce * is_ce}include : {site}\n{tools.NO_LIMITS}")


def routed_by_old(config, jobs):
    output = config.with_name("old.ads")
    done = tools.run("condor_job_router_info", *tool_flags(jobs, output), config=config, version=tools.LEGACY)
    assert done.returncode == 0, done.stderr[-500:]
    return read_output(output)


def routed_by_new(scratch, files, jobs, is_ce):
    plain = "".join(f"include : {file}\n" for file in files) + tools.NO_LIMITS
    config = tools.stock_ce_config(scratch, *files) if is_ce else tools.root_config(scratch, plain)
    status, ads = by_reference(config, jobs)
    assert status == 0
    return ads


def converted(scratch, site, is_ce):
    result = run_shunter("convert", site, "--format", "json", *["--no-defaults"] * (not is_ce))
    assert result.status == 0, result.err
    data = json.loads(result.out)
    (path := scratch / "converted.conf").write_text(data["text"])
    return path, data


@cache
def line_of(name, text):
    return make_line(name, parse(text, old=True))


def value(ad, name, is_old, slot=None):
    """`? :` is today's spelling of the old `?:`."""
    parsed = Ad(
        {key.lower(): line_of(key, text.replace("?:", "? :") if is_old else text) for key, text in ad.items()}
    )
    try:
        return format_value(evaluate_attribute(parsed, name, slot), old=True)
    except EvaluationError:
        return "circular"


def compare(old, new, text, data, is_ce):
    """The jobs of each route, and the attributes that differ. Each of those must have been reported."""
    assert old.keys() == new.keys()
    names = {each["old_name"].lower(): each["name"] for each in data["converted"] if each["listed"]}
    written = re.findall(r"(?i)\b(?:eval_set|set|delete)_(\w+)\s*=", text)
    written += re.findall(r'(?i)\bcopy_\w+\s*=\s*"(\w+)"', text)
    pairs = {name.lower(): name.lower() for name in written} | (OUTCOMES if is_ce else {})
    reached, differing = Counter(), {}
    for job in old:
        before, after = ({name.lower(): text for name, text in ads[job].items()} for ads in (old, new))
        route = names[before["routename"].strip('"').lower()]
        assert after["routename"] == f'"{route}"'
        reached[route] += 1
        body = re.search(rf"(?ms)^JOB_ROUTER_ROUTE_{route} @=end(.*?)^@end", data["text"])[1].lower()
        for name, new_name in pairs.items():
            if is_ce and name.startswith("default_") and name not in after and name in body:
                continue  # It is a variable now, and OUTCOMES has its effect.
            is_own = re.search(rf"\b(set {name}|delete {name}|copy \w+ {name})\b", body)
            if is_own and is_own[0] == "delete remote_queue" and "delete_remote_queue" not in text.lower():
                is_own = None  # The conversion's own, which clears the way for BatchQueue.
            if is_own:
                new_name = name
            elif is_ce and name not in OUTCOMES:
                continue
            was, now = before.get(name), after.get(new_name)
            is_comparable = not is_own or "?:" in (was or "") or name in (*OUTCOMES, "requestgpus")
            if was != now and not (
                is_comparable and value(before, name, True) == value(after, new_name, False)
            ):
                differing.setdefault(name, (job, route, was, now))
    return reached, differing


def warnings(data):
    return " ".join(each["message"] for each in data["findings"] if each["severity"] == "warning").lower()


def assert_passes_check(*arguments):
    result = run_shunter("check", *arguments)
    assert result.status in (0, 1)
    assert "error[" not in result.out + result.err, result.out


def test_every_file_is_covered():
    assert {path.stem for path in LEGACY.iterdir()} == ROUTES.keys()


@pytest.mark.parametrize("name", BROKEN)
def test_true_syntax_errors_are_named(name):
    result = run_shunter("convert", LEGACY / f"{name}.conf")
    assert (result.status, result.out) == (2, "")
    assert f"{name}.conf:{BROKEN[name][0]}:" in result.err


def repaired(name):
    text = (LEGACY / f"{name}.conf").read_text()
    if name in BROKEN:
        text = re.sub(*BROKEN[name][1:], text)
    # Its author meant strings, the tool prints no ad for an edit in place, and the list is from a fragment.
    text = re.sub(r"(HCC_US_\w+)", r'"\1"', text).replace("EditJobInPlace = true", "EditJobInPlace = false")
    return text.replace("Jobs, $(JOB_ROUTER_ROUTE_NAMES)", "Jobs, Local_Condor")


def jobs_for(text):
    conditions = re.sub(r"(?im)^\s*requirements\s*=", "REQUIREMENTS ", text)
    jobs = generated_jobs(re.sub(r"(?i)target\.", "", conditions), 400)
    # The old defaults and the stock transforms differ on an attribute that is there but undefined.
    jobs = [{name: text for name, text in job.items() if text != "undefined"} for job in jobs]
    sensible = {"xcount": "8", "maxMemory": "4000", "maxWallTime": "60", "RequestCpus": "4"}
    owners = ["usatlas1", "usatlas2", "usatlas3", "cmsprd", "atlas"]
    wanted = set(re.findall(r"(?i)target\.(\w+)", text.lower())) - {"owner", "jobuniverse"} | {"procid"}
    return [
        {
            name: sensible.get(name, text)
            for name, text in job.items()
            if name.lower() in wanted or name in sensible
        }
        | {"Owner": f'"{owners[number % 5]}"', "x509UserProxyVOName": '"atlas"', "TransferInput": '"a"'}
        for number, job in enumerate(jobs)
    ]


@pytest.mark.parametrize("is_ce", [True, False], ids=["ce", "plain"])
@pytest.mark.parametrize("name", ROUTES)
def test_corpus(name, is_ce, scratch):
    text = repaired(name)
    (other := scratch / "other.conf").write_text(
        ELSEWHERE + PLAIN_ROUTER * (not is_ce) + "CONDORCE_MAX_JOBS = 9999\nROUTED_JOB_MAX_TIME = 4320\n"
    )
    (site := scratch / "site.conf").write_text(f"include : {other}\n{text}")
    path, data = converted(scratch, site, is_ce)
    assert len(data["names"]) == len(data["converted"]) == ROUTES[name]
    assert_passes_check("-c", other, "-c", path, *["--no-defaults"] * (not is_ce))
    jobs = write_jobs(scratch / "jobs.ads", jobs_for(text))
    # The tool counts every job as idle, so the routes' own limits apply on both sides.
    old = routed_by_old(old_config(scratch, site, is_ce), jobs)
    new = routed_by_new(scratch, [site, path], jobs, is_ce)
    is_stock = is_ce and "stock-transforms" not in [each["rule"] for each in data["findings"]]
    own = text.partition("@jrd\n")[2] if "_GENERATED @=" in text and is_ce else text
    reached, differing = compare(old, new, own, data, is_stock)
    assert len(reached) == ROUTES[name]
    assert reached.total() >= 25
    assert not {name: case for name, case in differing.items() if name not in warnings(data)}
    assert len(differing) <= 1


@pytest.mark.parametrize("name", sorted(ROUTES.keys() - BROKEN.keys()))
def test_the_output_passes_check_by_itself(name, scratch):
    assert_passes_check("-c", converted(scratch, LEGACY / f"{name}.conf", True)[0])


@pytest.mark.parametrize("name", ["aglt2-backslash", "cern-prod", "osg-hosted-ce-2023", "osg-test"])
def test_a_summary_converts_as_its_files_do(name, scratch):
    config = old_config(scratch, LEGACY / f"{name}.conf", True)
    summary = tools.run("condor_config_val", "-summary", config=config, version=tools.LEGACY).stdout
    (scratch / "summary").write_text(summary)
    texts = [
        converted(scratch, file, True)[1]["text"] for file in (scratch / "summary", LEGACY / f"{name}.conf")
    ]
    statements = [[line for line in text.split("\n") if not line.lstrip().startswith("#")] for text in texts]
    assert statements[0] == statements[1]


@pytest.mark.parametrize("is_ce", [True, False], ids=["ce", "plain"])
def test_random_routes(is_ce, scratch):
    compared = excused = 0
    for seed in range(SEEDS):
        routes = OldRoutes(seed, ce=is_ce)
        text = PLAIN_ROUTER * (not is_ce) + routes.config()
        (site := scratch / "site.conf").write_text(text)
        path, data = converted(scratch, site, is_ce)
        jobs = write_jobs(scratch / "jobs.ads", routes.jobs(20))
        old = routed_by_old(old_config(scratch, site, is_ce), jobs)
        reached, differing = compare(
            old, routed_by_new(scratch, [site, path], jobs, is_ce), text, data, is_ce
        )
        changes = " ".join(each["message"] for each in data["findings"] if each["rule"] == "changed-value")
        unreported = {name: case for name, case in differing.items() if name not in changes.lower()}
        assert not unreported, f"seed {seed}"
        compared += reached.total()
        excused += len(differing)
    assert compared >= SEEDS * 8
    assert excused <= SEEDS // 10


@pytest.mark.parametrize(
    "attributes",
    [
        "set_default_xcount = 2; set_default_maxMemory = 3000",
        "set_WantWholeNode = true",
        "delete_RequestCpus = true; delete_RequestGPUs = true",
        "eval_set_WantWholeNode = xcount > 4",
        "eval_set_OriginalMemory = 4000; eval_set_OriginalCpus = 3",
        "set_xcount = Cores; set_maxWallTime = Hours * 60; set_default_CERequirements = Wanted",
    ],
)
def test_whole_nodes_and_undefined_inputs(attributes, scratch):
    """A whole-node job's requests have a value only in a slot."""
    (site := scratch / "site.conf").write_text(
        f'JOB_ROUTER_ENTRIES = [ name = "R"; TargetUniverse = 5; {attributes} ]\n'
    )
    kinds = [
        {},
        {"xcount": 8, "maxMemory": 9000},
        {"RequestGPUs": 1, "RequestCpus": 4},
        {"Cores": 6, "Hours": 2},
    ]
    jobs = write_jobs(
        scratch / "jobs.ads", [job | extra for job in kinds for extra in ({}, {"WantWholeNode": "true"})]
    )
    old = routed_by_old(old_config(scratch, site, True), jobs)
    new = routed_by_new(scratch, [site, converted(scratch, site, True)[0]], jobs, True)
    slot = Ad.of({"TotalCpus": 64, "TotalMemory": 100_000, "TotalGPUs": 4})
    assert len(old) == len(new) == 2 * len(kinds)
    for job in old:
        for name in "RequestCpus", "RequestMemory", "RequestGPUs", "BatchRuntime", "CERequirements":
            assert value(old[job], name, True, slot) == value(new[job], name, False, slot), (job, name)
