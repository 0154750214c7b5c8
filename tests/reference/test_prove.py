"""HTCondor's own tool takes each job that `prove` gives, as it is, and routes it as `prove` says."""

import json

import pytest

from bench.prove import rewritten
from tests.conftest import run_shunter
from tests.reference import routing, tools

SITE = tools.SHARED / "site"
CORPUS = sorted((tools.SHARED / "corpus/routes").glob("*.conf"))


def answers(*arguments):
    result = run_shunter("prove", *arguments, "--format", "json", "--timeout", 120)
    return json.loads(result.out) if result.status < 2 else None


@pytest.fixture
def site(scratch):
    text = (SITE / "site.conf").read_text().replace("SITE_DIR = .", f"SITE_DIR = {SITE}")
    (path := scratch / "site.conf").write_text(text)
    return path


def by_reference(site, answer, scratch):
    (jobs := scratch / "job.ad").write_text(answer["job"])
    _, ads = routing.by_reference(tools.stock_ce_config(scratch, site), jobs)
    return next(iter(ads.values()), {})


def test_each_routes_job_takes_that_route(site, scratch):
    found = answers("-c", site)
    assert [answer["verdict"] for answer in found] == ["refuted"] * 10
    for answer in found:
        assert by_reference(site, answer, scratch).get("RouteName") == (
            answer["route"] and f'"{answer["route"]}"'
        )


def test_a_counterexample_breaks_the_claim(site, scratch):
    (answer,) = answers("-c", site, "--given", "(RequestGPUs ?: 0) <= 0", "--then", 'BatchQueue != "gpu"')
    assert by_reference(site, answer, scratch)["BatchQueue"].lower() == '"gpu"'


def test_gpu_jobs_behind_the_routes_of_their_vo(site):
    claim = "--router", "shunter", "--given", "RequestGPUs > 0", "--then", 'RouteName == "GPU"'
    assert answers("-c", site, *claim)[0]["verdict"] == "proved"
    site.write_text(
        site.read_text() + "JOB_ROUTER_ROUTE_NAMES = ATLAS CMS LHCb DUNE GPU ARM WholeNode HighMem Other"
    )
    assert answers("-c", site, *claim)[0]["route"] == "ATLAS"


def test_real_configurations_are_decided(site, scratch):
    """With the stock Slurm route before it, a file that has only transforms has something to route by."""
    slurm, decided = tools.SHARED / "corpus/routes/ce-slurm.conf", {}
    for path in [site, *CORPUS]:
        (copy := scratch / "copy.conf").write_text(rewritten(path.read_text()))
        overview = answers("-c", slurm, "-c", path) or []
        comparison = answers("--old", slurm, "--old", path, "--new", slurm, "--new", copy)
        if comparison is not None:
            decided[path.name] = (
                {each["verdict"] for each in overview} - {"refuted", "proved"},
                comparison[0]["verdict"],
            )
    assert len(decided) >= 0.9 * (len(CORPUS) + 1)
    assert {name: found for name, found in decided.items() if found != (set(), "proved")} == {}
