"""Routed ads equal HTCondor's, attribute by attribute, for every public configuration."""

import json
import re

import pytest

from shunter.classad.formats.files import read_ads
from shunter.routing.loading import load_router
from shunter.routing.table import POST_NAMES
from tests.reference import tools
from tests.reference.arrivals import corpus_jobs, generated_jobs
from tests.reference.routing import (
    TOOL_ONLY,
    as_if_job_text_were_data,
    assert_same,
    by_reference,
    by_route,
    by_stand_in,
    write_jobs,
)

ROUTES = sorted((tools.CORPUS / "routes").glob("*.conf"))
TRANSFORMS = sorted((tools.CORPUS / "transforms").glob("*.conf"))
MISTAKES = sorted((tools.SHARED / "mistakes").glob("*/*.conf"))
GENERATED = 150

DESTINATIONS = """
JOB_ROUTER_ROUTE_Slurm @=end
  REQUIREMENTS ClusterId % 3 == 0
  TargetUniverse = 9
  GridResource = "batch slurm"
  default_queue = grid
  default_xcount = 2
  default_maxWallTime = 10+5
@end
JOB_ROUTER_ROUTE_Pool @=end
  REQUIREMENTS ClusterId % 3 == 1
  TargetUniverse = 5
  default_maxMemory = 3000
  default_pilot_job_env = "SITE='north pole' a=2"
@end
JOB_ROUTER_ROUTE_Named @=end
  UNIVERSE vanilla
@end
JOB_ROUTER_ROUTE_NAMES = Slurm Pool Named
"""

# These guard some of the transforms.
SWITCHES = "ANNEX_JOBS_EXCLUSIVELY = true\n"

# Files that HTCondor itself cannot read.
UNREADABLE = {"ce-docs-missing-heredoc.conf", "ce-docs-set-requirements.conf"}
# Files with a route, statement or condition that HTCondor drops.
REFUSED = {
    "ce-docs-maxjobs-typo.conf",
    "ce-docs-pilot-env.conf",
    "htcondor-manual-example.conf",
    "k8s-prototype.conf",
}
ALL_OLD_SYNTAX = {
    "binder-conda",
    "htcondor-manual-scitoken",
    "ligo-gatech",
    "ligo-nemo-accounting",
    "quattor-arc-docker",
}
ROUTE_NOTHING = {"ce-docs-maxjobs-typo.conf", "ce-docs-pilot-env.conf"}


def completed(text):
    """A fragment, with routes if it has none, and with each of its transforms and maps in use."""
    if not re.search(r"(?m)^JOB_ROUTER_ROUTE_NAMES", text):
        text += DESTINATIONS
    for name in re.findall(r"(?m)^JOB_ROUTER_TRANSFORM_((?:Uid|x509|Set)AcctGroup)", text):
        text += f"\nJOB_ROUTER_PRE_ROUTE_TRANSFORM_NAMES = $(JOB_ROUTER_PRE_ROUTE_TRANSFORM_NAMES) {name}\n"
    for name in re.findall(r"(?m)^CLASSAD_USER_MAPFILE_(\w+)", text):
        text += (
            f"\nCLASSAD_USER_MAPFILE_{name} =\nCLASSAD_USER_MAPDATA_{name} @=end\n"
            f"* astro001 stars,planets\n* /^pilot-(\\d)/ group\\1\n* /Role=pilot/ pilots\n@end\n"
            f"TOOL_CLASSAD_USER_MAP_NAMES = $(TOOL_CLASSAD_USER_MAP_NAMES) {name}\n"
            "JOB_ROUTER_CLASSAD_USER_MAP_NAMES = $(TOOL_CLASSAD_USER_MAP_NAMES)\n"
        )
    return text


