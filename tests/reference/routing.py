"""Route the same jobs with HTCondor's tool and with Shunter, and read both outputs as plain text."""

import os
from unittest import mock

from shunter.diagnostics import ShunterError
from shunter.jobs import read_jobs
from shunter.routing.loading import load_router
from shunter.transform import taint
from tests.conftest import run_shunter
from tests.reference import tools

TOOL_ONLY = ("Managed", "ManagedManager")


def split_ads(text):
    """Each routed ad as {name as spelt: expression}, by source job."""
    ads = [dict(line.split(" = ", 1) for line in ad.split("\n") if line) for ad in text.split("\n\n") if ad]
    return {next(v for k, v in ad.items() if k.lower() == "routedfromjobid"): ad for ad in ads}


def read_output(path):
    return split_ads(path.read_bytes().decode(errors="surrogateescape")) if path.exists() else {}


def write_jobs(path, jobs):
    """`jobs` are dicts of expressions. They are numbered from 1."""
    basics = {"ProcId": 0, "JobStatus": 1, "JobUniverse": 5, "Owner": '"astro001"'}
    with path.open("w", encoding="utf-8", errors="surrogateescape") as stream:
        for number, job in enumerate(jobs, 1):
            given = {name.lower() for name in job}
            ad = {name: value for name, value in basics.items() if name.lower() not in given}
            ad |= {name: value for name, value in job.items() if name.lower() != "clusterid"}
            stream.writelines(f"{name} = {value}\n" for name, value in {**ad, "ClusterId": number}.items())
            stream.write("\n")
    return path


def as_if_job_text_were_data(theirs, site, config, jobs, ignoring=()):
    """HTCondor's ads, changed as docs/differences.md says: a job whose text would become code is not routed.

    For those jobs it asserts that nothing else differs: if Shunter pastes the text, it makes HTCondor's ads.
    """
    refused = _refused_for_their_text(site, jobs)
    if refused:
        checked = taint._whole_expression

        def pasted(text, old):
            try:
                return checked(text, old)
            except taint.JobTextError:
                return text

        with mock.patch.object(taint, "_whole_expression", pasted):
            assert_same(by_stand_in(config, jobs)[1], theirs, ignoring)
    return {key: ad for key, ad in theirs.items() if key not in refused}


def _refused_for_their_text(site, jobs):
    try:
        router = load_router([site])
    except ShunterError:
        return set()
    errors = {f'"{job.label}"': router.route(job.ad).error for job in read_jobs([str(jobs)])}
    return {key for key, error in errors.items() if error and error.rule == "job-text"}


def tool_flags(jobs, output):
    return ["-match-jobs", "-ignore-prior-routing", "-jobads", jobs, "-route-jobs", output]


def by_reference(config, jobs):
    output = config.with_name("reference.ads")
    output.unlink(missing_ok=True)
    done = tools.run("condor_job_router_info", *tool_flags(jobs, output), config=config)
    return done.returncode, read_output(output)


def by_stand_in(config, jobs):
    output = config.with_name("stand-in.ads")
    output.unlink(missing_ok=True)
    with mock.patch.dict(os.environ, CONDOR_CONFIG=str(config)):
        result = run_shunter("job-router-info", *tool_flags(jobs, output))
    return result.status, read_output(output)


def by_route(site, jobs):
    """With the built-in defaults."""
    host = jobs.with_name("host.conf")
    host.write_text(tools.HOST_SETTINGS + "NO_DNS = true\n")
    result = run_shunter("route", "-c", host, "-c", site, jobs)
    return result, split_ads(result.out)


def differences(ours, theirs, ignoring=()):
    """(job, attribute, our value, theirs) for each difference; no attribute if one lacks the job."""
    found = [(key, None, key in ours, key in theirs) for key in sorted(ours.keys() ^ theirs.keys())]
    for key in sorted(ours.keys() & theirs.keys()):
        names = sorted((ours[key].keys() | theirs[key].keys()).difference(ignoring))
        pairs = ((name, ours[key].get(name), theirs[key].get(name)) for name in names)
        found += [(key, *pair) for pair in pairs if pair[1] != pair[2]]
    return found


def assert_same(ours, theirs, ignoring=()):
    found = differences(ours, theirs, ignoring)
    assert not found, f"{len(found)} differences, such as {found[:4]}"