def compare(scratch, text, extra_jobs=(), random_attributes=()):
    """The reference's ads, once ours are found equal; and whether `route` accepted the configuration."""
    (site := scratch / "site.conf").write_text(text)
    given = [*extra_jobs, *corpus_jobs(), *generated_jobs(text, GENERATED)]
    given = [job for job in given if "RoutedFromJobId" not in job]
    jobs = write_jobs(scratch / "jobs.ads", given)

    # Shunter reads a non-breaking space as a space.
    (clean := scratch / "clean.conf").write_text(text.replace("\u00a0", " "))
    status, theirs = by_reference(tools.stock_ce_config(scratch, clean), jobs)
    config = tools.stock_ce_config(scratch, site)
    expected = as_if_job_text_were_data(theirs, site, config, jobs, random_attributes)
    assert len(theirs) - len(expected) < len(given) / 10
    our_status, ours = by_stand_in(config, jobs)
    assert (our_status == 0) == (status == 0)
    assert_same(ours, expected, random_attributes)
    result, routed = by_route(site, jobs)
    if result.status == 2:
        assert not routed
        assert re.search(r"--> .*\.conf:\d+", result.err)
    else:
        assert_same(routed, expected, (*TOOL_ONLY, *random_attributes))
        assert not any("Managed" in ad for ad in routed.values())
    return expected, result.status != 2


def routes_taken(ads):
    return {
        value.strip('"') for ad in ads.values() for name, value in ad.items() if name.lower() == "routename"
    }


def listed_routes(scratch):
    return {route.name for route in load_router([scratch / "site.conf"]).routes}


def test_the_corpus_is_all_there():
    assert (len(ROUTES), len(TRANSFORMS), len(MISTAKES)) == (32, 23, 62)
    assert len(corpus_jobs()) >= 30


@pytest.mark.parametrize("path", ROUTES, ids=lambda path: path.stem)
def test_corpus_routes(scratch, path):
    text = completed(path.read_text())
    ads, accepted = compare(scratch, text)
    assert accepted == (path.name not in UNREADABLE | REFUSED)
    if path.name in UNREADABLE | ROUTE_NOTHING:
        assert not ads
        return
    assert len(ads) >= 30
    if routes_taken(ads) != listed_routes(scratch):
        # Earlier routes take every job that the others would, so share the jobs out.
        ads, _ = compare(scratch, text + "\nJOB_ROUTER_ROUND_ROBIN_SELECTION = true\n")
    assert routes_taken(ads) == listed_routes(scratch)


@pytest.mark.parametrize("path", TRANSFORMS, ids=lambda path: path.stem)
def test_corpus_transforms_in_a_router(scratch, path):
    text = path.read_text()
    if path.name.startswith("rules-"):
        text = f"JOB_TRANSFORM_Rules @=end\n{text}\n@end\n"
    # A router takes no transform in the old syntax; the tests of `transform-ads` cover those.
    blocks = re.findall(r"(?m)^\s*JOB_TRANSFORM_(?!NAMES\b)(\w+)\s*(?:@=\s*\w+|=)\s*(?:#.*\s*)*(.)", text)
    names = [name for name, first in dict(blocks).items() if first != "["]
    text = SWITCHES + text.replace("JOB_TRANSFORM_", "JOB_ROUTER_TRANSFORM_")
    text += f"\n{POST_NAMES} = $({POST_NAMES}) {' '.join(names)}\n"
    ads, _ = compare(scratch, completed(text), random_attributes=["PelicanRetryDelay"])
    assert bool(names) != (path.stem in ALL_OLD_SYNTAX)
    assert len(ads) >= 100


@pytest.mark.parametrize("path", MISTAKES, ids=lambda path: f"{path.parent.name[:2]}-{path.stem}")
def test_mistakes(scratch, path):
    case = json.loads(path.with_name("case.json").read_text())
    recorded = case["reference_fixed" if path.stem == "fixed" else "reference_broken"]
    text = (tools.CORPUS / "routes/ce-slurm.conf").read_text() + path.read_text()
    job = next(read_ads(str(path.with_name("job.ad")))).ad
    ads, accepted = compare(scratch, text, [{name: job.text(name) for name in job}])
    assert ('"1.0"' in ads or f'"1.{job.text("ProcId")}"' in ads) == recorded["routed"]
    assert accepted or path.stem == "routes"
    assert len(ads) >= 30 or not recorded["routed"]
